//! `hopline term`, which is also all that the binary does when it is called `term`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::time::Duration;

use clap::{Args, Subcommand};
use hopline_route::PtySize;
use hopline_terminal::keys;
use hopline_workspace::{Error, Signal, Summary, Wanted, printable};
use serde_json::json;

use super::help::examples;
use super::{Cli, Pin, TIMED_OUT, console, milliseconds, note, print};
use crate::ops::{Target, term as ops};
use crate::wire;

const NAME: &str = "term";

/// Drive any terminal by its id; `main` is one
#[derive(Subcommand)]
#[command(after_help = examples(&[
    "hopline term start --name py -- python3 -q",
    "hopline term write py 'print(6 * 7)\\n'",
    "hopline term wait py --regex '^\\d+$'",
]))]
pub enum Verb {
    Start(Start),
    /// Start a command in the terminal's shell, and do not wait for its end
    #[command(after_help = examples(&["hopline term exec main 'make test' --wait 500"]))]
    Exec {
        /// A terminal, as `term start` or `term list` printed it
        id: String,
        /// The whole line, as one argument
        #[arg(value_name = "COMMAND")]
        line: OsString,
        /// Print the screen after this many milliseconds
        #[arg(long, value_name = "MS", default_value_t = 0)]
        wait: u64,
    },
    /// Print the raw output since the last read
    #[command(after_help = examples(&["hopline term read py --ms 1000"]))]
    Read {
        /// A terminal, as `term start` or `term list` printed it
        id: String,
        /// Wait up to this many milliseconds for some
        #[arg(short, long, default_value_t = 200)]
        ms: u32,
    },
    Write(Write),
    /// Print the screen as plain text
    #[command(after_help = examples(&["hopline term screen main"]))]
    Screen {
        /// A terminal, as `term start` or `term list` printed it
        id: String,
    },
    /// Send a signal to the foreground process group, on whichever host it is
    #[command(after_help = examples(&["hopline term signal py TERM"]))]
    Signal {
        /// A terminal, as `term start` or `term list` printed it
        id: String,
        /// INT, TERM, KILL, HUP, QUIT, TSTP, CONT, USR1 or USR2
        #[arg(default_value = "INT", value_parser = signal)]
        signal: Signal,
    },
    /// Change the terminal's size
    #[command(after_help = examples(&["hopline term resize py --rows 50 --cols 200"]))]
    Resize {
        /// A terminal, as `term start` or `term list` printed it
        id: String,
        /// The height, in lines
        #[arg(short, long)]
        rows: Option<u16>,
        /// The width, in characters
        #[arg(short, long)]
        cols: Option<u16>,
    },
    Wait(Wait),
    /// List the terminals
    #[command(after_help = examples(&["hopline term list"]), alias = "ls")]
    List,
    /// End a terminal and everything that runs in it
    #[command(after_help = examples(&["hopline term stop py"]))]
    Stop {
        /// A terminal, as `term start` or `term list` printed it
        id: String,
    },
}

impl Verb {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        match self {
            Self::Start(verb) => verb.run(cli).await,
            Self::Exec { id, line, wait } => {
                cli.call(&ops::Exec { id: id.clone(), command: line.into() }).await?;
                if wait == 0 {
                    return cli.succeed(json!({"submitted": true}), "");
                }
                tokio::time::sleep(Duration::from_millis(wait)).await;
                screen(cli, id).await
            }
            Self::Read { id, ms } => read(cli, ops::Read { id, ms }).await,
            Self::Write(verb) => verb.run(cli).await,
            Self::Screen { id } => screen(cli, id).await,
            Self::Signal { id, signal } => {
                cli.succeed(cli.call(&ops::Signal { id, signal }).await?, "")
            }
            Self::Resize { id, rows, cols } => {
                let size = cli.call(&ops::Resize { id, rows, cols }).await?;
                cli.succeed(size, &format!("{}x{}\n", size.cols, size.rows))
            }
            Self::Wait(verb) => verb.run(cli).await,
            Self::List => {
                cli.show(&cli.call(&ops::List {}).await?, |all| all.iter().map(describe).collect())
            }
            Self::Stop { id } => cli.succeed(cli.call(&ops::Stop { id }).await?, ""),
        }
    }
}

/// Start a terminal and print its id
#[derive(Args)]
#[command(after_help = examples(&[
    "hopline term start --name py -- python3 -q",
    "hopline term start --in main -- npm run dev",
]))]
pub struct Start {
    /// The height, in lines
    #[arg(short, long, default_value_t = 24)]
    rows: u16,
    /// The width, in characters
    #[arg(short, long, default_value_t = 120)]
    cols: u16,
    /// The shell to start, in place of $SHELL
    #[arg(short, long, conflicts_with = "command")]
    shell: Option<OsString>,
    /// The directory to start in
    #[arg(short = 'd', long, value_name = "DIR")]
    cwd: Option<OsString>,
    /// The id to give it, in place of a random one
    #[arg(long)]
    name: Option<String>,
    /// Start in this terminal's Active Workspace: on its host, as its user, in its directory
    #[arg(long = "in", value_name = "ID")]
    within: Option<String>,
    #[command(flatten)]
    pin: Pin,
    /// Run this in place of a shell: a program and its arguments, or one word of sh script
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Start {
    async fn run(self, cli: &Cli) -> Result<u8, Error> {
        if self.within.is_none() && self.pin.expect.is_some() {
            return Err(Error::new("usage", "--expect is about the workspace of --in; give both"));
        }
        let mut launch = console::launch()?;
        launch.size = PtySize { rows: self.rows, cols: self.cols };
        let start = ops::Start {
            id: self.name,
            launch,
            within: self.within.map(|terminal| Target { terminal, ..cli.target(&self.pin) }),
            wanted: Wanted {
                shell: self.shell.map(Into::into),
                cwd: self.cwd.map(Into::into),
                command: self.command.into_iter().map(Into::into).collect(),
            },
        };
        let started = cli.call(&start).await?;
        cli.succeed(&started, &format!("{}\n", started.id))
    }
}

/// Type into the terminal
#[derive(Args)]
#[command(after_help = examples(&[
    "hopline term write py 'print(6 * 7)\\n'",
    "hopline term write py --keys Up Enter",
]))]
pub struct Write {
    /// A terminal, as `term start` or `term list` printed it
    id: String,
    /// Text, in which \n, \r, \t, \e, \\ and \xHH are escapes. If empty, a newline
    #[arg(required = true)]
    input: Vec<OsString>,
    /// A backslash stands for itself
    #[arg(long, group = "form")]
    raw: bool,
    /// Each INPUT names a key: Enter, Up, ctrl+c, shift+F5
    #[arg(long, group = "form")]
    keys: bool,
    /// INPUT is bytes in hex
    #[arg(long, group = "form")]
    hex: bool,
    /// Paste INPUT as it is: in brackets, if the program has asked for them
    #[arg(long, group = "form")]
    paste: bool,
}

impl Write {
    async fn run(self, cli: &Cli) -> Result<u8, Error> {
        let words: Vec<_> =
            self.input.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let input = match <[OsString; 1]>::try_from(self.input).map(|[text]| text.into_vec()) {
            _ if self.keys => ops::Input::Keys(words),
            _ if self.hex => {
                let bytes = keys::hex(&words.join(" "));
                ops::Input::Bytes(bytes.map_err(|error| Error::new(Error::INVALID, error))?.into())
            }
            Err(_) => {
                return Err(Error::new("usage", "the text to write is one argument; quote it"));
            }
            Ok(text) if self.paste => ops::Input::Paste(text.into()),
            Ok(text) if text.is_empty() => ops::Input::Bytes(b"\n".to_vec().into()),
            Ok(text) if self.raw => ops::Input::Bytes(text.into()),
            Ok(text) => ops::Input::Bytes(keys::unescape(&text).into()),
        };
        cli.succeed(cli.call(&ops::Write { id: self.id, input }).await?, "")
    }
}

/// Wait until any of the conditions holds or, with none, until no command is running
///
/// Exits 0 then, 124 at the timeout, and 1 if the terminal exits with no match.
#[derive(Args)]
#[command(after_help = examples(&[
    "hopline term wait py --regex '^\\d+$'",
    "hopline term wait main --quiet 2000 --timeout 300",
]))]
pub struct Wait {
    /// A terminal, as `term start` or `term list` printed it
    id: String,
    /// The output since the last write or exec matches this, as plain text
    #[arg(long, value_name = "RE", allow_hyphen_values = true)]
    regex: Option<String>,
    /// Let the regex match in any case
    #[arg(long, requires = "regex")]
    ignore_case: bool,
    /// The terminal's shell or command has exited
    #[arg(long)]
    exit: bool,
    /// Nothing has been printed for this many milliseconds
    #[arg(long, value_name = "MS")]
    quiet: Option<u32>,
    /// Give up after this long
    #[arg(long, value_name = "SECS", default_value = "30", value_parser = milliseconds)]
    timeout: u32,
}

impl Wait {
    async fn run(self, cli: &Cli) -> Result<u8, Error> {
        let Self { id, regex, ignore_case, exit, quiet: quiet_ms, timeout: timeout_ms } = self;
        let waited =
            cli.call(&ops::Wait { id, regex, ignore_case, exit, quiet_ms, timeout_ms }).await?;
        let text = waited.text.as_ref().map(|text| format!("{text}\n")).unwrap_or_default();
        cli.succeed(&waited, &text)?;
        let (status, why) = match waited {
            ops::Waited { matched: true, .. } => return Ok(0),
            ops::Waited { timed_out: true, .. } => (TIMED_OUT, "the wait timed out"),
            _ => (1, "the terminal exited with no match"),
        };
        if !cli.json {
            note(why);
        }
        Ok(status)
    }
}

fn signal(name: &str) -> Result<Signal, String> {
    let name = name.to_uppercase();
    wire::from_json(name.trim_start_matches("SIG").into())
        .map_err(|error| error.message.replace("variant", "signal"))
}

async fn screen(cli: &Cli, id: String) -> Result<u8, Error> {
    let snapshot = cli.call(&ops::Screen { id }).await?;
    cli.succeed(&snapshot, &format!("{}\n", snapshot.screen))
}

async fn read(cli: &Cli, read: ops::Read) -> Result<u8, Error> {
    let mut unread = cli.call(&read).await?;
    if cli.json {
        // Scripts expect a string, whatever the bytes.
        unread.output = String::from_utf8_lossy(&unread.output).into_owned().into_bytes().into();
        return cli.succeed(unread, "");
    }
    if unread.dropped > 0 {
        note(&format!(
            "{} earlier bytes were not read in time; see `hopline history`",
            unread.dropped
        ));
    }
    print(&unread.output).map(|()| 0)
}

fn describe(terminal: &Summary) -> String {
    let Summary { id, uri, size: PtySize { rows, cols }, activity, .. } = terminal;
    let state = match (activity.exit_code, &activity.active_command) {
        (Some(status), _) => format!("exited ({status})"),
        (None, Some(command)) => format!("running: {}", printable(command)),
        (None, None) => "idle".to_owned(),
    };
    let (pid, shell) = (terminal.pid.unwrap_or_default(), printable(&terminal.shell));
    format!("{id}  pid={pid}  {shell}  {cols}x{rows}  {uri}  {state}\n")
}

pub fn is_our_name() -> bool {
    std::env::args_os().next().is_some_and(|path| Path::new(&path).ends_with(NAME))
}

/// The process's arguments, as `hopline` would have been given them.
pub fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let verb = arguments.iter().skip(1).find(|argument| *argument != "--json");
    let is_shared =
        verb.is_some_and(|verb| ["server", "--version", "-V"].iter().any(|it| verb == it));
    if is_our_name() && !is_shared {
        arguments.splice(..1, ["hopline".into(), NAME.into()]);
    }
    arguments
}
