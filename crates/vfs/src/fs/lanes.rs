//! Spare sessions for one large write.
//!
//! An SSH channel carries one window per round trip, and OpenSSH's is 2 MiB. So on a distant link
//! a long sequential write is spread over a few more sessions. They open the file by name, and are
//! used only if what they opened has the very attributes that our writes just gave our file.
//! Sessions are scarce, so they are given back as soon as the writer pauses.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;

use super::{DISTANT, Remote};
use crate::answer::Answer;
use crate::path::RemotePath;
use crate::sftp::{File, OpenFlags, Sftp};

const SPARE_SESSIONS: usize = 3;
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Lanes(Mutex<Option<Spare>>);

struct Spare {
    files: Answer<Vec<Arc<File>>>,
    is_verified: bool,
    turn: usize,
    last_used: Instant,
    _exclusive: OwnedSemaphorePermit,
}

impl Lanes {
    /// Starts to open spare sessions, unless that was done or would not pay.
    pub fn open(&self, remote: &Arc<Remote>, path: impl FnOnce() -> Option<RemotePath>) {
        let mut spare = self.0.lock();
        if spare.is_none()
            && remote.round_trip() >= DISTANT
            && let Ok(_exclusive) = remote.lanes.clone().try_acquire_owned()
            && let Some(path) = path()
        {
            let host = remote.host.clone();
            let files = Answer::of(async move {
                let open = async |_| {
                    let (sftp, opening) = Sftp::unconnected();
                    let file = sftp.open(&path, OpenFlags::WRITE, 0);
                    host.spare_session(opening).await?;
                    file.await.ok()
                };
                let opened = join_all((0..SPARE_SESSIONS).map(open)).await;
                Ok(opened.into_iter().flatten().map(Arc::new).collect())
            });
            *spare = Some(Spare {
                files,
                is_verified: false,
                turn: 0,
                last_used: Instant::now(),
                _exclusive,
            });
        }
    }

    /// Puts sessions that have opened into use. No write may be sent meanwhile.
    pub async fn verify(&self, main: &File) {
        let waiting = |spare: &Spare| {
            spare.files.value().filter(|files| !spare.is_verified && !files.is_empty()).cloned()
        };
        let Some(files) = self.0.lock().as_ref().and_then(waiting) else { return };
        // The main session answers after all that was written on it is done.
        let Ok(ours) = main.stat().await else { return };
        let is_ours =
            async |file: Arc<File>| file.stat().await.ok()?.agrees_with(&ours).then_some(file);
        let files = join_all(files.into_iter().map(is_ours)).await.into_iter().flatten().collect();
        if let Some(spare) = &mut *self.0.lock() {
            (spare.files, spare.is_verified) = (Answer::known(Ok(files)), true);
        }
    }

    /// The spare handle whose turn it is, or `None` for the main one.
    pub fn next(&self) -> Option<Arc<File>> {
        let mut spare = self.0.lock();
        let spare = spare.as_mut()?;
        (spare.turn, spare.last_used) = (spare.turn + 1, Instant::now());
        let files = spare.files.value().filter(|_| spare.is_verified)?;
        files.get(spare.turn % (files.len() + 1)).cloned()
    }

    /// Writes that are under way still get their answers.
    pub fn close(&self) {
        self.0.lock().take();
    }

    /// Closes the sessions after a pause, and says whether any are left.
    pub fn sweep(&self, now: Instant) -> bool {
        let mut spare = self.0.lock();
        spare.take_if(|spare| now - spare.last_used >= PAUSE);
        spare.is_some()
    }
}
