//! Taking samples.

use std::process::Command;
use std::time::{Duration, Instant, UNIX_EPOCH};

use hopline_harness::{Hopline, Output, Running, memory};

/// One contender's result in one row.
#[derive(Clone)]
pub struct Figure {
    pub name: &'static str,
    /// In the row's unit.
    pub median: f64,
    pub samples: usize,
    /// Peak resident memory, in megabytes.
    pub peak: Option<f64>,
}

impl Figure {
    pub fn of(name: &'static str, values: Vec<f64>) -> Self {
        Self { name, samples: values.len(), median: median(values), peak: None }
    }

    pub fn with_peak(self, peak: f64) -> Self {
        Self { peak: Some(peak), ..self }
    }
}

/// All the results of one row.
pub struct Figures {
    pub hopline: Figure,
    /// The target is set against the best of these.
    pub peers: Vec<Figure>,
    /// These are shown, but do another job, so the target ignores them.
    pub others: Vec<Figure>,
}

impl Figures {
    pub fn new(hopline: Figure, peers: Vec<Figure>) -> Self {
        Self { hopline, peers, others: Vec::new() }
    }
}

pub const HOPLINE: &str = "Hopline";

/// Once a contender has had this long, set-up included, it gets no further sample. A peer that
/// needs longer for one is waiting on the delay, which hardly varies.
const BUDGET: Duration = Duration::from_secs(3);

/// For work that is bound by the processor, whose time varies far more than a delay does.
pub fn sample_fully(name: &'static str, count: usize, take: impl FnMut(usize) -> f64) -> Figure {
    Figure::of(name, (0..count).map(take).collect())
}

/// Up to `most` samples, as the budget allows. Hopline always gets three.
pub fn sample(name: &'static str, most: usize, mut take: impl FnMut(usize) -> f64) -> Figure {
    let (start, least) = (Instant::now(), if name == HOPLINE { 3 } else { 1 });
    let mut values = Vec::new();
    while values.len() < most && (values.len() < least || start.elapsed() < BUDGET) {
        values.push(take(values.len()));
    }
    Figure::of(name, values)
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The milliseconds that `work` takes, and its result.
pub fn time<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed().as_secs_f64() * 1000.0, result)
}

/// Prints what [`now`] gives. The fleet's hosts share one clock.
pub const DATE: &str = "date +%s%6N";

/// Microseconds since 1970.
pub fn now() -> f64 {
    UNIX_EPOCH.elapsed().expect("a set clock").as_micros() as f64
}

/// The milliseconds from a time that [`DATE`] printed to one that [`now`] gave.
pub fn since(printed: &str, now: f64) -> f64 {
    (now - printed.trim().parse::<f64>().expect("a time")) / 1000.0
}

/// Runs a program that must succeed, however slowly.
pub fn timed(mut command: Command, input: &[u8]) -> (f64, Output) {
    let limit = Duration::from_secs(3600);
    let (elapsed, output) = time(|| Running::start(&mut command, input).finish_within(limit));
    output.exits(0);
    (elapsed, output)
}

/// The milliseconds that a program takes to print `expected`.
pub fn printing(command: Command, expected: &str) -> f64 {
    let (elapsed, output) = timed(command, b"");
    assert!(output.out() == expected, "expected {expected:?} from {output:?}");
    elapsed
}

pub fn program(name: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(name);
    command.args(arguments);
    command
}

/// A Hopline of the same build as this program.
pub fn hopline() -> Hopline {
    Hopline::of_this_build()
}

pub fn daemon_peak(hopline: &Hopline) -> f64 {
    memory(hopline.daemon().expect("a running daemon"), "VmHWM")
}
