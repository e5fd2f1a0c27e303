//! A local program on a terminal of its own.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::pin::Pin;
use std::process::Stdio;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use rustix::fs::{Mode, OFlags};
use rustix::pty::OpenptFlags;
use rustix::termios::{self, OptionalActions, Winsize};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncWrite, Interest};
use tokio::process::Command;

use super::exit;
use crate::{Exit, LinkError, PtyEvent, PtyInput, PtyOutput, PtyRequest, PtySize};

pub(crate) fn pty(request: &PtyRequest) -> Result<(PtyInput, PtyOutput), LinkError> {
    let (master, slave) = open_pty(request)?;
    let mut command = match &request.command {
        Some(text) => {
            let mut command = Command::new("/bin/sh");
            command.arg("-c").arg(OsStr::from_bytes(text));
            command
        }
        None => Command::new(OsStr::from_bytes(request.env.get("SHELL").unwrap_or(b"/bin/sh"))),
    };
    let variables = request.env.iter().map(|(n, v)| (OsStr::from_bytes(n), OsStr::from_bytes(v)));
    command.env_clear().envs(variables).env("TERM", &request.term);
    if let Some(cwd) = &request.cwd {
        command.current_dir(OsStr::from_bytes(cwd));
    }
    command.stdin(slave.try_clone()?).stdout(slave.try_clone()?).stderr(Stdio::from(slave));
    // SAFETY: both are single system calls, which are safe between fork and exec.
    unsafe {
        command.pre_exec(|| {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        })
    };
    let child = command.spawn()?;

    // SAFETY: an `OwnedFd` stays open and the same for as long as it is owned.
    let master = Master(Arc::new(unsafe { AsyncFd::register(master) }.map_err(io::Error::from)?));
    let sized = master.clone();
    let resize = move |size| _ = termios::tcsetwinsize(&*sized.0, winsize(size));
    let input = PtyInput::new(Box::new(master.clone()), resize, child.id());
    let events = futures::stream::unfold((master, exit(child)), |(master, exit)| async {
        Some((master.next(&exit).await, (master, exit)))
    });
    Ok((input, PtyOutput::new(events)))
}

fn open_pty(request: &PtyRequest) -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
    #[cfg(target_os = "linux")]
    let flags = flags | OpenptFlags::CLOEXEC;
    let master = rustix::pty::openpt(flags)?;
    rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC)?;
    rustix::pty::grantpt(&master)?;
    rustix::pty::unlockpt(&master)?;
    let name = rustix::pty::ptsname(&master, Vec::new())?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let slave = rustix::fs::open(name, flags, Mode::empty())?;
    let mut modes = termios::tcgetattr(&slave)?;
    request.modes.apply(&mut modes);
    termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(&slave, winsize(request.size))?;
    rustix::io::ioctl_fionbio(&master, true)?;
    Ok((master, slave))
}

fn winsize(size: PtySize) -> Winsize {
    Winsize { ws_row: size.rows, ws_col: size.cols, ws_xpixel: 0, ws_ypixel: 0 }
}

#[derive(Clone)]
struct Master(Arc<AsyncFd<OwnedFd>>);

impl Master {
    /// The terminal ends with its process, even if a background job still holds it open.
    async fn next(&self, exit: &Exit) -> PtyEvent {
        let read = |fd: &OwnedFd| {
            let mut buffer = [0; 8192];
            let length = rustix::io::read(fd, &mut buffer)?;
            Ok(Bytes::copy_from_slice(&buffer[..length]))
        };
        let data = tokio::select! {
            data = self.0.async_io(Interest::READABLE, read) => data,
            _ = exit.wait() => read(self.0.get_ref()),
        };
        match data {
            Ok(data) if !data.is_empty() => PtyEvent::Data(data),
            _ => PtyEvent::Ended(exit.wait().await),
        }
    }
}

impl AsyncWrite for Master {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, data: &[u8]) -> Poll<io::Result<usize>> {
        loop {
            let mut guard = ready!(self.0.poll_write_ready(cx))?;
            // A hung-up terminal stays "ready" for ever, even with a full queue.
            if guard.ready().is_write_closed() {
                return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
            }
            if let Ok(written) = guard.try_io(|fd| Ok(rustix::io::write(fd, data)?)) {
                return Poll::Ready(written);
            }
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
