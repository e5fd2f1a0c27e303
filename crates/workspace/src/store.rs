//! What must outlive a crash of the daemon: the ids it has used, and each terminal's remote route.
//!
//! One small JSON file, replaced whole. Ids are reserved in blocks, so only a reservation has to
//! reach the disk before it counts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hopline_route::hop::HostPin;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::machine::Active;
use crate::{ByteString, Error, Place, Stop, WorkspaceId, json_file};

const VERSION: u32 = 1;
const ID_BLOCK: u64 = 1000;

/// How one stop of a route was reached.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub stop: Stop,
    /// The program and its arguments.
    pub command: Vec<ByteString>,
    /// Where that was typed.
    pub from: ByteString,
    pub pin: Option<HostPin>,
}

/// The way to a workspace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trail {
    pub id: WorkspaceId,
    pub steps: Vec<Step>,
    pub cwd: ByteString,
}

impl Trail {
    /// The workspace, as a daemon finds it that did not make it.
    pub fn orphan(&self) -> Active {
        let route = self.steps.iter().map(|step| step.stop.clone()).collect();
        let place = Place { route, cwd: self.cwd.to_vec() };
        Active { id: self.id, level: None, place, loss: Some("its daemon died".into()) }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct State {
    version: u32,
    /// No id above this has been given out.
    reserved: u64,
    trails: BTreeMap<String, Trail>,
    #[serde(skip)]
    last_id: u64,
}

pub struct Store {
    path: PathBuf,
    state: Mutex<State>,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let mut state = json_file::read(path, VERSION)?
            .unwrap_or(State { version: VERSION, ..State::default() });
        state.last_id = state.reserved;
        state.reserved += ID_BLOCK;
        json_file::write(path, &state)?;
        Ok(Self { path: path.to_owned(), state: Mutex::new(state) })
    }

    pub fn new_id(&self) -> WorkspaceId {
        let mut state = self.state.lock();
        state.last_id += 1;
        // Half a block early, so that a disk that is full for a while does no harm.
        if state.last_id + ID_BLOCK / 2 > state.reserved {
            state.reserved += ID_BLOCK;
            if !self.save(&state, true) {
                state.reserved -= ID_BLOCK;
            }
        }
        WorkspaceId(state.last_id)
    }

    pub fn trail(&self, terminal: &str) -> Option<Trail> {
        self.state.lock().trails.get(terminal).cloned()
    }

    /// `None` is the local machine.
    pub fn set_trail(&self, terminal: &str, trail: Option<Trail>) {
        let mut state = self.state.lock();
        match trail {
            Some(trail) => _ = state.trails.insert(terminal.to_owned(), trail),
            None if state.trails.remove(terminal).is_none() => return,
            None => {}
        }
        self.save(&state, false);
    }

    fn save(&self, state: &State, durable: bool) -> bool {
        let written = match durable {
            true => json_file::write(&self.path, state),
            false => json_file::write_unsynced(&self.path, state),
        };
        written.inspect_err(|error| tracing::warn!(%error, "cannot save the routes")).is_ok()
    }
}
