//! `sftp-server` behind a wire that can be slowed, frozen, cut, overheard and tampered with.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::StreamExt;
use hopline_vfs::Sftp;
use hopline_vfs::sftp::Opening;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};
use tokio_util::sync::CancellationToken;

const PROGRAMS: [&str; 3] = [
    "/usr/lib/openssh/sftp-server",
    "/usr/libexec/openssh/sftp-server",
    "/usr/lib/ssh/sftp-server",
];

pub const OPEN: u8 = 3;
pub const CLOSE: u8 = 4;
pub const READ: u8 = 5;
pub const WRITE: u8 = 6;
pub const STATUS: u8 = 101;
pub const DATA: u8 = 103;
pub const NAME: u8 = 104;

/// Changes a reply, which begins with its length: the type is at 4 and the id at 5.
type Tamper = Box<dyn FnMut(&mut Vec<u8>) + Send>;

#[derive(Default)]
pub struct Wire {
    pub delay: Duration,
    pub server_arguments: &'static [&'static str],
    pub frozen: watch::Sender<bool>,
    /// A kind of request that freezes the wire.
    pub freeze_at: OnceLock<u8>,
    pub cut: CancellationToken,
    pub tamper: Mutex<Option<Tamper>>,
    /// The start of every request so far.
    pub heard: watch::Sender<Vec<Vec<u8>>>,
    /// The longest chain of replies in which each was delivered before the next was asked for.
    pub round_trips: AtomicUsize,
}

impl Wire {
    pub fn connect(self: &Arc<Self>) -> Sftp {
        let (sftp, opening) = Sftp::unconnected();
        self.serve(opening);
        sftp
    }

    pub fn serve(self: &Arc<Self>, opening: Opening) {
        let program = PROGRAMS.iter().find(|path| Path::new(path).exists());
        let mut server = tokio::process::Command::new(program.expect("install sftp-server"))
            .args(self.server_arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let (near, far) = tokio::io::duplex(1 << 20);
        let (requests, mut to_client) = tokio::io::split(far);
        let (asked, mut due) = mpsc::unbounded_channel();
        let wire = self.clone();
        tokio::spawn(async move {
            let mut to_server = server.stdin.take().unwrap();
            let mut replies = packets(server.stdout.take().unwrap());
            let up = async {
                let mut requests = packets(requests);
                while let Some(Ok(request)) = requests.next().await {
                    if wire.freeze_at.get() == Some(&request[4]) {
                        wire.frozen.send_replace(true);
                    }
                    let start = request[4..request.len().min(512)].to_vec();
                    wire.heard.send_modify(|heard| heard.push(start));
                    asked.send((Instant::now(), wire.round_trips.load(SeqCst) + 1)).ok()?;
                    to_server.write_all(&request).await.ok()?;
                }
                Some(())
            };
            // This server answers every request once, in order.
            let down = async {
                while let Some(Ok(reply)) = replies.next().await {
                    let (sent, round_trip) = due.recv().await?;
                    if sent.elapsed() < wire.delay {
                        sleep_until(sent + wire.delay).await;
                    }
                    wire.frozen.subscribe().wait_for(|frozen| !frozen).await.ok()?;
                    let mut reply = reply.to_vec();
                    wire.tamper.lock().iter_mut().for_each(|tamper| tamper(&mut reply));
                    wire.round_trips.fetch_max(round_trip, SeqCst);
                    to_client.write_all(&reply).await.ok()?;
                }
                Some(())
            };
            tokio::select! { _ = up => (), _ = down => (), () = wire.cut.cancelled() => () }
            drop(server);
        });
        opening.connect(near);
    }

    pub fn tamper_with(&self, tamper: impl FnMut(&mut Vec<u8>) + Send + 'static) {
        *self.tamper.lock() = Some(Box::new(tamper));
    }

    pub async fn hears(&self, kind: u8, count: usize) {
        let enough = |heard: &Vec<Vec<u8>>| heard.iter().filter(|r| r[0] == kind).count() >= count;
        self.heard.subscribe().wait_for(enough).await.unwrap();
    }
}

fn packets<R: AsyncRead>(reader: R) -> FramedRead<R, LengthDelimitedCodec> {
    LengthDelimitedCodec::builder().num_skip(0).length_adjustment(4).new_read(reader)
}

pub fn bytes(path: impl AsRef<Path>) -> Vec<u8> {
    path.as_ref().as_os_str().as_bytes().to_vec()
}
