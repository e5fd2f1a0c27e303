//! The local machine as a link. Each child leads a session of its own, as it would under sshd.

mod pty;

use std::ffi::OsStr;
use std::io;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::AsyncWrite;
use tokio::net::unix::pipe;
use tokio::net::{TcpStream, UnixStream};
use tokio::process::{Child, Command};
use tokio_util::sync::CancellationToken;

pub(crate) use self::pty::pty;
use crate::{Ending, Exit, LinkError, Process, Stream, script};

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

fn exit(mut child: Child) -> Exit {
    let closed = CancellationToken::new();
    let closing = closed.clone().drop_guard();
    let reaper = tokio::spawn(async move {
        let _closing = closing;
        child.wait().await.map_or(Ending::Lost, Ending::of)
    });
    Exit::new(async { reaper.await.unwrap_or(Ending::Lost) }, closed)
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
