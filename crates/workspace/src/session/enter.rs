//! Answering a shell that has called `ssh`, `sudo`, `su`, `doas` or `exec`.
//!
//! Every call gets exactly one answer: the shell text to run in its place. For an in-process hop
//! the answer is its status, and comes when the hop has ended.

use hopline_route::hop::{self, Connected, Delegation, HostPin, Login, Plan};
use hopline_route::{Context, Escape, LinkKind};
use hopline_sidecar::Switch;
use hopline_terminal::shell::Shell;
use hopline_terminal::shell::bootstrap::{self, Dialect};
use tokio_util::task::AbortOnDropHandle;

use super::boot::Arrival;
use super::driver::Driver;
use super::level::{Level, LinkState};
use super::lines;
use super::question::{AtTerminal, displayable};
use crate::Stop;
use crate::machine::LevelId;
use crate::store::Step;

/// The call, as it was typed.
pub(super) const NATIVE: &[u8] = br#"command "$@""#;

/// A program that dies of SIGINT, so that the shell gives up the rest of the line as it would.
const INTERRUPTED: &[u8] = b"/bin/sh -c 'kill -INT $$'";

/// Has the shell give up the rest of the line, and any lines that came with it.
const ABORTED: &[u8] = b"__hopline_abandon";

/// The status of an `ssh` that failed by itself.
pub(super) const SSH_FAILED: u8 = 255;

const MAX_DEPTH: usize = 32;

/// The answer that only sets a status.
pub(super) fn returning(status: u8) -> Vec<u8> {
    format!("(exit {status})").into()
}

/// The answer that runs a shell on the caller's own terminal.
pub(super) fn sharing(command: &[u8]) -> Vec<u8> {
    [command, b"\n__hopline_back \"$?\""].concat()
}

enum Outcome {
    Native(Option<String>),
    Delegated(Delegation),
    LoggedIn(Login),
    Failed(String),
}

impl Driver {
    /// `call` is the program and its arguments.
    pub fn follow(&mut self, depth: usize, call: Vec<Vec<u8>>) {
        let Some((program, args)) = call.split_first() else { return };
        if program == b"exec" {
            return self.restart(depth, args);
        }
        let switch = Switch::parse(program, args).filter(|_| depth > 0);
        if (switch.is_some() || program == b"ssh" && hop::is_login(args))
            && self.run_forbids(depth, &call)
        {
            return self.abandon(depth, ABORTED);
        }
        if let LinkState::Awaited(deferred) = &mut self.levels[depth].link {
            *deferred = Some(call);
            return;
        }
        // With no link here, the person has already been told that this place is not followed.
        let Some(origin) = self.context(depth).filter(|origin| origin.link.loss().is_none()) else {
            return self.native(depth, None);
        };
        if switch.is_none() && program != b"ssh" {
            self.native(depth, None);
        } else if depth >= MAX_DEPTH {
            self.native(depth, Some(format!("a route has at most {MAX_DEPTH} stops")));
        } else if let Some(switch) = switch {
            self.switch(depth, &switch, origin, call);
        } else {
            self.hop(depth, origin, call);
        }
    }

    fn native(&mut self, depth: usize, reason: Option<String>) {
        if let Some(reason) = reason {
            self.say(&format!("not followed: {reason}"));
        }
        // Run natively, a step of a lost route would escape the check of its host key.
        match self.retraced_step() {
            Some(_) => self.answer(depth, &returning(SSH_FAILED)),
            None => self.answer(depth, NATIVE),
        }
    }

    /// `exec bash` and the like: a new shell on the same link.
    fn restart(&mut self, depth: usize, args: &[Vec<u8>]) {
        let (path, login) = match args {
            // ash cannot see its own line, and asks whether that names a program to become.
            [] => {
                let line = self.levels[depth].shell.running().map(|command| &command.text);
                let replaces = line.is_some_and(|line| lines::replaces_shell(line));
                return self.answer(depth, &returning((!replaces).into()));
            }
            [path] => (path, false),
            [path, flag] if flag == b"-l" || flag == b"--login" => (path, true),
            _ => return self.native(depth, None),
        };
        if Dialect::of(path).is_none() || !self.levels[depth].arrival.is_over() {
            return self.native(depth, None);
        }
        let successor = Shell::default();
        // The backslash passes by the alias that made this call.
        self.answer(depth, format!("\\{}", bootstrap::restart(successor.nonce())).as_bytes());
        self.levels[depth].arrival = Arrival::restart(successor, path, login);
    }

    fn switch(&mut self, depth: usize, switch: &Switch, origin: Context, call: Vec<Vec<u8>>) {
        let host = self.levels[depth].step.as_ref().map(|step| step.stop.host.as_str());
        let stop = Stop::new(switch.user(), host.unwrap_or_default(), LinkKind::Switch);
        let shell = Shell::default();
        self.answer(depth, &sharing(&switch.command_line(&bootstrap::stub(shell.nonce()))));
        let step = step(stop, call, &origin, None);
        self.push_level(shell, Arrival::switch(switch, origin), step);
    }

    fn hop(&mut self, depth: usize, origin: Context, call: Vec<Vec<u8>>) {
        // The shell hands over its type-ahead while the hop is being made.
        self.answer(depth, b"");
        let person = AtTerminal { mailbox: self.mailbox.clone(), level: self.levels[depth].id };
        let pin = self.retraced_step().and_then(|step| step.pin);
        let connecting = tokio::spawn(async move {
            let outcome = connect(&origin, &call[1..], &person, pin.as_ref()).await;
            let attempt = tokio::task::id();
            person.mailbox.post(move |driver| {
                // It may have been cancelled, and another begun, since it finished.
                let Some(depth) = driver.depth(person.level) else { return };
                let transition = &mut driver.levels[depth].transition;
                if transition.take_if(|current| current.abort_handle().id() == attempt).is_some() {
                    driver.connected(depth, outcome, &origin, call, pin);
                }
            });
        });
        self.levels[depth].transition = Some(AbortOnDropHandle::new(connecting));
    }

    fn connected(
        &mut self,
        depth: usize,
        outcome: Outcome,
        origin: &Context,
        call: Vec<Vec<u8>>,
        pin: Option<HostPin>,
    ) {
        let shell = Shell::default();
        match outcome {
            Outcome::Native(reason) => self.native(depth, reason),
            Outcome::Failed(message) => {
                self.print(format!("{}\r\n", displayable(&message)).into());
                self.abandon(depth, &returning(SSH_FAILED));
            }
            Outcome::Delegated(delegation) => {
                let stub = bootstrap::stub(shell.nonce());
                let command = delegation.command_line(stub.as_bytes(), pin.as_ref());
                self.answer(depth, &sharing(&command));
                let stop = Stop::new(&delegation.user, &delegation.host, LinkKind::Delegated);
                let step = step(stop, call, origin, pin.clone());
                let escape = Escape::new(delegation.escape);
                self.push_level(shell, Arrival::delegated(delegation, pin), step);
                self.levels[depth + 1].onlooker = Some((escape, false));
            }
            Outcome::LoggedIn(login) => {
                let stop = Stop::new(&login.user, &login.host, LinkKind::InProcess);
                let step = step(stop, call, origin, Some(login.pin.clone()));
                self.push_level(shell, Arrival::hop(login.link.clone()), step);
                self.open_hop(depth + 1, login);
            }
        }
    }

    /// Ctrl+C, while a hop is being made.
    pub fn cancel_transition(&mut self, depth: usize) {
        self.levels[depth].transition = None;
        self.abandon(depth, INTERRUPTED);
    }

    /// Answers a call whose hop came to nothing. What was typed for that host is not run here.
    pub fn abandon(&mut self, depth: usize, answer: &[u8]) {
        self.keyboard.question = None;
        self.keyboard.hold();
        self.keyboard.discard();
        self.levels[depth].returning = true;
        self.levels[depth].forfeits_ahead = true;
        self.answer(depth, answer);
    }

    fn push_level(&mut self, shell: Shell, arrival: Arrival, step: Step) {
        self.last_level = LevelId(self.last_level.0 + 1);
        let on_trail = self.retraced_step().is_some();
        self.levels
            .push(Level { on_trail, ..Level::new(self.last_level, shell, arrival, Some(step)) });
    }
}

fn step(stop: Stop, call: Vec<Vec<u8>>, origin: &Context, pin: Option<HostPin>) -> Step {
    let command = call.into_iter().map(Into::into).collect();
    Step { stop, command, from: origin.cwd.clone().into(), pin }
}

async fn connect(
    origin: &Context,
    args: &[Vec<u8>],
    person: &AtTerminal,
    pin: Option<&HostPin>,
) -> Outcome {
    match hop::plan(origin, args).await {
        Plan::Native { reason } => Outcome::Native(reason),
        Plan::Delegated(delegation) => Outcome::Delegated(delegation),
        Plan::InProcess(hop) => match hop.connect(person, pin).await {
            Ok(Connected::Login(login)) => Outcome::LoggedIn(login),
            Ok(Connected::Delegate(delegation)) => Outcome::Delegated(delegation),
            Err(error) => Outcome::Failed(error.to_string()),
        },
    }
}
