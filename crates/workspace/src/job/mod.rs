//! Jobs: scripts run in a workspace with no terminal, apart from the person's shell.
//!
//! [`exec`] runs one for as long as its caller waits. [`background`] starts one that outlives its
//! caller, the daemon and the link. Both are shell code sent down a link, so a job on the local
//! machine and one three hops away go through the same code.
//!
//! Invariants:
//! - A job leads a session of its own. That is what lets all of it be ended, and nothing else.
//! - Its script and environment reach it through pipes, never an argument or a file.
//! - Nothing is retried. When it is not known whether a job ran, the error says so.

pub mod background;
mod exec;
mod frames;
mod script;
mod status;

use std::time::Duration;

use bstr::{BString, ByteSlice};
use hopline_route::{Context, Link, LinkError, Loss};
use serde::{Deserialize, Serialize};

pub use exec::{Event, Exec, Outcome, exec};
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

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error(transparent)]
    Link(#[from] LinkError),
    #[error("{0}; the job may have run, in whole or in part")]
    MayHaveRun(Loss),
    #[error(
        "the job's supervisor ended without a report; the job may have run, in whole or in part"
    )]
    Unsupervised,
    #[error("cannot enter {directory:?}: {reason}; nothing ran. Change directory in the terminal")]
    NoDirectory { directory: BString, reason: String },
    #[error("the job could not start: {0}")]
    NotStarted(String),
    #[error(
        "the script is {0} bytes long and the limit is {MAX_SCRIPT_LEN}; write it to a file and run that"
    )]
    ScriptTooLong(usize),
    #[error(
        "no private folder for the job can be written in /var/tmp, /tmp or the home directory; nothing ran"
    )]
    NoFolder,
    #[error(
        "there is no job {0} for this user on this host; `hopline job list` shows those there are"
    )]
    NotFound(JobId),
    #[error("job {0} is still running; kill it first")]
    StillRunning(JobId),
    #[error(
        "some processes of job {0} outlived SIGKILL: they are another user's, or stuck in the kernel"
    )]
    Survivors(JobId),
    #[error("the host gave an answer about jobs that cannot be read: {0:?}")]
    Garbled(String),
}

impl JobError {
    /// Explains a `refused STATUS REMARK` record, given what follows its first word.
    fn refusal(context: &Context, record: &str) -> Self {
        let (status, remark) = record.split_once(' ').unwrap_or((record, ""));
        let remark = remark.trim().replace(char::is_control, " ");
        if status.parse() == Ok(Context::NO_DIRECTORY) {
            // Of the shells, only dash does not give the cause.
            let reason = ["No such file or directory", "Permission denied", "Not a directory"]
                .into_iter()
                .find(|reason| remark.ends_with(reason))
                .unwrap_or("it is gone, or closed to this user");
            Self::NoDirectory { directory: context.cwd.as_bstr().into(), reason: reason.into() }
        } else if remark.is_empty() {
            Self::NotStarted(format!("its shell failed with status {}", status.escape_debug()))
        } else {
            Self::NotStarted(remark)
        }
    }
}

/// Why a job that was sent down `link` went silent. Streams can end a moment before the link knows
/// that it is lost.
async fn explain_silence(link: &Link) -> JobError {
    let loss = tokio::time::timeout(Duration::from_secs(1), link.lost()).await;
    loss.map_or(JobError::Unsupervised, JobError::MayHaveRun)
}
