//! Background jobs, which outlive the call, the agent and the link.

use std::ops::Range;

use bstr::ByteSlice;
use hopline_terminal::history::PlainText;
use hopline_workspace::job::{Job, JobId, Jobs};
use hopline_workspace::risk::Risk;
use hopline_workspace::{Error, Workspace, printable};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Nature, Tool, seconds};
use crate::bound::{self, MAX_BYTES, MAX_LINES};
use crate::call::{Action, Call, Reply};
use crate::scrub::{CONTEXT, scrub, scrub_part};

pub(crate) fn describe(job: &Job) -> String {
    let status = &job.status;
    let label = status.details.name.as_ref().or(job.command.as_ref());
    let label = label.map(|label| format!(" ({})", printable(scrub(label)))).unwrap_or_default();
    let code = status.exit_code.map(|code| format!(" with code {code}")).unwrap_or_default();
    let cause = super::command::cause(status.signal.as_deref());
    format!("Job {}{label} on {}: {}{code}{cause}", status.id, job.place(), status.state)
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
        let offset = match self.offset {
            Some(offset) => offset,
            None => {
                let size = jobs.read_log(&workspace, id, 0, 0, false).await?.size;
                size.saturating_sub(MAX_BYTES as u64)
            }
        };
        let Stretch { from, bytes, size } = Stretch::around(jobs, &workspace, id, offset).await?;
        let start = offset.saturating_sub(from).min(bytes.len() as u64) as usize;
        let page = &bytes[start..bytes.len().min(start + MAX_BYTES)];
        let mut end = start + page.len();
        // A page that is asked for by offset loses nothing to the limits, even if scrubbing adds to it.
        if self.offset.is_some() {
            end = page.find_iter("\n").nth(MAX_LINES - 1).map_or(end, |at| start + at + 1);
            while scrubbed(&bytes, start..end).len() > MAX_BYTES {
                end = start.midpoint(end);
            }
        }
        let mut reply = Reply::text(bound::tail(&scrubbed(&bytes, start..end), MAX_LINES, 0));
        let (start, end) = (from + start as u64, from + end as u64);
        reply.note(format!(
            "[{}. Bytes {start}-{end} of {size}; offset={end} continues.]",
            describe(&job)
        ));
        Ok(reply)
    }
}

/// Part of a job's log.
struct Stretch {
    from: u64,
    bytes: Vec<u8>,
    /// Of the whole log.
    size: u64,
}

impl Stretch {
    /// What is left of the page at `offset`, with its context on both sides.
    async fn around(
        jobs: &Jobs,
        workspace: &Workspace,
        id: JobId,
        offset: u64,
    ) -> Result<Self, Error> {
        const LENGTH: usize = CONTEXT + MAX_BYTES + CONTEXT;
        const MAX_READS: usize = 4;
        let (mut from, mut bytes) = (offset.saturating_sub(CONTEXT as u64), Vec::new());
        // A log is kept in parts, of which a read takes one. The oldest are dropped.
        let mut size = 0;
        for _ in 0..MAX_READS {
            let (at, wanted) = (from + bytes.len() as u64, (LENGTH - bytes.len()) as u32);
            let piece = jobs.read_log(workspace, id, at, wanted, false).await?;
            if piece.offset != at {
                (from, bytes) = (piece.offset, Vec::new());
            }
            bytes.extend(&piece.bytes);
            size = piece.size;
            if bytes.len() >= LENGTH || from + bytes.len() as u64 >= size {
                break;
            }
        }
        Ok(Self { from, bytes, size })
    }
}

/// A page of `output` as plain text. It can begin or end within a secret, or an escape sequence.
fn scrubbed(output: &[u8], page: Range<usize>) -> String {
    let text = PlainText::render(output);
    let position = |at| text.floor_char_boundary(PlainText::render(&output[..at]).len());
    let (start, end) = (position(page.start), position(page.end));
    scrub_part(&text, start.min(end)..end)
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
