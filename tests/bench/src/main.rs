//! Times Hopline beside its peers on the test fleet. `scripts/bench` runs it, and
//! `docs/benchmarks.md` gives the method.
//!
//! A wrong result fails its row and the run. A missed target is only reported.

mod chart;
mod delay;
mod measure;
mod mounts;
mod pi;
mod place;
mod report;
mod rows;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use chart::{Chart, HEADLINE_DELAY, HEADLINES};
use delay::Delay;
use place::Place;
use report::Report;
use rows::{Row, Scope};

/// The options are described by `scripts/bench --help`.
#[derive(Parser)]
#[command(name = "scripts/bench")]
pub struct Options {
    rows: Vec<String>,
    #[arg(long)]
    list: bool,
    #[arg(long, value_delimiter = ',', default_value = "40,0,150")]
    delay: Vec<u64>,
    #[arg(long, value_delimiter = ',')]
    depth: Vec<Depth>,
    #[arg(long)]
    large: bool,
    #[arg(long)]
    no_peers: bool,
    #[arg(long)]
    quick: bool,
    #[arg(long, conflicts_with_all = ["no_peers", "large", "list"])]
    chart: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Depth {
    #[value(name = "1")]
    One,
    #[value(name = "3")]
    Three,
}

impl Options {
    /// How many times the usual size an input has.
    fn scale(&self) -> usize {
        if self.large { 10 } else { 1 }
    }

    fn names(&self, row: &Row) -> bool {
        let names = |pattern: &String| match pattern.strip_suffix('-') {
            Some(_) => row.name.starts_with(pattern),
            None => row.name == pattern,
        };
        self.rows.is_empty() || self.rows.iter().any(names)
    }

    fn runs_at(&self, row: &Row, depth: Depth) -> bool {
        match row.scope {
            Scope::Local(_) => false,
            _ if !self.depth.is_empty() => self.depth.contains(&depth),
            Scope::Route(_) => true,
            Scope::Files(_) => depth == Depth::One,
        }
    }
}

fn main() -> ExitCode {
    let options = Options::parse();
    let rows: Vec<&Row> = rows::all().filter(|row| options.names(row)).collect();
    if rows.is_empty() {
        eprintln!("no row has such a name: see scripts/bench --list");
        return ExitCode::FAILURE;
    }
    if options.list {
        rows.iter().for_each(|row| println!("{:16}{}", row.name, row.about));
        return ExitCode::SUCCESS;
    }

    let is_charted = |name| {
        let is_run = |row: &&Row| row.name == name && options.runs_at(row, Depth::One);
        options.delay.contains(&HEADLINE_DELAY) && rows.iter().any(is_run)
    };
    let names = HEADLINES.map(|(name, _)| name);
    if options.chart.is_some() && !names.into_iter().all(is_charted) {
        eprintln!(
            "the chart needs these rows at depth 1 and {HEADLINE_DELAY} ms: {}",
            names.join(" ")
        );
        return ExitCode::FAILURE;
    }

    let (mut report, mut chart) = (Report::start(), Chart::default());
    for &milliseconds in &options.delay {
        for depth in [Depth::One, Depth::Three] {
            let rows: Vec<_> = rows.iter().filter(|row| options.runs_at(row, depth)).collect();
            if rows.is_empty() {
                continue;
            }
            let delay = Delay::start(milliseconds);
            let place = Place::prepare(&options, depth, &delay);
            report.section(&place.title(), Some(&delay));
            for row in rows {
                if let Scope::Route(measure) | Scope::Files(measure) = row.scope {
                    let figures = catch_unwind(AssertUnwindSafe(|| measure(&place))).ok();
                    if (milliseconds, depth) == (HEADLINE_DELAY, Depth::One) {
                        figures.iter().for_each(|figures| chart.offer(row.name, figures));
                    }
                    report.row(row, figures);
                }
            }
        }
    }

    if rows.iter().any(|row| matches!(row.scope, Scope::Local(_))) {
        report.section("The terminal, on the local machine", None);
    }
    for row in rows {
        if let Scope::Local(measure) = row.scope {
            report.row(row, catch_unwind(|| measure(&options)).ok());
        }
    }
    if let Some((path, svg)) = options.chart.zip(chart.svg()) {
        std::fs::write(path, svg).expect("a file for the chart");
    }
    report.finish()
}
