//! Waiting for a terminal to print a pattern, fall quiet, finish a command or end.
//!
//! The driver only hands out what is new. Matching happens in the caller's task.

use std::time::Duration;

use hopline_terminal::history::PlainText;
use regex::{Regex, RegexBuilder};
use tokio::time::Instant;

use super::Terminal;
use super::driver::Driver;
use super::tap::wait_for;
use crate::Error;

/// How much text a pattern can reach back over, besides the lines that may still change.
const LOOK_BACK: usize = 64 << 10;

/// A wait ends when any of these holds. With none, it ends when no command is running.
pub struct Until {
    pub pattern: Option<Regex>,
    pub exit: bool,
    pub quiet: Option<Duration>,
}

impl Until {
    /// A caller's pattern, in which `^` and `$` match at every line.
    pub fn compile(pattern: &str, ignore_case: bool) -> Result<Regex, Error> {
        let built =
            RegexBuilder::new(pattern).multi_line(true).case_insensitive(ignore_case).build();
        built.map_err(|error| {
            // The lines before the last draw the pattern with a caret under it.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::new(Error::INVALID, format!("the regular expression is not valid: {cause}"))
        })
    }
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
        let pattern = Until::compile(r"^prêt\non \d{4}", false).unwrap();
        let output = "noise\r\n\x1b[32mprêt\x1b[m\r\non 8080".as_bytes();
        for cut in 0..output.len() {
            let mut text = Text::default();
            assert_eq!(text.search(&output[..cut], &pattern), None);
            assert_eq!(text.search(&output[cut..], &pattern).unwrap(), "prêt\non 8080");
        }
    }

    #[test]
    fn a_bad_pattern_is_refused_in_one_line() {
        let refusal = Until::compile("a(", false).unwrap_err();
        assert_eq!(refusal.message, "the regular expression is not valid: unclosed group");
    }
}
