//! Keeps many terminals busy on the test fleet while links are cut and processes killed.
//! `scripts/soak` runs it, and `docs/testing.md` gives the method.
//!
//! The run is a series of rounds. Each ends with every terminal back on the laptop, so that the
//! hosts can be searched, and the daemon measured, in the same state each time.

mod evidence;
mod faults;
mod growth;
mod person;
mod plant;
mod report;
mod route;
mod steps;

use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use clap::Parser;
use hopline_harness::{Baseline, Hopline, LAPTOP, Usage, poll_within};
use parking_lot::Mutex;
use rand::SeedableRng;
use rand::rngs::StdRng;

use evidence::Ledger;
use faults::Faults;
use person::Person;
use report::{Check, Report};
use route::{HOSTS, ODD_FOLDER};

/// Longer than the longest cut, the keepalives and TCP's retries together.
const HANG: Duration = Duration::from_secs(90);
/// A little more than the daemon waits between trimmings of its heap.
const TRIM_TIME: Duration = Duration::from_secs(16);
const LONGEST_ROUND: Duration = Duration::from_secs(180);

/// The options are described by `scripts/soak --help`.
#[derive(Parser)]
#[command(name = "scripts/soak")]
struct Options {
    #[arg(long, default_value_t = 30)]
    minutes: u32,
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=100))]
    terminals: u32,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, default_value_t = 6000)]
    pause: u64,
    #[arg(long)]
    plant: bool,
}

/// What the threads share.
struct Soak {
    options: Options,
    /// This daemon lives through the run, so its memory can be judged.
    measured: Hopline,
    /// This one is killed now and then. It has a tenth as many terminals.
    mortal: Hopline,
    ledger: Mutex<Ledger>,
    faults: Faults,
    report: Report,
}

fn main() -> ExitCode {
    let folder = hopline_harness::quote(ODD_FOLDER);
    let _folders = HOSTS
        .map(|host| host.change(&format!("mkdir -m 1777 {folder}"), &format!("rm -r {folder}")));
    let soak = Soak {
        options: Options::parse(),
        measured: Hopline::of_this_build(),
        mortal: Hopline::of_this_build(),
        ledger: Mutex::default(),
        faults: Faults::default(),
        report: Report::start(),
    };
    soak.run();
    if soak.report.finish(soak.options.plant) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

impl Soak {
    fn run(&self) {
        let Options { minutes, terminals, seed, plant, .. } = self.options;
        let mut random = StdRng::seed_from_u64(seed);
        let untouched = Baseline::take(&HOSTS);
        let mut people: Vec<_> = (0..terminals + terminals.div_ceil(10))
            .map(|number| Person::new(self, number, number >= terminals, &mut random))
            .collect();
        people[..terminals as usize].iter().for_each(Person::fill_buffers);
        let at_rest = Baseline::take(&HOSTS);
        let daemon = self.measured.daemon().expect("a running daemon");

        let (start, length) = (Instant::now(), Duration::from_secs(60) * minutes);
        let rounds = length.as_secs().div_ceil(LONGEST_ROUND.as_secs()).max(3) as u32;
        let mut usage = Vec::new();
        for round in 1..=rounds {
            let end = start + length * round / rounds;
            thread::scope(|scope| {
                for person in &mut people {
                    scope.spawn(move || person.work_until(end));
                }
                self.faults.strike_until(end, self, &mut random);
            });
            if plant && round == rounds {
                plant::everything(self, &mut people[0]);
            }
            people.iter_mut().for_each(Person::go_home);
            self.mortal.call(&["server", "stop"]);
            self.audit(&at_rest);
            if self.measured.daemon() != Some(daemon) {
                return self.report.fail(Check::Failure, "the daemon has died");
            }
            // Rounds compare only with every scrollback full, and free memory given back.
            people[..terminals as usize].iter().for_each(Person::fill_buffers);
            thread::sleep(TRIM_TIME);
            usage.push(Usage::of(daemon));
            self.report.round(round, usage[usage.len() - 1], daemon);
        }
        growth::judge(&usage).for_each(|(check, text)| self.report.fail(check, text));
        self.measured.call(&["server", "stop"]);
        self.audit(&untouched);
        self.report.read_log(&self.measured);
        self.report.read_log(&self.mortal);
    }

    /// Holds the hosts to the ledger, and then to the baseline.
    fn audit(&self, baseline: &Baseline) {
        // Jobs go on in the background, and so may what a lost link had begun.
        thread::sleep(steps::JOB_TIME * 2);
        let found: Vec<_> = HOSTS.into_iter().flat_map(evidence::collect).collect();
        let ledger = std::mem::take(&mut *self.ledger.lock());
        ledger.judge(&found).for_each(|(check, text)| self.report.fail(check, text));
        self.report.add("checked", "files", found.len());

        let homes =
            [&self.measured, &self.mortal].map(|hopline| hopline.home().display().to_string());
        let is_stored = |trace: &str| {
            let path = trace.strip_prefix(&format!("{}: file ", LAPTOP.name)).unwrap_or_default();
            homes.iter().any(|home| path.starts_with(home)) && !path.contains("/mounts/")
        };
        let left = poll_within(HANG, || {
            let mut left = baseline.leftovers();
            left.retain(|trace| !is_stored(trace) && !self.report.has_told(trace));
            // Each look starts a process for every process of the fleet.
            left.is_empty().then_some(()).ok_or(left).inspect_err(|_| thread::sleep(HANG / 30))
        });
        left.err().into_iter().flatten().for_each(|trace| self.report.fail(Check::Leftover, trace));
    }
}
