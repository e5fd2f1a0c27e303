//! A `ProxyCommand`, run on the origin.

use std::io::Cursor;

use bstr::ByteSlice;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio_util::sync::CancellationToken;

use super::HopError;
use super::person::{Dialogue, Level};
use crate::process::holding;
use crate::sessions::Use;
use crate::{Context, Process, Stream, script};

/// As in `ssh`, the person's shell runs the command. The first line is for hanging up on it.
const SCRIPT: &str = r#"echo $$; exec "${SHELL:-/bin/sh}" -c "exec $1""#;

/// Returns once the server behind the command has spoken. Until then the person sees what the
/// command prints, which may be an address to visit.
pub(super) async fn start(
    origin: &Context,
    command: &[u8],
    dialogue: &Dialogue<'_>,
) -> Result<Stream, HopError> {
    let script = [origin.surroundings(), script::call(SCRIPT, [command])].concat();
    let Process { stdin, stdout, stderr, exit } = origin.link.start(Use::Carrier, &script).await?;
    let (mut stdout, mut stderr) = (BufReader::new(stdout), BufReader::new(stderr));
    let mut pid = String::new();
    _ = (&mut stdout).take(16).read_line(&mut pid).await;

    // `ssh` sends SIGHUP, since many a proxy outlives the end of its input.
    let (dropped, link, ended) = (CancellationToken::new(), origin.link.clone(), exit.closed());
    let hang_up = dropped.clone().drop_guard();
    let held = exit.clone();
    tokio::spawn(async move {
        if let Some(()) = ended.run_until_cancelled(dropped.cancelled()).await
            && let Ok(pid @ 2..) = pid.trim().parse::<u32>()
        {
            _ = link.output(format!("kill -HUP {pid}").as_bytes()).await;
        }
        drop(held);
    });

    let relay = async {
        let mut line = Vec::new();
        while matches!((&mut stderr).take(4096).read_until(b'\n', &mut line).await, Ok(1..)) {
            dialogue.say(Level::Quiet, &std::mem::take(&mut line).to_str_lossy());
        }
    };
    let first = {
        let relay = futures::future::maybe_done(relay);
        tokio::pin!(relay);
        let first = tokio::select! {
            first = stdout.read_u8() => first,
            () = &mut relay => stdout.read_u8().await,
        };
        if first.is_err() {
            relay.await;
        }
        first
    };
    let Ok(first) = first else {
        drop(stdin);
        let (command, reason) = (command.to_str_lossy().into(), exit.wait().await.to_string());
        return Err(HopError::Proxy { command, reason });
    };
    let stdout = holding(Box::new(Cursor::new([first]).chain(stdout)), hang_up);
    Ok(Process { stdin, stdout, stderr: Box::new(stderr), exit }.into_stream())
}
