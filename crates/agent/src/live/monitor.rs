//! Monitors: putting a terminal's lines, or what differs between runs of a script, to triggers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hopline_route::Context;
use hopline_terminal::history::PlainText;
use hopline_workspace::job::{self, Event, Exit, Outcome};
use hopline_workspace::{Error, Feed};
use tokio::time::timeout_at;

use super::Live;
use super::trigger::{Fired, Triggers};
use crate::bound;
use crate::scrub::{self, scrub};

const MAX_LINE: usize = 16 << 10;
const MAX_POLLED: usize = 4 << 20;
const EVENT_LINES: usize = 20;
/// A flood is searched for secrets this many lines at a time, and other tasks run in between.
const LINES_AT_ONCE: usize = 1024;

/// Tells whether the monitor goes on. `event` must be scrubbed.
fn fire(live: &Live, triggers: &mut Triggers, event: &str) -> bool {
    let event = bound::head(event, EVENT_LINES);
    live.log(event);
    let fired = triggers.fire(event, Instant::now());
    match fired {
        Fired::Held => {}
        Fired::Wake => live.report("has fired", event),
        Fired::Last => live.report("has fired for the last time, having reached max_events", event),
    }
    fired != Fired::Last
}

pub async fn stream(live: Arc<Live>, mut feed: Feed, mut triggers: Triggers) {
    let (mut line, mut due) = (Vec::new(), None::<Instant>);
    let mut before = scrub::Context::default();
    let mut offer = |triggers: &mut Triggers, lines: &[Vec<u8>], are_finished: bool| {
        let texts: Vec<_> = lines.iter().map(|line| PlainText::render(line)).collect();
        let matches: Vec<_> = texts.iter().map(|text| triggers.matches(text.trim_end())).collect();
        let goes_on = !matches.contains(&true)
            || (before.scrub_each(&texts).iter().zip(matches))
                .all(|(event, matches)| !matches || fire(&live, triggers, event.trim_end()));
        if are_finished {
            before.push(&texts.concat());
        }
        goes_on
    };
    loop {
        let more = match due {
            Some(due) => timeout_at(due.into(), feed.next()).await.ok(),
            None => Some(feed.next().await),
        };
        let bytes = match more {
            Some(Some(bytes)) => bytes,
            Some(None) => break,
            None if offer(&mut triggers, std::slice::from_ref(&line), false) => {
                due = None;
                continue;
            }
            None => return,
        };
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            line.extend(piece);
            if piece.ends_with(b"\n") || line.len() > MAX_LINE {
                due = None;
                lines.push(std::mem::take(&mut line));
            } else if !triggers.matches("") {
                due.get_or_insert_with(|| Instant::now() + triggers.patience());
            }
        }
        for some in lines.chunks(LINES_AT_ONCE) {
            if !offer(&mut triggers, some, true) {
                return;
            }
            tokio::task::yield_now().await;
        }
    }
    if line.is_empty() || offer(&mut triggers, &[line], true) {
        live.log("its terminal has ended");
    }
}

/// `before` is the first run's output, which is not news.
pub async fn poll(
    live: Arc<Live>,
    polled: Polled,
    mut before: BTreeSet<String>,
    interval: Duration,
    mut triggers: Triggers,
) {
    loop {
        tokio::time::sleep(interval).await;
        let now = match polled.lines().await {
            Ok(now) => now,
            Err(error) => {
                return live.report(&format!("has stopped: {}", scrub(&error.message)), "");
            }
        };
        // A line that has gone is news only to a monitor that wants every change.
        let gone = before.difference(&now).filter(|_| triggers.matches(""));
        let gone = gone.map(|line| format!("- {line}\n"));
        let new = now.difference(&before).filter(|line| triggers.matches(line));
        let event: String = new.map(|line| format!("+ {line}\n")).chain(gone).collect();
        if !event.is_empty() && !fire(&live, &mut triggers, &event) {
            return;
        }
        before = now;
    }
}

/// A script that is run again and again.
pub struct Polled {
    pub context: Context,
    pub script: Vec<u8>,
    /// For each run.
    pub limit: Duration,
}

impl Polled {
    /// Scrubbed. A run that was cut short is an error: its missing lines would look like a change.
    pub async fn lines(&self) -> Result<BTreeSet<String>, Error> {
        let mut job =
            job::exec(self.context.clone(), self.script.clone(), Some(self.limit), async {});
        let mut output = Vec::new();
        let outcome = loop {
            match job.next().await {
                Event::Stdout(bytes) | Event::Stderr(bytes) if output.len() < MAX_POLLED => {
                    output.extend(bytes)
                }
                Event::Stdout(_) | Event::Stderr(_) => {
                    let message = "it prints more than 4 MiB; watch something smaller";
                    return Err(Error::new("too_large", message));
                }
                Event::Ended(outcome) => break outcome?,
            }
        };
        match outcome {
            Outcome::Finished(Exit { signal: None, .. }) => {
                Ok(scrub(&PlainText::render(&output)).lines().map(str::to_owned).collect())
            }
            Outcome::Finished(_) => Err(Error::new(Error::IO, outcome)),
            _ => Err(Error::new("timeout", outcome)),
        }
    }
}

#[cfg(test)]
mod tests {
    use hopline_route::{Environment, Link};

    use super::*;

    #[tokio::test]
    async fn a_run_that_is_cut_short_is_no_result() {
        let env = Arc::new(Environment::current());
        let context = Context { link: Link::local(), cwd: b"/".into(), env, umask: 0o022 };
        for (script, millis, why) in
            [("sleep 600", 50, "timed out"), ("kill -9 $$", 600_000, "SIGKILL")]
        {
            let (context, limit) = (context.clone(), Duration::from_millis(millis));
            let error = Polled { context, script: script.into(), limit }.lines().await.unwrap_err();
            assert!(error.message.contains(why), "{error}");
        }
    }
}
