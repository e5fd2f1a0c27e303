//! Monitors, which wake an agent only when a trigger fires.

use std::time::Duration;

use hopline_route::quote;
use hopline_workspace::files::is_local;
use hopline_workspace::{Error, printable};
use schemars::JsonSchema;
use serde::Deserialize;

use super::files::open;
use super::{Nature, Tool, seconds};
use crate::bound::{self, MAX_LINES};
use crate::call::{Action, Call, Reply};
use crate::live::monitor::{self, Polled};
use crate::live::trigger::{Trigger, Triggers};
use crate::live::{Kind, label, new_id};

const DEFAULT_INTERVAL: f64 = 5.0;
const MIN_INTERVAL: f64 = 0.2;
const DEFAULT_COOLDOWN: f64 = 5.0;
const DEFAULT_EVENTS: usize = 10;
const MAX_EVENTS: usize = 100;
const POLL_LIMIT: Duration = Duration::from_secs(60);

/// Be woken when something happens, without polling: a line in one of your terminals, a difference
/// between runs of a command, or a change to a file or folder in the workspace. Give one of terminal,
/// poll and path. The same event wakes you once. End it with terminal_close.
#[derive(Deserialize, JsonSchema)]
pub struct Start {
    /// The id of one of your terminals
    terminal: Option<String>,
    /// A bash script to run again and again
    poll: Option<String>,
    /// A file or folder: relative, absolute or under ~
    path: Option<String>,
    /// Which new lines count (default: every change)
    triggers: Option<Vec<Trigger>>,
    /// Seconds between runs, for poll and path (default 5)
    interval: Option<f64>,
    /// The fewest seconds between two wake-ups (default 5)
    cooldown: Option<f64>,
    /// Stop after this many wake-ups (default 10)
    max_events: Option<usize>,
    /// Why, in a few words, for a user who is asked to approve it
    purpose: Option<String>,
}

impl Tool for Start {
    const NAME: &str = "monitor_start";
    const NATURE: Nature = Nature::Destructive;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let (session, registry) = (&call.session, &call.session.agents.live);
        registry.check_room(session)?;
        let interval = seconds(self.interval.unwrap_or(DEFAULT_INTERVAL).max(MIN_INTERVAL))?;
        let cooldown = seconds(self.cooldown.unwrap_or(DEFAULT_COOLDOWN))?;
        let max_events = self.max_events.unwrap_or(DEFAULT_EVENTS).min(MAX_EVENTS);
        let triggers = Triggers::new(self.triggers.unwrap_or_default(), cooldown, max_events)?;
        let id = new_id("monitor");
        let started = Reply::text(format!("Started {id}. You will be woken; do not poll."));
        let repeats = format!("(run every {interval:?} until the monitor is closed)");
        let (context, script, name, uri) = match (self.terminal, self.poll, self.path) {
            (Some(terminal), None, None) => {
                let source = registry.get(session, &terminal)?;
                source.clear(call, Action::reading(format!("monitor {terminal}"))).await?;
                // What the model has not read yet counts too, or a line could slip between two calls.
                let feed = source.terminal()?.unread.lock().await.clone();
                let uri = source.uri.clone();
                let live = registry.add(session, id, terminal, uri, Kind::Monitor(Some(source)));
                live.watch(monitor::stream(live.clone(), feed, triggers));
                return Ok(started);
            }
            (None, Some(script), None) => {
                let action = Action { detail: repeats, ..Action::script(script, self.purpose) };
                let (workspace, script) = call.clear(action).await?;
                (workspace.context, script.clone().into(), script, workspace.place.uri())
            }
            (None, None, Some(path)) => {
                let action = Action::reading(format!("watch {path}"));
                let action = Action { detail: repeats, purpose: self.purpose, ..action };
                let (files, workspace) = open(call, &path, action).await?;
                let (context, absolute) = files.resolve(path.as_bytes()).await?;
                let uri = if is_local(path.as_bytes()) {
                    "file:///".into()
                } else {
                    workspace.place.uri()
                };
                (context, listing(&absolute), path, uri)
            }
            _ => return Err(Error::new(Error::INVALID, "give one of terminal, poll and path")),
        };
        let polled = Polled { context, script, limit: POLL_LIMIT };
        let first = polled.lines().await?;
        let live = registry.add(session, id, label(&name), uri, Kind::Monitor(None));
        live.watch(monitor::poll(live.clone(), polled, first, interval, triggers));
        Ok(started)
    }
}

/// A script that prints the name, size and time of everything at an absolute path.
fn listing(path: &[u8]) -> Vec<u8> {
    [b"find -H ", &quote(path)[..], b" -exec stat -c '%n, %s bytes, %y' {} +"].concat()
}

/// Show what a monitor has seen, newest first, also what did not wake you.
#[derive(Deserialize, JsonSchema)]
pub struct Events {
    id: String,
    /// Only events that hold this text
    search: Option<String>,
}

impl Tool for Events {
    const NAME: &str = "monitor_events";
    const NATURE: Nature = Nature::ReadOnly;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        call.describe(&Action::reading(format!("read the events of {}", self.id)));
        let events = call.session.agents.live.get(&call.session, &self.id)?.events();
        let wanted = events
            .iter()
            .filter(|event| event.contains(self.search.as_deref().unwrap_or_default()));
        let text: String =
            wanted.flat_map(|event| event.lines()).map(|line| printable(line) + "\n").collect();
        Ok(Reply::text(if text.is_empty() {
            "There are no such events."
        } else {
            bound::head(&text, MAX_LINES)
        }))
    }
}
