//! Background jobs, which outlive the call, the agent and the link.

use hopline_workspace::job::{Job, JobId};
use hopline_workspace::risk::Risk;
use hopline_workspace::{Error, printable};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Nature, Tool, seconds};
use crate::bound::{self, MAX_BYTES, MAX_LINES, Tail};
use crate::call::{Action, Call, Reply};
use crate::scrub;

pub(crate) fn describe(job: &Job) -> String {
    let status = &job.status;
    let label = status.details.name.as_ref().or(job.command.as_ref());
    let label = label.map(|label| format!(" ({})", scrub(&printable(label)))).unwrap_or_default();
    let code = status.exit_code.map(|code| format!(" with code {code}")).unwrap_or_default();
    format!("Job {}{label} on {}: {}{code}", status.id, job.place(), status.state)
}

fn job_id(text: &str) -> Result<JobId, Error> {
    text.parse().map_err(|error| Error::new(Error::INVALID, error))
}

/// Start a bash script in the workspace as a background job, which goes on if the connection is lost.
/// You are told when it ends, so do not poll.
#[derive(Deserialize, JsonSchema)]
pub struct Start {
    command: String,
    /// A short label
    name: Option<String>,
    /// Why, in a few words, for a user who is asked to approve it
    purpose: Option<String>,
}

impl Tool for Start {
    const NAME: &str = "job_start";
    const NATURE: Nature = Nature::Destructive;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let (workspace, script) = call.clear(Action::script(self.command, self.purpose)).await?;
        let jobs = call.terminals().jobs();
        let (_, mut ends) = jobs.subscribe();
        let mut job = jobs.start(&workspace, script.as_bytes(), self.name).await?;
        let mut memory = call.session.memory.lock();
        // It may have ended before the session knew that it was ours.
        job = std::iter::from_fn(|| ends.try_recv().ok())
            .find(|end| end.status.id == job.status.id)
            .unwrap_or(job);
        if job.status.state.is_over() {
            drop(memory);
            call.session.wake(describe(&job));
        } else {
            memory.jobs.insert(job.status.id);
        }
        Ok(Reply::text(format!("Started job {}.", job.status.id)))
    }
}

/// List the background jobs of the workspace's user and host.
#[derive(Deserialize, JsonSchema)]
pub struct List {}

impl Tool for List {
    const NAME: &str = "job_list";
    const NATURE: Nature = Nature::ReadOnly;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let (workspace, _) = call.clear(Action::reading("list jobs".into())).await?;
        let jobs = call.terminals().jobs().list(&workspace).await?;
        let text: String = jobs.iter().rev().map(|job| describe(job) + "\n").collect();
        Ok(Reply::text(if jobs.is_empty() {
            "There are no jobs."
        } else {
            bound::head(&text, MAX_LINES)
        }))
    }
}

/// Show a background job's state and output, with secrets redacted.
#[derive(Deserialize, JsonSchema)]
pub struct Output {
    id: String,
    /// The byte of the log to start at (default: show its end)
    offset: Option<u64>,
    /// First wait this many seconds at most for the job to end
    wait: Option<f64>,
}

impl Tool for Output {
    const NAME: &str = "job_output";
    const NATURE: Nature = Nature::ReadOnly;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let (id, patience) = (job_id(&self.id)?, seconds(self.wait.unwrap_or_default())?);
        let (workspace, _) =
            call.clear(Action::reading(format!("read the log of job {id}"))).await?;
        let jobs = call.terminals().jobs();
        let job = jobs.wait(&workspace, id, Some(patience)).await?;
        let read = |offset, limit| jobs.read_log(&workspace, id, offset, limit as u32, false);
        let offset = match self.offset {
            Some(offset) => offset,
            None => read(0, 0).await?.size.saturating_sub(MAX_BYTES as u64),
        };
        let piece = read(offset, MAX_BYTES).await?;
        // A page that is asked for by offset loses none of its lines to the limit.
        let last =
            piece.bytes.iter().enumerate().filter(|(_, byte)| **byte == b'\n').nth(MAX_LINES - 1);
        let length =
            last.filter(|_| self.offset.is_some()).map_or(piece.bytes.len(), |(at, _)| at + 1);
        let mut output = Tail::default();
        output.push(&piece.bytes[..length]);
        let (start, end, size) = (piece.offset, piece.offset + length as u64, piece.size);
        let mut reply = Reply::text(output.last(MAX_LINES));
        reply.note(format!(
            "[{}. Bytes {start}-{end} of {size}; offset={end} continues.]",
            describe(&job)
        ));
        Ok(reply)
    }
}

/// End a background job and all of its processes.
#[derive(Deserialize, JsonSchema)]
pub struct Kill {
    id: String,
}

impl Tool for Kill {
    const NAME: &str = "job_kill";
    const NATURE: Nature = Nature::Destructive;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let id = job_id(&self.id)?;
        let action = Action::new(Risk::Change, format!("kill job {id}"), "it ends processes");
        let (workspace, _) = call.clear(action).await?;
        call.session.memory.lock().jobs.remove(&id);
        Ok(Reply::text(describe(&call.terminals().jobs().kill(&workspace, id).await?)))
    }
}
