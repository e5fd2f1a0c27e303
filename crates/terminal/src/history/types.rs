//! What goes into the history and what comes out of it.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::FORMAT;

/// A command and the place where it starts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Started {
    pub terminal: String,
    pub command: Vec<u8>,
    pub workspace: u64,
    pub uri: String,
    /// `user@host` for each link; empty on the local machine.
    pub route: Vec<String>,
    pub cwd: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Counts from 1 and is never used twice.
    pub index: u64,
    pub started: Started,
    pub started_at: Timestamp,
    pub running: bool,
    /// `None` while it runs, or if its shell or the daemon went away first.
    pub exit_code: Option<i32>,
    pub duration_ms: Option<u64>,
    /// How much it printed, whether or not all of that was kept.
    pub output_bytes: u64,
    pub output_complete: bool,
}

/// An entry matches if it meets every condition that is set.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Query {
    /// Part of the command, in any case.
    pub search: Option<String>,
    /// Where it ran: `host`, `user@host`, or `local`.
    pub host: Option<String>,
    /// It ended with a status other than 0.
    pub failed: bool,
    pub terminal: Option<String>,
    /// Its index is lower than this.
    pub before: Option<u64>,
    /// It is among this many of the newest that match.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    pub entry: Entry,
    /// Whole lines. One line of notice stands for a run of lines that were not kept.
    pub text: String,
    /// The line at which the next page starts, if there is more.
    pub next_offset: Option<u64>,
    pub total_lines: u64,
}

/// Bytes of output. An `offset` past the one asked for means that those between were not kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    pub offset: u64,
    pub bytes: Vec<u8>,
}

/// Caps in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub total: u64,
    /// Of one command's output, half is kept from its start and half from its end.
    pub output: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { total: 2048 << 20, output: 512 << 20 }
    }
}

impl Limits {
    pub(super) fn from_environment() -> Result<Self, HistoryError> {
        let mebibytes = |variable, default| {
            let Some(value) = std::env::var_os(variable) else { return Ok(default) };
            let value = value.to_string_lossy().into_owned();
            match value.trim().parse::<u32>() {
                Ok(number @ 1..) => Ok(u64::from(number) << 20),
                _ => Err(HistoryError::BadLimit { variable, value }),
            }
        };
        let total = mebibytes("HOPLINE_HISTORY_MB", Self::default().total)?;
        let output = mebibytes("HOPLINE_HISTORY_OUTPUT_MB", Self::default().output)?;
        // Output is kept twice, exact and as text, and the database may take half of the total.
        Ok(Self { total, output: output.min(total / 4) })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    #[error("there is no history entry {0}; `hopline history` lists them")]
    NotFound(u64),
    #[error(
        "{path} has history format {found}, and this Hopline knows only format {FORMAT}; upgrade \
         Hopline, or move that file away"
    )]
    NewerFormat { path: PathBuf, found: u32 },
    #[error("{0} is not a Hopline transcript; `hopline history forget` removes its entry")]
    NotATranscript(PathBuf),
    #[error("{variable} is {value:?}; set it to a whole number of mebibytes, 1 or more")]
    BadLimit { variable: &'static str, value: String },
    #[error("cannot open the history in {path}, so commands are not being recorded: {cause}")]
    Open { path: PathBuf, cause: Box<HistoryError> },
    #[error("history database: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("history files: {0}")]
    Io(#[from] std::io::Error),
}
