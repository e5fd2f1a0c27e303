//! The operations that change names and attributes.
//!
//! Each waits for the server, and each is followed on the wire by questions about what it touched.
//! So it costs one round trip, and leaves the cache true whether or not it succeeded.

use std::time::Instant;

use fuser::Errno;
use futures::FutureExt;
use rustix::fs::FileType;

use super::{Found, Fs, Remote, Result, State};
use crate::answer::Answer;
use crate::cache::Listing;
use crate::errno::{Attempt, explain};
use crate::nodes::{Ino, Place};
use crate::path::RemotePath;
use crate::sftp::{Changes, Sent};
use crate::{Sftp, SftpError, symlink};

/// What `chmod`, `chown`, `truncate` or `utimes` asks for. The ids are local ones.
pub struct NewAttrs {
    pub size: Option<u64>,
    pub permissions: Option<u32>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub atime: Option<u32>,
    pub mtime: Option<u32>,
}

impl State {
    /// Follows a request that makes or removes the name `path`.
    pub(super) fn renamed(&mut self, remote: &Remote, path: &RemotePath) {
        self.cache.forget_tree(path);
        self.ask_attrs(remote, path);
        if let Some(folder) = path.parent() {
            self.ask_attrs(remote, &folder);
        }
    }

    /// Follows a request that changes the node itself, under each of its names.
    pub(super) fn changed(&mut self, remote: &Remote, ino: Ino) {
        for path in self.nodes.paths(ino) {
            self.cache.forget_content(&path);
            self.ask_attrs(remote, &path);
        }
    }
}

impl Fs {
    pub async fn mkdir(&self, place: Place, permissions: u32) -> Result<Found> {
        let (epoch, asked) = (self.leases.epoch(), Instant::now());
        let path =
            self.alter(&place, Attempt::Create, |sftp, path| sftp.mkdir(path, permissions)).await?;
        self.with(|state, _| {
            // It is empty, which saves a question for each name that is about to be made in it.
            if self.leases.epoch() == epoch && !state.cache.listings.has(&path, asked) {
                state.cache.listings.insert(path, Answer::known(Ok(Listing::default())), asked);
            }
            state.nodes.unname(&place);
            Ok(())
        })?;
        self.enter(place).await
    }

    pub async fn symlink(&self, place: Place, target: &[u8]) -> Result<Found> {
        let target = symlink::remote_target(&self.mount_point, target);
        self.alter(&place, Attempt::Create, |sftp, path| sftp.symlink(target, path)).await?;
        self.enter(place).await
    }

    pub async fn link(&self, ino: Ino, place: Place) -> Result<Found> {
        let from = self.with(|state, _| state.path(ino))?;
        let attempt = Attempt::Link { from: from.clone() };
        self.alter(&place, attempt, |sftp, path| sftp.hard_link(&from, path)).await?;
        self.with(|state, _| {
            // A symlink's node has one name, because its depth decides which targets are safe.
            if state.nodes.get(ino).is_some_and(|node| node.attrs.is_file()) {
                state.nodes.name(ino, place.clone());
            }
            Ok(())
        })?;
        self.enter(place).await
    }

    /// An open file lives on through its handle on the server.
    pub async fn unlink(&self, place: Place) -> Result<()> {
        self.alter(&place, Attempt::Remove, |sftp, path| sftp.remove(path)).await?;
        self.state.lock().nodes.unname(&place);
        Ok(())
    }

    pub async fn rmdir(&self, place: Place) -> Result<()> {
        self.alter(&place, Attempt::Remove, |sftp, path| sftp.rmdir(path)).await?;
        self.state.lock().nodes.unname(&place);
        Ok(())
    }

    pub async fn rename(&self, from: Place, to: Place) -> Result<()> {
        let (remote, ino, source, path) = self.with(|state, remote| {
            Ok((remote.clone(), state.nodes.at(&from), state.path_of(&from)?, state.path_of(&to)?))
        })?;
        let send = |replace| {
            let (sftp, mut state) = (&remote.sftp, self.state.lock());
            let sent = match replace {
                true => sftp.rename(&source, &path).boxed(),
                false => sftp.rename_new(&source, &path).boxed(),
            };
            state.renamed(&remote, &source);
            state.renamed(&remote, &path);
            sent
        };
        let result = match send(true).await {
            Err(SftpError::Unsupported) => send(false).await,
            result => result,
        };
        if let Err(error) = result {
            return Err(explain(&remote.sftp, error, Attempt::Rename { from: source }, &path).await);
        }
        let nodes = &mut self.state.lock().nodes;
        match ino {
            Some(ino) => nodes.name(ino, to),
            None => nodes.unname(&to),
        }
        nodes.unname(&from);
        Ok(())
    }

    async fn alter<R: Sent<()>>(
        &self,
        place: &Place,
        attempt: Attempt,
        send: impl FnOnce(&Sftp, &RemotePath) -> R,
    ) -> Result<RemotePath> {
        let (remote, path, sent) = self.with(|state, remote| {
            let path = state.path_of(place)?;
            let sent = send(&remote.sftp, &path);
            state.renamed(remote, &path);
            Ok((remote.clone(), path, sent))
        })?;
        match sent.await {
            Ok(()) => Ok(path),
            Err(error) => Err(explain(&remote.sftp, error, attempt, &path).await),
        }
    }

    pub async fn setattr(&self, ino: Ino, handle: Option<u64>, new: NewAttrs) -> Result<Found> {
        let changes = self.complete(ino, &new).await?;
        if changes == Changes::default() {
            return self.getattr(ino).await;
        }
        self.settle(ino, None).await;
        let file = self.with(|state, _| match handle {
            Some(handle) => state.file(handle).map(Some),
            None => Ok(state.newest_file(ino).filter(|_| state.nodes.path(ino).is_none())),
        })?;
        let file = match file {
            Some(file) => Some(file.handle.get().await?),
            None => None,
        };
        let (remote, path, sent) = self.with(|state, remote| {
            let kind = state.nodes.get(ino).ok_or(Errno::ESTALE)?.attrs.kind();
            let path = state.path(ino);
            let sent = match (&file, kind) {
                (Some(file), _) => file.setstat(changes).boxed(),
                (None, FileType::Symlink) => remote.sftp.lsetstat(&path.clone()?, changes).boxed(),
                (None, _) => remote.sftp.setstat(&path.clone()?, changes).boxed(),
            };
            if let (Ok(path), FileType::Directory) = (&path, kind) {
                // Its mode decides what may be seen in it.
                state.cache.forget_tree(path);
            }
            state.wrote(ino);
            state.changed(remote, ino);
            Ok((remote.clone(), path, sent))
        })?;
        match (tokio::join!(sent, self.getattr(ino)), path) {
            ((Ok(()), found), _) => found,
            ((Err(SftpError::Denied), _), _) if changes.size.is_none() => Err(Errno::EPERM),
            ((Err(error), _), Ok(path)) => {
                Err(explain(&remote.sftp, error, Attempt::Write, &path).await)
            }
            ((Err(error), _), Err(_)) => Err(error.into()),
        }
    }

    /// SFTP sets ids and times in pairs, so a half that is to stay must be sent too.
    async fn complete(&self, ino: Ino, new: &NewAttrs) -> Result<Changes> {
        let sets_owner = new.uid.is_some() || new.gid.is_some();
        let sets_times = new.atime.is_some() || new.mtime.is_some();
        // An old `atime` does no harm; an old owner or `mtime` would undo somebody's change.
        let must_ask = new.uid.is_some() != new.gid.is_some() || sets_times && new.mtime.is_none();
        if must_ask {
            self.with(|state, remote| {
                state.changed(remote, ino);
                Ok(())
            })?;
            self.attrs(ino).await?;
        }
        let remote = self.remote()?;
        let identity = remote.identity().await?;
        let old = self.with(|state, _| state.found(ino, identity))?.attrs;
        let owner = (new.uid.unwrap_or(old.uid), new.gid.unwrap_or(old.gid));
        Ok(Changes {
            size: new.size,
            permissions: new.permissions,
            owner: sets_owner.then(|| identity.translate(owner)),
            times: sets_times
                .then(|| (new.atime.unwrap_or(old.atime), new.mtime.unwrap_or(old.mtime))),
        })
    }
}
