//! Puts together the shell text that is sent down a link, from the files in `sh/`.

use std::sync::LazyLock;

use hopline_route::{Code, Context, LinkError, Script, quote, stripped};

use super::{JobError, JobId};

/// The longest script that a job takes.
pub const MAX_SCRIPT_LEN: usize = 4 << 20;

const PROCESSES: &str = include_str!("sh/processes.sh");
const LAUNCH: &str = include_str!("sh/launch.sh");
const FOLDER: &str = include_str!("sh/folder.sh");

static WAITER: LazyLock<Vec<u8>> = LazyLock::new(|| stripped(include_str!("sh/waiter.sh")));
static EXEC: LazyLock<Vec<u8>> =
    LazyLock::new(|| stripped(&[PROCESSES, LAUNCH, include_str!("sh/exec.sh")].concat()));
static START: LazyLock<Vec<u8>> =
    LazyLock::new(|| stripped(&[PROCESSES, LAUNCH, FOLDER, include_str!("sh/start.sh")].concat()));
static MANAGE: LazyLock<Vec<u8>> =
    LazyLock::new(|| stripped(&[PROCESSES, FOLDER, include_str!("sh/manage.sh")].concat()));
static DETACH: LazyLock<Vec<u8>> =
    LazyLock::new(|| stripped(&[PROCESSES, include_str!("sh/detach.sh")].concat()));

/// A link's own shell reads a byte at a time, so a longer job is left to one that reads faster.
const SHORT_JOB: usize = 16 << 10;

/// The script that runs a job, and what its input begins with.
pub(super) fn exec(
    context: &Context,
    script: &[u8],
    mark: &str,
    patience_secs: u64,
) -> Result<(Script, Vec<u8>), JobError> {
    let mut settings = job(script)?;
    settings.extend(format!("mark={mark} patience={patience_secs}\n").bytes());
    // The environment is often kilobytes, and seldom changes from one job to the next.
    let text = [&entrance(context), &EXEC[..]].concat();
    Ok(match settings.len() + text.len() {
        ..SHORT_JOB => {
            (Script { settings, code: Code { groundwork: WAITER.clone(), text } }, vec![])
        }
        _ => ("exec /bin/sh -s hopline-job".into(), whole(&[&WAITER, &settings, &text])?),
    })
}

pub(super) fn start(
    context: &Context,
    script: &[u8],
    id: JobId,
    details: &str,
) -> Result<Vec<u8>, JobError> {
    let settings =
        [format!("id={id} details=").as_bytes(), &quote(details.as_bytes()), b"\n"].concat();
    let text = whole(&[&WAITER, &job(script)?, &entrance(context), &settings, &START])?;
    Ok([printer("supervisor", &text), DETACH.clone()].concat())
}

/// `call` is one of the functions of `manage.sh`, with its arguments.
pub(super) fn manage(call: &str) -> Vec<u8> {
    [&MANAGE, call.as_bytes()].concat()
}

/// Text for a shell's standard input. It is one command, so the shell runs all of it or none, and
/// has finished reading before anything else does.
fn whole(parts: &[&[u8]]) -> Result<Vec<u8>, JobError> {
    let text = [b"{\n", &parts.concat()[..], b"exit\n}\n"].concat();
    if text.contains(&0) { Err(LinkError::NulInScript.into()) } else { Ok(text) }
}

/// Defines `script`, for `launch.sh`.
fn job(script: &[u8]) -> Result<Vec<u8>, JobError> {
    if script.len() > MAX_SCRIPT_LEN {
        return Err(JobError::ScriptTooLong);
    }
    Ok(printer("script", script))
}

/// Defines `enter`, for `launch.sh`.
fn entrance(context: &Context) -> Vec<u8> {
    [b"enter() {\n", &context.preamble()[..], b"}\n"].concat()
}

/// A function that prints `text`. Unlike a variable it cannot be exported by accident, and unlike
/// a here-document it never goes through a temporary file.
fn printer(name: &str, text: &[u8]) -> Vec<u8> {
    [name.as_bytes(), b"() { printf %s ", &quote(text), b"; }\n"].concat()
}
