//! `read`: a file, or a range of it, as a stream. Only the range crosses the link.
//!
//! A small range is fetched whole, by a short script. One that proves larger is asked for again,
//! by a long one, which its reader may stall.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use bstr::ByteSlice;
use bytes::{Bytes, BytesMut};
use futures::Stream;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;

use super::script::{CHUNK, Running, SMALL, Script};
use super::{FileError, Files, Target};

/// How long a file of the kernel, such as `/proc/kmsg`, may keep a reader waiting.
const PATIENCE: Duration = Duration::from_secs(5);

/// Beyond any file, and small enough for a shell to add two of them.
const FAR: u64 = 1 << 61;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Range {
    Bytes { skip: u64, count: Option<u64> },
    Lines { skip: u64, count: Option<u64> },
    LastLines(u64),
}

impl Range {
    pub const ALL: Self = Self::Bytes { skip: 0, count: None };
}

/// Stands for the state of a whole file. A write or an edit can be held to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version(pub String);

impl Version {
    /// From what `version` in prelude.sh prints; put.sh spells it the same way.
    pub(super) fn parse(field: &[u8]) -> Option<Self> {
        let words = field.get(..64).unwrap_or(field).fields_with(|c| !c.is_ascii_hexdigit());
        let text = bstr::join("-", words).to_str_lossy().into_owned();
        (!text.is_empty()).then_some(Self(text))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// An open file. The content is whole only if [`next`](Self::next) ends without an error.
pub struct Reading {
    /// Of the whole file. The kernel's own files claim 0, or one page.
    pub size: u64,
    pub mode: u32,
    pub version: Option<Version>,
    may_block: bool,
    fetched: VecDeque<Result<Bytes, FileError>>,
    /// Until all is fetched.
    running: Option<Running>,
}

impl Files {
    /// With `versioned`, the host also works out the file's [`Version`].
    pub async fn read(
        &self,
        path: &[u8],
        range: Range,
        versioned: bool,
    ) -> Result<Reading, FileError> {
        self.locate(path).await?.read(range, versioned).await
    }
}

impl Target {
    pub(super) async fn read(&self, range: Range, versioned: bool) -> Result<Reading, FileError> {
        if let Some(reading) = self.read_small(range, versioned).await? {
            return Ok(reading);
        }
        Reading::start(self.reader(range, versioned, None).long(), versioned).await
    }

    /// The whole file, for a caller that takes a bounded amount and never pauses.
    pub(super) async fn read_promptly(&self, versioned: bool) -> Result<Reading, FileError> {
        Reading::start(self.reader(Range::ALL, versioned, None), versioned).await
    }

    /// Nothing if the range is not small. Either way, its session is given back.
    async fn read_small(
        &self,
        range: Range,
        versioned: bool,
    ) -> Result<Option<Reading>, FileError> {
        let most = match range {
            Range::Bytes { skip, count } if count.is_none_or(|count| count > SMALL as u64) => {
                Some(skip.min(FAR) + SMALL as u64)
            }
            _ => None,
        };
        let mut running = self.reader(range, versioned, most).start().await?;
        let header = running.field().await?;
        if header.is_empty() {
            return Ok(None);
        }
        let mut reading = Reading::new(&header, running, versioned).await?;
        let mut length = 0;
        while let Some(chunk) = reading.fetch().await.transpose() {
            let failed = chunk.is_err();
            length += chunk.as_ref().map_or(0, Bytes::len);
            // A copy, since each chunk has room for far more than it may hold.
            reading.fetched.push_back(chunk.map(|chunk| Bytes::copy_from_slice(&chunk)));
            if failed {
                break;
            } else if length > SMALL {
                return Ok(None);
            }
        }
        Ok(Some(Reading { running: None, ..reading }))
    }

    fn reader(&self, range: Range, versioned: bool, most: Option<u64>) -> Script<'_> {
        let (unit, skip, count) = match range {
            Range::Bytes { skip, count } => ("bytes", skip, count),
            Range::Lines { skip, count } => ("lines", skip, count),
            Range::LastLines(count) => ("last", 0, Some(count)),
        };
        Script::new(self)
            .set("range", unit)
            .set("skip", skip.min(FAR).to_string())
            .set("count", count.map(|count| count.min(FAR).to_string()).unwrap_or_default())
            .flag("versioned", versioned)
            .set("most", most.map(|most| most.to_string()).unwrap_or_default())
            .code(include_str!("read.sh"))
    }
}

fn parse_header(field: &[u8]) -> Option<(u64, u64, u32)> {
    let mut words = field.to_str().ok()?.split_whitespace();
    let (size, blocks) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
    Some((size, blocks, u32::from_str_radix(words.next()?, 8).ok()?))
}

impl Reading {
    async fn start(script: Script<'_>, versioned: bool) -> Result<Self, FileError> {
        let mut running = script.start().await?;
        Self::new(&running.field().await?, running, versioned).await
    }

    async fn new(header: &[u8], mut running: Running, versioned: bool) -> Result<Self, FileError> {
        let (size, blocks, mode) =
            parse_header(header).ok_or_else(|| running.malformed("it has no size"))?;
        let version = Version::parse(&running.field().await?);
        if versioned && version.is_none() {
            return Err(running.malformed("it has no version"));
        }
        let may_block = blocks == 0 && size <= 64 << 10;
        Ok(Self {
            size,
            mode,
            version,
            may_block,
            fetched: VecDeque::new(),
            running: Some(running),
        })
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>, FileError> {
        match self.fetched.pop_front() {
            Some(chunk) => chunk.map(Some),
            None => self.fetch().await,
        }
    }

    async fn fetch(&mut self) -> Result<Option<Bytes>, FileError> {
        let Some(running) = &mut self.running else { return Ok(None) };
        let mut chunk = BytesMut::with_capacity(CHUNK);
        let read = running.output.read_buf(&mut chunk);
        let read = if self.may_block {
            tokio::time::timeout(PATIENCE, read).await
        } else {
            Ok(read.await)
        };
        match read {
            Err(_) => Err(FileError::Blocks(running.target.name())),
            Ok(Err(error)) => Err(running.broken(error)),
            Ok(Ok(0)) => running.finish().await.map(|()| None),
            Ok(Ok(_)) => Ok(Some(chunk.freeze())),
        }
    }

    pub fn into_stream(self) -> impl Stream<Item = Result<Bytes, FileError>> + Send {
        futures::stream::try_unfold(self, |mut reading| async {
            Ok(reading.next().await?.map(|chunk| (chunk, reading)))
        })
    }

    /// Everything, unless that is more than `limit` bytes.
    pub async fn collect(&mut self, limit: usize) -> Result<Option<Vec<u8>>, FileError> {
        let mut content = Vec::new();
        while let Some(chunk) = self.next().await? {
            if content.len() + chunk.len() > limit {
                return Ok(None);
            }
            content.extend_from_slice(&chunk);
        }
        Ok(Some(content))
    }
}

#[cfg(test)]
mod tests {
    use hopline_route::{Context, Link};

    use super::*;

    /// The real ones, such as `/proc/kmsg`, are for root, and reading them takes what they hold.
    #[tokio::test]
    async fn a_file_of_the_kernel_that_waits_for_data_is_given_up() {
        let context =
            Context { link: Link::local(), cwd: b"/".into(), env: Default::default(), umask: 0 };
        let target =
            Target { context, authority: None, path: "/proc/version".into(), paired: false };
        let mut reading = target.read_promptly(false).await.unwrap();
        reading.running = Some(Script::new(&target).code("read -r _").start().await.unwrap());
        assert!(matches!(reading.next().await, Err(FileError::Blocks(_))));
    }
}
