//! A job whose caller waits for it. `sh/exec.sh` is the other end of this conversation.
//!
//! Invariants:
//! - A caller that reads slowly slows the job down, but holds up neither heartbeats nor a timeout.
//! - Unless the job ended by itself, the supervisor is told to stop it or sees its input end.

use std::future::pending;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use hopline_route::{Context, Process, Reader, Writer};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::codec::FramedRead;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::frames::{Frame, Frames};
use super::{Exit, JobError, explain_silence, script};

const HEARTBEAT: Duration = Duration::from_secs(10);
/// The silence after which the supervisor ends the job. With its grace period, under a minute.
const PATIENCE_SECS: u64 = 45;
/// How long the host may take to confirm that it has stopped a job.
const STOP_LIMIT: Duration = Duration::from_secs(15);
/// How long a channel is kept for the supervisor to exit. What a job left running can hold it open.
const LINGER: Duration = Duration::from_secs(1);
const CHUNK_LEN: usize = 64 << 10;
const QUEUED_CHUNKS: usize = 16;

#[derive(Debug)]
pub enum Event {
    Stdout(Bytes),
    Stderr(Bytes),
    /// The last event.
    Ended(Result<Outcome, JobError>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The main process ended. What it left in the background runs on.
    Finished(Exit),
    /// The time ran out or the job was cancelled, and all of its processes are gone.
    Stopped,
    /// As `Stopped`, but some process outlived SIGKILL, or the host did not answer.
    StopUnconfirmed,
    /// The time ran out or the job was cancelled while it waited for a session: nothing ran.
    NeverStarted,
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Finished(Exit { signal: Some(name), .. }) => {
                write!(f, "the job was killed by SIG{name}")
            }
            Self::Finished(Exit { exit_code, .. }) => write!(f, "the job exited with {exit_code}"),
            Self::Stopped => f.write_str("the job timed out, and all of its processes were ended"),
            Self::StopUnconfirmed => {
                f.write_str("the job timed out, and some of its processes may still run")
            }
            Self::NeverStarted => {
                f.write_str("the job timed out waiting for a free session; nothing ran")
            }
        }
    }
}

/// A running job. Dropping it cancels the job.
pub struct Exec {
    events: mpsc::Receiver<Event>,
    _cancel: DropGuard,
}

impl Exec {
    /// Cancel-safe.
    pub async fn next(&mut self) -> Event {
        self.events.recv().await.unwrap_or(Event::Ended(Err(JobError::Unsupervised)))
    }
}

/// Runs `script` where `context` stands. `limit` counts from now, a wait for a session included.
///
/// `afterwards` runs once the job is over, even if it was cancelled, and before the last event.
pub fn exec(
    context: Context,
    script: Vec<u8>,
    limit: Option<Duration>,
    afterwards: impl Future<Output = ()> + Send + 'static,
) -> Exec {
    let (sender, events) = mpsc::channel(QUEUED_CHUNKS);
    let stop = CancellationToken::new();
    let _cancel = stop.clone().drop_guard();
    tokio::spawn(async move {
        let alarm = async {
            if let Some(limit) = limit {
                sleep(limit).await;
                stop.cancel();
            }
            pending().await
        };
        let outcome = tokio::select! {
            outcome = run(&context, &script, &stop, &sender) => outcome,
            never = alarm => never,
        };
        afterwards.await;
        _ = sender.send(Event::Ended(outcome)).await;
    });
    Exec { events, _cancel }
}

async fn run(
    context: &Context,
    script: &[u8],
    stop: &CancellationToken,
    events: &mpsc::Sender<Event>,
) -> Result<Outcome, JobError> {
    let mark = format!("{:032x}", rand::random::<u128>());
    let (script, text) = script::exec(context, script, &mark, PATIENCE_SECS)?;
    let Some(process) = stop.run_until_cancelled(context.link.long_command(script)).await else {
        return Ok(Outcome::NeverStarted);
    };
    let Process { mut stdin, stdout, stderr, exit } = process?;

    let record = tokio::select! {
        biased;
        never = send_orders(&mut stdin, &text, stop) => never,
        record = relay(stdout, stderr, &mark, stop, events) => record,
    };
    // The server gets to close the channel, which leaves nothing of it in memory.
    tokio::spawn(async move { timeout(LINGER, exit.wait()).await });

    let Some(record) = record else {
        return match stop.is_cancelled() && context.link.loss().is_none() {
            true => Ok(Outcome::StopUnconfirmed),
            false => Err(explain_silence(&context.link).await),
        };
    };
    match record.split_once(' ') {
        Some(("ended", rest)) => {
            // If this does not arrive the link is gone, and what the job left running goes too.
            _ = stdin.write_all(b"\nrelease\n").await;
            _ = stdin.flush().await;
            let (status, signal) = rest.split_once(' ').unwrap_or((rest, ""));
            Exit::parse(status, signal).map(Outcome::Finished).ok_or(JobError::Unsupervised)
        }
        Some(("stopped", "0")) => Ok(Outcome::Stopped),
        Some(("stopped", _)) => Ok(Outcome::StopUnconfirmed),
        Some(("refused", rest)) => Err(JobError::refusal(context, rest)),
        _ => Err(JobError::Unsupervised),
    }
}

/// Sends `text`, heartbeats, and `stop` if it comes to that. A failed write shows as the end of
/// the output.
async fn send_orders<Never>(stdin: &mut Writer, text: &[u8], stop: &CancellationToken) -> Never {
    _ = stdin.write_all(text).await;
    while timeout(HEARTBEAT, stop.cancelled()).await.is_err() {
        _ = stdin.write_all(b"\n").await;
    }
    // Repeated, because the shell may read ahead while it takes in the job.
    loop {
        _ = stdin.write_all(b"\nstop\n").await;
        sleep(Duration::from_millis(100)).await;
    }
}

/// Passes output on until both streams have carried the supervisor's last word, and returns that.
async fn relay(
    stdout: Reader,
    stderr: Reader,
    mark: &str,
    stop: &CancellationToken,
    events: &mpsc::Sender<Event>,
) -> Option<String> {
    let framed = |reader, index: usize| {
        FramedRead::with_capacity(reader, Frames::new(mark), CHUNK_LEN)
            .map(move |frame| (index, frame))
    };
    let mut frames = stream::select(framed(stdout, 0), framed(stderr, 1));
    let mut records: [Option<String>; 2] = [None, None];
    // Only time spent waiting for the host counts against it, not time spent on a slow caller.
    let mut allowance = STOP_LIMIT;
    loop {
        let (index, frame) = match stop.run_until_cancelled(frames.next()).await {
            Some(next) => next?,
            None => {
                let since = Instant::now();
                let next = timeout(allowance, frames.next()).await.ok()??;
                allowance = allowance.checked_sub(since.elapsed())?;
                next
            }
        };
        match frame.ok()? {
            Frame::Record(record) => records[index] = Some(record),
            // This comes from what the job left running. It is read, as the streams share a window.
            Frame::Output(_) if records[index].is_some() && !stop.is_cancelled() => {}
            Frame::Output(bytes) => {
                _ = events.send([Event::Stdout, Event::Stderr][index](bytes)).await
            }
        }
        // The main process of a job that is being stopped is not the last to go.
        if let [Some(first), Some(second)] = &records
            && first == second
            && !(stop.is_cancelled() && first.starts_with("ended"))
        {
            return Some(first.clone());
        }
    }
}

#[cfg(test)]
mod tests;
