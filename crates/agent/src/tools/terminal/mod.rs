//! Live terminals: interactive and long-running programs, which a person can watch and take over.

mod read;
mod send;
mod start;

use std::sync::Arc;

use hopline_workspace::Error;
use hopline_workspace::risk::Risk;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

pub use self::read::Read;
pub use self::send::Send;
pub use self::start::Start;
use super::{Nature, Tool};
use crate::call::{Action, Call, Reply};
use crate::live::Live;

fn find(call: &Call, id: &str) -> Result<Arc<Live>, Error> {
    call.session.agents.live.get(&call.session, id)
}

/// List your terminals and monitors, and the user's terminals that you could attach to.
#[derive(Deserialize, JsonSchema)]
pub struct List {}

impl Tool for List {
    const NAME: &str = "terminal_list";
    const NATURE: Nature = Nature::ReadOnly;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let ours = call.session.agents.live.of(&call.session);
        let mut text = String::new();
        for live in &ours {
            let state = match live.terminal.as_ref().map(|held| held.terminal.exit_status()) {
                Some(Some(status)) => format!("exited with code {status}"),
                Some(None) => "running".to_owned(),
                None if live.is_watched() => "watching".to_owned(),
                None => "over".to_owned(),
            };
            text += &format!("{} ({}) in {}: {state}\n", live.id, live.label, live.uri);
        }
        for terminal in call.terminals().all().await {
            if let Ok(summary) = terminal.summary().await
                && ours.iter().all(|live| live.id != summary.id)
            {
                text += &format!("{} in {}: the user's\n", summary.id, summary.uri);
            }
        }
        let terminals: Vec<_> =
            ours.iter().filter(|live| live.terminal.is_some()).map(|live| &live.id).collect();
        Ok(Reply { details: json!({"terminals": terminals}), ..Reply::text(text) })
    }
}

/// End one of your terminals or monitors. A terminal that you attached to is only let go.
#[derive(Deserialize, JsonSchema)]
pub struct Close {
    id: String,
}

impl Tool for Close {
    const NAME: &str = "terminal_close";
    const NATURE: Nature = Nature::Destructive;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let live = find(call, &self.id)?;
        let text = format!("close {} ({})", live.id, live.label);
        call.describe(&Action::reading(text.clone()));
        let owned = live.terminal.as_ref().filter(|held| held.owned);
        if let Some(held) = owned.filter(|held| !held.terminal.has_exited()) {
            let mut action = Action::new(Risk::Change, text, "it ends a program");
            if held.terminal.snapshot().await?.activity.taken_over {
                action = action.waiting_because("the user has taken it over");
            }
            live.clear(call, action).await?;
        }
        call.session.agents.live.remove(&live);
        if owned.is_some() {
            // The user may have stopped it already.
            _ = call.terminals().stop(&live.id).await;
        }
        Ok(Reply::text(format!("Closed {}.", live.id)))
    }
}
