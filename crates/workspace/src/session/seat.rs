//! One person's keyboard and window, among any number on the same terminal.

use std::time::Duration;

use hopline_route::PtySize;
use hopline_terminal::keys::{ReplyCounts, Sifted};

use super::driver::Driver;
use super::keyboard::Input;
use super::{Terminal, Typist};

/// How long viewers have to answer a query before they are taken to be stalled.
const ANSWER_TIME: Duration = Duration::from_secs(2);

/// What the seats of one terminal have in common.
#[derive(Default)]
pub(super) struct Seats {
    taken: usize,
    passed: ReplyCounts,
    /// What will have passed once every query so far has been answered.
    due: ReplyCounts,
}

/// The terminal has the size of the window that last attached, changed or was typed in.
pub struct Seat {
    terminal: Terminal,
    size: PtySize,
    replies: ReplyCounts,
}

impl Terminal {
    pub fn seat(&self, size: PtySize) -> Seat {
        let replies = {
            let mut seats = self.seats.lock();
            seats.taken += 1;
            seats.passed.clone()
        };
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
        let Sifted { input, typed } = {
            let mut seats = self.terminal.seats.lock();
            let sifted = self.replies.sift(&mut seats.passed, keys);
            // Queries that this viewer skipped while behind must not count against it for ever.
            if sifted.typed && seats.taken == 1 {
                self.replies.catch_up(&seats.passed);
            }
            sifted
        };
        if typed {
            self.terminal.resize(self.size);
        }
        self.terminal.write(&input, Typist::Person).await;
    }
}

impl Driver {
    /// Gives the model's answers as one more viewer would, but late, so only if no other has.
    pub fn answer_for_stalled_viewers(&self, answers: &[u8]) {
        let answers = ReplyCounts::essential(answers);
        if answers.is_empty() {
            return;
        }
        let mut given = {
            let seats = &mut *self.display.seats.lock();
            seats.due.catch_up(&seats.passed);
            let given = seats.due.clone();
            given.clone().sift(&mut seats.due, &answers);
            given
        };
        let (mailbox, asker) = (self.mailbox.clone(), self.levels[self.top()].id);
        tokio::spawn(async move {
            tokio::time::sleep(ANSWER_TIME).await;
            mailbox.post_to(asker, move |driver, _| {
                let late = given.sift(&mut driver.display.seats.lock().passed, &answers);
                driver.forward(Input::new(late.input, None));
            });
        });
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.terminal.seats.lock().taken -= 1;
    }
}
