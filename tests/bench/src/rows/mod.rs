//! What is measured, and the target of each row.

mod agents;
mod copy;
mod mount;
mod route;
mod shell;
mod supervision;
mod terminal;
mod tools;
mod work;

use crate::Options;
use crate::measure::Figures;
use crate::place::Place;

pub fn all() -> impl Iterator<Item = &'static Row> {
    let tables = [route::ROWS, tools::ROWS, copy::ROWS, shell::ROWS, agents::ROWS];
    tables.into_iter().chain([supervision::ROWS, mount::ROWS, terminal::ROWS]).flatten()
}

pub struct Row {
    pub name: &'static str,
    pub about: &'static str,
    pub scope: Scope,
    pub unit: Unit,
    /// The fewest round trips in which the work could be done at all.
    pub trips: u32,
    /// At a 40 ms round trip, or on the local machine.
    pub target: Option<Target>,
    pub target_with_no_delay: Option<Target>,
}

pub enum Scope {
    /// Quick enough to run at both depths by default.
    Route(fn(&Place) -> Figures),
    Files(fn(&Place) -> Figures),
    Local(fn(&Options) -> Figures),
}

#[derive(Clone, Copy)]
pub enum Unit {
    Milliseconds,
    Megabytes,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// At least this many times as fast as the best peer.
    Times(f64),
    Under(f64),
    /// Less than this much above the best peer.
    Adds(f64),
}

impl Row {
    const fn new(name: &'static str, about: &'static str, scope: Scope) -> Self {
        let unit = Unit::Milliseconds;
        Self { name, about, scope, unit, trips: 1, target: None, target_with_no_delay: None }
    }

    const fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    const fn target_also_with_no_delay(self, target: Target) -> Self {
        Self { target_with_no_delay: Some(target), ..self.target(target) }
    }

    pub fn target_at(&self, delay: Option<u64>) -> Option<Target> {
        match delay {
            None | Some(40) => self.target,
            Some(0) => self.target_with_no_delay,
            Some(_) => None,
        }
    }
}
