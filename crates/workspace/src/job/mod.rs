//! Jobs: scripts run in a workspace with no terminal, apart from the person's shell.
//!
//! [`exec`] runs one for as long as its caller waits. [`Jobs`] starts one that outlives its
//! caller, the daemon and the link. Both are shell code sent down a link, so a job on the local
//! machine and one three hops away go through the same code.
//!
//! Invariants:
//! - A job leads a session of its own. That is what lets all of it be ended, and nothing else.
//! - Its script and environment reach it through pipes, never an argument or a file.
//! - Nothing is retried. When it is not known whether a job ran, the error says so.

mod background;
mod error;
mod exec;
mod frames;
mod jobs;
mod ledger;
mod script;
mod status;

use serde::{Deserialize, Serialize};

pub use background::LogPiece;
pub use error::JobError;
use error::explain_silence;
pub use exec::{Event, Exec, Outcome, exec};
pub use jobs::Jobs;
pub use ledger::Job;
pub use script::MAX_SCRIPT_LEN;
pub use status::{Details, JobId, State, Status};

/// How a job's main process ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    /// As a shell gives it: 128 plus the signal's number after death by a signal.
    pub exit_code: u8,
    /// That signal's name without `SIG`.
    pub signal: Option<String>,
}

impl Exit {
    fn parse(status: &str, signal: &str) -> Option<Self> {
        let is_name =
            signal.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-".contains(&byte));
        let signal = Some(signal.to_owned()).filter(|name| !name.is_empty());
        is_name.then_some(Self { exit_code: status.parse().ok()?, signal })
    }
}
