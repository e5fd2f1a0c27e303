//! A terminal's recent output, for programs that read it or wait on it.
//!
//! Positions count bytes since the terminal started. The tap never holds up the terminal: what is
//! not read in time is dropped.

use std::collections::VecDeque;
use std::time::Duration;

use hopline_terminal::history::PlainText;
use jiff::Timestamp;
use regex::Regex;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::automation::Activity;
use super::driver::Driver;
use super::{Terminal, stopped};
use crate::Error;

const CAPACITY: usize = 1 << 20;

/// A read returns once output has paused this long, so that it does not stop halfway through.
const PAUSE: Duration = Duration::from_millis(100);

/// How much text a pattern can reach back over, besides the lines that may still change.
const LOOK_BACK: usize = 64 << 10;

pub(super) struct Tap {
    recent: VecDeque<u8>,
    pub end: u64,
    read: u64,
    /// Where the response to a program's last input starts.
    response: u64,
    last_output: Instant,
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

/// A wait ends when any of these holds. With none, it ends when no command is running.
pub struct Until {
    pub pattern: Option<Regex>,
    pub exit: bool,
    pub quiet: Option<Duration>,
}

#[derive(Default)]
pub struct Waited {
    pub matched: bool,
    pub timed_out: bool,
    pub text: Option<String>,
    pub exit_code: Option<u8>,
}

/// The terminal at one moment of a wait.
struct Glance {
    output: Vec<u8>,
    end: u64,
    last_output: Instant,
    full_screen: Option<String>,
    exit_code: Option<u8>,
    /// The last command's status, if the shell is back at its prompt.
    idle: Option<Option<u8>>,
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

    /// A pattern is matched against the plain text of everything printed since a program last
    /// typed, so it does not matter whether that came before the wait, or in how many pieces.
    pub async fn wait(&self, until: Until, timeout: Duration) -> Result<Waited, Error> {
        let (start, mut changed) = (Instant::now(), self.changes().await?);
        let for_idle = until.pattern.is_none() && until.quiet.is_none() && !until.exit;
        let mut position = self.mailbox.call(move |driver| driver.start_wait(for_idle)).await??;
        let mut text = Text::default();
        loop {
            let from = until.pattern.as_ref().map(|_| position);
            let glance = self.mailbox.call(move |driver| driver.glance(from)).await?;
            position = glance.end;
            let Glance { exit_code, full_screen, .. } = glance;
            let found = until.pattern.as_ref().and_then(|pattern| {
                let on_screen = || Some(pattern.find(full_screen.as_ref()?)?.as_str().to_owned());
                text.search(&glance.output, pattern).or_else(on_screen)
            });
            let quiet_at = until.quiet.map(|quiet| glance.last_output.max(start) + quiet);
            let now = Instant::now();

            if found.is_some() || quiet_at.is_some_and(|at| at <= now) {
                return Ok(Waited { matched: true, text: found, exit_code, ..Waited::default() });
            } else if exit_code.is_some() {
                let matched = until.exit || until.quiet.is_some() || for_idle;
                return Ok(Waited { matched, exit_code, ..Waited::default() });
            } else if let Some(exit_code) = glance.idle.filter(|_| for_idle) {
                return Ok(Waited { matched: true, exit_code, ..Waited::default() });
            } else if start + timeout <= now {
                return Ok(Waited { timed_out: true, ..Waited::default() });
            }
            wait_for(&mut changed, quiet_at.unwrap_or(start + timeout).min(start + timeout))
                .await?;
        }
    }

    /// Touched whenever the terminal has printed, ended or changed hands.
    pub async fn changes(&self) -> Result<watch::Receiver<()>, Error> {
        self.mailbox.call(|driver| driver.display.tap.changed.subscribe()).await
    }
}

/// Whether there was a change before the deadline.
async fn wait_for(changed: &mut watch::Receiver<()>, deadline: Instant) -> Result<bool, Error> {
    match timeout_at(deadline, changed.changed()).await {
        Ok(change) => change.map(|()| true).map_err(|_| stopped()),
        Err(_) => Ok(false),
    }
}

impl Driver {
    fn start_wait(&self, for_idle: bool) -> Result<u64, Error> {
        let ends = self.program.as_ref().is_some_and(|program| program.command.is_some());
        if for_idle && !ends && self.is_unfollowed() && self.exit.borrow().is_none() {
            let message =
                "this shell does not say when a command ends; give --regex, --quiet or --exit";
            return Err(Error::new(Error::INVALID, message));
        }
        Ok(self.display.tap.response)
    }

    fn glance(&mut self, from: Option<u64>) -> Glance {
        let idle = self.run.is_none() && self.levels[self.top()].shell.is_at_prompt();
        let (tap, screen) = (&self.display.tap, &mut self.display.screen);
        Glance {
            output: from.map(|from| tap.since(from)).unwrap_or_default(),
            end: tap.end,
            last_output: tap.last_output,
            full_screen: (from.is_some() && screen.is_alternate()).then(|| screen.text()),
            exit_code: *self.exit.borrow(),
            idle: idle.then_some(tap.last_status),
        }
    }
}

/// The end of a stream of output, as plain text.
#[derive(Default)]
struct Text {
    plain: PlainText,
    settled: String,
}

impl Text {
    fn search(&mut self, output: &[u8], pattern: &Regex) -> Option<String> {
        output.chunks(LOOK_BACK).chain([&[][..]]).find_map(|chunk| {
            // Cutting between lines keeps `^` true.
            let excess = self.settled.len().saturating_sub(LOOK_BACK);
            let cut = self.settled.as_bytes()[..excess].iter().rposition(|&byte| byte == b'\n');
            self.settled.drain(..cut.map_or(0, |newline| newline + 1));
            self.settled += &self.plain.feed(chunk);
            let text = self.settled.clone() + &self.plain.unsettled();
            pattern.find(&text).map(|found| found.as_str().to_owned())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_wherever_the_output_is_cut() {
        let pattern = Regex::new(r"(?m)^prêt\non \d{4}").unwrap();
        let output = "noise\r\n\x1b[32mprêt\x1b[m\r\non 8080".as_bytes();
        for cut in 0..output.len() {
            let mut text = Text::default();
            assert_eq!(text.search(&output[..cut], &pattern), None);
            assert_eq!(text.search(&output[cut..], &pattern).unwrap(), "prêt\non 8080");
        }
    }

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
