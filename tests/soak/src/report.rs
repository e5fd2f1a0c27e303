//! What was done, and which checks failed. A failure is printed as soon as it is known.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Instant;

use hopline_harness::{Hopline, Usage, memory};
use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// A step ran on another host, as another user or in another folder.
    Place,
    /// An acknowledged write is gone, or a step gave wrong bytes.
    Data,
    Hang,
    /// A step failed, and no fault explains it.
    Failure,
    Leftover,
    Memory,
    Descriptors,
}

const CHECKS: [Check; 7] = {
    use Check::*;
    [Place, Data, Hang, Failure, Leftover, Memory, Descriptors]
};

pub struct Report {
    start: Instant,
    counts: Mutex<BTreeMap<&'static str, BTreeMap<String, usize>>>,
    failures: Mutex<Vec<(Check, String)>>,
}

impl Report {
    pub fn start() -> Self {
        Self { start: Instant::now(), counts: Mutex::default(), failures: Mutex::default() }
    }

    pub fn say(&self, text: impl Display) {
        println!("{:7.1} s  {text}", self.start.elapsed().as_secs_f64());
    }

    pub fn add(&self, group: &'static str, name: impl ToString, count: usize) {
        *self.counts.lock().entry(group).or_default().entry(name.to_string()).or_default() += count;
    }

    pub fn fail(&self, check: Check, text: impl ToString) {
        let text = text.to_string();
        self.say(format!("FAILED {check:?}: {text}"));
        self.failures.lock().push((check, text));
    }

    pub fn has_told(&self, text: &str) -> bool {
        self.failures.lock().iter().any(|(_, told)| told == text)
    }

    pub fn round(&self, round: u32, Usage { megabytes, descriptors }: Usage, daemon: u32) {
        let peak = memory(daemon, "VmHWM");
        self.say(format!(
            "round {round}: {megabytes:.1} MB, {descriptors} descriptors; peak {peak:.0} MB"
        ));
    }

    /// A daemon survives the panic of one of its tasks, and only its log tells.
    pub fn read_log(&self, hopline: &Hopline) {
        let log = std::fs::read_to_string(hopline.home().join("data/daemon.log")).expect("a log");
        for line in log.lines().filter(|line| line.contains(" ERROR ")) {
            self.fail(Check::Failure, format!("the daemon logged: {line}"));
        }
    }

    /// Tells whether every check has passed or, if faults were `planted`, whether every one failed.
    pub fn finish(&self, planted: bool) -> bool {
        for (group, counts) in &*self.counts.lock() {
            let each: Vec<_> =
                counts.iter().map(|(name, count)| format!("{name} {count}")).collect();
            println!("\n{group}: {} ({})", counts.values().sum::<usize>(), each.join(", "));
        }
        println!();
        let failures = self.failures.lock();
        let counts = CHECKS.map(|check| {
            let count = failures.iter().filter(|(failed, _)| *failed == check).count();
            println!("{:12} {count} failed", format!("{check:?}"));
            count
        });
        counts.iter().all(|count| (*count > 0) == planted)
    }
}
