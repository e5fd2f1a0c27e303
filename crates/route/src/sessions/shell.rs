//! Waiting shells: a POSIX `sh` in a session, ready to run one script.
//!
//! Nothing is written to a session until our own `sh` has greeted us from it, so a forced command
//! is never fed a script. What the login shell's start-up files print before that is dropped.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bstr::ByteSlice;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};

use super::{Failure, Program, Session};
use crate::{Code, LinkError, Process, Reader, script};

/// The command spells this with quotes, so a program that echoes its command has not greeted.
const GREETING: &str = "hopline waits\n";
const GREETING_TIME: Duration = Duration::from_secs(30);
/// A start-up file may have sent stderr elsewhere, so its greeting is not waited for long.
const STDERR_TIME: Duration = Duration::from_secs(2);
/// How much is kept of what came in place of the greeting.
const KEPT: usize = 2048;

/// A shell that waits for the line of a script.
pub(crate) struct Shell {
    pub process: Process,
    /// What it has been taught.
    pub known: Arc<Code>,
}

/// What a waiting shell does when heartbeats stop. See `wait.sh`.
#[derive(Clone, Copy)]
pub(crate) struct Watchdog {
    seconds: u64,
    owns_connection: bool,
}

impl Watchdog {
    pub(super) const HEARTBEAT: Duration = Duration::from_secs(10);

    /// Fires within a minute, but never on a silence that the route's keepalives would sit out.
    pub fn new(patience: Duration, owns_connection: bool) -> Self {
        let seconds = (patience + 2 * Self::HEARTBEAT).as_secs().max(45);
        Self { seconds, owns_connection }
    }

    pub(super) async fn feed(shell: &mut Process) {
        _ = shell.stdin.write_all(b"\n").await;
    }

    fn script(self) -> Vec<u8> {
        let connection = if self.owns_connection { "owned" } else { "shared" };
        script::call(include_str!("../sh/wait.sh"), [&self.seconds.to_string(), connection])
    }
}

/// While `uid` is unknown, the shell tells it on the line before its greeting.
pub(super) async fn start(
    session: Session,
    watchdog: Watchdog,
    uid: Arc<OnceLock<Vec<u8>>>,
    known: Arc<Code>,
) -> Result<Shell, Failure> {
    let greet = r#"echo "hopline" waits"#;
    let tell = if uid.get().is_none() { "echo; command -p id -u; " } else { "" };
    let command = format!("exec /bin/sh -c '{greet} >&2; {tell}{greet}; {}' sh", script::RUN_LINE);
    let (mut shell, refused) = session.start(Program::Command(&command)).await;
    tokio::select! {
        greeted = greeting(&mut shell) => drop(uid.set(greeted?)),
        () = refused => return Err(Failure::Other("it refused the request".into())),
        () = sleep(GREETING_TIME) => {
            return Err(Failure::Other("no shell answered; is a command forced?".into()));
        }
    }
    let line = || Ok([known.lesson()?, script::line(&watchdog.script())?].concat());
    run(&mut shell, &line().map_err(|error: LinkError| Failure::Other(error.to_string()))?).await;
    Ok(Shell { process: shell, known })
}

/// Hands a waiting shell its line. If the shell is gone, its exit will say so.
pub(crate) async fn run(shell: &mut Process, line: &[u8]) {
    _ = shell.stdin.write_all(line).await;
}

/// Lets a waiting shell end, so that it is the server that closes the channel.
pub(super) async fn dismiss(mut shell: Process) {
    _ = shell.stdin.shutdown().await;
    tokio::spawn(timeout(GREETING_TIME, shell.output()));
}

/// Returns the line before the greeting.
async fn greeting(shell: &mut Process) -> Result<Vec<u8>, Failure> {
    let (mut printed, mut complained) = (Vec::new(), Vec::new());
    let greeted = {
        let stderr = futures::future::maybe_done(skip(&mut shell.stderr, &mut complained));
        let stdout = skip(&mut shell.stdout, &mut printed);
        tokio::pin!(stdout, stderr);
        let greeted = tokio::select! {
            greeted = &mut stdout => greeted,
            () = &mut stderr => stdout.await,
        };
        _ = timeout(STDERR_TIME, stderr).await;
        greeted
    };
    match greeted {
        true => Ok(printed.lines().nth_back(1).unwrap_or_default().to_vec()),
        false => Err(Failure::from_output(&[printed, complained].join(&b'\n'))),
    }
}

/// Reads through the greeting, after which the shell is silent. False if the stream ends first.
async fn skip(stream: &mut Reader, recent: &mut Vec<u8>) -> bool {
    while !recent.contains_str(GREETING) {
        recent.drain(..recent.len().saturating_sub(KEPT));
        recent.reserve(KEPT);
        if !matches!(stream.read_buf(recent).await, Ok(1..)) {
            return false;
        }
    }
    true
}
