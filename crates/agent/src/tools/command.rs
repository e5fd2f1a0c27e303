//! Running a script and waiting for it: apart from the person's shell, or in it.

use hopline_workspace::Error;
use hopline_workspace::job::{self, Event, Exit, Outcome};
use hopline_workspace::risk::{Risk, Verdict};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc;

use super::{Nature, Tool, seconds, status};
use crate::bound::{self, MAX_LINES, Tail};
use crate::call::{Action, Call, Reply};
use crate::transcript::Transcript;

/// Run a bash script in the workspace, as its user, in its directory and with the variables that the
/// user's shell has exported. It has no terminal and no input, and nothing persists between calls.
/// Returns the last 2000 lines or 50 KB of stdout and stderr, with secrets redacted.
#[derive(Deserialize, JsonSchema)]
pub struct Bash {
    command: String,
    /// In seconds (default: none)
    timeout: Option<f64>,
    /// Why, in a few words, for a user who is asked to approve it
    purpose: Option<String>,
}

impl Tool for Bash {
    const NAME: &str = "bash";
    const NATURE: Nature = Nature::Destructive;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let limit = self.timeout.filter(|timeout| *timeout != 0.0).map(seconds).transpose()?;
        let (workspace, script) = call.clear(Action::script(self.command, self.purpose)).await?;
        let context = workspace.context.clone();
        let mut job =
            job::exec(context, script.into(), limit, async move { workspace.changed().await });
        let mut output = Output::of(call);
        let outcome = loop {
            match job.next().await {
                Event::Stdout(bytes) | Event::Stderr(bytes) => {
                    output.push(&bytes);
                    _ = call.progress.try_send(bytes.into());
                }
                Event::Ended(outcome) => break outcome,
            }
        };
        let ending = outcome.map_err(Error::from).and_then(|outcome| match outcome {
            Outcome::Finished(exit) => Ok(exit),
            timed_out => Err(Error::new("timeout", timed_out)),
        });
        Ok(ended(call, output, ending))
    }
}

/// Type a line into the user's own shell and wait for it, so that `cd` and variables persist, and
/// `ssh`, `sudo -i` and `exit` move the workspace. The user sees it. Prefer `bash`.
#[derive(Deserialize, JsonSchema)]
pub struct Run {
    line: String,
    /// Why, in a few words, for a user who is asked to approve it
    purpose: Option<String>,
}

impl Tool for Run {
    const NAME: &str = "run";
    const NATURE: Nature = Nature::Destructive;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let mut action = Action::script(self.line, self.purpose);
        if action.verdict.risk == Risk::ReadOnly {
            action.verdict = Verdict::new(Risk::Change, "it is typed into the user's shell");
        }
        let moves = hopline_workspace::changing_workspace(action.text.as_bytes()).is_some();
        if moves {
            action = action.waiting_because("it logs in or out with the user's credentials");
        }
        let (_, line) = call.clear(action).await?;
        let terminal = call.terminals().get(&call.session.terminal).await?;
        let (sink, mut printed) = mpsc::channel::<Vec<u8>>(1);
        let mut output = Output::of(call);
        let collecting = async {
            while let Some(bytes) = printed.recv().await {
                output.push(&bytes);
            }
        };
        let running = async {
            match moves {
                true => terminal.run(line.as_bytes(), call.expect()?, sink).await,
                false => terminal.run_in_place(line.as_bytes(), call.expect()?, sink).await,
            }
        };
        let (status, ()) = tokio::join!(running, collecting);
        let mut reply =
            ended(call, output, status.map(|exit_code| Exit { exit_code, signal: None }));
        if let Ok(now) = status::show(call, Some(call.seen()?.id.0)).await
            && now.place != call.seen().ok().map(crate::call::place)
        {
            reply.note(now.text);
        }
        Ok(reply)
    }
}

/// Read, by page, the whole output of a recent command whose result was cut. Secrets are redacted.
#[derive(Deserialize, JsonSchema)]
pub struct FullOutput {
    /// The number that the cut result gave
    id: u64,
    /// The first line to read, from 1
    offset: Option<usize>,
    /// The most lines to read
    limit: Option<usize>,
}

impl Tool for FullOutput {
    const NAME: &str = "full_output";
    const NATURE: Nature = Nature::ReadOnly;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let Self { id, offset, limit } = self;
        call.describe(&Action::reading(format!("read output {id}")));
        let (text, gap) = tokio::task::block_in_place(|| {
            let mut transcripts = call.session.transcripts.lock();
            let gone = || Error::new(Error::NOT_FOUND, format!("output {id} is not kept"));
            let transcript = transcripts.get(id).ok_or_else(gone)?;
            let text = transcript.text().map_err(|error| Error::new(Error::IO, error))?;
            Ok::<_, Error>((text, transcript.gap.clone()))
        })?;
        let (first, total) = (offset.unwrap_or(1).max(1), text.lines().count());
        let start: usize = text.split_inclusive('\n').take(first - 1).map(str::len).sum();
        let mut reply = Reply::text(bound::head(&text[start..], limit.unwrap_or(MAX_LINES).max(1)));
        let next = first.saturating_add(reply.text.lines().count());
        let more = (next <= total).then(|| format!(" Use offset={next} to continue."));
        let gap = gap.map(|gap| format!("; {gap}")).unwrap_or_default();
        reply.note(format!("[{total} lines in all{gap}.{}]", more.unwrap_or_default()));
        Ok(reply)
    }
}

struct Output(Tail, Transcript);

impl Output {
    fn of(call: &Call) -> Self {
        Self(Tail::default(), Transcript::new(&call.session.agents.data))
    }

    fn push(&mut self, bytes: &[u8]) {
        self.0.push(bytes);
        self.1.push(bytes);
    }
}

/// What follows an exit code.
pub(super) fn cause(signal: Option<&str>) -> String {
    signal.map(|name| format!(" (SIG{name})")).unwrap_or_default()
}

/// What was printed before a failure is kept.
fn ended(call: &Call, Output(tail, whole): Output, ending: Result<Exit, Error>) -> Reply {
    let mut reply = Reply::text(tail.last(MAX_LINES));
    if reply.text.starts_with(bound::CUT) {
        let id = call.session.transcripts.lock().keep(whole);
        reply.note(format!("[full_output with id={id} reads it from the start.]"));
    }
    reply.details = json!({"exit_code": ending.as_ref().ok().map(|exit| exit.exit_code)});
    match ending {
        Ok(Exit { exit_code: 0, .. }) if reply.text.is_empty() => reply.note("(no output)"),
        Ok(Exit { exit_code: 0, .. }) => {}
        Ok(Exit { exit_code, signal }) => {
            let cause = cause(signal.as_deref());
            reply.note(format!("Command exited with code {exit_code}{cause}"));
            reply.failure = Some(format!("exit {exit_code}"));
        }
        Err(error) => {
            reply.note(crate::scrub(&error.message));
            reply.failure = Some(error.code);
        }
    }
    reply
}
