//! The task that owns a terminal: its loop, and the way from output to events.
//!
//! `levels[0]` is the local shell, and is there even after it has ended. A level's index is its depth.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use hopline_route::{
    Context, Link, PtyEvent, PtyInput, PtyOutput, PtyRequest, PtySize, TerminalModes,
};
use hopline_terminal::history::{Recording, Started};
use hopline_terminal::marker::{Marker, Piece, Token};
use hopline_terminal::shell::{self, Command, Shell, bootstrap};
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
use crate::{Error, Expect, Workspace, printable};

/// How long after its prompt a shell counts as ready, if a prompt string of the user's has taken
/// the place of the one that says so.
const READY_ANYWAY: Duration = Duration::from_secs(1);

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
    pub events: mpsc::Sender<(LevelId, PtyEvent)>,
    pub chores: TaskTracker,
    /// Cancelled once the local shell has reached a prompt, or never will.
    pub started: CancellationToken,
    pub exit: watch::Sender<Option<u8>>,
    pub stopped: bool,
    unready: Option<tokio::time::Instant>,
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
        let (exit, exited) = watch::channel(None);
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
            events,
            chores: chores.clone(),
            started: CancellationToken::new(),
            exit,
            stopped: false,
            unready: None,
        };
        // Typed now, input would be echoed once by the terminal and again by the shell.
        driver.keyboard.hold();
        driver.explain_stranding();
        let terminal = Terminal {
            mailbox: driver.mailbox.clone(),
            credit: Arc::new(Semaphore::new(INPUT_CREDIT)),
            seats: driver.display.seats.clone(),
            is_program: driver.program.is_some(),
            exit: exited,
            chores,
        };
        tokio::spawn(driver.drive(tasks, output));
        terminal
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
            format!("the shell of terminal {} has exited; start one with `hopline`", self.name);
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

    fn receive(&mut self, level: LevelId, event: PtyEvent) {
        let Some(base) = self.depth(level) else { return };
        self.display.tap.changed.send_replace(());
        let data = match event {
            PtyEvent::Data(data) => data,
            PtyEvent::Ended(ending) => return self.channel_ended(base, ending),
        };
        let Some(channel) = &mut self.levels[base].channel else { return };
        // A marker can end the levels above this channel's own, but not that one.
        let mut scanner = mem::take(&mut channel.scanner);
        scanner.push(&data);
        while let Some(piece) = scanner.next(&self.tokens(base)) {
            match piece {
                Piece::Text(text) => {
                    if let Some(text) = self.levels[base].arrival.withhold(text) {
                        self.print(text);
                    }
                }
                Piece::Marker(token, marker) => self.deliver(base, token, marker),
            }
        }
        if let Some(channel) = &mut self.levels[base].channel {
            channel.scanner = scanner;
        }
    }

    /// The levels whose shells run on the channel of the level at `base`.
    fn carried(&self, base: usize) -> impl Iterator<Item = (usize, &Level)> {
        let levels = self.levels.iter().enumerate().skip(base);
        levels.take_while(move |(depth, level)| *depth == base || level.channel.is_none())
    }

    fn tokens(&self, base: usize) -> Vec<Token> {
        self.carried(base).flat_map(|(_, level)| level.shells()).map(Shell::token).collect()
    }

    fn deliver(&mut self, base: usize, token: Token, marker: Marker) {
        if self.program.is_some() && !Program::heeds(&marker) {
            return;
        }
        let is_speaker = |shell: &Shell| shell.token() == token;
        let speaker = self.carried(base).find(|(_, level)| level.shells().any(is_speaker));
        let Some((depth, _)) = speaker else { return };
        let level = &mut self.levels[depth];
        if let Some(suspended) = level.suspended.iter().find(|shell| is_speaker(shell)) {
            if let Marker::Follow { .. } = marker {
                let answer = bootstrap::answer(suspended.nonce(), super::enter::NATIVE);
                self.send(depth, answer);
            }
            return;
        }
        if let Some(successor) = level.arrival.successor.take_if(|shell| is_speaker(shell)) {
            level.shell = successor;
            self.end_command(depth, 0);
        }
        // A shell that speaks so has the terminal again, whatever became of those above it.
        if let Marker::Left { status } | Marker::Prompt { status } = marker {
            self.returned(depth, status);
        }
        for event in self.levels[depth].shell.observe(marker) {
            self.handle(depth, event);
        }
    }

    pub fn handle(&mut self, depth: usize, event: shell::Event) {
        let level = &mut self.levels[depth];
        let id = level.id;
        match event {
            shell::Event::Began(command) => self.began(depth, command),
            shell::Event::Complained(text) => self.record(depth, &text),
            shell::Event::Withdrawn => {
                // If it was not Enter that ended the line, that key is yet to be echoed.
                level.keys.enters += usize::from(level.shell.is_echoing());
                level.recording.take().into_iter().for_each(Recording::discard)
            }
            shell::Event::Incomplete => self.run_incomplete(depth),
            shell::Event::Ended { status } => {
                self.end_command(depth, status);
                self.run_ended(depth, status);
            }
            shell::Event::Stands { cwd, umask, variables } => {
                level.umask = umask;
                if let Some(variables) = variables {
                    level.env = Arc::new(variables.into_iter().collect());
                }
                if self.machine.place(id).is_some_and(|place| place.cwd != cwd) {
                    self.tell(Event::Moved { level: id, cwd });
                }
            }
            shell::Event::Prompted => {
                (level.ready, level.returning, level.transition) = (false, false, None);
                self.unready = Some(tokio::time::Instant::now() + READY_ANYWAY);
                self.started.cancel();
                self.keyboard.prompted();
                self.release_input();
                self.tell(Event::Prompted { level: id });
                self.run_prompted(depth);
            }
            shell::Event::Other(marker) => self.handle_marker(depth, marker),
        }
    }

    fn handle_marker(&mut self, depth: usize, marker: Marker) {
        let foreground = depth == self.top();
        let level = &mut self.levels[depth];
        match marker {
            Marker::Origin { environ } => level.arrival.set_origin(&environ),
            Marker::Hello { shell } if foreground => self.hello(depth, shell),
            Marker::Account { uid, user, sidecar, pid } => {
                level.pid = Some(pid);
                self.account(depth, uid, user, sidecar);
                self.program_starts();
            }
            Marker::Unfollowed { reason } => self.unfollowed(depth, &reason),
            Marker::Ready if foreground => {
                level.ready = level.shell.is_at_prompt();
                self.unready = None;
                if level.shell.is_echoing() {
                    self.display.screen.mark();
                }
            }
            Marker::Modes { report } => level.modes = Some(TerminalModes::from_stty(&report)),
            Marker::Follow { program, args } if foreground && level.transition.is_none() => {
                level.returning = false;
                self.keyboard.hold();
                self.follow(depth, [program].into_iter().chain(args).collect());
            }
            Marker::Fetch if foreground => self.run_fetched(depth),
            Marker::Occupied if foreground => self.run_occupied(depth),
            Marker::Ahead { input } => self.type_again(depth, input),
            // While a hop above has the keyboard, a shell below cannot take it.
            Marker::Resumed if self.carries_foreground(depth) => self.resume_input(),
            _ => {}
        }
    }

    /// Whether the shell at this depth runs on the terminal that gets the keyboard.
    pub fn carries_foreground(&self, depth: usize) -> bool {
        self.levels[depth + 1..].iter().all(|level| level.channel.is_none())
    }

    fn began(&mut self, depth: usize, command: Command) {
        self.levels[depth].ready = false;
        self.services.changes.send_replace(());
        if self.run_began(depth) {
            self.display.tap.line_began();
        } else if self.keyboard.person_entered() {
            self.tell(Event::Resumed);
        }
        let level = &mut self.levels[depth];
        let active = self.machine.active();
        let place = self.machine.place(level.id).filter(|_| !command.hidden);
        level.recording = place.map(|place| {
            self.services.history.begin(Started {
                terminal: self.name.clone(),
                command: command.text,
                workspace: if active.level == Some(level.id) { active.id.0 } else { 0 },
                uri: place.uri(),
                route: place.labels(),
                cwd: place.cwd.clone(),
            })
        });
    }

    pub fn end_command(&mut self, depth: usize, status: u8) {
        self.display.tap.last_status = Some(status);
        if let Some(recording) = self.levels[depth].recording.take() {
            recording.finish(Some(status.into()));
        }
        if depth > 0 {
            let services = self.services.clone();
            self.chores.spawn(async move { services.mounts.invalidate().await });
        }
    }

    /// Shows text, and gives it to the running command as its output.
    pub fn print(&mut self, mut text: Vec<u8>) {
        self.levels[self.top()].shell.conceal(&mut text);
        let text = self.read_echo(text);
        if text.is_empty() {
            return;
        }
        if let Some(depth) = self.levels.iter().rposition(Level::is_hooked) {
            let output = self.levels[depth].shell.print(&text);
            self.record(depth, &output);
        } else if self.program.is_some() {
            self.record(0, &text);
        }
        self.show(text);
    }

    fn record(&mut self, depth: usize, text: &[u8]) {
        let level = &mut self.levels[depth];
        if let Some(recording) = &mut level.recording {
            recording.append(text);
        }
        if let Some(run) = &mut self.run {
            run.capture(level.id, text);
        }
    }
}
