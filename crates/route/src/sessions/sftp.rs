//! Starting an SFTP server: the subsystem, or else an `sftp-server` program.
//!
//! Only the server's first packet shows that it is one. So the client's first packets follow the
//! request as soon as the server takes data, and are sent again to the program if that is needed.

use std::io::Cursor;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::{Failure, Pool, Program, Use, run};
use crate::{Code, LinkError, Process, Stream, script};

/// `SSH_FXP_VERSION`.
const VERSION: u8 = 2;
const ANSWER_TIME: Duration = Duration::from_secs(30);
/// Through a master, a full server shows only when the session is used, so the pool cannot tell.
const MOST_REFUSALS: u32 = 8;

pub(crate) async fn sftp(pool: &Pool, opening: &[u8]) -> Result<Stream, LinkError> {
    let mut refusals = 0;
    let subsystem = loop {
        let (server, refused) = pool.bare().await?.start(Program::Subsystem("sftp")).await;
        tokio::select! {
            () = refused => break "the server has no SFTP subsystem".to_owned(),
            answer = greet(server, opening) => match answer {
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
    let mut server = pool.shell(Use::Carrier, Code::default()).await?.process;
    run(&mut server, &line).await;
    greet(server, opening).await.map_err(|failure| match failure {
        Failure::Other(why) => LinkError::NoSftp(format!("{subsystem}, and {why}")),
        Failure::NoRoom => LinkError::NoSftp(subsystem),
    })
}

async fn greet(mut server: Process, opening: &[u8]) -> Result<Stream, Failure> {
    _ = server.stdin.write_all(opening).await;
    let mut header = [0; 5];
    match timeout(ANSWER_TIME, server.stdout.read_exact(&mut header)).await {
        Ok(Ok(_)) if matches!(header, [0, 0, _, _, VERSION]) => {}
        Ok(Ok(_)) => return Err(Failure::Other("something else answered".into())),
        Ok(Err(_)) => return Err(Failure::from_output(&server.complaint().await)),
        Err(_) => return Err(Failure::Other("it did not answer".into())),
    }
    let (reader, writer) = server.into_stream().into_inner();
    Ok(tokio::io::join(Box::new(Cursor::new(header).chain(reader)), writer))
}
