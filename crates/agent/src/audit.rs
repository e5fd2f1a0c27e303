//! The log of what agents did: where, as whom, what, who approved, and the result.
//!
//! One JSON record a line. A step that could change something is written before it runs and again
//! when it has ended, so a crash cannot hide it; the later line with the same `id` counts.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use hopline_workspace::Error;
use hopline_workspace::risk::Risk;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::log_file::{self, LogFile};

pub(crate) const VERSION: u32 = 1;
const FILE_SIZE: usize = 16 << 20;
const OLDER_FILES: usize = 7;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub id: String,
    pub at: Timestamp,
    pub agent: String,
    pub terminal: String,
    pub uri: String,
    pub user: String,
    pub route: Vec<String>,
    pub tool: String,
    /// Scrubbed, and without the content of files.
    pub action: String,
    pub purpose: Option<String>,
    pub risk: Option<Risk>,
    /// `policy`, or the interface at which a person approved. None if it was not cleared.
    pub approved_by: Option<String>,
    /// `ok`, `exit N` or an error's code. None while it runs, and if the daemon died meanwhile.
    pub result: Option<String>,
}

pub struct Audit {
    path: PathBuf,
    file: Mutex<LogFile>,
}

impl Audit {
    pub(crate) fn open(path: &Path) -> Self {
        let file = log_file::open(path, FILE_SIZE, OLDER_FILES);
        Self { path: path.to_owned(), file: Mutex::new(file) }
    }

    pub(crate) fn write(&self, record: &Record) -> Result<(), Error> {
        // The newline comes first, so that a line cut short by a full disk spoils no other.
        let line = serde_json::to_string(record).map(|line| format!("\n{line}"));
        let written = line
            .map_err(io::Error::from)
            .and_then(|line| self.file.lock().write_all(line.as_bytes()));
        written.map_err(|error| self.failed(error))
    }

    /// The last `limit` records, oldest first. Blocks.
    pub fn read(&self, limit: usize) -> Result<Vec<Record>, Error> {
        let mut paths = self.file.lock().log_paths();
        paths.push(self.path.clone());
        let (mut records, mut seen) = (Vec::new(), std::collections::HashSet::new());
        for path in paths.iter().rev() {
            let file = BufReader::new(File::open(path).map_err(|error| self.failed(error))?);
            let lines: io::Result<Vec<_>> = file.split(b'\n').collect();
            let lines = lines.map_err(|error| self.failed(error))?;
            let newest =
                lines.iter().rev().filter_map(|line| serde_json::from_slice::<Record>(line).ok());
            let wanted = limit - records.len();
            records.extend(newest.filter(|record| seen.insert(record.id.clone())).take(wanted));
            if records.len() == limit {
                break;
            }
        }
        records.sort_by_key(|record| record.at);
        Ok(records)
    }

    fn failed(&self, error: io::Error) -> Error {
        Error::new(Error::IO, format!("the audit log {}: {error}", self.path.display()))
    }
}
