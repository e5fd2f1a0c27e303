//! How much bulk data may be in flight in one direction.
//!
//! Whatever is in flight beyond what the link carries in a round trip sits in a queue, in front of
//! the person's keystrokes. So the window grows while replies come back about as fast as on an idle
//! link, and shrinks when they do not.

use std::time::{Duration, Instant};

use tokio::sync::watch;

const MIN_WINDOW: usize = 64 * 1024;
const FIRST_WINDOW: usize = 1 << 20;
const MAX_WINDOW: usize = 32 << 20;
/// The delay that bulk data may add.
const QUEUE: Duration = Duration::from_millis(40);

/// The rule itself: no I/O and no clock.
struct Window {
    size: usize,
    in_flight: usize,
}

impl Window {
    fn has_room(&self) -> bool {
        self.in_flight < self.size
    }

    /// `was_busy`: the window was in use when this was sent. An unused one proves nothing.
    fn answered(&mut self, bytes: usize, was_busy: bool, queued: Duration) {
        self.in_flight -= bytes;
        if queued > QUEUE {
            self.size = self.size.saturating_sub(bytes / 2).max(MIN_WINDOW);
        } else if was_busy {
            self.size = (self.size + 2 * bytes).min(MAX_WINDOW);
        }
    }
}

pub struct Pace(watch::Sender<Window>);

impl Default for Pace {
    fn default() -> Self {
        Self(watch::Sender::new(Window { size: FIRST_WINDOW, in_flight: 0 }))
    }
}

impl Pace {
    pub fn has_room(&self) -> bool {
        self.0.borrow().has_room()
    }

    pub async fn room(&self) {
        let _ = self.0.subscribe().wait_for(Window::has_room).await;
    }

    /// A request size that does not by itself hold up a slow link.
    pub fn chunk(&self) -> usize {
        (self.0.borrow().size / 4).next_power_of_two()
    }

    /// Counts `bytes` as in flight until `reply`, which was just sent and must be awaited, is in.
    pub fn track<F: Future>(
        &self,
        bytes: usize,
        idle_round_trip: Duration,
        reply: F,
    ) -> impl Future<Output = F::Output> + use<F> {
        let (window, sent, mut was_busy) = (self.0.clone(), Instant::now(), false);
        window.send_if_modified(|window| {
            window.in_flight += bytes;
            was_busy = window.in_flight > window.size / 4;
            false
        });
        async move {
            let output = reply.await;
            let queued = sent.elapsed().saturating_sub(idle_round_trip);
            window.send_modify(|window| window.answered(bytes, was_busy, queued));
            output
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    /// Ten seconds of a sender that always has more. Returns the share of the link that the second
    /// half used, and the longest queue in it.
    fn saturate(bytes_per_second: f64, round_trip: f64) -> (f64, Duration) {
        const CHUNK: usize = 16 * 1024;
        let mut window = Window { size: FIRST_WINDOW, in_flight: 0 };
        let (mut now, mut link_free, mut carried, mut worst) = (0.0, 0.0_f64, 0, Duration::ZERO);
        let mut flying = VecDeque::new();
        while now < 10.0 {
            while window.has_room() {
                window.in_flight += CHUNK;
                link_free = link_free.max(now) + CHUNK as f64 / bytes_per_second;
                flying
                    .push_back((link_free + round_trip, Duration::from_secs_f64(link_free - now)));
            }
            let (arrival, queued) = flying.pop_front().unwrap();
            window.answered(CHUNK, true, queued);
            now = arrival;
            if now > 5.0 {
                (carried, worst) = (carried + CHUNK, worst.max(queued));
            }
        }
        (carried as f64 / 5.0 / bytes_per_second, worst)
    }

    #[test]
    fn slow_and_fast_links_are_filled_with_a_short_queue() {
        for (rate, round_trip) in [(1e6, 0.04), (1e7, 0.04), (1e8, 0.04), (1e8, 0.001)] {
            let (used, queue) = saturate(rate, round_trip);
            assert!(used > 0.9 && queue < 5 * QUEUE, "{rate} B/s: {used} used, {queue:?} queued");
        }
    }
}
