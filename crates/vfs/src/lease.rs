//! How long the kernel may keep a name or attributes.
//!
//! The kernel gets them for a few milliseconds: enough for the burst of calls that a program makes
//! on one file, and short enough that revoking them means waiting for them to run out. That needs
//! no list of what it holds and no notification, which takes a folder's lock, and on older kernels
//! cuts off the processes that stand in that folder.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_getres, clock_gettime};

const TERM: Duration = Duration::from_millis(4);
/// A term begins when the caller wakes, which on a busy machine is well after our reply.
const SLOWEST_WAKE: Duration = Duration::from_secs(1);

/// The clock that the kernel counts terms by.
#[cfg(target_os = "linux")]
const TICKS: ClockId = ClockId::MonotonicCoarse;
#[cfg(not(target_os = "linux"))]
const TICKS: ClockId = ClockId::Monotonic;

/// Changes with each revocation.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Epoch(u64);

#[derive(Default)]
pub struct Leases(Mutex<State>);

#[derive(Default)]
struct State {
    epoch: Epoch,
    last_grant: Option<Instant>,
    revoked_until: Duration,
}

impl Leases {
    pub fn epoch(&self) -> Epoch {
        self.0.lock().epoch
    }

    /// The term for the answer to a request that began in `epoch`.
    pub fn grant(&self, epoch: Epoch) -> Duration {
        let mut state = self.0.lock();
        if state.epoch != epoch {
            return Duration::ZERO;
        }
        state.last_grant = Some(Instant::now());
        TERM
    }

    /// Returns once all earlier grants have run out: at once, unless the mount was just in use.
    pub async fn revoke(&self) {
        let ticks = || Duration::try_from(clock_gettime(TICKS)).unwrap_or_default();
        let until = {
            let mut state = self.0.lock();
            state.epoch.0 += 1;
            if state.last_grant.take().is_some_and(|at| at.elapsed() < SLOWEST_WAKE) {
                // The kernel rounds a term up, and honours it through the whole of its last tick.
                // The clock that we can read may also be a tick behind the kernel's own count.
                let tick = Duration::try_from(clock_getres(TICKS)).unwrap_or_default();
                let rounded = tick * TERM.div_duration_f64(tick).ceil() as u32;
                state.revoked_until = ticks() + rounded + tick + tick / 2;
            }
            state.revoked_until
        };
        while ticks() < until {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}
