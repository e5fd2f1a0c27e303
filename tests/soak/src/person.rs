//! One terminal's person: takes a step, pauses, and gets back to work after a fault.
//!
//! The person knows where the terminal should be from the lines typed, not from Hopline. After a
//! step that failed, Hopline's status may only choose among the places that the step could lead to.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use hopline_harness::{Hopline, LAPTOP, Output, Running};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::faults::DAEMON;
use crate::report::Check;
use crate::route::{Place, Route};
use crate::steps::Step;
use crate::{HANG, Soak};

/// Why a step did not succeed.
pub type Refusal = String;

pub struct Person<'a> {
    pub soak: &'a Soak,
    pub hopline: &'a Hopline,
    pub terminal: String,
    pub random: StdRng,
    pub route: Route,
    /// Where else the step under way may leave the terminal.
    pub maybe: Vec<Route>,
    /// The last file that was written in this place, and acknowledged.
    pub file: Option<String>,
    /// The Active Workspace's mount, as last told.
    pub mount: Option<String>,
    pub step: Step,
    pub serial: u64,
    is_mortal: bool,
    /// When the last step that showed the whole route to be sound began.
    sound_at: Instant,
}

impl<'a> Person<'a> {
    pub fn new(soak: &'a Soak, number: u32, is_mortal: bool, random: &mut StdRng) -> Self {
        let hopline = if is_mortal { &soak.mortal } else { &soak.measured };
        let folder = hopline.cwd().display().to_string();
        Self {
            soak,
            hopline,
            terminal: format!("t{number}"),
            random: StdRng::from_rng(random),
            route: Route(vec![Place { host: LAPTOP, user: LAPTOP.login.into(), folder }]),
            maybe: Vec::new(),
            file: None,
            mount: None,
            step: Step::Run,
            serial: 0,
            is_mortal,
            sound_at: Instant::now(),
        }
    }

    /// Fills the scrollback and the last mebibyte of output, whose growth would look like a leak.
    pub fn fill_buffers(&self) {
        self.call(&["run", "yes $(printf %099d 0) | head -n 11000"]).expect("a local terminal");
    }

    pub fn work_until(&mut self, end: Instant) {
        self.settle();
        loop {
            let pause = self.random.random_range(0..=2 * self.soak.options.pause);
            let pause = Duration::from_millis(pause);
            sleep(pause.min(end.saturating_duration_since(Instant::now())));
            if Instant::now() >= end {
                return;
            }
            if self.soak.faults.announce(&self.hosts()) {
                // A fault takes about this long to arrive.
                sleep(Duration::from_millis(self.random.random_range(0..60)));
            }
            let step = Step::choose(self);
            self.take(step);
        }
    }

    pub fn go_home(&mut self) {
        while self.route.depth() > 0 {
            self.take(Step::Leave);
        }
        self.file = None;
    }

    pub fn take(&mut self, step: Step) {
        let began = Instant::now();
        self.step = step;
        let outcome = step.take(self);
        self.soak.report.add("steps", format!("{step:?}"), 1);
        if let Err(refusal) = &outcome {
            self.soak.report.add("steps that met a fault", format!("{step:?}"), 1);
            if !self.soak.faults.have_hit(&self.hosts(), self.sound_at) {
                self.fail(Check::Failure, &format!("{step:?}: {refusal}"));
            }
        }
        if outcome.is_err() || !self.maybe.is_empty() {
            self.settle();
        } else if step.proves_the_route() {
            self.sound_at = began;
        }
    }

    /// The hosts on which a fault could fail the step under way.
    fn hosts(&self) -> Vec<&'static str> {
        let routes = self.maybe.iter().chain([&self.route]);
        routes.flat_map(Route::host_names).chain(self.is_mortal.then_some(DAEMON)).collect()
    }

    /// Does what a person would until the terminal is ready, and checks where it then is.
    fn settle(&mut self) {
        let deadline = Instant::now() + HANG;
        let (status, stuck) = loop {
            let status = self.status();
            let remedy = match &status {
                status if status["code"] == "not_found" => Some(&["run", "true"][..]),
                status if !status["foreground"].is_null() => None,
                status if status["active"]["state"] == "unavailable" => Some(&["reconnect"][..]),
                status if !status["pending"].is_null() => Some(&["run", "exit"][..]),
                status if status["active"]["state"] == "ready" => break (status.clone(), None),
                _ => None,
            };
            let outcome = remedy.map(|remedy| (remedy.join(" "), self.call(remedy)));
            if let Some((remedy, Ok(_))) = &outcome {
                self.soak.report.add("recoveries", remedy, 1);
            } else {
                sleep(Duration::from_secs(2));
            }
            if Instant::now() > deadline {
                break (status, Some(outcome));
            }
        };
        let mut routes = std::mem::take(&mut self.maybe).into_iter().chain([self.route.clone()]);
        match (stuck, routes.find(|route| route.is(&status["active"]))) {
            (None, Some(route)) => {
                self.mount = status["active"]["mount"].as_str().map(Into::into);
                return self.arrive(route);
            }
            (None, None) => self.fail(Check::Place, &format!("the status is {status}")),
            (Some(last), _) => self.fail(Check::Hang, &format!("never ready: {status} {last:?}")),
        }
        _ = self.call(&["reset", "--yes"]);
        self.arrive(self.route.up_to(0));
    }

    pub fn arrive(&mut self, route: Route) {
        if route.here() != self.route.here() {
            self.file = None;
        }
        self.route = route;
    }

    pub fn fail(&self, check: Check, what: &str) {
        let screen = self.output(self.command(&["term", "screen", &self.terminal]), b"");
        let screen = screen.map(|screen| screen.out()).unwrap_or_default();
        let route: Vec<_> = self.route.0[1..].iter().map(Place::to_string).collect();
        let text = format!("{} [{}]: {what}\n{screen}", self.terminal, route.join(" > "));
        self.soak.report.fail(check, text);
    }

    fn status(&self) -> Value {
        self.output(self.command(&["status", "--json"]), b"").map_or(Value::Null, |out| out.json())
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.hopline.command(&[&["-t", &self.terminal], arguments].concat())
    }

    /// `hopline ARGUMENTS` in this terminal. Gives its standard output.
    pub fn call(&self, arguments: &[&str]) -> Result<Vec<u8>, Refusal> {
        self.succeed(self.command(arguments), b"")
    }

    pub fn succeed(&self, command: Command, input: &[u8]) -> Result<Vec<u8>, Refusal> {
        let output = self.output(command, input)?;
        if output.status == 0 { Ok(output.stdout) } else { Err(format!("{output:?}")) }
    }

    fn output(&self, mut command: Command, input: &[u8]) -> Result<Output, Refusal> {
        let output = Running::start(&mut command, input).try_finish_within(HANG);
        output.inspect_err(|state| self.soak.report.fail(Check::Hang, state))
    }
}
