//! The workspace state machine: which place the agent acts in, given what the terminal has done.
//!
//! Pure: events in, effects out. It keeps the first promise, by these invariants:
//!
//! - An id names one level for ever. Every change of level is a commit with a new id.
//! - The Active Workspace is the topmost level that has shown a prompt and been proven, unless the
//!   machine is stranded.
//! - It is stranded when the Active Workspace's shell ends without having been asked to. Then
//!   nothing is committed and everything is refused, until [`Event::Resumed`].
//! - A level whose link is lost stays Active while its shell lives. Nothing falls back to a parent.

use std::collections::VecDeque;

use crate::{Error, Place, Stop, WorkspaceId};

/// How many past workspaces are remembered, so that a refusal can name the caller's.
const PAST: usize = 64;

/// One shell of the terminal's route. Never reused within a terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LevelId(pub u64);

impl LevelId {
    pub const LOCAL: Self = Self(0);
}

#[derive(Clone, Debug)]
pub enum Event {
    /// The terminal is in a new shell, on top of the others.
    Entered {
        level: LevelId,
        stop: Stop,
    },
    /// The shell has said who it runs as.
    Identified {
        level: LevelId,
        user: String,
    },
    Moved {
        level: LevelId,
        cwd: Vec<u8>,
    },
    Prompted {
        level: LevelId,
    },
    /// Files and commands work there.
    Proven {
        level: LevelId,
    },
    /// The level's link could not be made, or has been lost.
    Failed {
        level: LevelId,
        reason: String,
    },
    /// The level's shell has ended, and those above it. `unasked` is why, if nobody asked for that.
    Left {
        level: LevelId,
        unasked: Option<String>,
    },
    /// The route is about to be unwound and walked again.
    Reconnecting,
    /// A person has entered a command, or the route has been walked again.
    Resumed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Committed,
    Pending { reason: String },
    Unavailable { reason: String },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Active {
    pub id: WorkspaceId,
    /// `None` once its shell has ended.
    pub level: Option<LevelId>,
    pub place: Place,
    /// Why it is unavailable, if it is.
    pub loss: Option<String>,
}

#[derive(Debug)]
struct Level {
    id: LevelId,
    place: Place,
    prompted: bool,
    proven: bool,
    failure: Option<String>,
    /// It has been prompted and proven while its link was good. This never ends.
    eligible: bool,
}

#[derive(Debug)]
pub struct Machine {
    /// The local shell is first, and never leaves.
    levels: Vec<Level>,
    active: Active,
    stranded: bool,
    past: VecDeque<(WorkspaceId, String)>,
}

impl Machine {
    pub fn new(id: WorkspaceId, cwd: Vec<u8>) -> Self {
        let place = Place { route: Vec::new(), cwd };
        let local = Level {
            id: LevelId::LOCAL,
            place: place.clone(),
            prompted: true,
            proven: true,
            failure: None,
            eligible: true,
        };
        let active = Active { id, level: Some(LevelId::LOCAL), place, loss: None };
        Self { levels: vec![local], active, stranded: false, past: VecDeque::new() }
    }

    /// A local terminal whose predecessor died in the workspace `lost`.
    pub fn stranded(lost: Active, cwd: Vec<u8>) -> Self {
        Self { stranded: true, active: lost.clone(), ..Self::new(lost.id, cwd) }
    }

    pub fn active(&self) -> &Active {
        &self.active
    }

    pub fn is_stranded(&self) -> bool {
        self.stranded
    }

    pub fn place(&self, level: LevelId) -> Option<&Place> {
        self.level(level).map(|level| &level.place)
    }

    /// Whether the level can be, or could have been, the Active Workspace.
    pub fn is_eligible(&self, level: LevelId) -> bool {
        self.level(level).is_some_and(|level| level.eligible)
    }

    pub fn failure(&self, level: LevelId) -> Option<&str> {
        self.level(level)?.failure.as_deref()
    }

    /// Where the terminal is and the agent is not, and why.
    pub fn pending(&self) -> Option<(&Place, &str)> {
        let top = self.levels.last().filter(|top| !top.eligible)?;
        let reason = match &top.failure {
            Some(reason) => reason,
            None if top.prompted => "its files and commands are still being checked",
            None => "its shell has not reached a prompt",
        };
        Some((&top.place, reason))
    }

    /// The level in which to act for a caller who last saw `expect`.
    pub fn admit(&self, expect: Option<WorkspaceId>) -> Result<LevelId, Error> {
        if let Some(seen) = expect.filter(|seen| *seen != self.active.id) {
            let before = match self.past.iter().find(|(id, _)| *id == seen) {
                Some((_, uri)) => format!("{uri} (id {seen})"),
                None => format!("id {seen}"),
            };
            let (now, id) = (self.active.place.uri(), self.active.id);
            let message = format!(
                "the workspace has changed from {before} to {now} (id {id}); nothing was done"
            );
            return Err(Error::new(Error::CHANGED, message));
        }
        match self.active.level {
            Some(level) if self.active.loss.is_none() => Ok(level),
            _ => Err(self.active.refusal()),
        }
    }

    pub fn handle(&mut self, event: Event, new_id: impl FnOnce() -> WorkspaceId) -> Vec<Effect> {
        let mut effects = Vec::new();
        let was_available = self.active.loss.is_none();
        match event {
            Event::Entered { level, stop } => {
                let below = self.levels.last().into_iter().flat_map(|top| top.place.route.clone());
                self.levels.push(Level {
                    id: level,
                    place: Place { route: below.chain([stop]).collect(), cwd: Vec::new() },
                    prompted: false,
                    proven: false,
                    failure: None,
                    eligible: false,
                });
            }
            Event::Identified { level, user } => self.update(level, |level| {
                if let Some(stop) = level.place.route.last_mut().filter(|_| !level.eligible) {
                    *stop = Stop::new(&user, &stop.host, stop.kind);
                }
            }),
            Event::Moved { level, cwd } => self.update(level, |level| level.place.cwd = cwd),
            Event::Prompted { level } => self.update(level, |level| level.prompted = true),
            Event::Proven { level } => self.update(level, |level| level.proven = true),
            Event::Failed { level: LevelId::LOCAL, .. }
            | Event::Left { level: LevelId::LOCAL, .. } => {}
            Event::Failed { level, reason } => self.update(level, |level| {
                if level.failure.is_none() {
                    effects.extend(
                        (!level.eligible).then(|| Effect::Pending { reason: reason.clone() }),
                    );
                    level.failure = Some(reason);
                }
            }),
            Event::Left { level, unasked } => self.leave(level, unasked),
            Event::Reconnecting => self.stranded |= !was_available,
            Event::Resumed => self.stranded = false,
        }
        let committed = !self.stranded && self.follow(new_id);
        effects.extend(committed.then_some(Effect::Committed));
        if let Some(reason) = self.active.loss.clone().filter(|_| was_available || committed) {
            effects.push(Effect::Unavailable { reason });
        }
        effects
    }

    fn level(&self, id: LevelId) -> Option<&Level> {
        self.levels.iter().find(|level| level.id == id)
    }

    /// News of a level that has left is dropped.
    fn update(&mut self, id: LevelId, change: impl FnOnce(&mut Level)) {
        if let Some(level) = self.levels.iter_mut().find(|level| level.id == id) {
            change(level);
            level.eligible |= level.prompted && level.proven && level.failure.is_none();
        }
    }

    fn leave(&mut self, id: LevelId, unasked: Option<String>) {
        let Some(depth) = self.levels.iter().position(|level| level.id == id) else { return };
        let gone = self.levels.split_off(depth);
        if gone.iter().any(|level| Some(level.id) == self.active.level) {
            self.active.level = None;
            if let Some(reason) = unasked {
                self.stranded = true;
                self.active.loss.get_or_insert(reason);
            }
        }
    }

    /// Brings the Active Workspace to the topmost eligible level. Tells whether that was a commit.
    fn follow(&mut self, new_id: impl FnOnce() -> WorkspaceId) -> bool {
        let Some(top) = self.levels.iter().rfind(|level| level.eligible) else { return false };
        let commit = self.active.level != Some(top.id);
        if commit {
            self.past.truncate(PAST - 1);
            self.past.push_front((self.active.id, self.active.place.uri()));
            self.active.id = new_id();
            self.active.level = Some(top.id);
        }
        self.active.place.clone_from(&top.place);
        self.active.loss.clone_from(&top.failure);
        commit
    }
}

impl Active {
    /// The answer to every operation while this is unavailable.
    pub fn refusal(&self) -> Error {
        let (uri, reason) = (self.place.uri(), self.loss.as_deref().unwrap_or_default());
        let remedy = match self.place == Place::unknown() {
            true => "run `hopline reset`",
            false => "run `hopline reconnect`, or `hopline reset`",
        };
        let message = format!("{uri} is unavailable: {reason}; {remedy} to start again locally");
        Error::new(Error::UNAVAILABLE, message)
    }
}

#[cfg(test)]
mod tests;
