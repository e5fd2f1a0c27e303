//! The verbs that use the terminal itself: attaching, `run`, `reconnect` and `reset`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};

use clap::Args;
use hopline_terminal::history::PlainText;
use hopline_workspace::{ByteString, Error, INSIDE, printable};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::task::AbortOnDropHandle;

use super::console::{self, RawMode};
use super::help::examples;
use super::tail::Tail;
use super::{Cli, Pin, note, print, print_json, server, status};
use crate::client::{Exchange, Received, Sender};
use crate::ops::Operation;
use crate::ops::terminal::{self as ops, Gesture};

/// Leaves the alternate screen and the mouse, paste and keyboard modes, and shows the cursor. The
/// daemon knows which of them are on; this is for when it has died.
const RESET_MODES: &[u8] = b"\x1b[?1047l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?2004l\x1b[<99u\x1b[?25h\x1b[m\r\n";

pub async fn attach(cli: &Cli) -> Result<u8, Error> {
    if let Some(outer) = std::env::var_os(INSIDE) {
        let message = format!(
            "this is already Hopline's terminal {}; detach with Ctrl+] first, or unset {INSIDE} to nest",
            printable(outer.as_encoded_bytes())
        );
        return Err(Error::new("nested", message));
    }
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(Error::new(
            "usage",
            "attaching needs a terminal; scripts can use `hopline run`",
        ));
    }
    let attach = ops::Attach { terminal: cli.terminal.clone(), launch: console::launch()? };
    let mut resized = signal(SignalKind::window_change())?;
    let mut terminated = signal(SignalKind::terminate())?;
    let client = cli.client().await?;
    let raw = RawMode::enter()?;
    let exchange = client.start(&attach).await?;
    let (sender, _typing) = (exchange.sender(), forward_keys(exchange.sender()));
    let _signalling = AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            let gesture = tokio::select! {
                _ = resized.recv() => Gesture::Resize(console::size()),
                _ = terminated.recv() => Gesture::Detach,
            };
            sender.event(&gesture).await;
        }
    }));
    let mut shown = false;
    let exited = relay(exchange, |bytes| {
        shown = true;
        print(bytes)
    });
    let exited = exited.await.inspect_err(|_| _ = shown.then(|| print(RESET_MODES)))?;
    drop(raw);
    let farewell = match exited.exit_code {
        None => format!("\n[detached from {}]\n", cli.terminal),
        Some(_) => format!("\n[terminal {} has ended]\n", cli.terminal),
    };
    print(farewell.as_bytes())?;
    server::note_other_version(cli).await;
    Ok(exited.exit_code.unwrap_or_default())
}

/// Run a line in the terminal's foreground shell, print its output and exit with its status
///
/// The line runs as if typed, so `cd`, variables and aliases persist. A line that enters or leaves
/// a hop or a switch returns once that is committed (0) or Pending (125).
#[derive(Args)]
#[command(after_help = examples(&["hopline run 'ssh bastion'", "hopline run 'cd /var/log && ls'"]))]
pub struct Run {
    /// The whole line, as one argument
    line: OsString,
    #[command(flatten)]
    pin: Pin,
}

impl Run {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        // A mistyped name would otherwise pass for the terminal that was meant.
        if cli.terminal_was_picked && io::stderr().is_terminal() {
            let status = cli.call(&ops::GetStatus { terminal: cli.terminal.clone() }).await;
            if status.is_err_and(|error| error.code == Error::NOT_FOUND) {
                note(&format!(
                    "starting a new terminal {}, on this machine",
                    printable(&cli.terminal)
                ));
            }
        }
        let run = ops::Run {
            target: cli.target(&self.pin),
            line: self.line.into(),
            launch: console::launch()?,
        };
        let (exited, output) = converse(cli, &run).await?;
        if cli.json {
            let (exit_code, dropped) = (exited.exit_code, output.dropped);
            let output = PlainText::render(&ByteString::from(output));
            print_json(
                &json!({"ok": true, "exit_code": exit_code, "output": output, "dropped": dropped}),
            )?;
        }
        Ok(exited.exit_code.unwrap_or_default())
    }
}

pub async fn reconnect(cli: &Cli) -> Result<u8, Error> {
    let reconnect = ops::Reconnect { terminal: cli.terminal.clone(), launch: console::launch()? };
    let is_inside = std::env::var_os(INSIDE).is_some_and(|name| name == *cli.terminal);
    match converse(cli, &reconnect).await {
        // Typed in the terminal itself, this takes effect once it has ended.
        Err(error) if is_inside && error.code == Error::BUSY => Ok(0),
        answer => cli.show(&answer?.0, status::describe),
    }
}

/// Replace the terminal with a fresh local one, closing its hops and whatever runs in it
#[derive(Args)]
#[command(after_help = examples(&["hopline reset", "hopline -t deploy reset --yes"]))]
pub struct Reset {
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

impl Reset {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        if !self.yes && !confirmed(&cli.terminal)? {
            return Err(Error::new("not_confirmed", "nothing was reset; confirm, or pass --yes"));
        }
        let reset = ops::Reset { terminal: cli.terminal.clone(), launch: console::launch()? };
        cli.show(&cli.call(&reset).await?, status::describe)
    }
}

fn confirmed(terminal: &str) -> io::Result<bool> {
    let mut answer = String::new();
    if io::stdin().is_terminal() {
        write!(io::stderr(), "Close terminal {terminal} and everything that runs in it? [y/N] ")?;
        io::stdin().read_line(&mut answer)?;
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Makes a call that runs something in the terminal. A person's keys go there, for it may ask for a
/// password; a script's input does not. Under `--json` the output is kept instead of printed.
async fn converse<O: Operation>(cli: &Cli, operation: &O) -> Result<(O::Reply, Tail), Error> {
    let client = cli.client().await?;
    let mut interrupted = signal(SignalKind::interrupt())?;
    // From inside the terminal, keys would come straight back.
    let interactive = console::is_interactive() && !cli.json && std::env::var_os(INSIDE).is_none();
    let raw = interactive.then(RawMode::enter_for_input).transpose()?;
    let exchange = client.start(operation).await?;
    let _typing = raw.as_ref().map(|_| forward_keys(exchange.sender()));
    let sender = exchange.sender();
    let _interrupting = AbortOnDropHandle::new(tokio::spawn(async move {
        while interrupted.recv().await.is_some() && sender.event(&Gesture::Interrupt).await {}
    }));
    let mut output = Tail::default();
    let reply = relay(exchange, |bytes| match cli.json {
        true => {
            output.push(bytes);
            Ok(())
        }
        false => print(bytes),
    });
    Ok((reply.await?, output))
}

fn forward_keys(sender: Sender) -> AbortOnDropHandle<()> {
    let mut input = console::input();
    AbortOnDropHandle::new(tokio::spawn(async move {
        while let Some(Ok(keys)) = input.recv().await
            && sender.data(keys).await
        {}
        sender.end().await;
    }))
}

async fn relay<O: Operation>(
    mut exchange: Exchange<O>,
    mut show: impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<O::Reply, Error> {
    loop {
        match exchange.next().await? {
            Received::Data(_, bytes) => show(&bytes)?,
            Received::Event(_) => {}
            Received::Reply(reply) => return Ok(reply),
        }
    }
}
