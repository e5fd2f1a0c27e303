//! How much bulk data may be in flight in one direction.
//!
//! Whatever is in flight beyond what the link carries in a round trip sits in a queue, in front of
//! the person's keystrokes. A queue in sshd costs speed too: each time that its buffer grows by
//! 32 KiB, all of it is copied. So the window is what the link was seen to carry, and a little more.

use std::time::{Duration, Instant};

use tokio::sync::watch;

const MIN_WINDOW: usize = 64 * 1024;
const FIRST_WINDOW: usize = 1 << 20;
const MAX_WINDOW: usize = 32 << 20;
/// The delay that bulk data may add, unless half a round trip is more.
const QUEUE: Duration = Duration::from_millis(20);

/// TCP takes this many round trips to get up to speed after a pause, and delays everything until then.
const WARM_UP: u32 = 10;
const PAUSE: Duration = Duration::from_secs(1);
/// So quick a link is also a fast one, where delay comes from busy processors and not from us.
const NEAR: Duration = Duration::from_millis(1);
const MIN_NEAR_WINDOW: usize = 2 << 20;

/// The rule itself: no I/O, and time is passed in.
struct Window {
    size: usize,
    in_flight: usize,
    delivered: u64,
    /// When the present transfer began, and when it last sent.
    active: Option<(Instant, Instant)>,
    /// While TCP warms up, the window triples each round trip until it has this size.
    head_start: usize,
}

struct Flight {
    bytes: usize,
    sent: Instant,
    delivered_before: u64,
}

impl Window {
    const WRITES: Self =
        Self { size: FIRST_WINDOW, in_flight: 0, delivered: 0, active: None, head_start: 0 };
    /// The server doubles its rate each round trip, and must find the requests already there.
    const READS: Self = Self { head_start: 4 << 20, ..Self::WRITES };

    fn has_room(&self) -> bool {
        self.in_flight < self.size
    }

    fn send(&mut self, bytes: usize, now: Instant) -> Flight {
        let goes_on = self.active.filter(|(_, last)| self.in_flight > 0 || now - *last < PAUSE);
        self.active = Some((goes_on.map_or(now, |(began, _)| began), now));
        self.in_flight += bytes;
        Flight { bytes, sent: now, delivered_before: self.delivered }
    }

    fn answered(&mut self, flight: &Flight, idle_round_trip: Duration, now: Instant) {
        self.in_flight -= flight.bytes;
        self.delivered += flight.bytes as u64;
        let carried = (self.delivered - flight.delivered_before) as f64;
        let allowed = idle_round_trip + QUEUE.max(idle_round_trip / 2);
        let took = (now - flight.sent).max(idle_round_trip).max(NEAR);
        let enough = (carried * allowed.div_duration_f64(took)) as usize;
        let is_warm = self.active.is_some_and(|(began, _)| now - began > WARM_UP * idle_round_trip);
        if !is_warm && self.size < self.head_start {
            self.size += 2 * flight.bytes;
        } else if is_warm && took > allowed {
            self.size = self.size.saturating_sub(flight.bytes / 2);
        }
        self.size = self.size.max(enough);
        let least = if idle_round_trip < NEAR { MIN_NEAR_WINDOW } else { MIN_WINDOW };
        self.size = self.size.clamp(least, MAX_WINDOW);
    }
}

pub struct Pace(watch::Sender<Window>);

impl Pace {
    pub fn of_reads() -> Self {
        Self(watch::Sender::new(Window::READS))
    }

    pub fn of_writes() -> Self {
        Self(watch::Sender::new(Window::WRITES))
    }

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
        let (window, mut flight) = (self.0.clone(), None);
        window.send_if_modified(|window| {
            flight = Some(window.send(bytes, Instant::now()));
            false
        });
        async move {
            let output = reply.await;
            if let Some(flight) = flight {
                window.send_modify(|window| {
                    window.answered(&flight, idle_round_trip, Instant::now())
                });
            }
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
    fn saturate(
        mut window: Window,
        bytes_per_second: f64,
        round_trip: Duration,
    ) -> (f64, Duration) {
        const CHUNK: usize = 16 * 1024;
        let (mut flying, start) = (VecDeque::new(), Instant::now());
        let (mut now, mut link_free, mut carried, mut worst) = (start, start, 0, Duration::ZERO);
        while (now - start).as_secs() < 10 {
            while window.has_room() {
                link_free =
                    link_free.max(now) + Duration::from_secs_f64(CHUNK as f64 / bytes_per_second);
                flying.push_back((link_free + round_trip, window.send(CHUNK, now)));
            }
            let (arrival, flight) = flying.pop_front().unwrap();
            now = arrival;
            window.answered(&flight, round_trip, now);
            if (now - start).as_secs() >= 5 {
                (carried, worst) = (carried + CHUNK, worst.max(now - flight.sent - round_trip));
            }
        }
        (carried as f64 / 5.0 / bytes_per_second, worst)
    }

    #[test]
    fn slow_and_fast_links_are_filled_with_a_short_queue() {
        for (rate, round_trip) in [(1e6, 40), (1e7, 40), (1e8, 40), (1e8, 0)] {
            for window in [Window::READS, Window::WRITES] {
                let (used, queue) = saturate(window, rate, Duration::from_millis(round_trip));
                assert!(
                    used > 0.9 && queue < 5 * QUEUE,
                    "{rate} B/s: {used} used, {queue:?} queued"
                );
            }
        }
    }
}
