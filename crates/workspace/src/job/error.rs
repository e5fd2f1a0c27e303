//! How operations on jobs fail.

use std::time::Duration;

use bstr::{BString, ByteSlice};
use hopline_route::{Context, Link, LinkError, Loss};

use super::{JobId, MAX_SCRIPT_LEN};
use crate::Error;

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
    #[error("a script is at most {MAX_SCRIPT_LEN} bytes long; write it to a file and run that")]
    ScriptTooLong,
    #[error(
        "no private folder for the job can be written in /var/tmp, /tmp or the home directory; nothing ran"
    )]
    NoFolder,
    #[error(
        "there is no job {0} for this user on this host; `hopline job list` shows those there are"
    )]
    NotFound(JobId),
    #[error("job {0} is not here but at {1}; take the terminal there")]
    Elsewhere(JobId, String),
    #[error("the state of job {0} is unknown, because {1}; ask again after `hopline reconnect`")]
    OutOfReach(JobId, Loss),
    #[error("a job's name is at most {0} characters long")]
    NameTooLong(usize),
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
    pub(super) fn refusal(context: &Context, record: &str) -> Self {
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
pub(super) async fn explain_silence(link: &Link) -> JobError {
    let loss = tokio::time::timeout(Duration::from_secs(1), link.lost()).await;
    loss.map_or(JobError::Unsupervised, JobError::MayHaveRun)
}

impl From<JobError> for Error {
    fn from(error: JobError) -> Self {
        use JobError::*;
        let code = match &error {
            Link(LinkError::Lost(_)) | MayHaveRun(_) | OutOfReach(..) => Self::UNAVAILABLE,
            Link(LinkError::NulInScript) | ScriptTooLong | NameTooLong(_) | StillRunning(_) => {
                Self::INVALID
            }
            NoDirectory { reason, .. } if reason == "Permission denied" => "permission_denied",
            NoDirectory { .. } | NotFound(_) | Elsewhere(..) => Self::NOT_FOUND,
            Link(_) | Unsupervised | NotStarted(_) | NoFolder | Survivors(_) | Garbled(_) => {
                Self::IO
            }
        };
        Self::new(code, error)
    }
}
