//! The bounded queue between terminals and the disk. Its lock is never held across I/O.

use std::time::Duration;

use jiff::Timestamp;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Started;

/// Output is refused beyond this many queued bytes, and new entries beyond twice as many.
const CAPACITY: usize = 24 << 20;
/// Output waits this long for more, unless there is this much of it.
const LINGER: Duration = Duration::from_millis(50);
const BATCH: usize = 512 << 10;
const PIECE: usize = 64 << 10;

/// Names a recording until the database has given it an index.
pub(super) type Key = u64;

/// `lost` counts the bytes just before the event for which there was no room.
pub(super) enum Event {
    Begin(Box<Started>, Timestamp),
    Output { lost: u64, bytes: Vec<u8> },
    Finish { lost: u64, exit_code: Option<i32>, duration: Duration },
    Discard,
}

#[derive(Default)]
pub(super) struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    events: Vec<(Key, Event)>,
    bytes: usize,
    urgent: bool,
    closed: bool,
    last_key: Key,
}

impl Queue {
    pub fn begin(&self, started: Started, at: Timestamp) -> Option<Key> {
        let mut state = self.state.lock();
        if state.bytes > 2 * CAPACITY {
            return None;
        }
        state.bytes += size_of::<Started>() + started.command.len() + started.cwd.len();
        state.last_key += 1;
        let key = state.last_key;
        self.push_urgent(state, key, Event::Begin(Box::new(started), at));
        Some(key)
    }

    /// Returns whether there was room.
    pub fn append(&self, key: Key, lost: u64, output: &[u8]) -> bool {
        let mut state = self.state.lock();
        if state.bytes > CAPACITY {
            return false;
        }
        let was_idle = state.events.is_empty();
        match state.events.last_mut() {
            Some((last, Event::Output { bytes, .. }))
                if *last == key && lost == 0 && bytes.len() + output.len() <= PIECE =>
            {
                bytes.extend_from_slice(output);
            }
            _ => {
                state.bytes += size_of::<(Key, Event)>();
                state.events.push((key, Event::Output { lost, bytes: output.to_vec() }));
            }
        }
        state.bytes += output.len();
        let became_urgent = !state.urgent && state.bytes >= BATCH;
        state.urgent |= became_urgent;
        if was_idle || became_urgent {
            self.changed.notify_one();
        }
        true
    }

    pub fn finish(&self, key: Key, event: Event) {
        self.push_urgent(self.state.lock(), key, event);
    }

    pub fn close(&self) {
        self.state.lock().closed = true;
        self.changed.notify_one();
    }

    /// Waits until there is something worth writing. Returns false once there never will be.
    pub fn wait(&self) -> bool {
        let idle = |state: &mut State| state.events.is_empty() && !state.closed;
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, idle);
        self.changed.wait_while_for(&mut state, |state| !state.urgent && !state.closed, LINGER);
        !(state.closed && state.events.is_empty())
    }

    pub fn take(&self) -> Vec<(Key, Event)> {
        let mut state = self.state.lock();
        (state.bytes, state.urgent) = (0, false);
        std::mem::take(&mut state.events)
    }

    fn push_urgent(&self, mut state: MutexGuard<State>, key: Key, event: Event) {
        state.events.push((key, event));
        state.urgent = true;
        self.changed.notify_one();
    }
}
