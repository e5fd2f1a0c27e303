//! Operations by which a program drives any terminal.

use std::time::{Duration, Instant};

use hopline_route::PtySize;
use hopline_terminal::keys;
use hopline_terminal::screen::{MAX_COLS, MAX_ROWS};
use hopline_workspace::{
    self as workspace, Activity, ByteString, Error, Launch, Snapshot, Summary, Until, Wanted,
};
use serde::{Deserialize, Serialize};

use super::{Operation, Target};
use crate::daemon::{Call, Daemon};

/// The reply of an operation that has nothing to tell.
#[derive(Serialize, Deserialize)]
pub struct Done {}

#[derive(Serialize, Deserialize)]
pub struct Start {
    /// By default, eight random hex digits.
    pub id: Option<String>,
    pub launch: Launch,
    /// Start in this terminal's Active Workspace, not where the caller stands.
    pub within: Option<Target>,
    #[serde(flatten)]
    pub wanted: Wanted,
}

impl Operation for Start {
    const METHOD: &str = "term.start";
    type Reply = Summary;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Summary, Error> {
        check_size(self.launch.size)?;
        let within = match self.within {
            Some(target) => Some(target.workspace(daemon).await?),
            None => None,
        };
        let id = self.id.unwrap_or_else(|| format!("{:08x}", rand::random::<u32>()));
        daemon.terminals.add(&id, self.launch, within, self.wanted).await?.summary().await
    }
}

fn check_size(PtySize { rows, cols }: PtySize) -> Result<(), Error> {
    if (1..=MAX_ROWS).contains(&rows) && (2..=MAX_COLS).contains(&cols) {
        return Ok(());
    }
    let message = format!("a terminal has 1 to {MAX_ROWS} rows and 2 to {MAX_COLS} columns");
    Err(Error::new(Error::INVALID, message))
}

/// Starts a command, and does not wait for its end.
#[derive(Serialize, Deserialize)]
pub struct Exec {
    pub id: String,
    pub command: ByteString,
}

impl Operation for Exec {
    const METHOD: &str = "term.exec";
    type Reply = Done;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Done, Error> {
        if self.command.is_empty() {
            return Err(Error::new(
                Error::INVALID,
                "the command is empty; `term write` presses Enter",
            ));
        }
        daemon.terminals.get(&self.id).await?.enter(&self.command).await.map(|()| Done {})
    }
}

#[derive(Serialize, Deserialize)]
pub struct Read {
    pub id: String,
    pub ms: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Unread {
    pub output: ByteString,
    pub bytes: usize,
    /// Bytes before `output` that were not read in time.
    pub dropped: u64,
    #[serde(flatten)]
    pub activity: Activity,
}

impl Operation for Read {
    const METHOD: &str = "term.read";
    type Reply = Unread;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Unread, Error> {
        let terminal = daemon.terminals.get(&self.id).await?;
        let workspace::Unread { output, dropped, activity } =
            terminal.read(milliseconds(self.ms)).await?;
        Ok(Unread { bytes: output.len(), output: output.into(), dropped, activity })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Write {
    pub id: String,
    #[serde(flatten)]
    pub input: Input,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Input {
    Bytes(ByteString),
    Keys(Vec<String>),
    Paste(ByteString),
}

impl Operation for Write {
    const METHOD: &str = "term.write";
    type Reply = Done;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Done, Error> {
        let encode = |modes| {
            let encoded = match self.input {
                Input::Bytes(bytes) => Ok(bytes.0),
                Input::Paste(text) => keys::paste(&text, modes),
                Input::Keys(names) => {
                    let keys = names.iter().map(|name| keys::named(name, modes));
                    keys.collect::<Result<Vec<_>, _>>().map(|keys| keys.concat())
                }
            };
            encoded.map_err(|error| Error::new(Error::INVALID, error))
        };
        daemon.terminals.get(&self.id).await?.send(encode).await.map(|()| Done {})
    }
}

#[derive(Serialize, Deserialize)]
pub struct Screen {
    pub id: String,
}

impl Operation for Screen {
    const METHOD: &str = "term.screen";
    type Reply = Snapshot;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Snapshot, Error> {
        daemon.terminals.get(&self.id).await?.snapshot().await
    }
}

#[derive(Serialize, Deserialize)]
pub struct Signal {
    pub id: String,
    pub signal: workspace::Signal,
}

impl Operation for Signal {
    const METHOD: &str = "term.signal";
    type Reply = Done;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Done, Error> {
        daemon.terminals.get(&self.id).await?.signal(self.signal).await.map(|()| Done {})
    }
}

/// What is not given stays as it is.
#[derive(Serialize, Deserialize)]
pub struct Resize {
    pub id: String,
    pub rows: Option<u16>,
    pub cols: Option<u16>,
}

impl Operation for Resize {
    const METHOD: &str = "term.resize";
    type Reply = PtySize;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<PtySize, Error> {
        let terminal = daemon.terminals.get(&self.id).await?;
        let PtySize { rows, cols } = terminal.summary().await?.size;
        let size = PtySize { rows: self.rows.unwrap_or(rows), cols: self.cols.unwrap_or(cols) };
        check_size(size)?;
        terminal.resize(size);
        Ok(size)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Wait {
    pub id: String,
    pub regex: Option<String>,
    #[serde(default)]
    pub ignore_case: bool,
    #[serde(default)]
    pub exit: bool,
    pub quiet_ms: Option<u32>,
    pub timeout_ms: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Waited {
    pub matched: bool,
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<u8>,
    pub timed_out: bool,
    pub elapsed_ms: u64,
}

impl Operation for Wait {
    const METHOD: &str = "term.wait";
    type Reply = Waited;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Waited, Error> {
        let start = Instant::now();
        let pattern =
            self.regex.map(|regex| Until::compile(&regex, self.ignore_case)).transpose()?;
        let until = Until { pattern, exit: self.exit, quiet: self.quiet_ms.map(milliseconds) };
        let terminal = daemon.terminals.get(&self.id).await?;
        let workspace::Waited { matched, timed_out, text, exit_code } =
            terminal.wait(until, milliseconds(self.timeout_ms)).await?;
        let elapsed_ms = start.elapsed().as_millis() as u64;
        Ok(Waited { matched, text, exit_code, timed_out, elapsed_ms })
    }
}

#[derive(Serialize, Deserialize)]
pub struct List {}

impl Operation for List {
    const METHOD: &str = "term.list";
    type Reply = Vec<Summary>;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Vec<Summary>, Error> {
        let mut summaries = Vec::new();
        for terminal in daemon.terminals.all().await {
            // One that has just been stopped has none.
            summaries.extend(terminal.summary().await);
        }
        summaries.sort_by_key(|summary| summary.started_at);
        Ok(summaries)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Stop {
    pub id: String,
}

impl Operation for Stop {
    const METHOD: &str = "term.stop";
    type Reply = Done;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Done, Error> {
        daemon.terminals.stop(&self.id).await.map(|()| Done {})
    }
}

fn milliseconds(count: u32) -> Duration {
    Duration::from_millis(count.into())
}
