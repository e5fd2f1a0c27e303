//! The caller's own terminal and standard input.

use std::io::{self, IsTerminal, Read};

use bytes::Bytes;
use hopline_route::{Environment, PtySize, TerminalModes};
use hopline_workspace::{Error, Launch};
use rustix::fs::Mode;
use rustix::termios::{self, OptionalActions, Termios};
use tokio::sync::mpsc;

const DEFAULT_SIZE: PtySize = PtySize { rows: 24, cols: 120 };
const CHUNK: usize = 256 << 10;

pub fn size() -> PtySize {
    match termios::tcgetwinsize(io::stdin()) {
        Ok(size) if size.ws_row > 0 && size.ws_col > 0 => {
            PtySize { rows: size.ws_row, cols: size.ws_col }
        }
        _ => DEFAULT_SIZE,
    }
}

/// How to start a shell that stands where the caller does.
pub fn launch() -> Result<Launch, Error> {
    let cwd = std::env::current_dir().map_err(|error| {
        Error::new(Error::IO, format!("the current directory is unusable: {error}"))
    })?;
    // A caller that has the terminal raw, as an agent does, says nothing of the person's settings.
    let modes = termios::tcgetattr(io::stdin()).ok();
    let modes = modes.filter(|modes| modes.local_modes.contains(termios::LocalModes::ICANON));
    Ok(Launch {
        cwd: cwd.into_os_string().into(),
        env: Environment::current(),
        umask: umask(),
        size: size(),
        modes: modes.as_ref().map_or_else(TerminalModes::utf8, TerminalModes::of),
    })
}

pub fn umask() -> u32 {
    // The only way to read it is to set it.
    let umask = rustix::process::umask(Mode::from_raw_mode(0o077));
    rustix::process::umask(umask);
    u32::from(umask.bits() as u16)
}

/// Whether a person is typing to this process, and reading what it prints.
pub fn is_interactive() -> bool {
    let in_foreground = termios::tcgetpgrp(io::stdin()) == Ok(rustix::process::getpgrp());
    in_foreground && io::stdout().is_terminal()
}

/// The terminal passes keys on as they are, until this is dropped.
pub struct RawMode(Termios);

impl RawMode {
    /// Output is left as it is, too.
    pub fn enter() -> io::Result<Self> {
        Self::change(|raw, _| raw.make_raw())
    }

    /// A newline that is printed still starts a line.
    pub fn enter_for_input() -> io::Result<Self> {
        Self::change(|raw, before| {
            raw.make_raw();
            raw.output_modes = before.output_modes;
        })
    }

    fn change(edit: impl FnOnce(&mut Termios, &Termios)) -> io::Result<Self> {
        let before = termios::tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        edit(&mut raw, &before);
        termios::tcsetattr(io::stdin(), OptionalActions::Drain, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        _ = termios::tcsetattr(io::stdin(), OptionalActions::Drain, &self.0);
    }
}

/// Standard input, as it comes. The channel closes at its end.
pub fn input() -> mpsc::Receiver<io::Result<Bytes>> {
    let (chunks, receiver) = mpsc::channel(2);
    std::thread::spawn(move || {
        let mut buffer = vec![0; CHUNK];
        loop {
            let chunk = match io::stdin().read(&mut buffer) {
                Ok(0) => return,
                Ok(length) => Ok(Bytes::copy_from_slice(&buffer[..length])),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => Err(error),
            };
            let failed = chunk.is_err();
            if chunks.blocking_send(chunk).is_err() || failed {
                return;
            }
        }
    });
    receiver
}
