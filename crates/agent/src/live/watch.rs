//! Watching a live terminal for its agent: its end, and in hands-free mode its progress.

use std::sync::Arc;
use std::time::Duration;

use hopline_workspace::Feed;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, sleep_until};

use super::Live;
use crate::bound::{self, MAX_LINES, Tail};
use crate::scrub;

const QUIET: Duration = Duration::from_secs(2);
const UPDATE_LINES: usize = 30;
const MAX_UPDATES: usize = 50;

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Interactive,
    HandsFree,
    Dispatch,
}

/// What a full-screen program draws is not in the lines of its output.
async fn full_screen(live: &Live) -> Option<String> {
    let snapshot = live.terminal.as_ref()?.terminal.snapshot().await.ok()?;
    live.standing().await.ok().filter(|_| snapshot.full_screen)?;
    Some(bound::head(&scrub(&snapshot.unwrapped), MAX_LINES).to_owned())
}

/// With an `interval`, new output is reported when it pauses, and at least that often.
pub async fn run(live: Arc<Live>, mut feed: Feed, interval: Option<Duration>) {
    let (mut output, mut updates) = (Tail::default(), 0);
    // When the output that has not been reported began, and when it last grew.
    let mut unreported: Option<(Instant, Instant)> = None;
    loop {
        let due = interval.zip(unreported).filter(|_| updates < MAX_UPDATES);
        let due = due.map(|(interval, (first, last))| (last + QUIET).min(first + interval));
        tokio::select! {
            more = feed.next() => {
                let Some(bytes) = more else { break };
                output.push(&bytes);
                let now = Instant::now();
                unreported = Some((unreported.map_or(now, |(first, _)| first), now));
            }
            Some(()) = async { sleep_until(due?).await; Some(()) } => {
                (unreported, updates) = (None, updates + 1);
                let news = if updates < MAX_UPDATES { "is running" } else { "is running; only its end will be reported" };
                let lines = output.take(UPDATE_LINES);
                live.report(news, &full_screen(&live).await.unwrap_or(lines));
            }
        }
    }
    let news = match live.terminal.as_ref().map(|held| (held.terminal.exit_status(), held.owned)) {
        Some((Some(status), _)) => format!("has exited with code {status}"),
        Some((None, true)) => "has been closed".into(),
        _ => "has been closed, or has gone to another host or user".into(),
    };
    live.log(&news);
    live.report(&news, &output.take(UPDATE_LINES));
}
