//! Asks the host, and puts each answer-to-be in the cache. Called under the lock; never waits.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use futures::future::try_join_all;

use super::{DISTANT, Fs, Remote, State};
use crate::SftpError;
use crate::answer::Answer;
use crate::cache::{Content, LARGE_FOLDER, Listing};
use crate::path::RemotePath;
use crate::prefetch::Fetch;
use crate::sftp::{Attrs, Entry, File, OpenFlags, Sent};

/// Stops a server that lists for ever. Some three million ordinary names.
const MAX_LISTING_BYTES: usize = 256 << 20;

impl State {
    pub(super) fn ask_attrs(&mut self, remote: &Remote, path: &RemotePath) -> Answer<Attrs> {
        let answer = Answer::of(remote.sftp.lstat(path));
        self.cache.names.insert(path.clone(), answer.clone(), Instant::now());
        answer
    }

    pub(super) fn attrs(&mut self, remote: &Remote, path: &RemotePath) -> Answer<Attrs> {
        self.cache.attrs(path, Instant::now()).unwrap_or_else(|| self.ask_attrs(remote, path))
    }

    pub(super) fn ask_link(&mut self, remote: &Remote, path: &RemotePath) -> Answer<Vec<u8>> {
        let answer = Answer::of(remote.sftp.read_link(path));
        self.cache.links.insert(path.clone(), answer.clone(), Instant::now());
        answer
    }

    pub(super) fn keep_content(
        &mut self,
        path: RemotePath,
        attrs: Attrs,
        bytes: impl Sent<Bytes>,
    ) -> Content {
        let content = Content { attrs, asked: Instant::now(), bytes: Answer::of(bytes) };
        self.cache.keep_content(path, content.clone());
        content
    }
}

impl Fs {
    pub(super) fn ask_listing(
        self: &Arc<Self>,
        state: &mut State,
        remote: &Arc<Remote>,
        folder: RemotePath,
        is_guess: bool,
    ) -> Answer<Listing> {
        let (remote, path) = (remote.clone(), folder.clone());
        let answer = Answer::of(async move {
            if !is_guess {
                return list(&remote, &path, usize::MAX).await;
            }
            let _turn = remote.guesses.acquire().await;
            list(&remote, &path, LARGE_FOLDER).await
        });
        state.cache.listings.insert(folder.clone(), answer.clone(), Instant::now());

        let (fs, arriving) = (self.clone(), answer.clone());
        tokio::spawn(async move {
            let listing = arriving.get().await?;
            fs.guess(|state, now| {
                state.cache.keep_outline(&folder, &listing, now);
                state.prefetch.arrived(&state.cache, &folder, now)
            })
        });
        answer
    }

    /// Tells the prefetch policy of an event, and does what it says.
    pub(super) fn guess(
        self: &Arc<Self>,
        event: impl FnOnce(&mut State, Instant) -> Vec<Fetch>,
    ) -> super::Result<()> {
        self.with(|state, remote| {
            let fetches = event(state, Instant::now());
            self.fetch(state, remote, fetches);
            Ok(())
        })
    }

    pub(super) fn fetch(
        self: &Arc<Self>,
        state: &mut State,
        remote: &Arc<Remote>,
        fetches: Vec<Fetch>,
    ) {
        let now = Instant::now();
        for fetch in fetches {
            match fetch {
                Fetch::Listing(folder) if self.is_own(&folder) => {}
                // Two rules may make the same guess.
                Fetch::Listing(folder) if state.cache.listings.has(&folder, now) => {}
                Fetch::Content(path, _) if state.cache.content(&path, now).is_some() => {}
                Fetch::Attrs(path) => drop(state.ask_attrs(remote, &path)),
                Fetch::Link(path) => drop(state.ask_link(remote, &path)),
                Fetch::Listing(folder) => drop(self.ask_listing(state, remote, folder, true)),
                Fetch::LargeListing(folder) => drop(self.ask_listing(state, remote, folder, false)),
                Fetch::Content(path, attrs) => {
                    let remote = remote.clone();
                    state.keep_content(path.clone(), attrs, async move {
                        let _turn = remote.guesses.acquire().await;
                        let file = remote.sftp.open(&path, OpenFlags::READ, 0).await?;
                        remote.down.room().await;
                        read_whole(&remote, &file, attrs).await
                    });
                }
                Fetch::Survey(top) if remote.round_trip() >= DISTANT => {
                    tokio::spawn(self.clone().survey(remote.clone(), top));
                }
                Fetch::Survey(_) => {}
            }
        }
    }

    async fn survey(self: Arc<Self>, remote: Arc<Remote>, top: RemotePath) {
        let Ok(_turn) = remote.surveys.try_acquire() else { return };
        let folders = remote.host.folders(top.to_vec()).await;
        let folders = folders.iter().map(|path| RemotePath::normalize(path)).collect();
        let _ = self.guess(|state, now| state.prefetch.surveyed(&state.cache, &top, folders, now));
    }
}

async fn list(remote: &Remote, folder: &RemotePath, most: usize) -> Result<Listing, SftpError> {
    let mut dir = remote.sftp.open_dir(folder).await?;
    let (mut entries, mut bytes) = (Vec::new(), 0);
    while let Some(batch) = dir.next_batch().await? {
        let names: usize = batch.iter().map(|entry| entry.name.len()).sum();
        bytes += names + size_of::<Entry>() * batch.len().max(1);
        entries.extend(batch);
        if entries.len() > most || bytes > MAX_LISTING_BYTES {
            return Err(SftpError::Failure("too many entries".into()));
        }
    }
    Ok(Listing::new(entries))
}

/// A small file in one round trip, provided that it still has `attrs`.
pub(super) async fn read_whole(
    remote: &Remote,
    file: &File,
    attrs: Attrs,
) -> Result<Bytes, SftpError> {
    let (size, chunk) = (attrs.size as usize, remote.sftp.chunk());
    let reads = (0..size).step_by(chunk).map(|at| file.read(at as u64, chunk.min(size - at)));
    let reads = remote.down.track(size, remote.round_trip(), try_join_all(reads));
    let (parts, after) = tokio::join!(reads, file.stat());
    // A copy, so that what the cache counts is what it holds.
    let bytes = Bytes::from(parts?.concat());
    if bytes.len() != size || !after?.agrees_with(&attrs) {
        return Err(SftpError::Failure("the file has changed".into()));
    }
    Ok(bytes)
}
