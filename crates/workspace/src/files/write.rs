//! `write`: a stream becomes a file's content, all of it or none. put.sh says how.
//!
//! The host cannot tell the end of the content from a cut link, so a random seal follows the
//! content, and only a sealed one is used. A write that fails or is dropped sends no seal.

use std::pin::pin;

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use hopline_route::LinkError;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use super::script::{Running, Script};
use super::turn::{self, Turn};
use super::{FileError, Files, Target, Version};
use crate::ByteString;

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
        let nonce = nonce();
        let (mut input, mut running) = Script::new(self)
            .set("nonce", &nonce)
            .flag("sealed", true)
            .set("expected", expected.unwrap_or_default())
            .flag("versioned", options.versioned)
            .set("name", extras.name)
            .set("mode", extras.mode.map(|mode| format!("{mode:o}")).unwrap_or_default())
            .code(include_str!("put.sh"))
            .code(include_str!("write.sh"))
            .start_with_input()
            .await?;

        // If the input does not go through, the script has ended, and its answer says why.
        let send = async move {
            let mut content = pin!(content);
            let mut bytes = 0_u64;
            while let Some(chunk) = content.try_next().await? {
                if input.write_all(&chunk).await.is_err() {
                    return Ok(None);
                }
                bytes += chunk.len() as u64;
            }
            let turn = match extras.turn {
                Some(turn) => turn,
                None => turn::take(self).await,
            };
            let sealed = input.write_all(format!("{nonce}{bytes:>32}").as_bytes()).await;
            let _ = input.shutdown().await;
            Ok::<_, FileError>(sealed.is_ok().then_some((bytes, turn)))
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
        let (bytes, _turn) = sent.ok_or_else(|| running.malformed("it came before the content"))?;
        Ok(Written { bytes, ..written })
    }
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
