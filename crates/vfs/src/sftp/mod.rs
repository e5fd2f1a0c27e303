//! An SFTP version 3 client whose paths, names and handles are bytes.
//!
//! **A request is sent when its method is called**, not when its future is polled, and servers
//! apply requests on one file in order. So `let (a, b) = (sftp.mkdir(..), sftp.lstat(..))` costs
//! one round trip, and `b` sees what `a` did. Dropping a future does not recall its request, but
//! leaks no handle. Nothing times out: a dead link ends the stream, and that fails every request.

mod attrs;
mod handle;
mod session;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use russh_sftp::extensions::{HARDLINK, STATVFS};
pub use russh_sftp::{extensions::Statvfs, protocol::OpenFlags};
use tokio::sync::oneshot;

pub use self::attrs::{Attrs, Changes, Entry};
pub use self::handle::{Dir, File};
pub use self::session::Opening;
use self::session::Session;
use self::wire::{Op, Reply, Request};

/// Version 3 has few codes, so each of these stands for several values of `errno`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SftpError {
    /// `ENOENT`, `ENOTDIR`, `ELOOP` or `EBADF`.
    #[error("no such file or directory")]
    NotFound,
    /// `EACCES` or `EPERM`.
    #[error("permission denied")]
    Denied,
    /// `EINVAL` or `ENAMETOOLONG`.
    #[error("invalid argument, or name too long")]
    Invalid,
    #[error("the SFTP server does not support this")]
    Unsupported,
    /// Any other refusal, in the server's words. OpenSSH says only "Failure".
    #[error("the SFTP server refused: {0:?}")]
    Failure(String),
    #[error("the SFTP server is broken: {0}")]
    Broken(String),
    #[error("the SFTP connection is closed")]
    Closed,
}

impl SftpError {
    fn broken(how: impl Into<String>) -> Self {
        Self::Broken(how.into())
    }
}

/// The reply to a request that is already on its way.
pub trait Sent<T>: Future<Output = Result<T, SftpError>> + Send + 'static {}
impl<T, F: Future<Output = Result<T, SftpError>> + Send + 'static> Sent<T> for F {}

/// One SFTP session. It ends with its stream, or when the last clone, file and request is dropped.
#[derive(Clone)]
pub struct Sftp(Arc<Session>);

impl Sftp {
    /// A session that takes requests before it has a stream, so that they can travel with its
    /// greeting. They fail if what answers turns out not to be an SFTP server.
    pub fn unconnected() -> (Self, Opening) {
        let (session, opening) = Session::new();
        (Self(session), opening)
    }

    pub fn is_closed(&self) -> bool {
        self.0.cause().is_some()
    }

    /// The most bytes that one read or write request carries.
    pub fn chunk(&self) -> usize {
        self.0.chunk()
    }

    /// The quickest answer so far.
    pub fn round_trip(&self) -> Option<Duration> {
        self.0.round_trip()
    }

    /// The time since the last answer.
    pub fn silence(&self) -> Duration {
        self.0.silence()
    }

    pub fn stat(&self, path: &[u8]) -> impl Sent<Attrs> + use<> {
        self.attrs(Request::new(Op::Stat).path(path))
    }

    pub fn lstat(&self, path: &[u8]) -> impl Sent<Attrs> + use<> {
        self.attrs(Request::new(Op::Lstat).path(path))
    }

    pub fn setstat(&self, path: &[u8], changes: Changes) -> impl Sent<()> + use<> {
        self.status(Request::new(Op::Setstat).path(path).changes(changes))
    }

    /// Changes a symlink itself. Cannot change a size.
    pub fn lsetstat(&self, path: &[u8], changes: Changes) -> impl Sent<()> + use<> {
        self.status(Request::extended("lsetstat@openssh.com").path(path).changes(changes))
    }

    /// A file that this creates gets `permissions`, less the server's umask.
    pub fn open(&self, path: &[u8], flags: OpenFlags, permissions: u32) -> impl Sent<File> + use<> {
        let changes = Changes::permissions(permissions);
        self.handle(Request::new(Op::Open).path(path).u32(flags.bits()).changes(changes), File::new)
    }

    pub fn open_dir(&self, path: &[u8]) -> impl Sent<Dir> + use<> {
        self.handle(Request::new(Op::Opendir).path(path), Dir::new)
    }

    pub fn mkdir(&self, path: &[u8], permissions: u32) -> impl Sent<()> + use<> {
        self.status(Request::new(Op::Mkdir).path(path).changes(Changes::permissions(permissions)))
    }

    pub fn rmdir(&self, path: &[u8]) -> impl Sent<()> + use<> {
        self.status(Request::new(Op::Rmdir).path(path))
    }

    pub fn remove(&self, path: &[u8]) -> impl Sent<()> + use<> {
        self.status(Request::new(Op::Remove).path(path))
    }

    /// Replaces `to` atomically, as `rename(2)` does. An extension of OpenSSH's.
    pub fn rename(&self, from: &[u8], to: &[u8]) -> impl Sent<()> + use<> {
        self.status(Request::extended("posix-rename@openssh.com").path(from).path(to))
    }

    /// The protocol's own rename, which fails if `to` exists.
    pub fn rename_new(&self, from: &[u8], to: &[u8]) -> impl Sent<()> + use<> {
        self.status(Request::new(Op::Rename).path(from).path(to))
    }

    pub fn symlink(&self, target: &[u8], path: &[u8]) -> impl Sent<()> + use<> {
        // OpenSSH's order, which is the reverse of the draft's and which other servers follow.
        self.status(Request::new(Op::Symlink).path(target).path(path))
    }

    pub fn hard_link(&self, existing: &[u8], path: &[u8]) -> impl Sent<()> + use<> {
        self.status(Request::extended(HARDLINK).path(existing).path(path))
    }

    pub fn read_link(&self, path: &[u8]) -> impl Sent<Vec<u8>> + use<> {
        self.name(Request::new(Op::Readlink).path(path))
    }

    pub fn real_path(&self, path: &[u8]) -> impl Sent<Vec<u8>> + use<> {
        self.name(Request::new(Op::Realpath).path(path))
    }

    pub fn statvfs(&self, path: &[u8]) -> impl Sent<Statvfs> + use<> {
        self.request(Request::extended(STATVFS).path(path), |reply| match reply {
            Reply::Extended(mut body) => russh_sftp::de::from_bytes(&mut body).ok(),
            _ => None,
        })
    }

    /// Sends `request`. `accept` returns `None` for a reply that makes no sense as its answer.
    fn request<T, F>(&self, request: Request, accept: F) -> impl Sent<T> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(Reply) -> Option<T> + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        self.0.send(request, move |reply| {
            let _ = sender.send(reply.and_then(|reply| {
                match reply {
                    Reply::Refused(error) => Err(error),
                    reply => accept(reply)
                        .ok_or_else(|| SftpError::broken("a reply does not fit its request")),
                }
            }));
        });
        let session = self.clone();
        async move {
            let reply = receiver.await;
            drop(session);
            reply.unwrap_or(Err(SftpError::Closed))
        }
    }

    fn status(&self, request: Request) -> impl Sent<()> + use<> {
        self.request(request, |reply| matches!(reply, Reply::Ok).then_some(()))
    }

    fn attrs(&self, request: Request) -> impl Sent<Attrs> + use<> {
        self.request(request, |reply| match reply {
            Reply::Attrs(attrs) => Some(attrs),
            _ => None,
        })
    }

    fn name(&self, request: Request) -> impl Sent<Vec<u8>> + use<> {
        self.request(request, |reply| match reply {
            Reply::Names(mut names) if names.len() == 1 => {
                names.pop().map(|entry| entry.name).filter(|name| !name.contains(&0))
            }
            _ => None,
        })
    }

    /// The handle is wrapped as it arrives, so that it is closed even if nobody waits for it.
    fn handle<T: Send + 'static>(
        &self,
        request: Request,
        wrap: fn(handle::Handle) -> T,
    ) -> impl Sent<T> + use<T> {
        let session = Arc::downgrade(&self.0);
        self.request(request, move |reply| match reply {
            Reply::Handle(id) if id.len() <= 256 => {
                Some(wrap(handle::Handle::new(Self(session.upgrade()?), id)))
            }
            _ => None,
        })
    }
}
