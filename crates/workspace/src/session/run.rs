//! Running a line in the foreground shell, for a program.
//!
//! Nothing is typed blind. The daemon presses a key that only our hooks have bound; the line editor
//! says whether it is empty and waits; only then is the line sent, as an answer under that shell's
//! nonce. So it cannot join a half-typed line, and cannot run in any other shell.
//!
//! If the line editor has lately said that it has the terminal, and nothing has been typed since the
//! shell last waited, the answer travels right behind the key. That saves a round trip.

use std::mem;
use std::time::Duration;

use bstr::ByteSlice;
use hopline_terminal::shell::bootstrap::{DELIVER, Dialect, SUMMON};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::driver::Driver;
use super::keyboard::CTRL_C;
use super::level::Level;
use super::{PATIENCE, Terminal, lines, stopped};
use crate::machine::LevelId;
use crate::{Error, Expect, printable};

/// With this much output unread by the caller, the command waits, as it would for a pipe.
const MAX_BACKLOG: usize = 256 << 10;
const MAX_LINE: usize = 1 << 20;

/// A line editor can miss a Ctrl+C that comes while it is running a hook.
const CANCEL_AGAIN: Duration = Duration::from_secs(1);

/// After this long at a prompt, a timer of the shell's may have started a screen lock.
const FRESH_PROMPT: Duration = Duration::from_secs(30);

pub(super) enum Purpose {
    /// Unless it `may_move`, a login or a switch in it is refused when it is reached.
    Caller { expect: Expect, may_move: bool },
    /// A line of `reconnect`, for the shell at this depth.
    Retrace { depth: usize },
}

enum Stage {
    /// Waiting for a prompt.
    Queued,
    Summoned(LevelId),
    /// As `Summoned`, with the line on its way too, so that it cannot be called back.
    Delivered(LevelId),
    /// The shell has the line. The outcome is that of its command so far.
    Running(LevelId, Result<u8, Error>),
    /// The line has ended its shell, and the prompt of the one below is awaited.
    Left,
}

pub(super) struct Run {
    line: Vec<u8>,
    pub purpose: Purpose,
    stage: Stage,
    deadline: Option<Instant>,
    /// Output that the caller has not taken yet.
    output: Vec<u8>,
    sink: mpsc::Sender<Vec<u8>>,
    done: oneshot::Sender<(Vec<u8>, Result<u8, Error>)>,
}

impl Terminal {
    /// Runs a line, sends its output to `sink`, and returns its status. A line that enters or
    /// leaves a hop or switch returns once that is committed.
    pub async fn run(
        &self,
        line: &[u8],
        expect: Expect,
        sink: mpsc::Sender<Vec<u8>>,
    ) -> Result<u8, Error> {
        let is_several = line.trim().contains(&b'\n');
        match is_several.then(|| lines::changing_workspace(line)).flatten() {
            Some(command) => Err(moves(command)),
            None => {
                self.submit(line.to_vec(), Purpose::Caller { expect, may_move: !is_several }, &sink)
                    .await
            }
        }
    }

    /// As [`run`](Self::run), for a line that may not log in, however it is spelled.
    pub async fn run_in_place(
        &self,
        line: &[u8],
        expect: Expect,
        sink: mpsc::Sender<Vec<u8>>,
    ) -> Result<u8, Error> {
        self.submit(line.to_vec(), Purpose::Caller { expect, may_move: false }, &sink).await
    }

    pub(super) async fn submit(
        &self,
        line: Vec<u8>,
        purpose: Purpose,
        sink: &mpsc::Sender<Vec<u8>>,
    ) -> Result<u8, Error> {
        if line.contains(&0) || line.len() > MAX_LINE {
            return Err(Error::new(
                Error::INVALID,
                "a line is at most 1 MiB, and holds no NUL byte",
            ));
        }
        let (done, outcome) = oneshot::channel();
        let deadline = Some(Instant::now() + PATIENCE);
        let (output, stage) = (Vec::new(), Stage::Queued);
        let run = Run { line, purpose, stage, deadline, output, sink: sink.clone(), done };
        self.mailbox.post(|driver| match &driver.run {
            Some(other) => _ = run.done.send((Vec::new(), Err(running(&other.line)))),
            None => driver.run = Some(run),
        });
        let (rest, status) = outcome.await.map_err(|_| stopped())?;
        if !rest.is_empty() {
            _ = sink.send(rest).await;
        }
        self.chores.wait().await;
        status
    }

    /// Ctrl+C, if a line is being run.
    pub fn interrupt_run(&self) {
        self.mailbox.post(|driver| match driver.run.as_ref().map(|run| &run.stage) {
            Some(Stage::Queued | Stage::Summoned(_)) => driver.finish_run(Ok(130)),
            Some(_) => driver.input(super::Input::new(vec![CTRL_C], None), super::Typist::Program),
            None => {}
        });
    }
}

fn busy(what: impl std::fmt::Display) -> Error {
    Error::new(Error::BUSY, format!("the terminal is busy: {what}; wait, or use `hopline exec`"))
}

fn running(command: &[u8]) -> Error {
    let first = command.lines().next().unwrap_or(b"a command");
    busy(format_args!("`{}` is running", printable(&first[..first.len().min(200)])))
}

fn moves(command: &[u8]) -> Error {
    let message = format!(
        "`{}` would change the workspace, and what is around it would not run where it seems to; \
         run it by itself",
        printable(command)
    );
    Error::new(Error::INVALID, message)
}

fn half_typed() -> Error {
    busy("a line is half typed at its prompt")
}

impl Run {
    pub fn capture(&mut self, level: LevelId, text: &[u8]) {
        if matches!(self.stage, Stage::Running(ours, _) if ours == level) && !self.sink.is_closed()
        {
            // The terminal has put a carriage return before each newline.
            if text.starts_with(b"\n") {
                self.output.pop_if(|last| *last == b'\r');
            }
            text.replace_into("\r\n", "\n", &mut self.output);
        }
    }

    /// Where to send the output, if there is some to send.
    pub fn backlog(&self) -> Option<mpsc::Sender<Vec<u8>>> {
        (!matches!(self.output[..], [] | [b'\r'])).then(|| self.sink.clone())
    }

    pub fn is_summoned(&self) -> bool {
        matches!(self.stage, Stage::Summoned(_))
    }

    pub fn is_congested(&self) -> bool {
        self.output.len() > MAX_BACKLOG
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }
}

impl Driver {
    /// `room` is `None` if the caller has gone.
    pub fn stream_run(&mut self, room: Option<mpsc::OwnedPermit<Vec<u8>>>) {
        let Some(run) = &mut self.run else { return };
        // A last carriage return waits to see whether a newline follows.
        let undecided = run.output.pop_if(|last| *last == b'\r');
        let output = mem::replace(&mut run.output, Vec::from_iter(undecided));
        if let Some(room) = room {
            room.send(output);
        }
    }

    /// Moves the run on, after anything at all has happened.
    pub fn advance_run(&mut self) {
        let Some(run) = &self.run else { return };
        let late = run.deadline.is_some_and(|deadline| deadline <= Instant::now());
        let exit = *self.exit.borrow();
        let outcome = match (&run.stage, exit) {
            (Stage::Running(LevelId::LOCAL, _) | Stage::Left, Some(status)) => Some(Ok(status)),
            (_, Some(_)) => Some(self.check_alive().and(Err(self.machine.active().refusal()))),
            (Stage::Queued, _) => self.summon(late).err().map(Err),
            (Stage::Summoned(_), _) => late.then(|| Err(busy("its line editor does not answer"))),
            (Stage::Delivered(_), _) => late
                .then(|| Err(busy("its line editor does not answer, but may still run the line"))),
            (&Stage::Running(level, Err(_)), _) => {
                if let Some(depth) = self.depth(level).filter(|_| late) {
                    self.cancel_line(depth);
                }
                None
            }
            (&Stage::Running(level, _), _) => self.entry_outcome(level, late),
            (Stage::Left, _) => {
                (late || !self.levels[self.top()].returning).then(|| self.arrival())
            }
        };
        if let Some(outcome) = outcome {
            self.finish_run(outcome);
        }
    }

    /// Presses the key if the shell is ready for it. Otherwise waits, if a prompt is expected.
    fn summon(&mut self, late: bool) -> Result<(), Error> {
        self.admit_run()?;
        let depth = self.top();
        let level = &self.levels[depth];
        let expected = level.returning || level.entered && level.shell.is_starting();
        if let Some(command) = self.foreground().filter(|_| !expected) {
            return Err(running(command));
        } else if level.shell.is_unhooked() {
            return Err(busy("its shell is not one that is followed"));
        } else if !expected && !level.shell.is_at_prompt() {
            return Err(half_typed());
        } else if !level.ready || self.keyboard.is_held() {
            return if late { Err(busy("its shell has not reached a prompt")) } else { Ok(()) };
        }
        let (id, deadline) = (level.id, Some(Instant::now() + PATIENCE * 3));
        // fish reads ahead, and ash has no keys.
        if matches!(level.shell.dialect, Some(Dialect::Bash | Dialect::Zsh))
            && level.said_ready.is_some_and(|at| at.elapsed() < FRESH_PROMPT)
            && self.keyboard.is_untouched()
        {
            self.send(depth, DELIVER.to_vec());
            self.give_line(depth, self.run_line());
            self.set_stage(Stage::Delivered(id), deadline);
        } else {
            if !level.shell.is_echoing() {
                self.send(depth, SUMMON.to_vec());
            } else if !self.type_summons(depth) {
                return Err(half_typed());
            }
            self.set_stage(Stage::Summoned(id), deadline);
        }
        self.keyboard.hold();
        Ok(())
    }

    fn admit_run(&self) -> Result<(), Error> {
        self.check_alive()?;
        if self.run.as_ref().is_some_and(|run| run.done.is_closed()) {
            return Err(Error::new("cancelled", "the caller has gone"));
        }
        let expect = match self.run.as_ref().map(|run| &run.purpose) {
            Some(Purpose::Caller { expect, .. }) => expect,
            Some(Purpose::Retrace { depth }) => return self.admit_retrace(*depth),
            None => return Ok(()),
        };
        let level = self.machine.admit(expect.id)?;
        let seen = &self.machine.active().place;
        let top = self.levels.iter().rfind(|level| level.entered).map(|level| level.id);
        let Some(place) = top.and_then(|top| self.machine.place(top)) else { return Ok(()) };
        let moved = expect.cwd.as_ref().is_some_and(|cwd| **cwd != *place.cwd);
        if moved || expect.id.is_some() && top != Some(level) {
            let seen = crate::Place {
                cwd: expect.cwd.as_deref().unwrap_or(&seen.cwd).to_vec(),
                ..seen.clone()
            };
            let message =
                format!("the terminal is in {}, not {}; nothing was run", place.uri(), seen.uri());
            return Err(Error::new(Error::CHANGED, message));
        }
        Ok(())
    }

    /// How the line has turned out, if it has entered a level above the one that it was given to.
    fn entry_outcome(&mut self, from: LevelId, late: bool) -> Option<Result<u8, Error>> {
        let depth = self.depth(from)?;
        let above = self.levels.get(depth + 1).filter(|above| above.entered);
        let restarted = !self.levels[depth].is_hooked();
        let settled = above.is_some_and(|above| {
            self.machine.is_eligible(above.id) || self.machine.failure(above.id).is_some()
        });
        let waiting = above.is_some() || restarted;
        let run = self.run.as_mut()?;
        run.deadline = waiting.then(|| run.deadline.unwrap_or(Instant::now() + PATIENCE));
        (settled || waiting && late).then(|| self.arrival())
    }

    /// Success if the agent is where the terminal is.
    fn arrival(&self) -> Result<u8, Error> {
        match self.machine.pending() {
            Some((place, reason)) => {
                let (uri, active) = (place.uri(), self.machine.active().place.uri());
                let message = format!("{uri} is pending: {reason}; the agent stays in {active}");
                Err(Error::new(Error::PENDING, message))
            }
            None if self.is_retracing() => Ok(0),
            None => self.machine.admit(None).map(|_| 0),
        }
    }

    /// The line editor is waiting for a line.
    pub fn run_fetched(&mut self, depth: usize) {
        let id = self.levels[depth].id;
        let is_wanted = match self.run.as_ref().map(|run| &run.stage) {
            Some(&Stage::Delivered(level)) if level == id => {
                return self.set_stage(Stage::Running(id, Ok(0)), None);
            }
            Some(&Stage::Summoned(level)) if level == id => {
                self.admit_run().map_err(|refusal| self.finish_run(Err(refusal))).is_ok()
            }
            _ => false,
        };
        if is_wanted {
            self.set_stage(Stage::Running(id, Ok(0)), None);
        }
        self.keyboard.hold();
        self.give_line(depth, if is_wanted { self.run_line() } else { b"" });
    }

    /// The hook drops the newline, which keeps the answer from being empty.
    fn give_line(&self, depth: usize, line: &[u8]) {
        self.answer(depth, &[line, b"\n"].concat());
    }

    pub fn run_line(&self) -> &[u8] {
        self.run.as_ref().map(|run| &run.line[..]).unwrap_or_default()
    }

    pub fn run_occupied(&mut self, depth: usize) {
        if self.awaits_editor(depth) {
            self.finish_run(Err(half_typed()));
        }
    }

    /// A command has begun. Tells whether it is the run's.
    pub fn run_began(&mut self, depth: usize) -> bool {
        if self.awaits_editor(depth) {
            self.finish_run(Err(busy("a command was typed first")));
        }
        self.outcome(depth).is_some()
    }

    pub fn run_incomplete(&mut self, depth: usize) {
        if let Some(outcome) = self.outcome(depth).filter(|outcome| outcome.is_ok()) {
            let message =
                "the line is incomplete: a quote, a bracket or a here-document is left open";
            *outcome = Err(Error::new(Error::INVALID, message));
            self.cancel_line(depth);
        }
    }

    /// The shell is about to log in or switch. Tells whether the line that it is running forbids that.
    pub fn run_forbids(&mut self, depth: usize, call: &[Vec<u8>]) -> bool {
        let stays =
            matches!(self.run, Some(Run { purpose: Purpose::Caller { may_move: false, .. }, .. }));
        let outcome = self.outcome(depth).filter(|_| stays);
        outcome.map(|outcome| *outcome = Err(moves(&call.join(&b' ')))).is_some()
    }

    fn cancel_line(&mut self, depth: usize) {
        self.send(depth, vec![CTRL_C]);
        if let Some(run) = &mut self.run {
            run.deadline = Some(Instant::now() + CANCEL_AGAIN);
        }
    }

    pub fn run_ended(&mut self, depth: usize, status: u8) {
        if let Some(Ok(outcome)) = self.outcome(depth) {
            *outcome = status;
        }
    }

    pub fn run_prompted(&mut self, depth: usize) {
        if let Some(outcome) = self.outcome(depth).cloned() {
            self.finish_run(outcome);
        }
    }

    /// These levels have left, and the state machine is about to hear of it.
    pub fn run_left(&mut self, gone: &[Level], unasked: Option<&str>) {
        let (level, delivered) = match self.run.as_ref().map(|run| &run.stage) {
            Some(Stage::Summoned(level)) => (*level, false),
            Some(Stage::Delivered(level) | Stage::Running(level, _)) => (*level, true),
            _ => return,
        };
        let message = match unasked {
            _ if gone.iter().all(|other| other.id != level) => return,
            None if delivered => {
                return self.set_stage(Stage::Left, Some(Instant::now() + PATIENCE));
            }
            None => "the shell has exited; nothing was run".to_owned(),
            Some(reason) => {
                let ran = if delivered { "the line may have run" } else { "nothing was run" };
                format!("{reason}; {ran}; run `hopline reconnect`")
            }
        };
        let code = if unasked.is_some() { Error::UNAVAILABLE } else { Error::CHANGED };
        self.finish_run(Err(Error::new(code, message)));
    }

    fn awaits_editor(&self, depth: usize) -> bool {
        let id = self.levels[depth].id;
        matches!(self.run, Some(Run { stage: Stage::Summoned(level) | Stage::Delivered(level), .. }) if level == id)
    }

    /// The outcome so far, if the shell at this depth is running the line.
    fn outcome(&mut self, depth: usize) -> Option<&mut Result<u8, Error>> {
        match &mut self.run.as_mut()?.stage {
            Stage::Running(level, outcome) if *level == self.levels[depth].id => Some(outcome),
            _ => None,
        }
    }

    fn set_stage(&mut self, stage: Stage, deadline: Option<Instant>) {
        if let Some(run) = &mut self.run {
            (run.stage, run.deadline) = (stage, deadline);
        }
    }

    fn finish_run(&mut self, outcome: Result<u8, Error>) {
        let Some(run) = self.run.take() else { return };
        self.display.tap.changed.send_replace(());
        if let Stage::Summoned(level) | Stage::Delivered(level) = run.stage {
            if let Some(depth) = self.depth(level) {
                self.erase_summons(depth);
            }
            self.release_input();
        }
        _ = run.done.send((run.output, outcome));
    }
}
