//! `write`: a stream becomes a file's content, all of it or none. put.sh says how.
//!
//! The host cannot tell the end of the content from a cut link. So a small content that is all at
//! hand has its size announced. Any other is followed by a random seal, and only a sealed one is
//! used. A write that fails or is dropped sends no seal.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use hopline_route::LinkError;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use super::script::{Running, SMALL, Script};
use super::turn::{self, Turn};
use super::{FileError, Files, Target, Version};
use crate::ByteString;

/// How long to wait for the content's end before asking the host, which may refuse it anyway.
const GATHERING: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// Refuse unless the file exists and has this version.
    pub expected: Option<Version>,
    /// Work out the new version.
    pub versioned: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Written {
    /// Absolute.
    pub path: ByteString,
    pub bytes: u64,
    pub created: bool,
    pub version: Option<Version>,
}

/// What the other tools add to a write.
#[derive(Default)]
pub(super) struct Extras<'a> {
    /// If the target is a folder, the file's name in it.
    pub name: &'a [u8],
    /// The mode of a new file.
    pub mode: Option<u32>,
    /// The file's turn, if it is already taken.
    pub turn: Option<Turn>,
}

impl Files {
    /// An error in `content` leaves the file as it was.
    pub async fn write(
        &self,
        path: &[u8],
        content: impl Stream<Item = Result<Bytes, FileError>>,
        options: &WriteOptions,
    ) -> Result<Written, FileError> {
        self.locate(path).await?.write(content, options, Extras::default()).await
    }
}

impl Target {
    pub(super) async fn write(
        &self,
        content: impl Stream<Item = Result<Bytes, FileError>>,
        options: &WriteOptions,
        extras: Extras<'_>,
    ) -> Result<Written, FileError> {
        let expected = options.expected.as_ref().map(|version| version.0.as_str());
        if expected == Some("") {
            return Err(FileError::Changed(self.name()));
        }
        let script = |nonce: &str, announced: Option<usize>| {
            Script::new(self)
                .set("nonce", nonce)
                .set("announced", announced.map(|size| size.to_string()).unwrap_or_default())
                .flag("sealed", announced.is_none())
                .set("expected", expected.unwrap_or_default())
                .flag("versioned", options.versioned)
                .set("name", extras.name)
                .set("mode", extras.mode.map(|mode| format!("{mode:o}")).unwrap_or_default())
                .code(include_str!("put.sh"))
                .code(include_str!("write.sh"))
        };
        let _turn = match extras.turn {
            Some(turn) => turn,
            None => turn::take(self).await,
        };

        // A content that is all at hand cannot stall, so it need not queue with long commands.
        let mut content = pin!(content.fuse());
        let mut head = Vec::new();
        let seal = nonce();
        let streaming = {
            let mut gathered = pin!(gather(&mut content, &mut head));
            let early = tokio::time::timeout(GATHERING, &mut gathered).await.ok().transpose()?;
            let mut queued = pin!(script(&seal, None).long().start_with_input());
            let is_whole = async {
                match early {
                    Some(is_whole) => Ok(is_whole),
                    None => gathered.await,
                }
            };
            tokio::select! {
                biased;
                is_whole = is_whole => if is_whole? { None } else { Some(queued.await?) },
                started = &mut queued => Some(started?),
            }
        };
        let ((mut input, mut running), seal) = match streaming {
            Some(started) => (started, Some(seal)),
            None => {
                let size = head.iter().map(Bytes::len).sum();
                let announced = (1..=SMALL).contains(&size).then_some(size);
                let nonce = nonce();
                let started = script(&nonce, announced).start_with_input().await?;
                (started, announced.is_none().then_some(nonce))
            }
        };

        // If the input does not go through, the script has ended, and its answer says why.
        let send = async move {
            let mut content = stream::iter(head).map(Ok).chain(content);
            let mut bytes = 0_u64;
            while let Some(chunk) = content.try_next().await? {
                if input.write_all(&chunk).await.is_err() {
                    return Ok(None);
                }
                bytes += chunk.len() as u64;
            }
            let seal = seal.map(|nonce| format!("{nonce}{bytes:>32}")).unwrap_or_default();
            let sealed = input.write_all(seal.as_bytes()).await;
            let _ = input.shutdown().await;
            Ok::<_, FileError>(sealed.is_ok().then_some(bytes))
        };
        let (sent, written) = {
            let mut answer = pin!(answer(&mut running));
            tokio::select! {
                biased;
                sent = send => {
                    // Even if the content failed, the script clears up before the caller hears.
                    let written = answer.await;
                    match (sent?, written) {
                        (Some(_), Err(FileError::Link(LinkError::Lost(loss)))) => {
                            return Err(FileError::Unconfirmed { path: self.name(), loss });
                        }
                        (sent, written) => (sent, written?),
                    }
                }
                written = &mut answer => (None, written?),
            }
        };
        let bytes = sent.ok_or_else(|| running.malformed("it came before the content"))?;
        Ok(Written { bytes, ..written })
    }
}

/// Moves the start of `content` to `head`, and tells whether that is all of it. Cancel-safe.
async fn gather(
    content: &mut (impl Stream<Item = Result<Bytes, FileError>> + Unpin),
    head: &mut Vec<Bytes>,
) -> Result<bool, FileError> {
    let mut size = 0;
    while let Some(chunk) = content.try_next().await? {
        let was_full = size > SMALL;
        size += chunk.len();
        head.push(chunk);
        if was_full {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn answer(running: &mut Running) -> Result<Written, FileError> {
    let path = running.field().await?.into();
    let created = !running.field().await?.is_empty();
    let version = Version::parse(&running.field().await?);
    running.finish().await?;
    Ok(Written { path, bytes: 0, created, version })
}

/// Names a staged file, and seals its content.
pub(super) fn nonce() -> String {
    format!("{:032x}", rand::random::<u128>())
}
