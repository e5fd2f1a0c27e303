//! Typing into a live terminal.

use hopline_terminal::keys;
use hopline_workspace::Error;
use hopline_workspace::risk::{self, Risk};
use schemars::JsonSchema;
use serde::Deserialize;

use super::find;
use crate::call::{Action, Call, Reply};
use crate::live::Live;
use crate::tools::{Nature, Tool};

/// Type into one of your terminals, and see its screen. Paste, text and keys are sent in that order.
#[derive(Deserialize, JsonSchema)]
pub struct Send {
    id: String,
    /// Typed as it is. End it with a newline to press Enter
    text: Option<String>,
    /// Such as Enter, ctrl+c, Up, Tab, Escape
    keys: Option<Vec<String>>,
    /// Several lines, as a bracketed paste
    paste: Option<String>,
    /// Why, in a few words, for a user who is asked to approve it
    purpose: Option<String>,
}

impl Tool for Send {
    const NAME: &str = "terminal_send";
    const NATURE: Nature = Nature::Destructive;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let live = find(call, &self.id)?;
        let terminal = &live.terminal()?.terminal;
        let encode = move |modes| {
            let mut input = self
                .paste
                .iter()
                .try_fold(Vec::new(), |_, text| keys::paste(text.as_bytes(), modes))?;
            input.extend(self.text.as_deref().unwrap_or_default().replace('\n', "\r").bytes());
            for name in self.keys.iter().flatten() {
                input.extend(keys::named(name, modes)?);
            }
            Ok(input)
        };
        let encode = move |modes| {
            encode(modes).map_err(|error: keys::KeyError| Error::new(Error::INVALID, error))
        };
        let mut action = typing(&live, &encode(Default::default())?)?;
        call.describe(&action);
        // What a host says can steer the model, and a host is trusted only with what lies beyond it.
        if !live.standing().await?.place.route.starts_with(&call.active().await?.route) {
            action = action.waiting_because("it types into a terminal outside this workspace");
        }
        live.clear(call, Action { purpose: self.purpose, ..action }).await?;
        if terminal.snapshot().await?.activity.taken_over {
            let message = format!(
                "the user has taken over terminal {}; you may read it, and type once they hand it back",
                live.id
            );
            return Err(Error::new("taken_over", message));
        }
        live.while_held(terminal.send(encode)).await?;
        live.settled_screen().await
    }
}

/// The program may well be a shell, so the keys are judged as a script too.
fn typing(live: &Live, keys: &[u8]) -> Result<Action, Error> {
    let typed = String::from_utf8_lossy(keys).replace('\r', "\n");
    let text = format!("type into {} ({}): {typed}", live.id, live.label);
    let mut action = Action::new(Risk::Change, text, "it types into a program");
    let verdict = risk::assess(typed.as_bytes());
    if verdict.risk == Risk::Destructive {
        action.verdict = verdict;
    }
    if live.terminal()?.owned {
        return Ok(action);
    }
    // The user's shell follows a login, and a later line would run beyond the reach of this policy.
    if typed.strip_suffix('\n').unwrap_or(&typed).contains(['\n', '\x0f']) {
        return Err(Error::new(Error::INVALID, "send the user's terminal one line at a time"));
    }
    Ok(match hopline_workspace::changing_workspace(typed.as_bytes()) {
        Some(_) => action.waiting_because("it logs in or out with the user's credentials"),
        None => action,
    })
}
