//! Drives the real binary and the test fleet. It runs on the fleet's laptop, as the user `dev`.
//!
//! - Whatever goes wrong is a panic that says what was awaited and what came instead.
//! - Every wait ends on its event, or fails after [`PATIENCE`].
//! - Every change to the fleet is held by a guard and undone when that is dropped. Make guards
//!   before the [`Hopline`] that uses them, so that it stops first.

mod baseline;
mod dialogue;
mod fixture;
mod hopline;
mod host;
mod mcp;
mod process;
mod pty;
mod usage;

use std::time::{Duration, Instant};

pub use alacritty_terminal::term::TermMode;
pub use baseline::Baseline;
pub use dialogue::Dialogue;
pub use fixture::{Sshd, Undo, User};
pub use hopline::Hopline;
pub use host::*;
pub use mcp::Mcp;
pub use process::{Output, Running};
pub use pty::Pty;
pub use usage::{Usage, memory};

/// How long anything may take. It is long because tests must pass on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(40);

/// Polls until `probe` gives `Ok`, for states that announce themselves with no event. The last
/// `Err` is shown if that never happens.
#[track_caller]
pub fn eventually<T>(probe: impl FnMut() -> Result<T, String>) -> T {
    eventually_within(PATIENCE, probe)
}

/// Like [`eventually`], for something known to be slow.
#[track_caller]
pub fn eventually_within<T>(limit: Duration, probe: impl FnMut() -> Result<T, String>) -> T {
    match poll_within(limit, probe) {
        Ok(value) => value,
        Err(state) => panic!("gave up waiting: {state}"),
    }
}

/// Like [`eventually_within`], but gives the last `Err` instead of failing.
pub fn poll_within<T, E>(limit: Duration, mut probe: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    let start = Instant::now();
    loop {
        let outcome = probe();
        if outcome.is_ok() || start.elapsed() >= limit {
            return outcome;
        }
        std::thread::sleep((start.elapsed() / 5).clamp(MIN_PAUSE, MAX_PAUSE));
    }
}

const MIN_PAUSE: Duration = Duration::from_millis(10);
const MAX_PAUSE: Duration = Duration::from_millis(500);

/// Polls until `condition` holds. `what` completes "waiting until".
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(|| condition().then_some(()).ok_or_else(|| format!("until {what}")));
}

/// Quotes text as one word of a POSIX shell. The tests do not borrow the product's function, so
/// that a fault in it cannot hide itself.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
