//! Adapts the kernel's calls to [`Fs`], and decides nothing about files.
//!
//! A request is first polled on the thread that read it, so one that the cache can answer costs no
//! change of thread. One that has to wait moves to the runtime, and holds up no other.

mod convert;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, IoSlice};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fuser::{
    AccessFlags, Errno, FileHandle, FileType, Filesystem, FopenFlags, Generation, INodeNo,
    InitFlags, KernelConfig, LockOwner, Mode, OpenFlags, Owner, RenameFlags, ReplyAttr,
    ReplyCreate, ReplyData, ReplyDirectory, ReplyEmpty, ReplyEntry, ReplyOpen, ReplyStatfs,
    ReplyWrite, Request, RequestId, SecurityContext, SetAttr, WriteFlags,
};
use futures::FutureExt;
use parking_lot::Mutex;
use rustix::fs::OFlags;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use self::convert::{bits, file_attr, kind, open_flags, place, seconds};
use crate::fs::{Found, Fs, NewAttrs, Result};

/// The kernel interrupts a call for any signal with a handler, and most programs do not expect
/// `EINTR` from a disk. So a call is given up only once the server has been silent for this long.
const PATIENCE: Duration = Duration::from_secs(1);
const MAX_WRITE: u32 = 1 << 20;
const MAX_BACKGROUND: u16 = 128;

pub struct Adapter {
    fs: Arc<Fs>,
    runtime: Handle,
    /// Dropping a request's sender tells it of an interrupt.
    waiting: Arc<Mutex<HashMap<RequestId, oneshot::Sender<()>>>>,
}

impl Adapter {
    pub fn new(fs: Arc<Fs>) -> Self {
        Self { fs, runtime: Handle::current(), waiting: Arc::default() }
    }

    fn serve<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        request: &Request,
        work: impl FnOnce(Arc<Fs>) -> F,
        reply: impl FnOnce(Result<T>) + Send + 'static,
    ) {
        let _runtime = self.runtime.enter();
        let (fs, work) = (self.fs.clone(), work(self.fs.clone()));
        let mut work = Box::pin(async move {
            fs.revive().await;
            work.await
        });
        if let Some(result) = work.as_mut().now_or_never() {
            return reply(result);
        }
        let (id, (sender, interrupted)) = (request.request_id(), oneshot::channel());
        self.waiting.lock().insert(id, sender);
        let (fs, waiting) = (self.fs.clone(), self.waiting.clone());
        self.runtime.spawn(async move {
            let given_up = async {
                let _ = interrupted.await;
                tokio::time::sleep(PATIENCE).await;
                while fs.silence() < PATIENCE {
                    tokio::time::sleep(PATIENCE / 4).await;
                }
                fs.abandoned();
                Err(Errno::EINTR)
            };
            let result =
                tokio::select! { biased; result = work => result, error = given_up => error };
            waiting.lock().remove(&id);
            reply(result);
        });
    }

    /// How long the kernel may keep what a request that begins now finds.
    fn lease(&self) -> impl FnOnce(&Found) -> Duration + use<> {
        let (fs, epoch) = (self.fs.clone(), self.fs.leases.epoch());
        // A node with several names is reached by the one last looked up, so we must see each.
        move |found| if found.links > 1 { Duration::ZERO } else { fs.leases.grant(epoch) }
    }

    fn entry(&self, reply: ReplyEntry) -> impl FnOnce(Result<Found>) + use<> {
        let lease = self.lease();
        move |result| match result {
            Ok(found) => reply.entry(&lease(&found), &file_attr(&found), Generation(0)),
            Err(errno) => reply.error(errno),
        }
    }

    fn attr(&self, reply: ReplyAttr) -> impl FnOnce(Result<Found>) + use<> {
        let lease = self.lease();
        move |result| match result {
            Ok(found) => reply.attr(&lease(&found), &file_attr(&found)),
            Err(errno) => reply.error(errno),
        }
    }
}

impl Filesystem for Adapter {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        // Each only saves time, so a kernel without it will do.
        let _ = config.add_capabilities(InitFlags::FUSE_ATOMIC_O_TRUNC);
        #[cfg(target_os = "linux")]
        let _ = config.add_capabilities(InitFlags::FUSE_PARALLEL_DIROPS);
        let _ = config.set_max_write(MAX_WRITE);
        let _ = config.set_max_background(MAX_BACKGROUND);
        Ok(())
    }

    fn interrupt(&self, _: &Request, id: RequestId) -> Result<()> {
        self.waiting.lock().remove(&id);
        Ok(())
    }

    fn lookup(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let place = place(parent, name);
        self.serve(request, async move |fs| fs.lookup(place).await, self.entry(reply));
    }

    fn forget(&self, _: &Request, ino: INodeNo, lookups: u64) {
        self.fs.forget(ino.0, lookups);
    }

    fn getattr(&self, request: &Request, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        self.serve(request, async move |fs| fs.getattr(ino.0).await, self.attr(reply));
    }

    fn setattr(
        &self,
        request: &Request,
        ino: INodeNo,
        set: SetAttr,
        handle: Option<FileHandle>,
        _: bool,
        reply: ReplyAttr,
    ) {
        let new = NewAttrs {
            size: set.size,
            permissions: set.mode.map(bits),
            uid: set.uid,
            gid: set.gid,
            atime: set.atime.map(seconds),
            mtime: set.mtime.map(seconds),
        };
        let handle = handle.map(|handle| handle.0);
        self.serve(request, async move |fs| fs.setattr(ino.0, handle, new).await, self.attr(reply));
    }

    fn access(&self, request: &Request, ino: INodeNo, mask: AccessFlags, reply: ReplyEmpty) {
        self.serve(
            request,
            async move |fs| fs.access(ino.0, mask.bits() as u32).await,
            empty(reply),
        );
    }

    fn statfs(&self, request: &Request, ino: INodeNo, reply: ReplyStatfs) {
        self.serve(
            request,
            async move |fs| fs.statfs(ino.0).await,
            |result| match result {
                Ok(disk) => reply.statfs(
                    disk.blocks,
                    disk.blocks_free,
                    disk.blocks_avail,
                    disk.inodes,
                    disk.inodes_free,
                    disk.block_size as u32,
                    disk.name_max as u32,
                    disk.fragment_size as u32,
                ),
                Err(errno) => reply.error(errno),
            },
        );
    }

    fn readlink(&self, request: &Request, ino: INodeNo, reply: ReplyData) {
        self.serve(
            request,
            async move |fs| fs.readlink(ino.0).await,
            |result| match result {
                // The kernel leaves a longer reply unanswered.
                Ok(target) if target.len() > 4095 => reply.error(Errno::ENAMETOOLONG),
                Ok(target) => reply.data(&target),
                Err(errno) => reply.error(errno),
            },
        );
    }

    fn mknod(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        kind: FileType,
        mode: Mode,
        _: Mode,
        _: u32,
        _: Owner,
        _: &[SecurityContext<'_>],
        reply: ReplyEntry,
    ) {
        if kind != FileType::RegularFile {
            return reply.error(Errno::EPERM);
        }
        let place = place(parent, name);
        let create = async move |fs: Arc<Fs>| {
            let (found, handle, _) =
                fs.create(place, OFlags::WRONLY | OFlags::EXCL, bits(mode)).await?;
            fs.release(found.ino, handle);
            Ok(found)
        };
        self.serve(request, create, self.entry(reply));
    }

    fn mkdir(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: Mode,
        _: Mode,
        _: Owner,
        _: &[SecurityContext<'_>],
        reply: ReplyEntry,
    ) {
        let place = place(parent, name);
        self.serve(request, async move |fs| fs.mkdir(place, bits(mode)).await, self.entry(reply));
    }

    fn symlink(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        target: &Path,
        _: Owner,
        _: &[SecurityContext<'_>],
        reply: ReplyEntry,
    ) {
        let (place, target) = (place(parent, name), target.as_os_str().as_bytes().to_vec());
        self.serve(request, async move |fs| fs.symlink(place, &target).await, self.entry(reply));
    }

    fn link(
        &self,
        request: &Request,
        ino: INodeNo,
        parent: INodeNo,
        name: &OsStr,
        reply: ReplyEntry,
    ) {
        let place = place(parent, name);
        self.serve(request, async move |fs| fs.link(ino.0, place).await, self.entry(reply));
    }

    fn unlink(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let place = place(parent, name);
        self.serve(request, async move |fs| fs.unlink(place).await, empty(reply));
    }

    fn rmdir(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let place = place(parent, name);
        self.serve(request, async move |fs| fs.rmdir(place).await, empty(reply));
    }

    fn rename(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        new_parent: INodeNo,
        new_name: &OsStr,
        flags: RenameFlags,
        _: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        if !flags.is_empty() {
            return reply.error(Errno::EINVAL);
        }
        let (from, to) = (place(parent, name), place(new_parent, new_name));
        self.serve(request, async move |fs| fs.rename(from, to).await, empty(reply));
    }

    fn create(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        mode: Mode,
        _: Mode,
        flags: OpenFlags,
        _: bool,
        _: Owner,
        _: &[SecurityContext<'_>],
        reply: ReplyCreate,
    ) {
        let (place, lease) = (place(parent, name), self.lease());
        let create = async move |fs: Arc<Fs>| fs.create(place, open_flags(flags), bits(mode)).await;
        self.serve(request, create, |result| match result {
            Ok((found, handle, flags)) => {
                reply.created(
                    &lease(&found),
                    &file_attr(&found),
                    Generation(0),
                    FileHandle(handle),
                    flags,
                );
            }
            Err(errno) => reply.error(errno),
        });
    }

    fn open(&self, request: &Request, ino: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        self.serve(request, async move |fs| fs.open(ino.0, open_flags(flags)).await, opened(reply));
    }

    fn read(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        length: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        self.serve(
            request,
            async move |fs| fs.read(handle.0, offset, length).await,
            |result| match result {
                Ok(parts) => reply.data_vectored(
                    &parts.iter().map(|part| IoSlice::new(part)).collect::<Vec<_>>(),
                ),
                Err(errno) => reply.error(errno),
            },
        );
    }

    fn write(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        data: &[u8],
        _: WriteFlags,
        flags: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        let (length, data) = (data.len() as u32, data.to_vec());
        self.serve(
            request,
            async move |fs| fs.write(handle.0, offset, &data, open_flags(flags)).await,
            move |result| match result {
                Ok(()) => reply.written(length),
                Err(errno) => reply.error(errno),
            },
        );
    }

    fn flush(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        _: LockOwner,
        reply: ReplyEmpty,
    ) {
        self.serve(request, async move |fs| fs.flush(handle.0).await, empty(reply));
    }

    fn fsync(&self, request: &Request, _: INodeNo, handle: FileHandle, _: bool, reply: ReplyEmpty) {
        self.serve(request, async move |fs| fs.fsync(handle.0).await, empty(reply));
    }

    fn release(
        &self,
        _: &Request,
        ino: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        let _runtime = self.runtime.enter();
        self.fs.release(ino.0, handle.0);
        reply.ok();
    }

    fn opendir(&self, request: &Request, ino: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        let open = async move |fs: Arc<Fs>| Ok((fs.opendir(ino.0).await?, FopenFlags::empty()));
        self.serve(request, open, opened(reply));
    }

    fn readdir(
        &self,
        request: &Request,
        ino: INodeNo,
        handle: FileHandle,
        offset: u64,
        mut reply: ReplyDirectory,
    ) {
        let (fs, mut next) = (self.fs.clone(), offset);
        let read = async move |fs: Arc<Fs>| fs.readdir(ino.0, handle.0, offset).await;
        self.serve(request, read, move |result| match result {
            Ok(listing) => {
                fs.entries(ino.0, &listing, offset, |ino, name, attrs| {
                    next += 1;
                    reply.add(INodeNo(ino), next, kind(attrs), OsStr::from_bytes(name))
                });
                reply.ok();
            }
            Err(errno) => reply.error(errno),
        });
    }

    fn releasedir(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        reply: ReplyEmpty,
    ) {
        self.fs.releasedir(handle.0);
        reply.ok();
    }
}

fn empty(reply: ReplyEmpty) -> impl FnOnce(Result<()>) {
    |result| match result {
        Ok(()) => reply.ok(),
        Err(errno) => reply.error(errno),
    }
}

fn opened(reply: ReplyOpen) -> impl FnOnce(Result<(u64, FopenFlags)>) {
    |result| match result {
        Ok((handle, flags)) => reply.opened(FileHandle(handle), flags),
        Err(errno) => reply.error(errno),
    }
}
