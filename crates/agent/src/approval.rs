//! Steps that wait for a person, and the people who can be asked.
//!
//! A step is shown to its own agent's interface, if that can ask, and to everyone who is running
//! `hopline approve`. The first decision counts. Once there is nobody to ask, it is refused.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use hopline_workspace::risk::Risk;
use hopline_workspace::{Error, WorkspaceId};
use serde::{Deserialize, Serialize};
use tokio::sync::{oneshot, watch};

use crate::SessionId;

/// All of its text is safe to print, but for `script`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub id: u64,
    /// What the interface calls the call that this belongs to.
    pub tag: String,
    pub agent: String,
    pub tool: String,
    /// In the model's words, which nothing relies on.
    pub purpose: Option<String>,
    /// What would be done, a line at a time.
    pub lines: Vec<String>,
    /// The exact text, if a person may edit it.
    pub script: Option<String>,
    pub risk: Risk,
    pub reason: String,
    pub workspace: WorkspaceId,
    pub uri: String,
    pub user: String,
    pub host: String,
    pub route: Vec<String>,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { agent, tool, user, host, uri, risk, reason, .. } = self;
        writeln!(f, "{agent} wants to use {tool}:")?;
        self.lines.iter().try_for_each(|line| writeln!(f, "    {line}"))?;
        self.purpose.iter().try_for_each(|purpose| writeln!(f, "Purpose: {purpose}"))?;
        writeln!(f, "Risk: {risk} ({reason})\nAs {user} on {host}, in {uri}")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "decision", rename_all = "lowercase")]
pub enum Decision {
    Run {
        /// The second confirmation, which a destructive step needs.
        #[serde(default)]
        confirmed: bool,
    },
    /// Run this script instead. If it is destructive, it comes back as a new step.
    Edit { script: String },
    Reject {
        /// For the model.
        note: Option<String>,
    },
}

struct Waiting {
    step: Step,
    session: SessionId,
    answer: oneshot::Sender<(Decision, String)>,
}

#[derive(Default)]
struct State {
    waiting: BTreeMap<u64, Waiting>,
    /// Each with the session whose steps it is shown, or none for all.
    askers: BTreeMap<u64, Option<SessionId>>,
}

pub struct Approvals {
    state: watch::Sender<State>,
    serial: AtomicU64,
}

impl Default for Approvals {
    /// An answer can outlive its daemon, and must not fit a step of the next. So ids rise from a
    /// random start, which is low enough for JavaScript's numbers.
    fn default() -> Self {
        Self { state: watch::Sender::default(), serial: (rand::random::<u64>() >> 12).into() }
    }
}

/// An interface that can put steps to a person, for as long as this lives.
pub struct Asker {
    session: Option<SessionId>,
    state: watch::Receiver<State>,
    shown: Vec<Step>,
    _presence: Presence,
}

/// Takes a step or an asker off the books.
struct Presence(watch::Sender<State>, u64);

impl Drop for Presence {
    fn drop(&mut self) {
        self.0.send_modify(|state| {
            state.waiting.remove(&self.1);
            state.askers.remove(&self.1);
        });
    }
}

impl Approvals {
    pub fn asker(&self, session: Option<SessionId>) -> Asker {
        let presence = self.enter(|state, id| _ = state.askers.insert(id, session));
        Asker { session, state: self.state.subscribe(), shown: Vec::new(), _presence: presence }
    }

    /// `by` names the interface at which the person decided.
    pub fn decide(&self, step: u64, decision: Decision, by: String) -> Result<(), Error> {
        let mut outcome = Ok(());
        self.state.send_modify(|state| {
            outcome = check(state.waiting.get(&step).map(|waiting| &waiting.step), &decision);
            if let Some(waiting) = outcome.is_ok().then(|| state.waiting.remove(&step)).flatten() {
                _ = waiting.answer.send((decision, by));
            }
        });
        outcome
    }

    /// The decision and where it was made, or `None` if there is nobody to ask.
    pub(crate) async fn ask(&self, session: SessionId, step: Step) -> Option<(Decision, String)> {
        let (answer, answered) = oneshot::channel();
        let _presence = self.enter(|state, id| {
            state.waiting.insert(id, Waiting { step: Step { id, ..step }, session, answer });
        });
        let mut state = self.state.subscribe();
        let deserted = |state: &State| !state.askers.values().any(|asker| sees(*asker, session));
        tokio::select! {
            biased;
            decided = answered => decided.ok(),
            _ = state.wait_for(deserted) => None,
        }
    }

    fn enter(&self, add: impl FnOnce(&mut State, u64)) -> Presence {
        let id = self.serial.fetch_add(1, Ordering::Relaxed) + 1;
        self.state.send_modify(|state| add(state, id));
        Presence(self.state.clone(), id)
    }
}

fn sees(asker: Option<SessionId>, session: SessionId) -> bool {
    asker.is_none_or(|own| own == session)
}

fn check(step: Option<&Step>, decision: &Decision) -> Result<(), Error> {
    let step =
        step.ok_or_else(|| Error::new(Error::NOT_FOUND, "that step is no longer waiting"))?;
    match decision {
        Decision::Run { confirmed: false } if step.risk == Risk::Destructive => {
            Err(Error::new("not_confirmed", "a destructive step needs a second confirmation"))
        }
        Decision::Edit { .. } if step.script.is_none() => {
            Err(Error::new(Error::INVALID, "only a script can be edited"))
        }
        _ => Ok(()),
    }
}

impl Asker {
    /// The waiting steps, oldest first, once they differ from those last returned. Cancel-safe.
    pub async fn next(&mut self) -> Vec<Step> {
        loop {
            let steps: Vec<_> = {
                let state = self.state.borrow_and_update();
                let ours =
                    state.waiting.values().filter(|waiting| sees(self.session, waiting.session));
                ours.map(|waiting| waiting.step.clone()).collect()
            };
            if steps != self.shown {
                self.shown.clone_from(&steps);
                return steps;
            }
            // Our own presence keeps the sender alive.
            _ = self.state.changed().await;
        }
    }
}
