//! A terminal's recent output, for programs that read it or wait on it.
//!
//! Positions count bytes since the terminal started. The tap never holds up the terminal: what is
//! not read in time is dropped.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::automation::Activity;
use super::{Terminal, stopped};
use crate::Error;

const CAPACITY: usize = 1 << 20;

/// A read returns once output has paused this long, so that it does not stop halfway through.
const PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Tap {
    recent: VecDeque<u8>,
    pub end: u64,
    read: u64,
    /// Where the response to a program's last input starts.
    pub response: u64,
    pub last_output: Instant,
    pub started_at: Timestamp,
    pub last_activity: Timestamp,
    /// How many lines of `run` and `term exec` have begun.
    pub lines_begun: u64,
    pub last_status: Option<u8>,
    /// Touched whenever the terminal has printed, reported or ended, and when a run is over.
    pub changed: watch::Sender<()>,
}

impl Tap {
    pub fn new() -> Self {
        let now = Timestamp::now();
        Self {
            recent: VecDeque::new(),
            end: 0,
            read: 0,
            response: 0,
            last_output: Instant::now(),
            started_at: now,
            last_activity: now,
            lines_begun: 0,
            last_status: None,
            changed: watch::Sender::new(()),
        }
    }

    pub fn push(&mut self, output: &[u8]) {
        let kept = &output[output.len().saturating_sub(CAPACITY)..];
        self.recent.drain(..(self.recent.len() + kept.len()).saturating_sub(CAPACITY));
        self.recent.extend(kept);
        self.end += output.len() as u64;
        (self.last_output, self.last_activity) = (Instant::now(), Timestamp::now());
        self.changed.send_replace(());
    }

    /// What is printed from now on is a response.
    pub fn expect_response(&mut self) {
        (self.response, self.last_activity) = (self.end, Timestamp::now());
    }

    pub fn line_began(&mut self) {
        self.expect_response();
        self.lines_begun += 1;
    }

    /// What is left of the output from this position on.
    pub fn since(&self, position: u64) -> Vec<u8> {
        let skip = self.recent.len().saturating_sub((self.end - position) as usize);
        self.recent.range(skip..).copied().collect()
    }

    /// Takes the unread output, and tells how much before it was dropped.
    fn take(&mut self, more_may_come: bool) -> (Vec<u8>, u64) {
        let mut output = self.since(self.read);
        let dropped = self.end - self.read - output.len() as u64;
        // Half a character would be spoiled on its way through JSON.
        let last = output.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        if more_may_come && str::from_utf8(last).is_err_and(|error| error.error_len().is_none()) {
            output.truncate(output.len() - last.len());
        }
        self.read += dropped + output.len() as u64;
        (output, dropped)
    }
}

pub struct Unread {
    pub output: Vec<u8>,
    pub dropped: u64,
    pub activity: Activity,
}

impl Terminal {
    /// The output since the last read, after waiting up to `patience` for a response to arrive.
    pub async fn read(&self, patience: Duration) -> Result<Unread, Error> {
        let deadline = Instant::now() + patience;
        let mut changed = self.changes().await?;
        loop {
            let due = self.mailbox.call(move |driver| match &driver.display.tap {
                _ if driver.exit.borrow().is_some() => Instant::now(),
                tap if tap.end > tap.read.max(tap.response) => {
                    deadline.min(tap.last_output + PAUSE)
                }
                _ => deadline,
            });
            let due = due.await?;
            if due <= Instant::now() || !wait_for(&mut changed, due).await? {
                break;
            }
        }
        let unread = self.mailbox.call(|driver| {
            let activity = driver.activity();
            let (output, dropped) = driver.display.tap.take(!activity.exited);
            Unread { output, dropped, activity }
        });
        unread.await
    }

    /// Touched whenever the terminal has printed, ended or changed hands.
    pub async fn changes(&self) -> Result<watch::Receiver<()>, Error> {
        self.mailbox.call(|driver| driver.display.tap.changed.subscribe()).await
    }
}

/// Whether there was a change before the deadline.
pub(super) async fn wait_for(
    changed: &mut watch::Receiver<()>,
    deadline: Instant,
) -> Result<bool, Error> {
    match timeout_at(deadline, changed.changed()).await {
        Ok(change) => change.map(|()| true).map_err(|_| stopped()),
        Err(_) => Ok(false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_tells_what_it_missed_and_splits_no_character() {
        let mut tap = Tap::new();
        tap.push(&vec![b'x'; CAPACITY]);
        tap.push(b"ab\xc3");
        let (output, dropped) = tap.take(true);
        assert_eq!((output.len(), output.last(), dropped), (CAPACITY - 1, Some(&b'b'), 3));
        tap.push(b"\xa9");
        assert_eq!(tap.take(true), ("é".into(), 0));
    }
}
