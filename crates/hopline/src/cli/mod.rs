//! The command line: arguments in, text or JSON and an exit status out.

mod approve;
mod console;
mod exec;
mod files;
mod help;
mod history;
mod job;
mod script;
mod server;
mod setup;
mod status;
mod supervise;
mod tail;
mod term;
mod terminal;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Args, Parser, Subcommand};
use hopline_workspace::{DEFAULT_TERMINAL, Error, Expect, WorkspaceId, printable};
use serde::Serialize;
use serde_json::json;

use self::help::examples;
use crate::client::Client;
use crate::home::Home;
use crate::ops::{Operation, Target};

const TIMED_OUT: u8 = 124;
/// The status of Hopline's own failures, which a command's own is unlikely to be.
const FAILURE: u8 = 125;
/// The status of a program that SIGPIPE has ended.
const READER_GONE: u8 = 141;
const BROKEN_PIPE: &str = "broken_pipe";
/// In help, the options of every command come after a command's own.
const LAST: usize = 100;

/// Your coding agent follows your terminal through ssh and sudo.
///
/// With no command, attaches to the terminal; Ctrl+] detaches. Whatever host, user and directory you
/// reach there is the Active Workspace, in which the other commands act.
#[derive(Parser)]
#[command(name = "hopline", version)]
#[command(after_help = examples(&[
    "hopline                   # work in the terminal: ssh bastion, ssh app, sudo -i",
    "hopline status            # see where the agent is",
    "hopline exec 'df -h .'    # run a command there",
]))]
struct Arguments {
    /// Print JSON, errors too
    #[arg(long, global = true, display_order = LAST)]
    json: bool,

    /// The terminal to use [default: main]
    #[arg(short, long, global = true, value_name = "NAME", env = "HOPLINE_TERMINAL")]
    #[arg(display_order = LAST)]
    terminal: Option<String>,

    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(Subcommand)]
enum Verb {
    /// Show where the agent is, and where the terminal is
    #[command(after_help = examples(&[
        "hopline status",
        "hopline status --json | jq -r .active.host",
    ]))]
    Status,
    /// Print the local path of the Active Workspace's directory, on its mount
    #[command(after_help = examples(&["hopline path    # for your editor, git or cd"]))]
    Path,
    Run(terminal::Run),
    #[command(flatten)]
    Files(files::Verb),
    Exec(exec::Exec),
    #[command(subcommand)]
    Job(job::Verb),
    /// Walk a lost route again, to the same host keys and the same directory
    #[command(after_help = examples(&["hopline reconnect", "hopline -t deploy reconnect"]))]
    Reconnect,
    Reset(terminal::Reset),
    History(history::History),
    #[command(subcommand)]
    Term(term::Verb),
    #[command(flatten)]
    Supervise(supervise::Verb),
    /// Serve the agent tools over MCP, on standard input and output
    #[command(after_help = examples(&[
        "claude mcp add hopline -- hopline mcp",
        "hopline -t deploy mcp",
    ]))]
    Mcp,
    #[command(flatten)]
    Setup(setup::Verb),
    #[command(subcommand)]
    Server(server::Verb),
}

impl Verb {
    async fn run(self, cli: &Cli) -> Result<u8, Error> {
        match self {
            Self::Status => status::run(cli).await,
            Self::Path => status::path(cli).await,
            Self::Run(verb) => verb.run(cli).await,
            Self::Files(verb) => verb.run(cli).await,
            Self::Exec(verb) => verb.run(cli).await,
            Self::Job(verb) => verb.run(cli).await,
            Self::Reconnect => terminal::reconnect(cli).await,
            Self::Reset(verb) => verb.run(cli).await,
            Self::History(verb) => verb.run(cli).await,
            Self::Term(verb) => verb.run(cli).await,
            Self::Supervise(verb) => verb.run(cli).await,
            Self::Mcp => {
                if console::is_interactive() {
                    note("this waits for an MCP client; see `hopline mcp --help`. Ctrl+C stops");
                }
                crate::mcp::serve(&cli.home, &cli.terminal).await.map(|()| 0)
            }
            Self::Setup(verb) => verb.run(cli).await,
            Self::Server(verb) => verb.run(cli).await,
        }
    }
}

/// The flag of every verb that acts in the Active Workspace.
#[derive(Args)]
struct Pin {
    /// Refuse unless the Active Workspace still has this id, from `hopline status`
    #[arg(long, value_name = "ID")]
    expect: Option<u64>,
}

/// What every verb is given.
struct Cli {
    home: Home,
    json: bool,
    terminal: String,
    terminal_was_picked: bool,
}

impl Cli {
    async fn client(&self) -> Result<Client, Error> {
        Client::connect(&self.home).await
    }

    async fn call<O: Operation>(&self, operation: &O) -> Result<O::Reply, Error> {
        self.client().await?.call(operation).await
    }

    fn target(&self, pin: &Pin) -> Target {
        let expect = Expect { id: pin.expect.map(WorkspaceId), cwd: None };
        Target { terminal: self.terminal.clone(), expect }
    }

    /// Prints a result: as JSON under `--json`, and otherwise the lines that `text` makes.
    fn show<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Result<u8, Error> {
        if self.json { print_json(value) } else { print(text(value).as_bytes()) }.map(|()| 0)
    }

    /// Prints the fields of `result` with `"ok": true` under `--json`, and otherwise `text`.
    fn succeed(&self, result: impl Serialize, text: &str) -> Result<u8, Error> {
        #[derive(Serialize)]
        struct Success<T> {
            ok: bool,
            #[serde(flatten)]
            result: T,
        }
        self.show(&Success { ok: true, result }, |_| text.to_owned())
    }
}

/// Writes to standard output, at once.
fn print(bytes: &[u8]) -> Result<(), Error> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Error::new(BROKEN_PIPE, error),
        _ => Error::new(Error::IO, format!("cannot write the output: {error}")),
    })
}

fn print_json(value: &impl Serialize) -> Result<(), Error> {
    let text = serde_json::to_string(value).map_err(|error| Error::new(Error::INVALID, error))?;
    print(format!("{text}\n").as_bytes())
}

/// Says something on standard error that is not a failure.
fn note(message: &str) {
    _ = writeln!(io::stderr(), "hopline: {message}");
}

/// Parses a flag that is given in seconds.
fn milliseconds(seconds: &str) -> Result<u32, &'static str> {
    let duration =
        seconds.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .and_then(|it| it.as_millis().try_into().ok())
        .ok_or("give seconds, up to 49 days of them")
}

pub fn main() -> u8 {
    let words = term::arguments();
    let arguments = match Arguments::try_parse_from(&words) {
        Ok(arguments) => arguments,
        Err(error) => return usage(&error, &words),
    };
    let json = arguments.json;
    run(arguments).unwrap_or_else(|error| fail(&error, json))
}

fn run(Arguments { json, terminal, verb }: Arguments) -> Result<u8, Error> {
    if let Some(Verb::Server(server::Verb::Serve { run, data, config })) = verb {
        return crate::daemon::main(Home { run, data, config }).map(|()| 0);
    }
    let folder = |name| std::env::var_os(name).filter(|root| !root.is_empty());
    let root =
        folder("TERM_HOME").filter(|_| term::is_our_name()).or_else(|| folder("HOPLINE_HOME"));
    let terminal_was_picked = terminal.is_some();
    let terminal = terminal.unwrap_or_else(|| DEFAULT_TERMINAL.to_owned());
    let cli =
        Cli { home: Home::find(root.map(PathBuf::from))?, json, terminal, terminal_was_picked };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status = runtime.block_on(async {
        match verb {
            Some(verb) => verb.run(&cli).await,
            None => terminal::attach(&cli).await,
        }
    });
    runtime.shutdown_background();
    status
}

fn usage(error: &clap::Error, words: &[OsString]) -> u8 {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        _ = error.print();
        return if error.use_stderr() { FAILURE } else { 0 };
    }
    fail(&help::misuse(error, words), words.iter().any(|word| word == "--json"))
}

fn fail(error: &Error, json: bool) -> u8 {
    if error.code == BROKEN_PIPE {
        return READER_GONE;
    }
    if json {
        _ = print_json(&json!({"ok": false, "code": error.code, "error": error.message}));
    } else {
        _ = writeln!(io::stderr(), "hopline: {}", printable(&error.message));
    }
    FAILURE
}
