//! A `ProxyCommand`, run on the origin.

use std::time::Duration;

use bstr::ByteSlice;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::HopError;
use super::person::{Dialogue, Level};
use crate::process::holding;
use crate::sessions::Use;
use crate::{Context, Exit, Link, Process, Reader, Stream, script};

/// As in `ssh`, the person's shell runs the command. The first line is for hanging up on it.
const SCRIPT: &str = r#"echo $$; exec "${SHELL:-/bin/sh}" -c "exec $1""#;
/// How long a proxy whose stream has ended may take to say why.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Runs `exchange` over the command's input and output. Meanwhile the person sees what the command
/// prints, which may be an address to visit.
pub(super) async fn through<T, F: Future<Output = Result<T, HopError>>>(
    origin: &Context,
    command: &[u8],
    dialogue: &Dialogue<'_>,
    exchange: impl FnOnce(Stream) -> F,
) -> Result<T, HopError> {
    let script = [origin.surroundings(), script::call(SCRIPT, [command])].concat();
    let Process { stdin, stdout, stderr, exit } = origin.link.start(Use::Carrier, &script).await?;
    let (mut stdout, mut stderr) = (BufReader::new(stdout), BufReader::new(stderr));
    let mut pid = String::new();
    _ = (&mut stdout).take(16).read_line(&mut pid).await;
    let hang_up = hang_up_on_drop(origin.link.clone(), pid.trim().parse().ok(), exit.clone());
    let exchange = exchange(tokio::io::join(holding(Box::new(stdout), hang_up), stdin));

    tokio::pin!(exchange);
    let exchanged = tokio::select! {
        exchanged = &mut exchange => exchanged,
        () = relay(&mut stderr, dialogue) => exchange.await,
    };
    if let Err(HopError::Closed { .. }) = exchanged {
        let ending = async { tokio::join!(relay(&mut stderr, dialogue), exit.wait()).1 };
        let reason = timeout(LAST_WORDS, ending).await;
        let reason = reason.map_or("it closed the connection".into(), |ending| ending.to_string());
        return Err(HopError::Proxy { command: command.to_str_lossy().into(), reason });
    }
    tokio::spawn(async move { tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await });
    exchanged
}

async fn relay(stderr: &mut BufReader<Reader>, dialogue: &Dialogue<'_>) {
    while let Ok(text @ [_, ..]) = stderr.fill_buf().await {
        dialogue.say(Level::Quiet, &text.to_str_lossy());
        let length = text.len();
        stderr.consume(length);
    }
}

/// `ssh` sends SIGHUP, since many a proxy outlives the end of its input.
fn hang_up_on_drop(link: Link, pid: Option<u32>, exit: Exit) -> DropGuard {
    let dropped = CancellationToken::new();
    let guard = dropped.clone().drop_guard();
    tokio::spawn(async move {
        dropped.cancelled().await;
        if timeout(Duration::from_millis(100), exit.wait()).await.is_err()
            && let Some(pid @ 2..) = pid
        {
            _ = link.output(format!("kill -HUP {pid}").as_bytes()).await;
        }
    });
    guard
}
