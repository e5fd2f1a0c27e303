//! Spare sessions for one large transfer.
//!
//! An SSH channel carries one window per round trip, and OpenSSH's is 2 MiB. So on a distant link
//! a long sequential transfer is spread over a few more sessions. They open the file by name, and
//! are used only if what they opened has the same attributes as what the main session has open.
//! Sessions are scarce, so they are given back as soon as the transfer pauses.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::join_all;
use tokio::sync::OwnedSemaphorePermit;

use super::{DISTANT, Remote};
use crate::answer::Answer;
use crate::lock;
use crate::path::RemotePath;
use crate::sftp::{File, OpenFlags};

const SPARE_SESSIONS: usize = 3;
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Lanes(Mutex<Option<Spare>>);

struct Spare {
    files: Answer<Vec<Arc<File>>>,
    /// A file that is being written can be compared only between writes.
    is_verified: bool,
    turn: usize,
    last_used: Instant,
    _exclusive: OwnedSemaphorePermit,
}

impl Lanes {
    /// Starts to open spare sessions, unless that was done or would not pay.
    pub fn open(
        &self,
        remote: &Arc<Remote>,
        main: &Arc<File>,
        path: impl FnOnce() -> Option<RemotePath>,
        to_write: bool,
    ) {
        let mut spare = lock(&self.0);
        if spare.is_none()
            && remote.round_trip() >= DISTANT
            && let Ok(exclusive) = remote.lanes.clone().try_acquire_owned()
            && let Some(path) = path()
        {
            let (remote, main) = (remote.clone(), main.clone());
            let flags = if to_write { OpenFlags::WRITE } else { OpenFlags::READ };
            let files = Answer::of(async move {
                let open =
                    async |_| remote.host.spare_session().await?.open(&path, flags, 0).await.ok();
                let opened = join_all((0..SPARE_SESSIONS).map(open)).await;
                let files = opened.into_iter().flatten().map(Arc::new).collect();
                Ok(if to_write { files } else { same_as(&main, files).await })
            });
            let (is_verified, last_used) = (!to_write, Instant::now());
            *spare = Some(Spare { files, is_verified, turn: 0, last_used, _exclusive: exclusive });
        }
    }

    /// Puts sessions that were opened to write into use. No write may be sent meanwhile.
    pub async fn verify(&self, main: &File) {
        let waiting = |spare: &Spare| spare.files.value().filter(|_| !spare.is_verified).cloned();
        let Some(files) = lock(&self.0).as_ref().and_then(waiting) else { return };
        let files = same_as(main, files).await;
        if let Some(spare) = &mut *lock(&self.0) {
            (spare.files, spare.is_verified) = (Answer::known(Ok(files)), true);
        }
    }

    /// The handle whose turn it is.
    pub fn next(&self, main: &Arc<File>) -> Arc<File> {
        let mut spare = lock(&self.0);
        let lane = spare.as_mut().and_then(|spare| {
            (spare.turn, spare.last_used) = (spare.turn + 1, Instant::now());
            let files = spare.files.value().filter(|_| spare.is_verified)?;
            files.get(spare.turn % (files.len() + 1)).filter(|file| !file.sftp().is_closed())
        });
        lane.unwrap_or(main).clone()
    }

    /// Requests that are under way still get their answers.
    pub fn close(&self) {
        lock(&self.0).take();
    }

    /// Closes the sessions after a pause, and says whether any are left.
    pub fn sweep(&self, now: Instant) -> bool {
        let mut spare = lock(&self.0);
        spare.take_if(|spare| now - spare.last_used >= PAUSE);
        spare.is_some()
    }
}

/// The main session is asked first: its answer comes after all that was sent on it is done.
async fn same_as(main: &File, files: Vec<Arc<File>>) -> Vec<Arc<File>> {
    if files.is_empty() {
        return files;
    }
    let Ok(expected) = main.stat().await else { return vec![] };
    let seen = join_all(files.iter().map(|file| file.stat())).await;
    let same = files
        .into_iter()
        .zip(seen)
        .filter(|(_, seen)| seen.as_ref().is_ok_and(|a| a.agrees_with(&expected)));
    same.map(|(file, _)| file).collect()
}
