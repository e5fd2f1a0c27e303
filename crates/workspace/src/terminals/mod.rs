//! The daemon's terminals, by name, and what they share.
//!
//! Invariants:
//! - Whoever starts, replaces or stops a terminal holds the turn of its name, and of no other.
//! - The lock on all terminals is never held for anything slow.
//! - A trail is cleared once its terminal can no longer write it, and before the next one can.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Instant;

use hopline_terminal::history::{History, HistoryError, Query};
use tokio::sync::{Mutex, OwnedMutexGuard, watch};

use crate::job::Jobs;
use crate::machine::Active;
use crate::mount::Mounts;
use crate::session::{Launch, Leftovers, Status, Terminal, Unclaimed, Wanted};
use crate::store::Store;
use crate::{Error, Expect, Workspace, local_user, printable};

/// The terminal that is meant when none is named.
pub const DEFAULT_TERMINAL: &str = "main";

const MAX_TERMINALS: usize = 128;

pub(crate) struct Services {
    pub history: History,
    pub store: Arc<Store>,
    pub jobs: Jobs,
    pub mounts: Mounts,
    pub leftovers: Leftovers,
    pub changes: watch::Sender<()>,
}

pub struct Terminals {
    services: Arc<Services>,
    by_name: Mutex<BTreeMap<String, Terminal>>,
    turns: parking_lot::Mutex<BTreeMap<String, Weak<Mutex<()>>>>,
}

/// Holds whichever terminal has this name, so also one that `reset` has put in its place.
pub struct Lease {
    terminals: Arc<Terminals>,
    name: String,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let (terminals, name) = (self.terminals.clone(), std::mem::take(&mut self.name));
        tokio::spawn(async move { terminals.stop(&name).await });
    }
}

impl Terminals {
    /// Takes over the folders, which no other daemon may be using.
    pub fn open(data: &Path, mounts: &Path) -> Result<Self, Error> {
        // Now, so that no driver has to wait for it.
        local_user();
        let history = History::open(data.join("history")).map_err(|e| Error::new(Error::IO, e))?;
        let services = Services {
            jobs: Jobs::open(&data.join("jobs.json"))?,
            store: Store::open(data, || recent_names(&history))?,
            history,
            mounts: Mounts::open(mounts),
            leftovers: Leftovers::default(),
            changes: watch::Sender::default(),
        };
        Ok(Self {
            services: Arc::new(services),
            by_name: Mutex::default(),
            turns: Default::default(),
        })
    }

    /// Runs a query where it holds up no other task.
    pub async fn ask_history<T: Send + 'static>(
        &self,
        query: impl FnOnce(&History) -> Result<T, HistoryError> + Send + 'static,
    ) -> Result<T, Error> {
        let history = self.services.history.clone();
        let answer = tokio::task::spawn_blocking(move || query(&history)).await;
        answer.map_err(|error| Error::new(Error::IO, error))?.map_err(|error| match error {
            HistoryError::NotFound(_) => Error::new(Error::NOT_FOUND, error),
            _ => Error::new("history_unavailable", error),
        })
    }

    /// Marked whenever the status of any terminal may have changed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.services.changes.subscribe()
    }

    /// Starts a terminal that is stopped when the result is dropped.
    pub async fn lease(self: &Arc<Self>, name: &str, launch: Launch) -> Result<Lease, Error> {
        let _turn = self.turn(name).await;
        if self.get(name).await.is_ok_and(|terminal| !terminal.has_exited()) {
            return Err(Error::new(Error::INVALID, format!("terminal {name} exists already")));
        }
        self.ensure_in_turn(name, launch).await?;
        Ok(Lease { terminals: self.clone(), name: name.to_owned() })
    }

    pub fn jobs(&self) -> &Jobs {
        &self.services.jobs
    }

    /// A terminal that exists, though its shell may have exited.
    pub async fn get(&self, name: &str) -> Result<Terminal, Error> {
        self.by_name.lock().await.get(name).cloned().ok_or_else(|| match self.orphan(name) {
            Some(orphan) => orphan.refusal(),
            None => {
                let (name, remedy) = (printable(name), how_to_start(name));
                let message = format!("there is no terminal named {name}; {remedy}");
                Error::new(Error::NOT_FOUND, message)
            }
        })
    }

    pub async fn all(&self) -> Vec<Terminal> {
        self.by_name.lock().await.values().cloned().collect()
    }

    /// The Active Workspace of a terminal, pinned for one operation.
    pub async fn workspace(&self, name: &str, expect: Expect) -> Result<Workspace, Error> {
        self.get(name).await?.workspace(expect).await
    }

    pub async fn status(&self, name: &str) -> Result<Status, Error> {
        match self.get(name).await {
            Ok(terminal) => terminal.status().await,
            Err(error) => Ok(Status::orphaned(name, &self.orphan(name).ok_or(error)?)),
        }
    }

    /// The terminal of this name, started if there is none or if its shell has exited.
    pub async fn ensure(&self, name: &str, launch: Launch) -> Result<Terminal, Error> {
        if let Some(terminal) = self.lasting(name).await {
            return Ok(terminal);
        }
        let _turn = self.turn(name).await;
        self.ensure_in_turn(name, launch).await
    }

    async fn ensure_in_turn(&self, name: &str, launch: Launch) -> Result<Terminal, Error> {
        if let Some(terminal) = self.lasting(name).await {
            return Ok(terminal);
        }
        admit_name(name, &*self.by_name.lock().await)?;
        let lost = self.services.store.trail(name);
        let terminal = Terminal::start(name, launch, lost, self.services.clone()).await?;
        let unclaimed = terminal.unclaimed();
        // It stays listed meanwhile, so that a shutdown waits for it too.
        if let Ok(exited) = self.get(name).await {
            exited.stop().await;
        }
        self.insert(name, &terminal, unclaimed).await?;
        Ok(terminal)
    }

    /// A new terminal, where the caller stands or `within` a workspace.
    pub async fn add(
        &self,
        name: &str,
        launch: Launch,
        within: Option<Workspace>,
        wanted: Wanted,
    ) -> Result<Terminal, Error> {
        let _turn = self.turn(name).await;
        admit_name(name, &*self.by_name.lock().await)?;
        if self.get(name).await.is_ok() || self.orphan(name).is_some() {
            let message =
                format!("there is a terminal {name} already; pick another name, or stop it");
            return Err(Error::new("already_exists", message));
        }
        let terminal =
            Terminal::start_wanted(name, launch, within, wanted, self.services.clone()).await?;
        self.insert(name, &terminal, terminal.unclaimed()).await?;
        Ok(terminal)
    }

    /// As [`ensure`](Self::ensure), but only in order to reconnect.
    pub async fn revive(&self, name: &str, launch: Launch) -> Result<Terminal, Error> {
        match self.orphan(name) {
            Some(_) => self.ensure(name, launch).await,
            None => self.get(name).await,
        }
    }

    /// Replaces a terminal with a local one. The old one stays unless the new one's shell starts.
    pub async fn reset(&self, name: &str, launch: Launch) -> Result<Terminal, Error> {
        let _turn = self.turn(name).await;
        admit_name(name, &*self.by_name.lock().await)?;
        let terminal = Terminal::start(name, launch, None, self.services.clone()).await?;
        let unclaimed = terminal.unclaimed();
        terminal.started().await?;
        // Locked throughout, so that a caller finds either the old terminal alive or the new one.
        let mut by_name = self.by_name.lock().await;
        admit_name(name, &by_name)?;
        if let Some(old) = by_name.get(name) {
            old.hang_up().await;
        }
        self.services.store.set_trail(name, None);
        let (old, replaced) = (by_name.insert(name.to_owned(), terminal.clone()), Instant::now());
        unclaimed.claim();
        drop(by_name);
        self.services.changes.send_replace(());
        if let Some(old) = old {
            old.stop().await;
        }
        self.services.leftovers.end(Some(name), replaced).await;
        Ok(terminal)
    }

    /// Ends a terminal, with its hops and switches, and forgets its route. Of one that died with
    /// its daemon, only the route is left.
    pub async fn stop(&self, name: &str) -> Result<(), Error> {
        let _turn = self.turn(name).await;
        let terminal = match self.get(name).await {
            Err(_) if self.orphan(name).is_some() => None,
            terminal => Some(terminal?),
        };
        if let Some(terminal) = &terminal {
            terminal.hang_up().await;
        }
        self.services.store.forget(name).await;
        if let Some(terminal) = &terminal {
            terminal.stop().await;
        }
        self.services.leftovers.end(Some(name), Instant::now()).await;
        self.by_name.lock().await.remove(name);
        self.services.changes.send_replace(());
        Ok(())
    }

    /// Ends every terminal. Unless `asked`, their remote workspaces come back unavailable.
    pub async fn shut_down(&self, asked: bool) {
        let terminals = std::mem::take(&mut *self.by_name.lock().await);
        // Programs go first: they are reached through the links of the shells.
        for programs in [true, false] {
            let these = terminals.values().filter(|terminal| terminal.is_program == programs);
            futures::future::join_all(these.map(Terminal::stop)).await;
            self.services.leftovers.end(None, Instant::now()).await;
        }
        for name in terminals.keys().filter(|_| asked) {
            self.services.store.set_trail(name, None);
        }
        self.services.store.close().await;
        let history = self.services.history.clone();
        _ = tokio::task::spawn_blocking(move || history.flush()).await;
    }

    async fn turn(&self, name: &str) -> OwnedMutexGuard<()> {
        let turn = {
            let mut turns = self.turns.lock();
            turns.retain(|_, turn| turn.strong_count() > 0);
            let turn = turns.get(name).and_then(Weak::upgrade).unwrap_or_default();
            turns.insert(name.to_owned(), Arc::downgrade(&turn));
            turn
        };
        turn.lock_owned().await
    }

    /// The terminal of this name, unless a new shell is to take its place.
    async fn lasting(&self, name: &str) -> Option<Terminal> {
        self.get(name).await.ok().filter(|terminal| terminal.is_program || !terminal.has_exited())
    }

    /// Other names may have reached the limit while this terminal started.
    async fn insert(
        &self,
        name: &str,
        terminal: &Terminal,
        unclaimed: Unclaimed,
    ) -> Result<(), Error> {
        let mut by_name = self.by_name.lock().await;
        admit_name(name, &by_name)?;
        by_name.insert(name.to_owned(), terminal.clone());
        unclaimed.claim();
        Ok(())
    }

    fn orphan(&self, name: &str) -> Option<Active> {
        self.services.store.trail(name).map(|trail| trail.orphan())
    }
}

/// The default terminal, and those that history has seen lately.
fn recent_names(history: &History) -> BTreeSet<String> {
    let entries = history.list(&Query { limit: Some(1000), ..Query::default() });
    let names = entries.into_iter().flatten().map(|entry| entry.started.terminal);
    names.chain([DEFAULT_TERMINAL.to_owned()]).collect()
}

fn admit_name(name: &str, by_name: &BTreeMap<String, Terminal>) -> Result<(), Error> {
    let plain = |character: char| character.is_alphanumeric() || "._-".contains(character);
    let problem = if name.is_empty() || name.len() > 64 || !name.chars().all(plain) {
        "a terminal's name is 1 to 64 letters, digits, dots, dashes or underscores".to_owned()
    } else if by_name.len() >= MAX_TERMINALS && !by_name.contains_key(name) {
        format!("there are {MAX_TERMINALS} terminals, the limit; end one with `hopline term stop`")
    } else {
        return Ok(());
    };
    Err(Error::new(Error::INVALID, problem))
}

pub(crate) fn how_to_start(name: &str) -> String {
    match name {
        DEFAULT_TERMINAL => "start one with `hopline`".to_owned(),
        _ => format!("start one with `hopline -t {}`", printable(name)),
    }
}

#[cfg(test)]
mod tests;
