//! Operations on the history.

use hopline_terminal::history::{self, History, Query};
use hopline_workspace::{ByteString, Error};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Operation;
use crate::daemon::{Call, Daemon};
use crate::wire::Stream;

/// The most entries in one reply.
pub const MOST_ENTRIES: usize = 1000;

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub index: u64,
    pub command: ByteString,
    pub terminal: String,
    pub workspace: u64,
    pub uri: String,
    pub route: Vec<String>,
    pub cwd: ByteString,
    pub exit_code: Option<i32>,
    pub started_at: Timestamp,
    pub duration_ms: Option<u64>,
    pub running: bool,
    pub output_bytes: u64,
    pub output_complete: bool,
}

impl From<history::Entry> for Entry {
    fn from(entry: history::Entry) -> Self {
        let history::Started { terminal, command, workspace, uri, route, cwd } = entry.started;
        Self {
            index: entry.index,
            command: command.into(),
            terminal,
            workspace,
            uri,
            route,
            cwd: cwd.into(),
            exit_code: entry.exit_code,
            started_at: entry.started_at,
            duration_ms: entry.duration_ms,
            running: entry.running,
            output_bytes: entry.output_bytes,
            output_complete: entry.output_complete,
        }
    }
}

/// The newest entries that match, oldest first. `before` asks for earlier ones.
#[derive(Serialize, Deserialize)]
pub struct List(pub Query);

impl Operation for List {
    const METHOD: &str = "history.list";
    type Reply = Vec<Entry>;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Vec<Entry>, Error> {
        let limit = self.0.limit.unwrap_or(MOST_ENTRIES).min(MOST_ENTRIES);
        let query = Query { limit: Some(limit), ..self.0 };
        let entries = daemon.terminals.ask_history(move |history| history.list(&query)).await?;
        Ok(entries.into_iter().map(Entry::from).collect())
    }
}

/// A page of one command's output, as plain text.
#[derive(Serialize, Deserialize)]
pub struct Show {
    pub index: u64,
    /// The first line, from 1.
    pub offset: Option<u64>,
    pub limit: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Page {
    #[serde(flatten)]
    pub entry: Entry,
    pub text: String,
    pub offset: u64,
    pub next_offset: Option<u64>,
    pub total_lines: u64,
}

impl Operation for Show {
    const METHOD: &str = "history.show";
    type Reply = Page;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Page, Error> {
        let (offset, limit) = (self.offset.unwrap_or(1).max(1), self.limit.unwrap_or(u64::MAX));
        let history::Page { entry, text, next_offset, total_lines } = daemon
            .terminals
            .ask_history(move |history| history.page(self.index, offset, limit))
            .await?;
        Ok(Page { entry: entry.into(), text, offset, next_offset, total_lines })
    }
}

/// Sends what was kept of one command's exact output.
#[derive(Serialize, Deserialize)]
pub struct Output {
    pub index: u64,
}

impl Operation for Output {
    const METHOD: &str = "history.output";
    type Reply = Entry;

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<Entry, Error> {
        let index = self.index;
        // A running command could otherwise be chased for ever.
        let end =
            daemon.terminals.ask_history(move |history| history.entry(index)).await?.output_bytes;
        let mut offset = 0;
        while let Some(chunk) =
            daemon.terminals.ask_history(move |history| history.output(index, offset)).await?
        {
            offset = chunk.offset + chunk.bytes.len() as u64;
            call.output.data(Stream::Stdout, chunk.bytes).await;
            if offset > end {
                break;
            }
        }
        Ok(daemon.terminals.ask_history(move |history| history.entry(index)).await?.into())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Forget {
    Indexes(Vec<u64>),
    Matching(Query),
}

#[derive(Serialize, Deserialize)]
pub struct Forgotten {
    pub forgotten: u64,
}

impl Operation for Forget {
    const METHOD: &str = "history.forget";
    type Reply = Forgotten;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Forgotten, Error> {
        let forget = |history: &History| match self {
            Self::Indexes(indexes) => history.forget(&indexes),
            Self::Matching(query) => history.forget_matching(&query),
        };
        Ok(Forgotten { forgotten: daemon.terminals.ask_history(forget).await? })
    }
}
