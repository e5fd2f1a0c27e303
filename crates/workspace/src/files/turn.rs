//! Makes this process's writers of one file take turns.
//!
//! An agent's tool calls run side by side. Two edits of one file would otherwise both pass the
//! check of its version, and the first would be lost.
//!
//! A turn is taken before a session, never while holding one: a link may have only one to give.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use bstr::BString;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

use super::Target;

type Queues = BTreeMap<(Option<String>, BString), Weak<tokio::sync::Mutex<()>>>;

static QUEUES: Mutex<Queues> = Mutex::new(BTreeMap::new());

pub(super) type Turn = OwnedMutexGuard<()>;

pub(super) async fn take(target: &Target) -> Turn {
    let queue = {
        let mut queues = QUEUES.lock();
        queues.retain(|_, queue| queue.strong_count() > 0);
        let slot = queues.entry((target.authority.clone(), target.path.clone())).or_default();
        let queue = slot.upgrade().unwrap_or_default();
        *slot = Arc::downgrade(&queue);
        queue
    };
    queue.lock_owned().await
}
