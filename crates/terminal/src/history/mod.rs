//! Every command with its output, in a SQLite database and a folder of transcripts.
//!
//! Recording only ever adds to a bounded queue, so it cannot fail or wait on the disk. A thread
//! empties that queue into the store, and so does every query before it looks, which is why a query
//! sees all that was recorded before it. Queries block. `docs/history.md` describes the format.

mod database;
mod live;
mod plain;
mod queue;
mod search;
mod store;
#[cfg(test)]
mod tests;
mod transcript;
mod types;

use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Instant;

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};

pub use plain::PlainText;
use queue::{Event, Key, Queue};
use store::Store;
pub use types::{Chunk, Entry, HistoryError, Limits, Page, Query, Started};

/// The format of the database and of transcripts that this version writes, and the newest it reads.
const FORMAT: u32 = 1;

type Result<T, E = HistoryError> = std::result::Result<T, E>;

#[derive(Clone)]
pub struct History(Arc<Writer>);

/// Writes out what is queued when the last handle is dropped.
struct Writer {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    queue: Queue,
    store: Mutex<Store>,
}

impl Shared {
    /// The store, with everything that was queued applied to it.
    fn store(&self) -> MutexGuard<'_, Store> {
        let mut store = self.store.lock();
        store.apply(self.queue.take());
        store
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.shared.queue.close();
        if self.thread.take().is_some_and(|thread| thread.join().is_err()) {
            tracing::error!("the history writer panicked");
        }
    }
}

impl History {
    /// Opens the history in `dir`, with the limits set in the environment.
    ///
    /// A store that cannot be used (the disk is full, its format is newer) does not fail this, so
    /// that it costs nobody their shell. It is tried again at each command, and queries report it.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(dir, Limits::from_environment()?)
    }

    pub fn open_with(dir: impl AsRef<Path>, limits: Limits) -> Result<Self> {
        let store = Mutex::new(Store::new(dir.as_ref().to_owned(), limits));
        let shared = Arc::new(Shared { queue: Queue::default(), store });
        let thread = thread::Builder::new().name("history".into()).spawn({
            let shared = Arc::clone(&shared);
            move || {
                while shared.queue.wait() {
                    drop(shared.store());
                }
            }
        })?;
        Ok(Self(Arc::new(Writer { shared, thread: Some(thread) })))
    }

    pub fn begin(&self, started: Started) -> Recording {
        let key = self.0.shared.queue.begin(started, Timestamp::now());
        Recording { history: self.clone(), key, since: Instant::now(), lost: 0, exit_code: None }
    }

    /// Waits until everything recorded so far would survive the death of this process.
    pub fn flush(&self) {
        drop(self.store());
    }

    /// The newest entries that match, oldest first.
    pub fn list(&self, query: &Query) -> Result<Vec<Entry>> {
        self.store().list(query)
    }

    pub fn entry(&self, index: u64) -> Result<Entry> {
        self.store().entry(index)
    }

    /// Up to `limit` lines of a command's output as plain text, from line `offset`, counted from 1.
    /// A page ends early once it holds a mebibyte.
    pub fn page(&self, index: u64, offset: u64, limit: u64) -> Result<Page> {
        self.store().page(index, offset.max(1), limit)
    }

    /// The next stretch of a command's exact output, at or after byte `offset`.
    pub fn output(&self, index: u64, offset: u64) -> Result<Option<Chunk>> {
        self.store().output(index, offset)
    }

    /// Erases entries and their output from the disk, and returns how many there were. Their
    /// indexes are not used again, and the recording of any that is still running stops.
    pub fn forget(&self, indexes: &[u64]) -> Result<u64> {
        self.store().forget(indexes)
    }

    /// Like [`Self::forget`], for all that match.
    pub fn forget_matching(&self, query: &Query) -> Result<u64> {
        self.store().forget_matching(query)
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.0.shared.store()
    }
}

/// A command that is running. Dropping it finishes the entry with no status.
pub struct Recording {
    history: History,
    /// `None` if the queue had no room even for the entry.
    key: Option<Key>,
    since: Instant,
    /// Bytes for which the queue had no room, since the last that it took.
    lost: u64,
    exit_code: Option<i32>,
}

impl Recording {
    pub fn append(&mut self, output: &[u8]) {
        let Some(key) = self.key.filter(|_| !output.is_empty()) else { return };
        let queued = self.history.0.shared.queue.append(key, self.lost, output);
        self.lost = if queued { 0 } else { self.lost + output.len() as u64 };
    }

    pub fn finish(mut self, exit_code: Option<i32>) {
        self.exit_code = exit_code;
    }

    /// Removes the entry: it was not a command after all.
    pub fn discard(mut self) {
        if let Some(key) = self.key.take() {
            self.history.0.shared.queue.finish(key, Event::Discard);
        }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let Some(key) = self.key else { return };
        let (lost, exit_code, duration) = (self.lost, self.exit_code, self.since.elapsed());
        self.history.0.shared.queue.finish(key, Event::Finish { lost, exit_code, duration });
    }
}
