//! From a terminal's output to what it means: text for the screen and the history, and markers for
//! the shell that vouches for them.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use hopline_route::{PtyEvent, TerminalModes};
use hopline_terminal::history::{Recording, Started};
use hopline_terminal::marker::{Marker, Piece, Token};
use hopline_terminal::shell::{self, Command, Shell, bootstrap};

use super::driver::Driver;
use super::enter::NATIVE;
use super::leave::GO_ON;
use super::level::Level;
use super::program::Program;
use crate::machine::{Event, LevelId};

/// How long after its prompt a shell counts as ready, if a prompt string of the user's has taken
/// the place of the one that says so.
const READY_ANYWAY: Duration = Duration::from_secs(1);

impl Driver {
    pub fn receive(&mut self, level: LevelId, event: PtyEvent) {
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
            let text = match marker {
                Marker::Follow { .. } => NATIVE,
                Marker::Back { .. } => GO_ON,
                _ => return,
            };
            let answer = bootstrap::answer(suspended.nonce(), text);
            return self.send(depth, answer);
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
                (level.said_ready, level.forfeits_ahead) = (None, false);
                level.mending = Default::default();
                self.unready = Some(tokio::time::Instant::now() + READY_ANYWAY);
                self.started.cancel();
                self.keyboard.prompted();
                self.release_input();
                self.tell(Event::Prompted { level: id });
                self.run_prompted(depth);
                self.reconnect_if_asked(id);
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
                level.said_ready = Some(std::time::Instant::now());
                self.unready = None;
                if level.shell.is_echoing() {
                    self.display.screen.mark();
                }
            }
            Marker::Modes { report } => level.modes = Some(TerminalModes::from_stty(&report)),
            Marker::Follow { program, args } if foreground && level.transition.is_none() => {
                (level.returning, level.forfeits_ahead) = (false, false);
                self.keyboard.hold();
                self.follow(depth, [program].into_iter().chain(args).collect());
            }
            Marker::Fetch if foreground => self.run_fetched(depth),
            Marker::Occupied if foreground => self.run_occupied(depth),
            Marker::Back { status } => self.take_back(depth, status),
            Marker::Ahead { input } => self.type_again(depth, input),
            Marker::Resumed => {
                level.forfeits_ahead = false;
                // While a hop above has the keyboard, a shell below cannot take it.
                if self.carries_foreground(depth) {
                    self.resume_input();
                }
            }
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
            self.person_commands(depth, &command.text);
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
        let top = self.top();
        self.levels[top].shell.conceal(&mut text);
        let text = self.read_echo(text);
        self.look_for_prompt(&text);
        self.overhear(&text);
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
