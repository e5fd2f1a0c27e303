//! Cuts links and kills processes, one fault at a time, and remembers when each was in force.

use std::thread::sleep;
use std::time::{Duration, Instant};

use hopline_harness::Host;
use parking_lot::{Condvar, Mutex};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::Soak;
use crate::route::{HOSTS, LINKS};

/// Stands among a terminal's hosts if its daemon is the one that is killed.
pub const DAEMON: &str = "daemon";

/// How long after a fault a terminal may first feel it: TCP waits before it tries again.
const AFTERMATH: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug)]
enum Fault {
    /// Packets vanish, for less time than the keepalives allow.
    Stall,
    /// And for more.
    Cut,
    Reset,
    KillServers,
    KillSidecars,
    KillShells,
    KillSftp,
    KillDaemon,
}

const FAULTS: [Fault; 8] = {
    use Fault::*;
    [Stall, Cut, Reset, KillServers, KillSidecars, KillShells, KillSftp, KillDaemon]
};

#[derive(Default)]
pub struct Faults {
    /// What each fault hit, and when it ended, if it has.
    past: Mutex<Vec<(&'static str, Option<Instant>)>>,
    /// What the next fault will hit, as soon as a step is on its way there.
    ambush: Mutex<Option<&'static str>>,
    sprung: Condvar,
}

impl Faults {
    pub fn strike_until(&self, end: Instant, soak: &Soak, random: &mut StdRng) {
        loop {
            sleep(Duration::from_millis(random.random_range(1000..8000)));
            if Instant::now() > end {
                return;
            }
            let fault = *FAULTS.choose(random).expect("a fault");
            if let Some(target) = self.strike(fault, soak, random) {
                soak.report.say(format!("{fault:?} {target}"));
                soak.report.add("faults", format!("{fault:?}"), 1);
            }
            for (_, ended) in &mut *self.past.lock() {
                ended.get_or_insert_with(Instant::now);
            }
        }
    }

    /// A step is about to go through these hosts. Tells whether a fault is now on its way too.
    pub fn announce(&self, hosts: &[&str]) -> bool {
        self.ambush.lock().take_if(|target| hosts.contains(target)).is_some()
            && self.sprung.notify_one()
    }

    pub fn have_hit(&self, hosts: &[&str], since: Instant) -> bool {
        self.past.lock().iter().any(|(target, ended)| {
            hosts.contains(target) && ended.is_none_or(|ended| ended + AFTERMATH > since)
        })
    }

    /// Returns once the fault is over, with what it hit. `None` if there was nothing to kill.
    fn strike(&self, fault: Fault, soak: &Soak, random: &mut StdRng) -> Option<String> {
        let (near, far) = *LINKS.choose(random)?;
        let (seconds, sever): (_, fn(Host, Host) -> _) = match fault {
            Fault::Stall => (1..8, Host::cut),
            Fault::Cut => (18..25, Host::cut),
            Fault::Reset => (0..3, Host::reset),
            Fault::KillDaemon => {
                soak.mortal.daemon()?;
                self.await_step(DAEMON);
                soak.mortal.kill_daemon();
                return Some(String::new());
            }
            _ => return self.kill(fault, *HOSTS[1..].choose(random)?, random),
        };
        self.await_step(far.name);
        let _severed = sever(near, far);
        let seconds = random.random_range(seconds);
        sleep(Duration::from_secs(seconds));
        Some(format!("{} to {}, for {seconds} s", near.name, far.name))
    }

    /// Kills about half of the host's processes of one kind.
    fn kill(&self, fault: Fault, host: Host, random: &mut StdRng) -> Option<String> {
        let listing = host.root(&format!("kind={fault:?}\n{}", include_str!("victims.sh")));
        let pids: Vec<_> = listing.lines().collect();
        let victims: Vec<_> = pids.sample(random, pids.len().div_ceil(2)).copied().collect();
        victims.first()?;
        self.await_step(host.name);
        // Some will have ended since.
        host.try_root(&format!("kill -KILL {}", victims.join(" ")));
        Some(format!("{} on {}", victims.len(), host.name))
    }

    /// Steps are short, so a fault at a random time would hardly ever meet one.
    fn await_step(&self, target: &'static str) {
        let mut ambush = self.ambush.lock();
        *ambush = Some(target);
        self.sprung.wait_for(&mut ambush, Duration::from_secs(3));
        *ambush = None;
        self.past.lock().push((target, None));
    }
}
