//! The task that owns a terminal: its state and its loop.
//!
//! `levels[0]` is the local shell, and is there even after it has ended. A level's index is its depth.

use std::collections::BTreeMap;
use std::sync::Arc;

use hopline_route::{Context, Link, PtyEvent, PtyInput, PtyOutput, PtyRequest, PtySize};
use hopline_terminal::shell::{Shell, bootstrap};
use hopline_vfs::Mount;
use tokio::sync::{Semaphore, mpsc, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::boot::Arrival;
use super::display::Display;
use super::keyboard::{Input, Keyboard};
use super::level::{Channel, Level, LinkState};
use super::program::Program;
use super::run::Run;
use super::{INPUT_CREDIT, Launch, Mailbox, Task, Terminal};
use crate::machine::{Effect, Event, LevelId, Machine};
use crate::store::Trail;
use crate::terminals::Services;
use crate::terminals::how_to_start;
use crate::{Error, Expect, Workspace, printable};

pub(super) enum Occupant {
    /// With a `lost` trail, the terminal starts with that workspace Active and unavailable.
    Shell {
        lost: Option<Trail>,
    },
    Program(Program),
}

pub(super) struct Driver {
    pub name: String,
    pub services: Arc<Services>,
    pub mailbox: Mailbox,
    pub machine: Machine,
    pub levels: Vec<Level>,
    pub last_level: LevelId,
    pub display: Display,
    pub keyboard: Keyboard,
    pub run: Option<Run>,
    /// What runs in place of the local shell, if anything.
    pub program: Option<Program>,
    /// The local terminal as it was asked for, with its present size. Hops take after it.
    pub pty: PtyRequest,
    pub prefix: bool,
    /// The mounts of a lost route, by depth, for `reconnect` to take up again.
    pub kept: BTreeMap<usize, Arc<Mount>>,
    /// The shell whose command is `hopline reconnect`, which takes effect at its next prompt.
    pub asks_to_reconnect: Option<LevelId>,
    credit: Arc<Semaphore>,
    pub events: mpsc::Sender<(LevelId, PtyEvent)>,
    pub chores: TaskTracker,
    /// Cancelled once the local shell has reached a prompt, or never will.
    pub started: CancellationToken,
    pub exit: watch::Sender<Option<u8>>,
    pub stopped: bool,
    /// When the foreground shell counts as ready, unless it says so first.
    pub unready: Option<tokio::time::Instant>,
}

impl Driver {
    pub fn start(
        name: &str,
        launch: &Launch,
        request: PtyRequest,
        shell: Shell,
        pty: (PtyInput, PtyOutput),
        occupant: Occupant,
        services: Arc<Services>,
    ) -> Terminal {
        let (mailbox, tasks) = mpsc::unbounded_channel();
        let (events, output) = mpsc::channel(16);
        let exit = watch::Sender::new(None);
        let chores = TaskTracker::new();
        // Closed, `wait` returns whenever it is empty.
        chores.close();
        let (link, arrival, lost, program) = match occupant {
            Occupant::Shell { lost } => (Link::local(), Arrival::local(launch), lost, None),
            Occupant::Program(program) => {
                let arrival = Arrival::of(program.boot(), None);
                (program.context.link.clone(), arrival, None, Some(program))
            }
        };
        let local = Level {
            channel: Some(Channel::new(LevelId::LOCAL, pty, events.clone())),
            entered: true,
            link: LinkState::Made(link),
            env: Arc::new(launch.env.clone()),
            umask: launch.umask,
            on_trail: true,
            ..Level::new(LevelId::LOCAL, shell, arrival, None)
        };
        let machine = match lost {
            Some(trail) => Machine::stranded(trail.orphan(), launch.cwd.to_vec()),
            None => Machine::new(services.store.new_id(), launch.cwd.to_vec()),
        };
        let mut driver = Self {
            name: name.to_owned(),
            services,
            mailbox: Mailbox(mailbox),
            machine,
            levels: vec![local],
            last_level: LevelId::LOCAL,
            display: Display::new(launch.size),
            keyboard: Keyboard::default(),
            run: None,
            program,
            pty: request,
            prefix: launch.env.get("HOPLINE_PROMPT_PREFIX") != Some(b"0"),
            kept: BTreeMap::new(),
            asks_to_reconnect: None,
            credit: Arc::new(Semaphore::new(INPUT_CREDIT)),
            events,
            chores,
            started: CancellationToken::new(),
            exit,
            stopped: false,
            unready: None,
        };
        // Typed now, input would be echoed once by the terminal and again by the shell.
        driver.keyboard.hold();
        driver.explain_stranding();
        let terminal = driver.terminal();
        tokio::spawn(driver.drive(tasks, output));
        terminal
    }

    pub fn terminal(&self) -> Terminal {
        Terminal {
            mailbox: self.mailbox.clone(),
            credit: self.credit.clone(),
            seats: self.display.seats.clone(),
            is_program: self.program.is_some(),
            exit: self.exit.subscribe(),
            chores: self.chores.clone(),
        }
    }

    async fn drive(
        mut self,
        mut tasks: mpsc::UnboundedReceiver<Task>,
        mut output: mpsc::Receiver<(LevelId, PtyEvent)>,
    ) {
        while !self.stopped {
            let backlog = self.run.as_ref().and_then(Run::backlog);
            let congested = self.run.as_ref().is_some_and(Run::is_congested);
            let deadline = [self.run.as_ref().and_then(Run::deadline), self.unready];
            let deadline = deadline.into_iter().flatten().min();
            tokio::select! {
                Some(task) = tasks.recv() => task(&mut self),
                Some((level, event)) = output.recv(), if !congested => self.receive(level, event),
                Some(room) = async { Some(backlog?.reserve_owned().await) } => self.stream_run(room.ok()),
                Some(()) = async { tokio::time::sleep_until(deadline?).await; Some(()) } => self.tick(),
            }
            self.advance_run();
        }
    }

    fn tick(&mut self) {
        if self.unready.take_if(|at| *at <= tokio::time::Instant::now()).is_some() {
            let top = self.top();
            self.levels[top].ready = self.levels[top].shell.is_at_prompt();
        }
    }

    pub fn top(&self) -> usize {
        self.levels.len() - 1
    }

    pub fn depth(&self, level: LevelId) -> Option<usize> {
        self.levels.iter().position(|other| other.id == level)
    }

    /// The terminal on which the shell at this depth runs.
    pub fn channel(&self, depth: usize) -> Option<&Channel> {
        self.levels[..=depth].iter().rev().find_map(|level| level.channel.as_ref())
    }

    /// Gives a waiting stub or hook its answer.
    pub fn answer(&self, depth: usize, text: &[u8]) {
        self.send(depth, bootstrap::answer(self.levels[depth].shell.nonce(), text));
    }

    /// Types for the daemon itself, ahead of any input that is held.
    pub fn send(&self, depth: usize, bytes: Vec<u8>) {
        if let Some(channel) = self.channel(depth) {
            channel.send(Input::new(bytes, None));
        }
    }

    pub fn context(&self, depth: usize) -> Option<Context> {
        let level = &self.levels[depth];
        let cwd = self.machine.place(level.id)?.cwd.clone();
        Some(Context {
            link: level.link()?.clone(),
            cwd,
            env: level.env.clone(),
            umask: level.umask,
        })
    }

    /// Refuses once the local shell has ended, unless there is a lost workspace to tell of.
    pub fn check_alive(&self) -> Result<(), Error> {
        if let Some(program) = &self.program {
            return Err(program.refusal(&self.name));
        }
        if self.exit.borrow().is_none() || self.machine.is_stranded() {
            return Ok(());
        }
        let message =
            format!("the shell of terminal {} has exited; {}", self.name, how_to_start(&self.name));
        Err(Error::new(Error::NOT_FOUND, message))
    }

    pub fn workspace(&self, expect: Expect) -> Result<Workspace, Error> {
        self.check_alive()?;
        let level = self.machine.admit(expect.id)?;
        let mut active = self.machine.active().clone();
        let depth = self.depth(level).ok_or_else(|| active.refusal())?;
        let mut context = self.context(depth).ok_or_else(|| active.refusal())?;
        // The link knows before the state machine has been told.
        if let Some(loss) = context.link.loss() {
            active.loss = Some(loss.to_string());
            return Err(active.refusal());
        }
        if let Some(cwd) = expect.cwd {
            if !cwd.starts_with(b"/") {
                let message = format!("the directory {} is not absolute", printable(&cwd));
                return Err(Error::new(Error::INVALID, message));
            }
            (active.place.cwd, context.cwd) = (cwd.to_vec(), cwd.0);
        }
        Ok(Workspace {
            id: active.id,
            privileged: self.levels[depth].privileged,
            place: active.place,
            context,
            services: self.services.clone(),
        })
    }

    pub fn resize(&mut self, size: PtySize) {
        if size == self.pty.size {
            return;
        }
        self.display.screen.resize(size.rows, size.cols);
        (self.pty.size.rows, self.pty.size.cols) = self.display.screen.size();
        for channel in self.levels.iter().filter_map(|level| level.channel.as_ref()) {
            channel.pty.resize(self.pty.size);
        }
    }

    /// Tells the state machine, and carries out what follows.
    pub fn tell(&mut self, event: Event) {
        // A local shell that moves has no trail, and may share its name with the one that it replaces.
        let moved = matches!(event, Event::Moved { level, .. } if level != LevelId::LOCAL);
        let store = &self.services.store;
        for effect in self.machine.handle(event, || store.new_id()) {
            let active = self.machine.active();
            match effect {
                Effect::Committed => {
                    tracing::info!(self.name, %active.id, uri = active.place.uri(), "committed");
                    self.release_kept_mounts();
                    self.save_trail();
                    if let Ok(workspace) = self.workspace(Expect::default()) {
                        self.services.jobs.resume(&workspace);
                    }
                }
                Effect::Pending { reason } => self.say(&format!("not followed: {reason}")),
                Effect::Unavailable { reason } => tracing::info!(self.name, reason, "unavailable"),
            }
        }
        if moved {
            self.save_trail();
        }
        self.services.changes.send_replace(());
    }
}
