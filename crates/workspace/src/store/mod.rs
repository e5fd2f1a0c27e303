//! What must outlive the daemon, and the machine: the ids in use, and each terminal's remote route.
//!
//! A hop or a `cd` must not wait for the disk, so there are two files. The [`Routes`] change often
//! and are not synced: a power cut may leave them old or damaged. The [`Roll`] changes seldom, is
//! always synced, and says what the routes may be missing.
//!
//! Invariants:
//! - No id is given out that the roll has not reserved, as long as the disk takes writes.
//! - A terminal is on the roll before anybody can type into it.
//! - A terminal on the roll that has no trail was local only if the routes are whole and the machine
//!   has stayed up. Otherwise its trail is lost, and it comes back unavailable.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hopline_route::hop::HostPin;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::json_file::{self, Found};
use crate::machine::Active;
use crate::{ByteString, Error, Place, Stop, WorkspaceId};

const ROUTES: &str = "workspaces.json";
const ROLL: &str = "terminals.json";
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
    /// Empty if the trail is lost.
    pub steps: Vec<Step>,
    pub cwd: ByteString,
}

impl Trail {
    pub fn is_lost(&self) -> bool {
        self.steps.is_empty()
    }

    /// The workspace, as a daemon finds it that did not make it.
    pub fn orphan(&self) -> Active {
        let route = self.steps.iter().map(|step| step.stop.clone()).collect();
        let (place, loss) = match self.is_lost() {
            true => (Place::unknown(), "a crash lost the record of where this terminal was"),
            false => (Place { route, cwd: self.cwd.to_vec() }, "its daemon died"),
        };
        Active { id: self.id, level: None, place, loss: Some(loss.into()) }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Routes {
    version: u32,
    /// As the roll's. It counts where there is no roll.
    reserved: u64,
    trails: BTreeMap<String, Trail>,
}

#[derive(Default, Serialize, Deserialize)]
struct Roll {
    version: u32,
    /// No id above this has been given out.
    reserved: u64,
    /// The boot of the machine in which this was written, where the system names it.
    boot: Option<String>,
    /// The terminals that may be remote.
    open: BTreeSet<String>,
}

struct State {
    last_id: u64,
    routes: Routes,
    open: BTreeSet<String>,
}

pub struct Store {
    folder: PathBuf,
    boot: Option<String>,
    state: Mutex<State>,
    /// Held while the roll is written, so that `state` need not be.
    syncing: Mutex<()>,
}

impl Store {
    /// `guess` names the terminals that may have been open, for when damage has left no roll.
    pub fn open(
        folder: &Path,
        guess: impl FnOnce() -> BTreeSet<String>,
    ) -> Result<Arc<Self>, Error> {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
        let boot = boot.map(|boot| boot.trim().to_owned());
        let routes = json_file::find::<Routes>(&folder.join(ROUTES), VERSION)?;
        let roll = match (json_file::find(&folder.join(ROLL), VERSION)?, &routes) {
            (Found::Whole(roll), _) => roll,
            (Found::Damaged(_), _) | (_, Found::Damaged(_)) => {
                // Ids count from 1, or from an earlier such time, and far slower than this does.
                let reserved = Timestamp::now().as_millisecond().unsigned_abs();
                Roll { reserved, open: guess(), ..Roll::default() }
            }
            (Found::Missing, _) => Roll::default(),
        };
        let (mut routes, is_current) = match routes {
            Found::Whole(routes) => (routes, boot.is_some() && roll.boot == boot),
            _ => (Routes { version: VERSION, ..Routes::default() }, false),
        };
        let mut last_id = roll.reserved.max(routes.reserved);
        for terminal in roll.open.into_iter().filter(|_| !is_current) {
            routes.trails.entry(terminal).or_insert_with_key(|terminal| {
                tracing::warn!(terminal, "its route is lost");
                last_id += 1;
                Trail { id: WorkspaceId(last_id), steps: Vec::new(), cwd: ByteString::default() }
            });
        }
        routes.reserved = last_id + ID_BLOCK;
        // Before the roll, which vouches for it.
        json_file::write_unsynced(&folder.join(ROUTES), &routes)?;
        let open = routes.trails.keys().cloned().collect();
        let state = Mutex::new(State { last_id, routes, open });
        let store = Self { folder: folder.to_owned(), boot, state, syncing: Mutex::default() };
        store.write_roll()?;
        Ok(Arc::new(store))
    }

    pub fn new_id(self: &Arc<Self>) -> WorkspaceId {
        let mut state = self.state.lock();
        state.last_id += 1;
        let (id, reserved) = (state.last_id, state.routes.reserved);
        drop(state);
        if id + ID_BLOCK / 2 == reserved {
            drop(self.sync());
        } else if id > reserved {
            // The disk has failed or stalled for half a block.
            self.save_roll();
        }
        WorkspaceId(id)
    }

    /// Puts a terminal on the roll.
    pub async fn enrol(self: &Arc<Self>, terminal: &str) {
        self.state.lock().open.insert(terminal.to_owned());
        _ = self.sync().await;
    }

    /// Forgets a terminal that has been stopped, and its trail.
    pub async fn forget(self: &Arc<Self>, terminal: &str) {
        self.set_trail(terminal, None);
        if self.state.lock().open.remove(terminal) {
            _ = self.sync().await;
        }
    }

    /// The daemon is ending in good order, so a terminal that has no trail was local.
    pub async fn close(self: &Arc<Self>) {
        {
            let State { routes, open, .. } = &mut *self.state.lock();
            open.retain(|terminal| routes.trails.contains_key(terminal));
        }
        _ = self.sync().await;
    }

    pub fn trail(&self, terminal: &str) -> Option<Trail> {
        self.state.lock().routes.trails.get(terminal).cloned()
    }

    /// `None` is the local machine.
    pub fn set_trail(&self, terminal: &str, trail: Option<Trail>) {
        let routes = &mut self.state.lock().routes;
        match trail {
            Some(trail) => _ = routes.trails.insert(terminal.to_owned(), trail),
            None if routes.trails.remove(terminal).is_none() => return,
            None => {}
        }
        let path = self.folder.join(ROUTES);
        if let Err(error) = json_file::write_unsynced(&path, routes) {
            tracing::warn!(%error, "cannot save the routes");
            // The next daemon would believe the old ones.
            _ = fs::remove_file(path);
        }
    }

    /// Saves the roll on another thread, whether or not that is awaited.
    fn sync(self: &Arc<Self>) -> tokio::task::JoinHandle<()> {
        let store = self.clone();
        tokio::task::spawn_blocking(move || store.save_roll())
    }

    /// A full disk must not keep a person from their terminal.
    fn save_roll(&self) {
        if let Err(error) = self.write_roll() {
            tracing::warn!(%error, "cannot save the list of terminals");
        }
    }

    fn write_roll(&self) -> Result<(), Error> {
        let _syncing = self.syncing.lock();
        let state = self.state.lock();
        let (reserved, open) = (state.last_id + ID_BLOCK, state.open.clone());
        drop(state);
        let roll = Roll { version: VERSION, reserved, boot: self.boot.clone(), open };
        json_file::write(&self.folder.join(ROLL), &roll)?;
        self.state.lock().routes.reserved = reserved;
        Ok(())
    }
}

#[cfg(test)]
mod tests;
