//! Judges figures against their targets, and prints them as Markdown tables.

use std::process::ExitCode;

use hopline_harness::LAPTOP;

use crate::delay::Delay;
use crate::measure::{Figure, Figures};
use crate::rows::{Row, Target, Unit};

#[derive(Default)]
pub struct Report {
    title: String,
    /// The nominal and the measured round trip of the current section.
    delay: Option<(u64, f64)>,
    met: usize,
    missed: Vec<String>,
    failed: Vec<String>,
}

impl Report {
    pub fn start() -> Self {
        let build = if cfg!(debug_assertions) { "debug" } else { "release" };
        let path = std::env::var("PATH").unwrap_or_default();
        let script =
            format!("PATH={}\n{}", hopline_harness::quote(&path), include_str!("machine.sh"));
        println!("Hopline's {build} build.\n{}", LAPTOP.root(&script));
        Self::default()
    }

    pub fn section(&mut self, title: &str, delay: Option<&Delay>) {
        self.title = title.to_owned();
        self.delay = delay.map(|delay| (delay.milliseconds, delay.round_trip));
        println!("\n### {title}\n");
        println!("| Row | Hopline | Round trips (limit) | Best peer | Ratio | Target | Others |");
        println!("| --- | --- | --- | --- | --- | --- | --- |");
    }

    /// `figures` is `None` if the row failed.
    pub fn row(&mut self, row: &Row, figures: Option<Figures>) {
        let label = format!("{} ({})", row.name, self.title);
        let Some(Figures { hopline, mut peers, others }) = figures else {
            println!("| {} | **failed** | | | | | |", row.name);
            return self.failed.push(label);
        };
        peers.sort_by(|a, b| a.median.total_cmp(&b.median));
        let (best, rest) = (peers.first(), peers.iter().skip(1).chain(&others));
        let named = |figure: &Figure| format!("{} {}", figure.name, show(figure, row.unit));

        let trips = match self.delay {
            Some((1.., trip)) => format!("{:.1} ({})", hopline.median / trip, row.trips),
            _ => String::new(),
        };
        let target = row.target_at(self.delay.map(|(milliseconds, _)| milliseconds));
        let verdict = target.map_or_else(String::new, |target| {
            let outcome = match target.is_met(hopline.median, best.map(|best| best.median)) {
                Some(true) => {
                    self.met += 1;
                    "met"
                }
                Some(false) => {
                    self.missed.push(label);
                    "**missed**"
                }
                None => "no peer ran",
            };
            format!("{}: {outcome}", target.describe(row.unit))
        });
        let cells = [
            row.name.to_owned(),
            show(&hopline, row.unit),
            trips,
            best.map(named).unwrap_or_default(),
            best.map(|best| format!("{:.2}×", best.median / hopline.median)).unwrap_or_default(),
            verdict,
            rest.map(named).collect::<Vec<_>>().join("; "),
        ];
        println!("| {} |", cells.join(" | "));
    }

    pub fn finish(self) -> ExitCode {
        let (met, missed, failed) = (self.met, self.missed.len(), self.failed.len());
        println!("\nTargets met: {met}. Missed: {missed}. Rows that failed: {failed}.");
        self.missed.iter().for_each(|label| println!("- missed: {label}"));
        self.failed.iter().for_each(|label| println!("- failed: {label}"));
        if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

impl Target {
    /// `None` if the target is set against a peer and there is none.
    fn is_met(self, hopline: f64, best: Option<f64>) -> Option<bool> {
        Some(match self {
            Self::Times(ratio) => best? / hopline >= ratio,
            Self::Under(limit) => hopline < limit,
            Self::Adds(limit) => hopline - best? < limit,
        })
    }

    fn describe(self, unit: Unit) -> String {
        match self {
            Self::Times(ratio) => format!("{ratio}×"),
            Self::Under(limit) => format!("under {}", quantity(limit, unit)),
            Self::Adds(limit) => format!("adds under {}", quantity(limit, unit)),
        }
    }
}

/// Such as `1.20 s (n=3, 14 MB)`.
fn show(figure: &Figure, unit: Unit) -> String {
    let peak = figure.peak.map(|peak| format!(", {peak:.0} MB")).unwrap_or_default();
    format!("{} (n={}{peak})", quantity(figure.median, unit), figure.samples)
}

pub fn quantity(value: f64, unit: Unit) -> String {
    match (unit, value) {
        (Unit::Megabytes, _) => format!("{value:.0} MB"),
        (Unit::Milliseconds, 1000.0..) => format!("{:.2} s", value / 1000.0),
        (Unit::Milliseconds, 10.0..) => format!("{value:.0} ms"),
        (Unit::Milliseconds, _) => format!("{value:.2} ms"),
    }
}
