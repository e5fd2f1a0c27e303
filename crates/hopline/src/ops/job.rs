//! Operations on jobs: `exec`, and the background ones.

use std::time::Duration;

use hopline_workspace::job::{self, Event, Job, JobId, Outcome};
use hopline_workspace::{ByteString, Error};
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast::error::RecvError;

use super::{Operation, Target};
use crate::daemon::{Call, Daemon};
use crate::wire::Stream;

/// The most of a log that one command fetches.
const LOG_PIECE_LEN: u32 = 4 << 20;

/// Sends the job's stdout and stderr. Cancelling the call ends the job.
#[derive(Serialize, Deserialize)]
pub struct Exec {
    #[serde(flatten)]
    pub target: Target,
    pub script: ByteString,
    pub timeout_ms: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Ran {
    pub uri: String,
    /// None after a timeout.
    pub exit_code: Option<u8>,
    pub signal: Option<String>,
    pub timed_out: bool,
    /// For people, unless the job simply exited.
    pub note: Option<String>,
}

impl Operation for Exec {
    const METHOD: &str = "exec";
    type Reply = Ran;

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<Ran, Error> {
        let workspace = self.target.workspace(daemon).await?;
        let (uri, context) = (workspace.place.uri(), workspace.context.clone());
        let limit = self.timeout_ms.map(Duration::from_millis);
        let mut job =
            job::exec(context, self.script.0, limit, async move { workspace.changed().await });
        let outcome = loop {
            match job.next().await {
                Event::Stdout(bytes) => call.output.data(Stream::Stdout, bytes).await,
                Event::Stderr(bytes) => call.output.data(Stream::Stderr, bytes).await,
                Event::Ended(outcome) => break outcome?,
            }
        };
        let note = Some(outcome.to_string());
        Ok(match outcome {
            Outcome::Finished(job::Exit { exit_code, signal }) => {
                let note = note.filter(|_| signal.is_some());
                Ran { uri, exit_code: Some(exit_code), signal, timed_out: false, note }
            }
            _ => Ran { uri, exit_code: None, signal: None, timed_out: true, note },
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Start {
    #[serde(flatten)]
    pub target: Target,
    pub script: ByteString,
    pub name: Option<String>,
}

impl Operation for Start {
    const METHOD: &str = "job.start";
    type Reply = Job;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Job, Error> {
        let workspace = self.target.workspace(daemon).await?;
        Ok(daemon.terminals.jobs().start(&workspace, &self.script, self.name).await?)
    }
}

/// Answers from memory while the workspace is unavailable.
#[derive(Serialize, Deserialize)]
pub struct List {
    #[serde(flatten)]
    pub target: Target,
}

impl Operation for List {
    const METHOD: &str = "job.list";
    type Reply = Vec<Job>;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Vec<Job>, Error> {
        let (jobs, terminal) = (daemon.terminals.jobs(), self.target.terminal.clone());
        let listed =
            async { Ok::<_, Error>(jobs.list(&self.target.workspace(daemon).await?).await?) };
        match listed.await {
            Err(error) if error.code == Error::UNAVAILABLE => {
                Ok(jobs.remembered(&daemon.terminals.status(&terminal).await?.active.route))
            }
            listed => listed,
        }
    }
}

/// One background job of the Active Workspace.
#[derive(Serialize, Deserialize)]
pub struct Which {
    #[serde(flatten)]
    pub target: Target,
    pub id: JobId,
}

/// Sends the log as stdout, with a [`Gap`] event wherever the cap has dropped a part.
#[derive(Serialize, Deserialize)]
pub struct Logs {
    #[serde(flatten)]
    pub job: Which,
    #[serde(default)]
    pub offset: u64,
    /// Start no earlier than this many bytes before the end.
    pub tail: Option<u64>,
    /// Send at most this many bytes.
    pub limit: Option<u64>,
    #[serde(default)]
    pub follow: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Gap {
    pub dropped: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Logged {
    #[serde(flatten)]
    pub status: job::Status,
    /// Where to resume.
    pub next_offset: u64,
    /// How much the job has printed in all.
    pub size: u64,
}

impl Operation for Logs {
    const METHOD: &str = "job.logs";
    type Reply = Logged;

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<Logged, Error> {
        let (workspace, id) = (self.job.target.workspace(daemon).await?, self.job.id);
        let read = |offset, limit, follow| {
            daemon.terminals.jobs().read_log(&workspace, id, offset, limit, follow)
        };
        let (mut offset, mut room) = (self.offset, self.limit.unwrap_or(u64::MAX));
        if let Some(tail) = self.tail {
            offset = offset.max(read(0, 0, false).await?.size.saturating_sub(tail));
        }
        // Fixed once, so that a job that prints without end cannot keep this call from ending.
        let mut end = None;
        let mut stalls = 0;
        loop {
            let limit = room.min(LOG_PIECE_LEN.into()) as u32;
            let piece = read(offset, limit, self.follow && room > 0).await?;
            // A read comes back empty if the cap overtakes it, but not time after time.
            stalls = if piece.bytes.is_empty() && piece.offset <= offset { stalls + 1 } else { 0 };
            if stalls > 3 {
                return Err(Error::new(Error::IO, format!("the log of job {id} cannot be read")));
            }
            if piece.offset > offset {
                call.output.event(&Gap { dropped: piece.offset - offset }).await?;
            }
            offset = piece.offset + piece.bytes.len() as u64;
            room = room.saturating_sub(piece.bytes.len() as u64);
            call.output.data(Stream::Stdout, piece.bytes).await;
            if !self.follow || piece.status.state.is_over() {
                end.get_or_insert(piece.size);
            }
            if room == 0 || end.is_some_and(|end| offset >= end) {
                return Ok(Logged { status: piece.status, next_offset: offset, size: piece.size });
            }
        }
    }
}

/// Replies when the job is over, or with it still running when the time is up.
#[derive(Serialize, Deserialize)]
pub struct Wait {
    #[serde(flatten)]
    pub job: Which,
    pub timeout_ms: Option<u64>,
}

impl Operation for Wait {
    const METHOD: &str = "job.wait";
    type Reply = Job;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Job, Error> {
        let workspace = self.job.target.workspace(daemon).await?;
        let limit = self.timeout_ms.map(Duration::from_millis);
        Ok(daemon.terminals.jobs().wait(&workspace, self.job.id, limit).await?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Kill(pub Which);

impl Operation for Kill {
    const METHOD: &str = "job.kill";
    type Reply = Job;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Job, Error> {
        let workspace = self.0.target.workspace(daemon).await?;
        Ok(daemon.terminals.jobs().kill(&workspace, self.0.id).await?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Remove(pub Which);

impl Operation for Remove {
    const METHOD: &str = "job.remove";
    type Reply = Job;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Job, Error> {
        let workspace = self.0.target.workspace(daemon).await?;
        Ok(daemon.terminals.jobs().remove(&workspace, self.0.id).await?)
    }
}

/// Sends a [`Job`] event for each job on any route that is not known to be over, and then one
/// whenever a job ends, until cancelled.
#[derive(Serialize, Deserialize)]
pub struct Watch {}

impl Operation for Watch {
    const METHOD: &str = "job.watch";
    type Reply = ();

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<(), Error> {
        let (unfinished, mut ends) = daemon.terminals.jobs().subscribe();
        for job in unfinished {
            call.output.event(&job).await?;
        }
        loop {
            match ends.recv().await {
                Ok(job) => call.output.event(&job).await?,
                Err(RecvError::Closed) => return Ok(()),
                Err(RecvError::Lagged(missed)) => {
                    let message = format!("{missed} ends went unread; see `hopline job list`");
                    return Err(Error::new(Error::IO, message));
                }
            }
        }
    }
}
