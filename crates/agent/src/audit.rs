//! The log of what agents did: where, as whom, what, who approved, and the result.
//!
//! One JSON record a line. A step that could change something is written before it runs and again
//! when it has ended, so a crash cannot hide it; the later line with the same `id` counts.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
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

#[derive(Deserialize)]
struct Header {
    version: u32,
}

pub struct Audit {
    path: PathBuf,
    /// Held while the files are written or renamed.
    turn: Mutex<()>,
}

impl Audit {
    pub(crate) fn at(path: PathBuf) -> Self {
        Self { path, turn: Mutex::default() }
    }

    pub(crate) fn write(&self, record: &Record) -> Result<(), Error> {
        self.append(record).map_err(|error| failure(&self.path, error))
    }

    /// The file is opened each time, and not by a [`LogFile`]: that would hide a failure, and go on
    /// writing to a file that has been deleted.
    fn append(&self, record: &Record) -> io::Result<()> {
        let (_turn, options) = (self.turn.lock(), log_file::options());
        let mut file = options.open(&self.path)?;
        if file.metadata()?.len() > FILE_SIZE as u64 {
            self.files().rotate()?;
            file = options.open(&self.path)?;
        }
        // The newline comes first, so that a line cut short by a full disk spoils no other.
        file.write_all(format!("\n{}", serde_json::to_string(record)?).as_bytes())
    }

    fn files(&self) -> LogFile {
        log_file::open(&self.path, FILE_SIZE, OLDER_FILES)
    }

    /// The last `limit` records, oldest first. Blocks.
    pub fn read(&self, limit: usize) -> Result<Vec<Record>, Error> {
        let mut paths = {
            let _turn = self.turn.lock();
            self.files().log_paths()
        };
        paths.push(self.path.clone());
        let (mut records, mut seen) = (Vec::new(), HashSet::new());
        for path in paths.iter().rev() {
            let text = fs::read(path).map_err(|error| failure(path, error))?;
            for line in text.rsplit(|byte| *byte == b'\n') {
                let record = parse(line).map_err(|problem| failure(path, problem))?;
                if records.len() == limit {
                    break;
                }
                records.extend(record.filter(|record| seen.insert(record.id.clone())));
            }
            if records.len() == limit {
                break;
            }
        }
        records.sort_by_key(|record| record.at);
        Ok(records)
    }
}

/// None for a line that was cut short.
fn parse(line: &[u8]) -> Result<Option<Record>, String> {
    match serde_json::from_slice(line) {
        Ok(Header { version }) if version > VERSION => Err(format!(
            "it has format {version}, and this Hopline reads only format {VERSION}; upgrade Hopline"
        )),
        _ => Ok(serde_json::from_slice(line).ok()),
    }
}

fn failure(path: &Path, cause: impl Display) -> Error {
    Error::new(Error::IO, format!("the audit log {}: {cause}", path.display()))
}
