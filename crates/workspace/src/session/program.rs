//! A terminal on a command, or on a shell that is not followed, here or in another's workspace.
//!
//! It has no workspace of its own and is never replaced by a local shell, so nothing that is aimed
//! at it can land on the wrong host. The stub carries the environment, which keeps that out of the
//! arguments of any process.

use std::sync::Arc;
use std::time::Duration;

use hopline_route::{Context, Ending, Link, PtyRequest, typed, words};
use hopline_terminal::history::Started;
use hopline_terminal::marker::Marker;
use hopline_terminal::shell::Shell;
use hopline_terminal::shell::bootstrap::{self, Boot, Dialect};
use serde::{Deserialize, Serialize};

use super::driver::{Driver, Occupant};
use super::{Launch, PATIENCE, Terminal, Until};
use crate::terminals::Services;
use crate::{ByteString, Error, Place, Workspace, printable};

/// The terminal whose keys `term write` sends, whatever the caller's own is.
const TERM: &str = "xterm-256color";

/// What a new terminal is to run, and where. By default, `$SHELL` in the present directory.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Wanted {
    pub shell: Option<ByteString>,
    pub cwd: Option<ByteString>,
    /// A program and its arguments, or one word of `sh` script.
    pub command: Vec<ByteString>,
}

pub(super) struct Program {
    pub context: Context,
    pub place: Place,
    pub workspace: u64,
    pub privileged: bool,
    /// The program and its arguments.
    words: Vec<Vec<u8>>,
    /// As a person would write it. A shell that waits for commands has none.
    pub command: Option<Vec<u8>>,
    /// The command is a login, which is not followed.
    pub logs_in: bool,
}

impl Terminal {
    /// Returns once the shell or command has started.
    pub(crate) async fn start_wanted(
        name: &str,
        mut launch: Launch,
        within: Option<Workspace>,
        wanted: Wanted,
        services: Arc<Services>,
    ) -> Result<Self, Error> {
        let (mut place, workspace) = (Place::default(), within.as_ref().map_or(0, |it| it.id.0));
        let mut link = Link::local();
        let privileged = within.as_ref().is_some_and(|within| within.privileged);
        if let Some(Workspace { place: there, context, .. }) = within {
            (place, link) = (there, context.link);
            (launch.cwd, launch.umask) = (context.cwd.into(), context.umask);
            launch.env = Arc::unwrap_or_clone(context.env);
        }
        launch.env.set("TERM", TERM);
        if let Some(cwd) = &wanted.cwd {
            launch.cwd = resolve(cwd, &launch).into();
        }
        place.cwd = launch.cwd.to_vec();
        let default = launch.env.get("SHELL").filter(|shell| !shell.is_empty());
        let shell = wanted.shell.as_deref().or(default).unwrap_or(b"/bin/sh").to_vec();

        let is_shell = wanted.command.is_empty();
        let terminal = if is_shell && place.route.is_empty() && Dialect::of(&shell).is_some() {
            launch.env.set("SHELL", shell);
            Self::start(name, launch, None, services).await?
        } else {
            let (words, command) = match &wanted.command[..] {
                [] => (vec![shell], None),
                [script] => {
                    (vec!["/bin/sh".into(), "-c".into(), script.to_vec()], Some(script.to_vec()))
                }
                words => (words.iter().map(|word| word.to_vec()).collect(), Some(typed(words))),
            };
            let (cwd, env) = (place.cwd.clone(), Arc::new(launch.env.clone()));
            let context = Context { link, cwd, env, umask: launch.umask };
            let logs_in = command.as_deref().is_some_and(super::lines::logs_in);
            let program =
                Program { context, place, workspace, privileged, words, command, logs_in };
            Self::start_program(name, &launch, program, services).await?
        };
        let unclaimed = terminal.unclaimed();
        terminal.started().await?;
        if is_shell {
            // A script may look at the screen next, and expects a prompt on it.
            let drawn =
                Until { pattern: None, exit: false, quiet: Some(Duration::from_millis(30)) };
            terminal.wait(drawn, Duration::from_millis(300)).await?;
        }
        unclaimed.claim();
        Ok(terminal)
    }

    async fn start_program(
        name: &str,
        launch: &Launch,
        program: Program,
        services: Arc<Services>,
    ) -> Result<Self, Error> {
        let stub = Shell::default();
        let request = PtyRequest {
            term: TERM.to_owned(),
            size: launch.size,
            modes: launch.modes.clone(),
            env: Default::default(),
            command: Some(bootstrap::restart(stub.nonce()).into()),
            cwd: None,
        };
        let opened =
            tokio::time::timeout(PATIENCE, program.context.link.pty(request.clone())).await;
        let opened = opened.map_err(|_| "its server has no session to spare".to_owned());
        let pty =
            opened.and_then(|pty| pty.map_err(|error| error.to_string())).map_err(|cause| {
                Error::new(
                    Error::IO,
                    format!("cannot open a terminal in {}: {cause}", program.place.uri()),
                )
            })?;
        Ok(Driver::start(name, launch, request, stub, pty, Occupant::Program(program), services))
    }
}

impl Program {
    pub fn name(&self) -> &[u8] {
        &self.words[0]
    }

    pub fn boot(&self) -> Boot {
        let command = Some([&b"exec "[..], &words(&self.words)].concat());
        Boot {
            shell: self.name().to_vec(),
            prepare: self.context.preamble(),
            command,
            ..Boot::default()
        }
    }

    /// Only the stub has anything to say.
    pub fn heeds(marker: &Marker) -> bool {
        matches!(
            marker,
            Marker::Hello { .. } | Marker::Ahead { .. } | Marker::Resumed | Marker::Account { .. }
        )
    }

    pub fn refusal(&self, terminal: &str) -> Error {
        let (name, uri) =
            (printable(self.command.as_deref().unwrap_or(self.name())), self.place.uri());
        let message = format!(
            "terminal {terminal} was started on `{name}` in {uri}, and has no workspace of its own; \
             use `hopline term`"
        );
        Error::new(Error::UNAVAILABLE, message)
    }
}

impl Driver {
    /// The stub is about to become the program, if this terminal has one.
    pub fn program_starts(&mut self) {
        let Some(program) = self.program.as_ref().filter(|_| !self.started.is_cancelled()) else {
            return;
        };
        self.started.cancel();
        self.levels[0].recording = program.command.clone().map(|command| {
            self.services.history.begin(Started {
                terminal: self.name.clone(),
                command,
                workspace: program.workspace,
                uri: program.place.uri(),
                route: program.place.labels(),
                cwd: program.place.cwd.clone(),
            })
        });
    }

    pub fn program_ended(&mut self, ending: &Ending) {
        let Some(program) = self.program.as_ref().filter(|it| !it.place.route.is_empty()) else {
            return;
        };
        if *ending == Ending::Lost {
            self.levels[0].recording = None;
            self.say(&format!("the link to {} has closed", program.place.uri()));
        }
        let services = self.services.clone();
        self.chores.spawn(async move { services.mounts.invalidate().await });
    }
}

fn resolve(path: &[u8], from: &Launch) -> Vec<u8> {
    match (path, from.env.get("HOME")) {
        ([b'/', ..], _) => path.to_vec(),
        ([b'~'] | [b'~', b'/', ..], Some(home)) => [home, &path[1..]].concat(),
        _ => [from.cwd.strip_suffix(b"/").unwrap_or(&from.cwd), b"/", path].concat(),
    }
}
