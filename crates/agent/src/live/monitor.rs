//! Monitors: putting a terminal's lines, or what differs between runs of a script, to triggers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hopline_terminal::history::PlainText;
use hopline_workspace::job::{self, Event};
use hopline_workspace::{Feed, Workspace};

use tokio::time::timeout_at;

use super::Live;
use super::trigger::{Fired, Triggers};
use crate::{bound, scrub};

const MAX_LINE: usize = 16 << 10;
const MAX_POLLED: usize = 4 << 20;
const EVENT_LINES: usize = 20;
const POLL_LIMIT: Duration = Duration::from_secs(60);

/// Tells whether the monitor goes on.
fn fire(live: &Live, triggers: &mut Triggers, event: &str) -> bool {
    let event = scrub(event);
    let event = bound::head(&event, EVENT_LINES);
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
    let offer = |triggers: &mut Triggers, line: &[u8]| {
        let text = PlainText::render(line);
        !triggers.matches(text.trim_end()) || fire(&live, triggers, text.trim_end())
    };
    loop {
        let more = match due {
            Some(due) => timeout_at(due.into(), feed.next()).await.ok(),
            None => Some(feed.next().await),
        };
        let bytes = match more {
            Some(Some(bytes)) => bytes,
            Some(None) => break,
            None if offer(&mut triggers, &line) => {
                due = None;
                continue;
            }
            None => return,
        };
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            line.extend(piece);
            if piece.ends_with(b"\n") || line.len() > MAX_LINE {
                due = None;
                if !offer(&mut triggers, &std::mem::take(&mut line)) {
                    return;
                }
            } else if !triggers.matches("") {
                due.get_or_insert_with(|| Instant::now() + triggers.patience());
            }
        }
    }
    if line.is_empty() || offer(&mut triggers, &line) {
        live.log("its terminal has ended");
    }
}

/// `before` is the first run's output, which is not news.
pub async fn poll(
    live: Arc<Live>,
    workspace: Workspace,
    script: String,
    mut before: BTreeSet<String>,
    interval: Duration,
    mut triggers: Triggers,
) {
    loop {
        tokio::time::sleep(interval).await;
        let now = match lines(&workspace, &script).await {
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

pub async fn lines(
    workspace: &Workspace,
    script: &str,
) -> Result<BTreeSet<String>, hopline_workspace::Error> {
    let mut job = job::exec(workspace.context.clone(), script.into(), Some(POLL_LIMIT), async {});
    let mut output = Vec::new();
    loop {
        match job.next().await {
            Event::Stdout(bytes) | Event::Stderr(bytes) if output.len() < MAX_POLLED => {
                output.extend(bytes)
            }
            Event::Stdout(_) | Event::Stderr(_) => {
                let message = "it prints more than 4 MiB; watch something smaller";
                return Err(hopline_workspace::Error::new("too_large", message));
            }
            Event::Ended(outcome) => {
                outcome?;
                return Ok(scrub(&PlainText::render(&output)).lines().map(str::to_owned).collect());
            }
        }
    }
}
