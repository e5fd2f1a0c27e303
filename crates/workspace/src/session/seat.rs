//! One person's keyboard and window, among any number on the same terminal.

use std::sync::{Mutex, PoisonError};

use hopline_route::PtySize;
use hopline_terminal::keys::{ReplyCounts, Sifted};

use super::{Terminal, Typist};

/// What the seats of one terminal have in common.
#[derive(Default)]
pub(super) struct Seats {
    taken: usize,
    passed: ReplyCounts,
}

/// The terminal has the size of the window that last attached, changed or was typed in.
pub struct Seat {
    terminal: Terminal,
    size: PtySize,
    replies: ReplyCounts,
}

impl Terminal {
    pub fn seat(&self, size: PtySize) -> Seat {
        let replies = with(&self.seats, |seats| {
            seats.taken += 1;
            seats.passed.clone()
        });
        self.resize(size);
        Seat { terminal: self.clone(), size, replies }
    }
}

impl Seat {
    pub fn resize(&mut self, size: PtySize) {
        self.size = size;
        self.terminal.resize(size);
    }

    pub async fn write(&mut self, keys: &[u8]) {
        let Sifted { input, typed } = with(&self.terminal.seats, |seats| {
            // Answers that this viewer skipped while behind must not count against it for ever.
            if seats.taken == 1 {
                self.replies = seats.passed.clone();
            }
            self.replies.sift(&mut seats.passed, keys)
        });
        if typed {
            self.terminal.resize(self.size);
        }
        self.terminal.write(&input, Typist::Person).await;
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        with(&self.terminal.seats, |seats| seats.taken -= 1);
    }
}

fn with<T>(seats: &Mutex<Seats>, action: impl FnOnce(&mut Seats) -> T) -> T {
    action(&mut seats.lock().unwrap_or_else(PoisonError::into_inner))
}
