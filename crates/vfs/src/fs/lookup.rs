//! The operations that only look: names, attributes, folders and links.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fuser::Errno;
use futures::future::join_all;
use tokio::time::timeout;

use super::{Fs, Result, State};
use crate::cache::Listing;
use crate::nodes::{Ino, Place, ROOT};
use crate::path::RemotePath;
use crate::prefetch::Prefetch;
use crate::sftp::{Attrs, OpenFlags, Statvfs};
use crate::symlink::{self, Target};
use crate::{Identity, SftpError};

const READ: u32 = 4;
const WRITE: u32 = 2;
const SEARCH: u32 = 1;
/// After `ssh localhost` the server sees this very mount. When it lists the folder above, it waits
/// for our root's attributes, and we must not wait for it in turn.
const ROOT_PATIENCE: Duration = Duration::from_secs(1);

/// A node as the kernel is to see it: the owner in `attrs` is the local one.
pub struct Found {
    pub ino: Ino,
    pub attrs: Attrs,
    /// The names that it is known by.
    pub links: u32,
}

impl State {
    pub(super) fn found(&self, ino: Ino, identity: &Identity) -> Result<Found> {
        let node = self.nodes.get(ino).ok_or(Errno::ESTALE)?;
        let (uid, gid) = identity.translate((node.attrs.uid, node.attrs.gid));
        let links = if ino == ROOT { 1 } else { node.places.len() as u32 };
        Ok(Found { ino, attrs: Attrs { uid, gid, ..node.attrs }, links })
    }
}

impl Fs {
    pub async fn lookup(self: &Arc<Self>, place: Place) -> Result<Found> {
        let (path, known) = self.with(|state, remote| {
            let (path, now) = (state.path_of(&place)?, Instant::now());
            if self.is_own(&path) {
                return Err(Errno::ELOOP);
            }
            let known = state.nodes.at(&place);
            if let Some(ino) = known.filter(|_| state.cache.attrs(&path, now).is_none()) {
                // The kernel asks for one level at a time, and mostly goes where it went before.
                let trail: Vec<_> = state.nodes.trail(ino).map(|(path, _)| path).collect();
                for below in trail.iter().filter(|below| !below.is_virtual()) {
                    state.attrs(remote, below);
                }
            }
            let mut fetches = state.prefetch.looking_up(&state.cache, &path, now);
            if known.is_none() {
                let below = state.nodes.trail(place.folder).filter(|(_, attrs)| attrs.is_dir());
                fetches.extend(Prefetch::trying(
                    &state.cache,
                    &path,
                    below.map(|(path, _)| path),
                    now,
                ));
            }
            self.fetch(state, remote, fetches);
            Ok((path, known))
        })?;
        if let Some(ino) = known {
            self.check_links(ino, &place).await?;
            self.check_open(ino).await?;
        }
        let found = self.enter(place).await?;
        let _ = self.guess(|state, now| state.prefetch.found(&state.cache, &path, now));
        Ok(found)
    }

    /// Counts a lookup of whatever is at `place`.
    pub(super) async fn enter(&self, place: Place) -> Result<Found> {
        let (remote, known, answer) = self.with(|state, remote| {
            let path = state.path_of(&place)?;
            Ok((remote.clone(), state.nodes.at(&place), state.attrs(remote, &path)))
        })?;
        let (identity, attrs) = (remote.identity().await?, answer.get().await);
        self.with(|state, _| {
            state.path_of(&place)?;
            if attrs == Err(SftpError::NotFound) && state.nodes.at(&place) == known {
                state.nodes.unname(&place);
            }
            let ino = state.nodes.found(place, attrs?);
            state.found(ino, identity)
        })
    }

    /// Names that were hard linked through the mount share a node only while they look alike.
    async fn check_links(&self, ino: Ino, place: &Place) -> Result<()> {
        for may_be_cached in [true, false] {
            let (places, answers): (Vec<_>, Vec<_>) = self.with(|state, remote| {
                let shared = state.nodes.get(ino).filter(|node| node.places.len() > 1);
                let places = shared.map(|node| node.places.clone()).unwrap_or_default();
                let ask = if may_be_cached { State::attrs } else { State::ask_attrs };
                let mut asked =
                    |place: &Place| Some(ask(state, remote, &state.nodes.path_of(place)?));
                Ok(places.into_iter().map(|place| (place.clone(), asked(&place))).unzip())
            })?;
            let seen =
                join_all(answers.iter().map(async |answer| answer.as_ref()?.get().await.ok()))
                    .await;
            let present: Vec<_> = seen.iter().flatten().collect();
            let alike = present.windows(2).all(|pair| pair[0].agrees_with(pair[1]));
            if alike || !may_be_cached {
                let gone = places.iter().zip(&seen).filter(|(_, attrs)| attrs.is_none());
                let nodes = &mut self.state.lock().nodes;
                gone.map(|(place, _)| place)
                    .chain((!alike).then_some(place))
                    .for_each(|p| nodes.unname(p));
                break;
            }
        }
        Ok(())
    }

    pub async fn getattr(&self, ino: Ino) -> Result<Found> {
        self.attrs(ino).await?;
        let remote = self.remote()?;
        let identity = remote.identity().await?;
        self.with(|state, _| state.found(ino, identity))
    }

    /// Brings a node's attributes up to date.
    pub(super) async fn attrs(&self, ino: Ino) -> Result<Attrs> {
        let is_open = self.check_open(ino).await?;
        let (last, answer) = self.with(|state, remote| {
            let last = state.nodes.get(ino).ok_or(Errno::ESTALE)?.attrs;
            let path = state.nodes.path(ino).filter(|_| !is_open);
            Ok((last, path.map(|path| state.attrs(remote, &path))))
        })?;
        let Some(answer) = answer else { return Ok(last) };
        let attrs = match ino {
            ROOT => timeout(ROOT_PATIENCE, answer.get()).await.unwrap_or(Ok(last))?,
            _ => answer.get().await?,
        };
        if attrs.kind() != last.kind() {
            // Makes the kernel look the name up again.
            return Err(Errno::ESTALE);
        }
        self.state.lock().update(ino, attrs);
        Ok(attrs)
    }

    /// `wanted` is a mask of 4, 2 and 1.
    pub async fn access(&self, ino: Ino, wanted: u32) -> Result<()> {
        let (attrs, remote) = (self.attrs(ino).await?, self.remote()?);
        if remote.identity().await?.is_granted(&attrs, wanted) {
            return Ok(());
        }
        // An ACL may grant what the mode does not, so try what can be tried without harm.
        let (sftp, path) = (&remote.sftp, self.with(|state, _| state.path(ino))?);
        let tried = match wanted {
            SEARCH if attrs.is_dir() => sftp.lstat(&[&path, &b"/."[..]].concat()).await.map(drop),
            _ if attrs.is_dir() && wanted & WRITE == 0 => sftp.open_dir(&path).await.map(drop),
            _ if attrs.is_file() && wanted & SEARCH == 0 && !path.is_virtual() => {
                let mut flags = OpenFlags::empty();
                flags.set(OpenFlags::READ, wanted & READ != 0);
                flags.set(OpenFlags::WRITE, wanted & WRITE != 0);
                sftp.open(&path, flags, 0).await.map(drop)
            }
            _ => Err(SftpError::Denied),
        };
        Ok(tried?)
    }

    pub async fn statfs(&self, ino: Ino) -> Result<Statvfs> {
        let asked = self.with(|state, remote| {
            Ok(remote.sftp.statvfs(&state.nodes.path(ino).unwrap_or_else(RemotePath::root)))
        })?;
        Ok(asked.await?)
    }

    pub async fn readlink(self: &Arc<Self>, ino: Ino) -> Result<Vec<u8>> {
        let (folder, answer) = self.with(|state, remote| {
            let (path, now) = (state.path(ino)?, Instant::now());
            let answer = state.cache.links.get(&path, now).cloned().unwrap_or_else(|| {
                let answer = state.ask_link(remote, &path);
                self.fetch(state, remote, Prefetch::missed_link(&state.cache, &path, now));
                answer
            });
            Ok((path.parent().ok_or(Errno::EINVAL)?, answer))
        })?;
        let target = answer.get().await?;
        let (start, rest) = match symlink::classify(&folder, &target) {
            Target::Safe => return Ok(target),
            Target::Absolute { rest } => (RemotePath::root(), rest),
            Target::Winding { through, rest } => {
                let resolved = self.remote()?.sftp.real_path(&through).await;
                (RemotePath::normalize(&resolved.unwrap_or(through)), rest)
            }
        };
        Ok(symlink::localize(&self.mount_point, &start, rest))
    }

    /// Does not wait for the listing: a folder may be opened only to be stood in.
    pub async fn opendir(self: &Arc<Self>, ino: Ino) -> Result<u64> {
        self.access(ino, READ).await?;
        self.with(|state, remote| {
            if let Some(folder) = state.nodes.path(ino) {
                let fetches = state.prefetch.opened_folder(&state.cache, folder, Instant::now());
                self.fetch(state, remote, fetches);
            }
            let handle = state.new_handle();
            state.folders.insert(handle, None);
            Ok(handle)
        })
    }

    pub fn releasedir(&self, handle: u64) {
        self.state.lock().folders.remove(&handle);
    }

    /// Takes the listing that `handle` goes through, anew at the start of the folder.
    pub async fn readdir(self: &Arc<Self>, ino: Ino, handle: u64, offset: u64) -> Result<Listing> {
        let held = self.with(|state, _| Ok(state.folders.get(&handle).cloned().flatten()))?;
        let listing = match held.filter(|_| offset > 0) {
            Some(held) => held,
            None => self.list(ino).await?,
        };
        self.with(|state, _| {
            if let Some(folder) = state.nodes.path(ino) {
                state.cache.keep_outline(&folder, &listing, Instant::now());
            }
            state.folders.entry(handle).and_modify(|held| *held = Some(listing.clone()));
            Ok(listing)
        })
    }

    /// Calls `add` with each entry's number, name and attributes from `offset` on, until it is full.
    pub fn entries(
        &self,
        folder: Ino,
        listing: &Listing,
        offset: u64,
        mut add: impl FnMut(Ino, &[u8], &Attrs) -> bool,
    ) {
        let nodes = &self.state.lock().nodes;
        let Some(node) = nodes.get(folder) else { return };
        let parent = node.places.first().map_or(folder, |place| place.folder);
        let dots = [(folder, &b"."[..], &node.attrs), (parent, b"..", &node.attrs)];
        let rest = listing.entries().iter().skip(offset.saturating_sub(2) as usize).map(|entry| {
            (
                nodes.number(&Place { folder, name: entry.name.clone() }),
                &entry.name[..],
                &entry.attrs,
            )
        });
        dots.into_iter()
            .skip(offset as usize)
            .chain(rest)
            .any(|(ino, name, attrs)| add(ino, name, attrs));
    }

    async fn list(self: &Arc<Self>, ino: Ino) -> Result<Listing> {
        let (cached, own) = (self.listing(ino, true)?, || self.listing(ino, false));
        match cached.await {
            // A guess gives up on a large folder.
            Err(SftpError::Failure(_)) => Ok(own()?.await?),
            listing => Ok(listing?),
        }
    }

    fn listing(
        self: &Arc<Self>,
        ino: Ino,
        may_be_cached: bool,
    ) -> Result<impl Future<Output = std::result::Result<Listing, SftpError>> + use<>> {
        let (answer, newer) = self.with(|state, remote| {
            let (folder, now) = (state.path(ino)?, Instant::now());
            let asked = match state.cache.listings.dated(&folder, now).filter(|_| may_be_cached) {
                Some((since, answer)) => {
                    (answer.clone(), state.cache.newer_names(&folder, *since, now))
                }
                None => (self.ask_listing(state, remote, folder.clone(), false), vec![]),
            };
            Ok(asked)
        })?;
        Ok(async move {
            let (listing, mut changes) = (answer.get().await?, BTreeMap::new());
            for (name, answer) in newer {
                if let attrs @ (Ok(_) | Err(SftpError::NotFound)) = answer.get().await {
                    changes.insert(name, attrs.ok());
                }
            }
            Ok(listing.patched(changes))
        })
    }
}
