//! The daemon's mounts: where they go, and keeping all of them fresh.

mod host;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use hopline_vfs::Mount;
use parking_lot::Mutex;

pub use self::host::{connect, probe};
use crate::Stop;

pub(crate) struct Mounts {
    folder: PathBuf,
    live: Mutex<Vec<Weak<Mount>>>,
    serial: AtomicU64,
}

impl Mounts {
    pub fn open(folder: &Path) -> Self {
        hopline_vfs::reclaim(folder);
        Self { folder: folder.to_owned(), live: Mutex::default(), serial: AtomicU64::default() }
    }

    /// A path that no other mount has had, so that a path which a program kept cannot come to mean
    /// another host. `seed` is a workspace id, which makes that hold across restarts.
    pub fn new_point(&self, stop: &Stop, seed: u64) -> PathBuf {
        let plain = |c: char| c.is_ascii_alphanumeric() || "@._-".contains(c);
        let name: String = stop.to_string().chars().filter(|c| plain(*c)).take(64).collect();
        let serial = self.serial.fetch_add(1, Ordering::Relaxed);
        self.folder.join(format!("{name}-{seed}.{serial}"))
    }

    /// `None` where FUSE cannot be used; everything else works without it.
    pub async fn start(&self, point: &Path) -> Option<Arc<Mount>> {
        let started = Mount::start(point).await;
        let mount = Arc::new(started.inspect_err(|error| tracing::warn!(%error, "no mount")).ok()?);
        let mut live = self.live.lock();
        live.retain(|other| other.strong_count() > 0);
        live.push(Arc::downgrade(&mount));
        Some(mount)
    }

    /// Drops every mount's caches. Any two may show the same files: as root and as the login user,
    /// from two terminals, or under two names of one host.
    pub async fn invalidate(&self) {
        let mounts: Vec<_> = self.live.lock().iter().filter_map(Weak::upgrade).collect();
        futures::future::join_all(mounts.iter().map(|mount| mount.invalidate())).await;
    }
}
