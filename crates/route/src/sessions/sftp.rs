//! Starting an SFTP server: the subsystem, or else an `sftp-server` program.
//!
//! Only the server's first packet shows that it is one. So the client's first packet, which is
//! always the same, is sent with the request. The caller is given a stream that swallows its own
//! copy and replays the answer, which also saves it a round trip.

use std::io::{self, Cursor};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

use super::{Failure, Pool, Program, Use, run};
use crate::{LinkError, Process, Stream, Writer, script};

/// `SSH_FXP_INIT`, version 3.
const INIT: &[u8] = &[0, 0, 0, 5, 1, 0, 0, 0, 3];
const VERSION: u8 = 2;
const ANSWER_TIME: Duration = Duration::from_secs(30);
/// Through a master, a full server shows only when the session is used, so the pool cannot tell.
const MOST_REFUSALS: u32 = 8;

pub(crate) async fn sftp(pool: &Pool) -> Result<Stream, LinkError> {
    let mut refusals = 0;
    let subsystem = loop {
        let (server, refused) = pool.bare().await?.start(Program::Subsystem("sftp")).await;
        tokio::select! {
            () = refused => break "the server has no SFTP subsystem".to_owned(),
            answer = greet(server) => match answer {
                Ok(stream) => return Ok(stream),
                Err(Failure::NoRoom) if refusals == MOST_REFUSALS => {
                    return Err(LinkError::TooFewSessions);
                }
                Err(Failure::NoRoom) => {
                    refusals += 1;
                    pool.refused();
                }
                Err(Failure::Other(why)) => break format!("the SFTP subsystem failed ({why})"),
            },
        }
    };
    let line = script::line(&script::stripped(include_str!("../sh/sftp-server.sh")))?;
    let mut server = pool.shell(Use::Carrier).await?;
    run(&mut server, &line).await;
    greet(server).await.map_err(|failure| match failure {
        Failure::Other(why) => LinkError::NoSftp(format!("{subsystem}, and {why}")),
        Failure::NoRoom => LinkError::NoSftp(subsystem),
    })
}

async fn greet(mut server: Process) -> Result<Stream, Failure> {
    _ = server.stdin.write_all(INIT).await;
    let mut header = [0; 5];
    match timeout(ANSWER_TIME, server.stdout.read_exact(&mut header)).await {
        Ok(Ok(_)) if matches!(header, [0, 0, _, _, VERSION]) => {}
        Ok(Ok(_)) => return Err(Failure::Other("something else answered".into())),
        Ok(Err(_)) => return Err(Failure::from_output(&server.complaint().await)),
        Err(_) => return Err(Failure::Other("it did not answer".into())),
    }
    let (reader, writer) = server.into_stream().into_inner();
    let writer = AfterInit { unseen: INIT, writer };
    Ok(tokio::io::join(Box::new(Cursor::new(header).chain(reader)), Box::new(writer)))
}

struct AfterInit {
    unseen: &'static [u8],
    writer: Writer,
}

impl AsyncWrite for AfterInit {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        if self.unseen.is_empty() {
            return Pin::new(&mut self.writer).poll_write(cx, data);
        }
        let (expected, rest) = self.unseen.split_at(self.unseen.len().min(data.len()));
        if !data.starts_with(expected) {
            return Poll::Ready(Err(io::Error::other("SFTP must begin by asking for version 3")));
        }
        self.unseen = rest;
        Poll::Ready(Ok(expected.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.writer).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.writer).poll_shutdown(cx)
    }
}
