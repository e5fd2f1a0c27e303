//! The filesystem: drives the cache, the node table and the prefetch policy against a server.
//!
//! All of its state is under one lock, which is never held across an `await`. A request is sent
//! under the same lock as its place in the cache is taken, so the cache's order is the server's.

mod change;
mod fetch;
mod lanes;
mod lookup;
mod open;
mod read;
mod write;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use fuser::{Errno, INodeNo, Notifier};
use parking_lot::Mutex;
use tokio::sync::{Notify, OnceCell, Semaphore};

pub use self::change::NewAttrs;
pub use self::lookup::Found;
use self::open::{OpenFile, OpenNode};
use crate::cache::{Cache, FRESH, Listing};
use crate::errno::LINK_LOST;
use crate::lease::Leases;
use crate::nodes::{Ino, Nodes, Place};
use crate::pace::Pace;
use crate::path::RemotePath;
use crate::prefetch::Prefetch;
use crate::{Host, Identity, Sftp};

pub type Result<T> = std::result::Result<T, Errno>;

const TICK: Duration = Duration::from_millis(100);
/// The age of its data at which an open file's pages are taken from the kernel.
const PAGE_LIFE: Duration = FRESH.saturating_add(TICK);
/// Handles that guesses, and opens that were answered from the cache, may each hold.
/// A server usually has 1,024.
const BACKGROUND_HANDLES: usize = 192;
const READ_AHEAD_BUDGET: usize = 96 << 20;
/// On a quicker link, starting a process on the host costs more than the round trips it saves.
const DISTANT: Duration = Duration::from_millis(5);

pub struct Fs {
    mount_point: Vec<u8>,
    state: Mutex<State>,
    notifier: OnceLock<Notifier>,
    /// Wakes the housekeeping, which sleeps while there is nothing to expire.
    used: Arc<Notify>,
    pub leases: Leases,
}

#[derive(Default)]
struct State {
    remote: Option<Arc<Remote>>,
    nodes: Nodes,
    cache: Cache,
    prefetch: Prefetch,
    last_handle: u64,
    files: HashMap<u64, Arc<OpenFile>>,
    open_nodes: HashMap<Ino, OpenNode>,
    /// What each open folder is going through.
    folders: HashMap<u64, Option<Listing>>,
}

/// What lasts as long as one session does.
struct Remote {
    sftp: Sftp,
    host: Arc<dyn Host>,
    identity: OnceCell<Identity>,
    up: Pace,
    down: Pace,
    guesses: Semaphore,
    background_opens: Arc<Semaphore>,
    read_ahead: Arc<Semaphore>,
    surveys: Semaphore,
    reviving: tokio::sync::Mutex<()>,
    /// One file at a time gets spare sessions.
    lanes: Arc<Semaphore>,
}

impl Remote {
    async fn identity(&self) -> Result<&Identity> {
        self.identity.get_or_try_init(|| self.host.identity()).await.map_err(|error| {
            tracing::warn!(%error, "the mount cannot tell who its user is");
            if self.sftp.is_closed() { LINK_LOST } else { Errno::EIO }
        })
    }

    fn round_trip(&self) -> Duration {
        self.sftp.round_trip().unwrap_or_default()
    }
}

impl State {
    fn path(&self, ino: Ino) -> Result<RemotePath> {
        self.nodes.path(ino).ok_or(Errno::ENOENT)
    }

    fn path_of(&self, place: &Place) -> Result<RemotePath> {
        let path = self.nodes.path_of(place).ok_or(Errno::ENOENT)?;
        if place.name.len() > 255 || path.len() > 4095 {
            return Err(Errno::ENAMETOOLONG);
        }
        Ok(path)
    }

    fn new_handle(&mut self) -> u64 {
        self.last_handle += 1;
        self.last_handle
    }

    fn connect(&mut self, sftp: Sftp, host: Arc<dyn Host>) {
        let remote = Arc::new(Remote {
            sftp,
            host,
            identity: OnceCell::new(),
            up: Pace::of_writes(),
            down: Pace::of_reads(),
            guesses: Semaphore::new(BACKGROUND_HANDLES),
            background_opens: Arc::new(Semaphore::new(BACKGROUND_HANDLES)),
            read_ahead: Arc::new(Semaphore::new(READ_AHEAD_BUDGET)),
            surveys: Semaphore::new(1),
            reviving: tokio::sync::Mutex::default(),
            lanes: Arc::new(Semaphore::new(1)),
        });
        self.disconnect();
        self.remote = Some(remote.clone());
        tokio::spawn(async move { remote.identity().await.is_ok() });
    }

    /// Lets go of the session. Open files are not opened again on the next: the name may by then
    /// be another file's, and writes may have been lost.
    fn disconnect(&mut self) {
        self.forget_all();
        self.remote = None;
        self.files.clear();
        self.open_nodes.values_mut().for_each(OpenNode::disconnect);
    }

    fn forget_all(&mut self) {
        self.cache.clear();
        self.prefetch = Prefetch::default();
        self.files.values().for_each(|file| file.forget_data());
    }
}

impl Fs {
    pub fn start(mount_point: Vec<u8>) -> Arc<Self> {
        let fs = Arc::new(Self {
            mount_point,
            state: Mutex::default(),
            notifier: OnceLock::new(),
            used: Arc::default(),
            leases: Leases::default(),
        });
        tokio::spawn(keep_house(Arc::downgrade(&fs), fs.used.clone()));
        fs
    }

    pub fn notify_through(&self, notifier: Notifier) {
        let _ = self.notifier.set(notifier);
    }

    pub fn connect(&self, sftp: Sftp, host: Arc<dyn Host>) {
        self.state.lock().connect(sftp, host);
    }

    /// Replaces a session that ended while its link lives, as when a server closes idle channels.
    pub async fn revive(&self) {
        let Some(old) = self.state.lock().remote.clone().filter(|old| old.sftp.is_closed()) else {
            return;
        };
        let _alone = old.reviving.lock().await;
        let is_current =
            |state: &State| state.remote.as_ref().is_some_and(|now| Arc::ptr_eq(now, &old));
        let (sftp, opening) = Sftp::unconnected();
        if is_current(&self.state.lock())
            && old.host.spare_session(opening).await.is_some()
            && let mut state = self.state.lock()
            && is_current(&state)
        {
            state.connect(sftp, old.host.clone());
        }
    }

    pub fn disconnect(&self) {
        self.state.lock().disconnect();
    }

    pub async fn invalidate(&self) {
        let open: Vec<Ino> = {
            let mut state = self.state.lock();
            state.forget_all();
            state.open_nodes.keys().copied().collect()
        };
        // The pages of a file that is not open go when it is next opened.
        let dropped = self.drop_pages(open);
        self.leases.revoke().await;
        if let Some(dropped) = dropped {
            let _ = dropped.await;
        }
    }

    /// A request was given up half way, so the cache may have missed what it did.
    pub fn abandoned(&self) {
        self.state.lock().cache.clear();
    }

    /// The time since the server last said anything.
    pub fn silence(&self) -> Duration {
        self.remote().map_or(Duration::MAX, |remote| remote.sftp.silence())
    }

    pub fn forget(&self, ino: Ino, lookups: u64) {
        self.state.lock().nodes.forget(ino, lookups);
    }

    /// Runs `step` under the lock. Nothing is served, not even from the cache, without a link.
    fn with<T>(&self, step: impl FnOnce(&mut State, &Arc<Remote>) -> Result<T>) -> Result<T> {
        let mut state = self.state.lock();
        let remote = state.remote.clone().filter(|r| !r.sftp.is_closed()).ok_or(LINK_LOST)?;
        self.used.notify_one();
        step(&mut state, &remote)
    }

    /// Whether a server on this machine would reach `path` through this mount, and so wait for itself.
    fn is_own(&self, path: &RemotePath) -> bool {
        path.strip_prefix(&self.mount_point[..]).is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
    }

    fn remote(&self) -> Result<Arc<Remote>> {
        self.with(|_, remote| Ok(remote.clone()))
    }

    /// On a thread of its own, because the kernel waits for the reads that we have yet to answer.
    fn drop_pages(&self, inos: Vec<Ino>) -> Option<tokio::task::JoinHandle<()>> {
        let notifier = self.notifier.get().filter(|_| !inos.is_empty())?.clone();
        Some(tokio::task::spawn_blocking(move || {
            for ino in inos {
                let _ = notifier.inval_inode(INodeNo(ino), 0, 0);
            }
        }))
    }

    /// Takes back the lease on a node's attributes. Unlike dropping pages, this never waits.
    fn drop_attrs(&self, ino: Ino) {
        if let Some(notifier) = self.notifier.get() {
            let _ = notifier.inval_inode(INodeNo(ino), -1, 0);
        }
    }

    /// Expires what is due, and says whether anything is left to expire.
    fn sweep(&self, now: Instant) -> bool {
        let mut state = self.state.lock();
        let due = state.open_nodes.iter_mut().filter_map(|(ino, node)| {
            node.oldest_page.take_if(|since| now - *since >= PAGE_LIFE).map(|_| *ino)
        });
        self.drop_pages(due.collect());
        let has_pages = state.open_nodes.values().any(|node| node.oldest_page.is_some());
        let has_buffers = state.files.values().fold(false, |any, file| file.sweep(now) | any);
        has_pages | has_buffers | state.cache.sweep(now) | state.prefetch.sweep(now)
    }
}

impl Drop for Fs {
    fn drop(&mut self) {
        self.used.notify_one();
    }
}

async fn keep_house(fs: Weak<Fs>, used: Arc<Notify>) {
    loop {
        tokio::time::sleep(TICK).await;
        let Some(is_busy) = fs.upgrade().map(|fs| fs.sweep(Instant::now())) else { return };
        if !is_busy {
            used.notified().await;
        }
    }
}
