//! `cp`, between any two of the workspace and the local machine.
//!
//! A file is a read that feeds a write. A tree is one tar stream, whatever the number of files,
//! which is checked and rewritten on its way through this process.

use std::io::{self, BufWriter, Read, Write};

use bstr::ByteSlice;
use futures::TryStreamExt;
use hopline_route::Writer;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::archive::{self, ArchiveError, Tally};
use super::script::{CHUNK, Running, Script};
use super::write::{Extras, nonce};
use super::{FileError, Files, Range, Reading, Target, WriteOptions, blocking, path, turn};
use crate::ByteString;

/// More than any tar puts after the end of an archive.
const PADDING_LIMIT: u64 = 1 << 20;
const HARMLESS: [&str; 2] = ["file changed as we read it", "socket ignored"];

#[derive(Clone, Debug, Default)]
pub struct CopyOptions {
    pub recursive: bool,
    pub progress: watch::Sender<Progress>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub bytes: u64,
    /// As measured at the start.
    pub total: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Copied {
    /// The absolute path of the copy.
    pub path: ByteString,
    pub files: u64,
    pub bytes: u64,
    pub warnings: Vec<String>,
}

impl Files {
    /// As with `cp`, the copy goes into `to` if that is a folder, and `from/.` is a folder's content.
    pub async fn copy(
        &self,
        from: &[u8],
        to: &[u8],
        options: &CopyOptions,
    ) -> Result<Copied, FileError> {
        let (mut from, mut to) = (self.locate(from).await?, self.locate(to).await?);
        // Such a copy holds one session while it waits for another, so several could starve each other.
        let one_hop = from.authority.is_some() && to.authority.is_some();
        (from.paired, to.paired) = (one_hop, one_hop);
        let _turn = if one_hop { Some(turn::take(&to.with_path("")).await) } else { None };

        let (_, name) = path::split(from.path.strip_suffix(b"/").unwrap_or(&from.path));
        let name = if path::stays_below(name) { name } else { b"" };
        // Before the source takes a session, which whoever has the turn may be waiting for.
        let turn = turn::take(&to).await;
        match from.read(Range::ALL, false).await {
            Ok(reading) => copy_file(reading, &to, name, turn, &options.progress).await,
            Err(FileError::IsAFolder(_)) if options.recursive => {
                drop(turn);
                copy_tree(&from, &to, name, &options.progress).await
            }
            Err(FileError::IsAFolder(path)) => Err(FileError::NotRecursive(path)),
            Err(error) => Err(error),
        }
    }
}

async fn copy_file(
    reading: Reading,
    to: &Target,
    name: &[u8],
    turn: turn::Turn,
    progress: &watch::Sender<Progress>,
) -> Result<Copied, FileError> {
    progress.send_replace(Progress { bytes: 0, total: reading.size });
    let mode = Some(reading.mode & 0o777 & !to.context.umask);
    let content = reading
        .into_stream()
        .inspect_ok(|chunk| progress.send_modify(|it| it.bytes += chunk.len() as u64));
    let extras = Extras { name, mode, turn: Some(turn) };
    let written = to.write(content, &WriteOptions::default(), extras).await?;
    Ok(Copied { path: written.path, files: 1, bytes: written.bytes, warnings: Vec::new() })
}

async fn copy_tree(
    from: &Target,
    to: &Target,
    name: &[u8],
    progress: &watch::Sender<Progress>,
) -> Result<Copied, FileError> {
    let nonce = nonce();
    let (input, mut sink) = Script::new(to)
        .set("nonce", &nonce)
        .set("name", name)
        .code("sealed= announced= expected= mode=")
        .code(include_str!("put.sh"))
        .code(include_str!("unpack.sh"))
        .long()
        .start_with_input()
        .await?;
    let staging = format!(".hopline-{nonce}.d");

    // With the staging folder made first, a copy into itself is sure to meet it in the archive.
    sink.field().await?;

    let relayed = async {
        let mut source = Script::new(from).code(include_str!("pack.sh")).long().start().await?;
        let total = source.field().await?.to_str_lossy().parse().unwrap_or_default();
        progress.send_replace(Progress { bytes: 0, total });

        // The tar library blocks, so it runs on a thread, which is told if this future is dropped.
        let abandoned = CancellationToken::new();
        let _guard = abandoned.clone().drop_guard();
        let (umask, progress) = (to.context.umask, progress.clone());
        blocking(move || relay(source, input, umask, &staging, &progress, &abandoned)).await
    };
    let relayed = relayed.await;

    // Even if the source failed, the script clears up before the caller hears.
    let answer = async {
        let path = sink.field().await?;
        sink.finish().await.map(|()| path.into())
    };
    let answer = answer.await;
    let (relayed, path) = (relayed?, answer?);
    let (tally, mut warnings) = relayed.ok_or_else(|| FileError::Incomplete(to.name()))?;
    warnings.extend(tally.skipped.iter().map(|name| format!("{name}: skipped, a device or FIFO")));
    Ok(Copied { path, files: tally.files, bytes: tally.bytes, warnings })
}

/// Passes the archive on, and marks it complete if the source succeeded. Returns the source's
/// warnings too, or nothing if the stream broke for a reason that the sink will have to give.
fn relay(
    mut source: Running,
    sink: Writer,
    umask: u32,
    staging: &str,
    progress: &watch::Sender<Progress>,
    abandoned: &CancellationToken,
) -> Result<Option<(Tally, Vec<String>)>, FileError> {
    let mut output = tar::Builder::new(BufWriter::with_capacity(CHUNK, Bridge(sink, abandoned)));
    let rewritten = {
        let mut input = Bridge(&mut source.output, abandoned);
        let report = |bytes| progress.send_modify(|it| it.bytes = bytes);
        archive::rewrite(&mut input, &mut output, umask, staging, report).and_then(|tally| {
            io::copy(&mut input.take(PADDING_LIMIT), &mut io::sink())?;
            Ok(tally)
        })
    };

    // GNU tar exits with 1 for a log that grows while it is read. What it read is still good.
    let live = |status, complaints: &[String]| {
        let harmless = |line: &String| HARMLESS.iter().any(|end| line.ends_with(end));
        status == 1 && !complaints.is_empty() && complaints.iter().all(harmless)
    };
    let ended = wait(source.finish_if(live), abandoned);
    match (rewritten, ended) {
        (Ok(tally), Ok(Ok(warnings))) => {
            let sent = archive::complete(&mut output).and_then(|()| output.get_mut().flush());
            Ok(sent.is_ok().then_some((tally, warnings)))
        }
        // A source that failed explains a bad archive better than the archive does.
        (_, Ok(Err(error))) if !matches!(error, FileError::Malformed { .. }) => Err(error),
        (Ok(_), Ok(Err(error))) => Err(error),
        (_, Err(_)) | (Err(ArchiveError::Io(_)), _) => Ok(None),
        (Err(ArchiveError::HoldsItself), _) => Err(FileError::IntoItself(source.target.name())),
        (Err(refusal), _) => Err(source.malformed(refusal)),
    }
}

/// Blocks on `work`, unless the copy is abandoned.
fn wait<T>(work: impl Future<Output = T>, abandoned: &CancellationToken) -> io::Result<T> {
    let done = Handle::current().block_on(abandoned.run_until_cancelled(work));
    done.ok_or_else(|| io::Error::other("the copy was abandoned"))
}

/// A stream for blocking code.
struct Bridge<'a, S>(S, &'a CancellationToken);

impl<S: AsyncRead + Unpin> Read for Bridge<'_, S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        wait(self.0.read(buffer), self.1)?
    }
}

impl<S: AsyncWrite + Unpin> Write for Bridge<'_, S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        wait(self.0.write(bytes), self.1)?
    }

    fn flush(&mut self) -> io::Result<()> {
        wait(self.0.flush(), self.1)?
    }
}
