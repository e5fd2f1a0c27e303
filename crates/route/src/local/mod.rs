//! The local machine as a link. Each child leads a session of its own, as it would under sshd.

use std::ffi::OsStr;
use std::io;
use std::net::SocketAddr;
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
use tokio::net::unix::pipe;
use tokio::net::{TcpStream, UnixStream};
use tokio::process::{Child, Command};
use tokio_util::sync::CancellationToken;

use crate::{
    Ending, Exit, LinkError, Process, PtyEvent, PtyInput, PtyOutput, PtyRequest, PtySize, Stream,
    script,
};

/// Starts a shell that waits for the line of a script.
pub(crate) fn shell() -> Result<Process, LinkError> {
    let (input, stdin) = io::pipe()?;
    let (stdout, output) = io::pipe()?;
    let (stderr, errors) = io::pipe()?;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script::RUN_LINE, "sh"]).stdin(input).stdout(output).stderr(errors);
    // SAFETY: `setsid` is one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    Ok(Process {
        exit: exit(command.spawn()?),
        stdin: Box::new(PipeWriter(Some(pipe::Sender::from_owned_fd(stdin.into())?))),
        stdout: Box::new(pipe::Receiver::from_owned_fd(stdout.into())?),
        stderr: Box::new(pipe::Receiver::from_owned_fd(stderr.into())?),
    })
}

/// Tries each address of `host` in turn: all of them, or those that `family` accepts.
pub(crate) async fn dial(
    host: &str,
    port: u16,
    family: Option<fn(&SocketAddr) -> bool>,
) -> Result<Stream, LinkError> {
    let addresses = tokio::net::lookup_host((host, port)).await.map_err(unreachable)?;
    let addresses: Vec<_> = addresses.filter(family.unwrap_or(|_| true)).collect();
    if addresses.is_empty() {
        return Err(LinkError::Unreachable("Address family for hostname not supported".into()));
    }
    let socket = TcpStream::connect(addresses.as_slice()).await.map_err(unreachable)?;
    socket.set_nodelay(true)?;
    #[cfg(target_os = "linux")]
    drop(tune(&socket2::SockRef::from(&socket)));
    let (reader, writer) = socket.into_split();
    Ok(tokio::io::join(Box::new(reader), Box::new(writer)))
}

/// Lets more be on the wire, and less wait in the kernel in front of the next keystroke.
#[cfg(target_os = "linux")]
fn tune(socket: &socket2::Socket) -> io::Result<()> {
    const UNSENT: u32 = 256 << 10;
    /// The most that Linux gives by itself. What is asked for is doubled.
    const SEND_BUFFER: usize = 4 << 20;
    // Asking ends the kernel's own sizing for good, and an older kernel would grant far less.
    let trial = socket2::Socket::new(socket.domain()?, socket2::Type::STREAM, None)?;
    trial.set_send_buffer_size(SEND_BUFFER)?;
    if trial.send_buffer_size()? > SEND_BUFFER {
        socket.set_send_buffer_size(SEND_BUFFER)?;
    }
    socket.set_tcp_notsent_lowat(UNSENT)
}

pub(crate) async fn dial_socket(path: &[u8]) -> Result<Stream, LinkError> {
    let socket = UnixStream::connect(OsStr::from_bytes(path)).await.map_err(unreachable)?;
    let (reader, writer) = socket.into_split();
    Ok(tokio::io::join(Box::new(reader), Box::new(writer)))
}

fn unreachable(error: io::Error) -> LinkError {
    let text = error.to_string();
    LinkError::Unreachable(text.split(" (os error").next().unwrap_or_default().to_owned())
}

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

fn exit(mut child: Child) -> Exit {
    let closed = CancellationToken::new();
    let closing = closed.clone().drop_guard();
    let reaper = tokio::spawn(async move {
        let _closing = closing;
        child.wait().await.map_or(Ending::Lost, Ending::of)
    });
    Exit::new(async { reaper.await.unwrap_or(Ending::Lost) }, closed)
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

/// A pipe that `shutdown` closes, as it does a channel's input.
struct PipeWriter(Option<pipe::Sender>);

impl AsyncWrite for PipeWriter {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, data: &[u8]) -> Poll<io::Result<usize>> {
        match &mut self.get_mut().0 {
            Some(pipe) => Pin::new(pipe).poll_write(cx, data),
            None => Poll::Ready(Err(io::ErrorKind::BrokenPipe.into())),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().0 = None;
        Poll::Ready(Ok(()))
    }
}
