//! Jobs that hold no channel. All that is known of them is on their host (see `sh/folder.sh`), so
//! any link to that user there can manage them. Each function here is one short command.

use bstr::ByteSlice;
use bytes::Bytes;
use hopline_route::{Context, Link};

use super::{Details, JobError, JobId, Status, explain_silence, script};

#[derive(Debug)]
pub struct Listing {
    pub hostname: String,
    pub jobs: Vec<Status>,
}

/// A piece of a job's log, which holds stdout and stderr together.
#[derive(Debug)]
pub struct LogPiece {
    /// The job just before the log was read. If it was over, `size` covers all that it printed.
    pub status: Status,
    /// Where `bytes` start. It is past the offset asked for if the cap has dropped that part.
    pub offset: u64,
    pub bytes: Bytes,
    /// How much the job has printed in all.
    pub size: u64,
}

/// Starts `script`, and returns once it runs.
pub async fn start(
    context: &Context,
    script: &[u8],
    details: &Details,
) -> Result<Status, JobError> {
    let id = JobId::random();
    let details = serde_json::json!(details).to_string();
    let process = context.link.command(&script::start(context, script, id, &details)?).await?;
    let answer = process.output().await.map(|output| output.stdout).unwrap_or_default();
    let answer = answer.trim_end().to_str_lossy();
    match answer.strip_prefix("refused ") {
        Some("nowhere") => Err(JobError::NoFolder),
        Some(rest) => Err(JobError::refusal(context, rest)),
        None => match Status::parse(&answer) {
            Some(status) => Ok(Status { id, ..status }),
            None => Err(explain_silence(&context.link).await),
        },
    }
}

/// Those of `ids` that exist or, with none given, every job of this user on this host.
pub async fn list(link: &Link, ids: &[JobId]) -> Result<Listing, JobError> {
    let call = ids.iter().fold("list_jobs".to_owned(), |call, id| format!("{call} {id}"));
    let answer = link.output(&script::manage(&call)).await?.stdout;
    let text = answer.to_str_lossy();
    let mut lines = text.lines();
    let hostname = lines.next_back().and_then(|line| line.strip_prefix("end "));
    let hostname = hostname.ok_or_else(|| garbled(&answer))?.to_owned();
    // One damaged folder should not hide the others.
    Ok(Listing { hostname, jobs: lines.filter_map(Status::parse).collect() })
}

/// Reads at most `limit` bytes of the log from `offset`. There may be fewer though more exist.
pub async fn read_log(
    link: &Link,
    id: JobId,
    offset: u64,
    limit: u32,
) -> Result<LogPiece, JobError> {
    // Shell arithmetic is signed.
    let offset = offset.min(1 << 62);
    let answer = Bytes::from(ask(link, id, &format!("read_log {id} {offset} {limit}")).await?);
    let piece = || {
        let mut parts = answer.splitn(3, |&byte| byte == b'\n');
        let status = Status::parse(&parts.next()?.to_str_lossy())?;
        let (offset, size) = parts.next()?.to_str().ok()?.strip_prefix("log ")?.split_once(' ')?;
        let (offset, bytes) = (offset.parse::<u64>().ok()?, answer.slice_ref(parts.next()?));
        // The job may have printed more between the measuring and the reading.
        let end = offset.checked_add(bytes.len() as u64).filter(|_| !bytes.is_empty());
        let size = size.parse::<u64>().ok()?.max(end.unwrap_or(0));
        Some(LogPiece { status: Status { id, ..status }, offset, bytes, size })
    };
    piece().ok_or_else(|| garbled(&answer))
}

/// Ends all of the job's processes: TERM, then KILL. Does nothing to a job that is over.
pub async fn kill(link: &Link, id: JobId) -> Result<(), JobError> {
    order(link, id, "kill_job").await
}

/// Deletes the log and status of a job that is over.
pub async fn remove(link: &Link, id: JobId) -> Result<(), JobError> {
    order(link, id, "remove_job").await
}

async fn order(link: &Link, id: JobId, function: &str) -> Result<(), JobError> {
    let answer = ask(link, id, &format!("{function} {id}")).await?;
    if answer == b"end\n" { Ok(()) } else { Err(garbled(&answer)) }
}

async fn ask(link: &Link, id: JobId, call: &str) -> Result<Vec<u8>, JobError> {
    let answer = link.output(&script::manage(call)).await?.stdout;
    match &answer[..] {
        b"refused missing\n" => Err(JobError::NotFound(id)),
        b"refused running\n" => Err(JobError::StillRunning(id)),
        b"refused survivors\n" => Err(JobError::Survivors(id)),
        _ => Ok(answer),
    }
}

fn garbled(answer: &[u8]) -> JobError {
    JobError::Garbled(answer[..answer.len().min(200)].to_str_lossy().into_owned())
}
