//! Open files.
//!
//! Every open file has a handle on the server, so it stays the same file when its name is removed
//! or replaced. When the content is already here, `open` does not wait for that handle.

use std::sync::Arc;
use std::time::Instant;

use fuser::{Errno, FopenFlags};
use futures::FutureExt;
use parking_lot::Mutex;
use rustix::fs::OFlags;

use super::fetch::read_whole;
use super::lanes::Lanes;
use super::read::ReadAhead;
use super::write::WriteBehind;
use super::{Found, Fs, Remote, Result, State};
use crate::SftpError;
use crate::answer::Answer;
use crate::cache::{Content, SMALL_FILE};
use crate::errno::{Attempt, explain};
use crate::nodes::{Ino, Place};
use crate::path::RemotePath;
use crate::sftp::{Attrs, File, OpenFlags};

/// Regular files whose reads wait for the next event. The server would answer nothing meanwhile.
const ENDLESS: [&[u8]; 3] = [b"kmsg", b"trace_pipe", b"trace_pipe_raw"];

pub struct OpenFile {
    pub ino: Ino,
    pub flags: OpenFlags,
    pub is_virtual: bool,
    pub remote: Arc<Remote>,
    pub handle: Answer<Arc<File>>,
    pub reading: Mutex<ReadAhead>,
    pub writing: WriteBehind,
    pub lanes: Lanes,
}

/// What the open files of one node share.
#[derive(Default)]
pub struct OpenNode {
    /// Counts those of a lost link too.
    count: usize,
    files: Vec<Arc<OpenFile>>,
    /// The attributes are out of date while these two differ.
    writes: u64,
    writes_seen: u64,
    /// When the oldest data that the kernel may hold came from the host.
    pub oldest_page: Option<Instant>,
}

impl OpenFile {
    pub fn is_writable(&self) -> bool {
        self.flags.contains(OpenFlags::WRITE)
    }

    /// Whether it bypasses the kernel's pages. The kernel knows neither a virtual file's size nor
    /// where an append will land, and what is only written would fill the pages for nothing.
    pub fn is_direct(&self) -> bool {
        self.is_virtual
            || self.flags.contains(OpenFlags::APPEND)
            || !self.flags.contains(OpenFlags::READ)
    }

    pub fn forget_data(&self) {
        self.reading.lock().clear();
    }

    /// Lets go of what is no longer in use, and says whether anything is left.
    pub fn sweep(&self, now: Instant) -> bool {
        self.reading.lock().sweep(now) | self.lanes.sweep(now)
    }
}

impl OpenNode {
    pub fn disconnect(&mut self) {
        self.files.clear();
    }

    pub fn holds_data_from(&mut self, time: Instant) {
        self.oldest_page = Some(self.oldest_page.map_or(time, |oldest| oldest.min(time)));
    }
}

impl State {
    pub(super) fn file(&self, handle: u64) -> Result<Arc<OpenFile>> {
        self.files.get(&handle).cloned().ok_or(Errno::ESTALE)
    }

    pub(super) fn files_of(&self, ino: Ino) -> &[Arc<OpenFile>] {
        self.open_nodes.get(&ino).map_or(&[], |node| &node.files)
    }

    pub(super) fn newest_file(&self, ino: Ino) -> Option<Arc<OpenFile>> {
        self.files_of(ino).last().cloned()
    }

    pub(super) fn has_writer(&self, ino: Ino) -> bool {
        self.files_of(ino).iter().any(|file| file.is_writable())
    }

    pub(super) fn is_written(&self, ino: Ino) -> bool {
        self.open_nodes.get(&ino).is_some_and(|node| node.writes != node.writes_seen)
    }

    /// Takes in newer attributes. Data from before a change would contradict them.
    pub(super) fn update(&mut self, ino: Ino, attrs: Attrs) {
        if self.nodes.get(ino).is_some_and(|node| !node.attrs.agrees_with(&attrs)) {
            self.files_of(ino).iter().for_each(|file| file.forget_data());
        }
        self.nodes.update(ino, attrs);
    }

    /// Follows a request that changes a node which may be open.
    pub(super) fn wrote(&mut self, ino: Ino) {
        if let Some(node) = self.open_nodes.get_mut(&ino) {
            node.writes += 1;
            node.holds_data_from(Instant::now());
            node.files.iter().for_each(|file| file.forget_data());
        }
    }

    fn register(&mut self, ino: Ino, opening: Opening) -> (u64, FopenFlags) {
        let Opening { remote, path, flags, handle, content } = opening;
        let file = Arc::new(OpenFile {
            ino,
            flags,
            is_virtual: path.is_virtual(),
            remote,
            handle,
            reading: Mutex::new(ReadAhead::new(content.filter(|_| !self.has_writer(ino)))),
            writing: WriteBehind::default(),
            lanes: Lanes::default(),
        });
        let mut kernel = FopenFlags::empty();
        kernel.set(FopenFlags::FOPEN_NOFLUSH, !file.is_writable());
        kernel.set(FopenFlags::FOPEN_DIRECT_IO, file.is_direct());
        let (number, node) = (self.new_handle(), self.open_nodes.entry(ino).or_default());
        node.count += 1;
        node.files.push(file.clone());
        self.files.insert(number, file);
        (number, kernel)
    }
}

/// A file whose `open` has been sent.
struct Opening {
    remote: Arc<Remote>,
    path: RemotePath,
    flags: OpenFlags,
    handle: Answer<Arc<File>>,
    content: Option<Content>,
}

impl Opening {
    fn send(
        remote: &Arc<Remote>,
        path: RemotePath,
        flags: OpenFlags,
        permissions: u32,
    ) -> Result<Self> {
        if path.is_virtual() && ENDLESS.contains(&path.name()) {
            return Err(Errno::ENOTSUP);
        }
        let handle =
            Answer::of(remote.sftp.open(&path, flags, permissions).map(|file| file.map(Arc::new)));
        Ok(Self { remote: remote.clone(), path, flags, handle, content: None })
    }

    async fn succeeded(&self) -> Result<()> {
        let Err(error) = self.handle.get().await else { return Ok(()) };
        let attempt = match self.flags {
            flags if flags.contains(OpenFlags::EXCLUDE) => Attempt::Create,
            flags if flags.contains(OpenFlags::WRITE) => Attempt::Write,
            _ => return Err(error.into()),
        };
        Err(explain(&self.remote.sftp, error, attempt, &self.path).await)
    }
}

impl Fs {
    pub async fn create(
        &self,
        place: Place,
        flags: OFlags,
        permissions: u32,
    ) -> Result<(Found, u64, FopenFlags)> {
        let opening = self.with(|state, remote| {
            let flags = sftp_flags(flags | OFlags::CREATE);
            let opening = Opening::send(remote, state.path_of(&place)?, flags, permissions)?;
            state.renamed(remote, &opening.path);
            Ok(opening)
        })?;
        opening.succeeded().await?;
        let found = self.enter(place).await?;
        if !found.attrs.is_file() {
            // Something else took the name since it was looked up. The kernel looks again.
            self.forget(found.ino, 1);
            return Err(Errno::ESTALE);
        }
        let (handle, kernel) = self.with(|state, _| Ok(state.register(found.ino, opening)))?;
        Ok((found, handle, kernel))
    }

    pub async fn open(self: &Arc<Self>, ino: Ino, flags: OFlags) -> Result<(u64, FopenFlags)> {
        let flags = sftp_flags(flags - OFlags::CREATE - OFlags::EXCL);
        self.settle(ino, None).await;
        let (opening, told, current) = self.with(|state, remote| {
            let told = state.nodes.get(ino).ok_or(Errno::ESTALE)?.attrs;
            let mut opening = Opening::send(remote, state.path(ino)?, flags, 0)?;
            if flags.intersects(OpenFlags::WRITE | OpenFlags::TRUNCATE) {
                state.wrote(ino);
                state.changed(remote, ino);
            } else if self.open_to_read(state, ino, told, &mut opening) {
                return Ok((opening, told, None));
            }
            let current = state.attrs(remote, &opening.path);
            Ok((opening, told, Some(current)))
        })?;

        if let (None, Some(content)) = (&current, &opening.content)
            && content.bytes.get().await.is_ok()
            && let Ok(turn) = opening.remote.background_opens.clone().try_acquire_owned()
        {
            let handle = opening.handle.clone();
            tokio::spawn(async move { (handle.get().await.is_ok(), turn).0 });
            return self.with(|state, _| Ok(state.register(ino, opening)));
        }
        let current = match current {
            Some(current) => current,
            None => self.with(|state, remote| Ok(state.ask_attrs(remote, &opening.path)))?,
        };
        // If the name has gone, the kernel is to look again: it may have been asked to create it.
        let look_again = |errno| if errno == Errno::ENOENT { Errno::ESTALE } else { errno };
        opening.succeeded().await.map_err(look_again)?;
        // The kernel would cut newer content to the size that it was told.
        if let Ok(attrs) = current.get().await
            && attrs.is_file()
            && !attrs.agrees_with(&told)
        {
            self.state.lock().update(ino, attrs);
            self.drop_attrs(ino);
        }
        self.with(|state, _| Ok(state.register(ino, opening)))
    }

    /// Finds or asks for a small file's content, and says whether it was found.
    fn open_to_read(
        self: &Arc<Self>,
        state: &mut State,
        ino: Ino,
        attrs: Attrs,
        opening: &mut Opening,
    ) -> bool {
        let (Opening { remote, path, handle, content, .. }, now) = (opening, Instant::now());
        let fetches = state.prefetch.opened(&state.cache, path, attrs, now);
        let is_cacheable = attrs.size <= SMALL_FILE && !path.is_virtual() && !state.has_writer(ino);
        let cached =
            state.cache.content(path, now).filter(|c| is_cacheable && c.attrs.agrees_with(&attrs));
        *content = cached.cloned();
        let was_found = content.is_some();
        if !was_found {
            state.ask_attrs(remote, path);
        }
        if !was_found && is_cacheable {
            let (remote, handle) = (remote.clone(), handle.clone());
            let bytes = async move { read_whole(&remote, &*handle.get().await?, attrs).await };
            *content = Some(state.keep_content(path.clone(), attrs, bytes));
        }
        self.fetch(state, remote, fetches);
        was_found
    }

    pub fn release(&self, ino: Ino, handle: u64) {
        // A mapping may have written since the last flush.
        let _ = self.with(|state, remote| {
            if state.is_written(ino) {
                state.changed(remote, ino);
            }
            Ok(())
        });
        let mut state = self.state.lock();
        let file = state.files.remove(&handle);
        let Some(node) = state.open_nodes.get_mut(&ino) else { return };
        node.files.retain(|other| file.as_ref().is_none_or(|file| !Arc::ptr_eq(file, other)));
        node.count -= 1;
        if node.count == 0 {
            state.open_nodes.remove(&ino);
        }
    }

    /// If the node is open, brings its attributes up to date through its handle, and takes its
    /// name away if that now leads to another file. Says whether it did.
    pub(super) async fn check_open(&self, ino: Ino) -> Result<bool> {
        let (file, writes, is_current) = self.with(|state, _| {
            let Some(file) = state.newest_file(ino) else { return Ok((None, 0, false)) };
            let named =
                state.nodes.path(ino).and_then(|path| state.cache.attrs(&path, Instant::now()));
            let both = named.as_ref().and_then(Answer::value).zip(state.nodes.get(ino));
            let is_current = both.is_some_and(|(named, node)| named.agrees_with(&node.attrs));
            let writes = state.open_nodes.get(&ino).map_or(0, |node| node.writes);
            Ok((Some(file), writes, is_current && !state.is_written(ino)))
        })?;
        let Some(file) = file else { return Ok(false) };
        if is_current {
            return Ok(true);
        }
        self.settle(ino, None).await;
        let Ok(handle) = file.handle.get().await else { return Ok(false) };
        let (before, named, after) = self.with(|state, remote| {
            let before = handle.stat();
            state.changed(remote, ino);
            let place = state.nodes.get(ino).and_then(|node| node.places.first().cloned());
            let named = place.zip(state.nodes.path(ino).map(|path| state.attrs(remote, &path)));
            Ok((before, named, handle.stat()))
        })?;
        let (before, after) = (before.await?, after.await?);
        let left = match named {
            Some((place, named)) => match named.get().await {
                // A file that is being written differs from itself, but then so do the two looks.
                Ok(named) => {
                    (before.agrees_with(&after) && !named.agrees_with(&after)).then_some(place)
                }
                Err(error) => (error == SftpError::NotFound).then_some(place),
            },
            None => None,
        };
        let mut state = self.state.lock();
        if let Some(place) = left.filter(|place| state.nodes.at(place) == Some(ino)) {
            state.nodes.unname(&place);
        }
        if after.is_file() {
            state.update(ino, after);
        }
        state.open_nodes.entry(ino).and_modify(|node| node.writes_seen = writes);
        Ok(true)
    }
}

fn sftp_flags(flags: OFlags) -> OpenFlags {
    let mut sftp = match flags & OFlags::ACCMODE {
        OFlags::WRONLY => OpenFlags::WRITE,
        OFlags::RDWR => OpenFlags::READ | OpenFlags::WRITE,
        _ => OpenFlags::READ,
    };
    sftp.set(OpenFlags::APPEND, flags.contains(OFlags::APPEND));
    sftp.set(OpenFlags::CREATE, flags.contains(OFlags::CREATE));
    sftp.set(OpenFlags::TRUNCATE, flags.contains(OFlags::TRUNC));
    sftp.set(OpenFlags::EXCLUDE, flags.contains(OFlags::EXCL));
    sftp
}
