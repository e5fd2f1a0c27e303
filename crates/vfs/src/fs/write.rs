//! Writing.
//!
//! A write is sent at once and returns before the server has answered; nothing waits here to be
//! sent later. The first error sticks to the open file, and fails every later write, `fsync` and
//! `close`. Those two return only when the server has acknowledged everything before them.

use std::sync::Arc;

use fuser::Errno;
use rustix::fs::OFlags;
use tokio::sync::{Mutex, watch};

use super::open::OpenFile;
use super::{Fs, Result};
use crate::SftpError;
use crate::errno::{Attempt, explain};
use crate::nodes::Ino;
use crate::sftp::OpenFlags;

/// A sequential run of this length is likely to go on.
const LONG_WRITE: u64 = 512 << 10;

#[derive(Default)]
pub struct WriteBehind {
    run: Mutex<Run>,
    progress: watch::Sender<Progress>,
}

/// The present run of sequential writes.
#[derive(Default)]
struct Run {
    end: u64,
    length: u64,
}

#[derive(Default)]
struct Progress {
    in_flight: usize,
    /// Of those, on spare sessions, where nothing on the main one is in order with them.
    astray: usize,
    error: Option<SftpError>,
}

impl WriteBehind {
    async fn until(&self, done: impl Fn(&Progress) -> bool) {
        let _ = self.progress.subscribe().wait_for(done).await;
    }

    fn error(&self) -> Option<SftpError> {
        self.progress.borrow().error.clone()
    }
}

impl Fs {
    pub async fn write(&self, handle: u64, offset: u64, data: &[u8], flags: OFlags) -> Result<()> {
        let file = self.with(|state, _| state.file(handle))?;
        let (main, remote, writing) = (file.handle.get().await?, &file.remote, &file.writing);
        self.settle(file.ino, Some(&file)).await;
        let mut run = writing.run.lock().await;
        let is_alone = self.with(|state, _| {
            let writers = state.files_of(file.ino).iter().filter(|file| file.is_writable());
            Ok(writers.count() == 1)
        })?;
        // Writes on different sessions are in no order, so they must not overlap.
        if offset != run.end || !is_alone {
            file.lanes.close();
            writing.until(|progress| progress.astray == 0).await;
            run.length = 0;
        }
        if run.length >= LONG_WRITE && !file.is_virtual && !file.flags.contains(OpenFlags::APPEND) {
            let state = self.state.lock();
            file.lanes.open(remote, || state.nodes.path(file.ino));
        }
        file.lanes.verify(&main).await;
        remote.up.room().await;
        self.report(&file).await?;

        let has_reader = self.with(|state, _| {
            let chunk = remote.sftp.chunk().min(remote.up.chunk());
            let chunk = data.len().div_ceil(data.len().div_ceil(chunk).max(1)).max(1);
            for (part, at) in data.chunks(chunk).zip((offset..).step_by(chunk)) {
                let lane = file.lanes.next();
                let (astray, lane) = (usize::from(lane.is_some()), lane.as_ref().unwrap_or(&main));
                let sent = remote.up.track(part.len(), remote.round_trip(), lane.write(at, part));
                let progress = writing.progress.clone();
                progress.send_modify(|p| {
                    (p.in_flight, p.astray) = (p.in_flight + 1, p.astray + astray)
                });
                tokio::spawn(async move {
                    let error = sent.await.err();
                    progress.send_modify(|p| {
                        (p.in_flight, p.astray) = (p.in_flight - 1, p.astray - astray);
                        p.error = p.error.take().or(error);
                    });
                });
            }
            state.wrote(file.ino);
            Ok(state.files_of(file.ino).iter().any(|file| !file.is_direct()))
        })?;
        (run.end, run.length) = (offset + data.len() as u64, run.length + data.len() as u64);
        drop(run);
        // Older kernels leave a reader's pages as they are after a direct write.
        if file.is_direct()
            && has_reader
            && let Some(dropped) = self.drop_pages(vec![file.ino])
        {
            let _ = dropped.await;
        }
        // The kernel follows only a write through its pages with an `fsync` of its own.
        if file.is_direct() && flags.intersects(OFlags::SYNC) {
            self.fsync(handle).await?;
        }
        Ok(())
    }

    pub async fn flush(&self, handle: u64) -> Result<()> {
        let (file, is_written) = self.with(|state, _| {
            let file = state.file(handle)?;
            Ok((file.clone(), state.is_written(file.ino)))
        })?;
        if !file.is_writable() {
            return Ok(());
        }
        // On the same session as the writes, the new attributes cost no round trip of their own.
        if is_written && file.writing.progress.borrow().astray == 0 {
            self.check_open(file.ino).await?;
        }
        {
            let _no_new_writes = file.writing.run.lock().await;
            file.writing.until(|progress| progress.in_flight == 0).await;
        }
        self.report(&file).await
    }

    pub async fn fsync(&self, handle: u64) -> Result<()> {
        let file = self.with(|state, _| state.file(handle))?;
        self.settle(file.ino, None).await;
        let synced = file.handle.get().await?.sync();
        self.flush(handle).await?;
        match synced.await {
            // What `fsync(2)` says of a file that cannot be synced, which programs put up with.
            Err(SftpError::Unsupported) => Err(Errno::EINVAL),
            synced => Ok(synced?),
        }
    }

    /// Waits until the next request on the main session will see every write to the node so far.
    pub(super) async fn settle(&self, ino: Ino, except: Option<&Arc<OpenFile>>) {
        let unsettled: Vec<_> = (self.state.lock().files_of(ino).iter())
            .filter(|file| except.is_none_or(|except| !Arc::ptr_eq(file, except)))
            .filter(|file| file.writing.progress.borrow().astray > 0)
            .cloned()
            .collect();
        for file in unsettled {
            let _no_new_writes = file.writing.run.lock().await;
            file.writing.until(|progress| progress.astray == 0).await;
        }
    }

    async fn report(&self, file: &OpenFile) -> Result<()> {
        let Some(error) = file.writing.error() else { return Ok(()) };
        let path = self.state.lock().nodes.path(file.ino);
        Err(match path {
            Some(path) => explain(&file.remote.sftp, error, Attempt::Write, &path).await,
            None => error.into(),
        })
    }
}
