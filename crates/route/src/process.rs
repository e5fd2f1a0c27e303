//! A running command, and byte streams, the same on every kind of link.

use std::os::unix::process::ExitStatusExt;
use std::pin::Pin;
use std::process::ExitStatus;
use std::task::{Context, Poll};
use std::{fmt, io};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::LinkError;

pub type Reader = Box<dyn AsyncRead + Send + Sync + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Sync + Unpin>;

/// A two-way byte stream. Dropping it closes it; `into_inner` splits it without a lock.
pub type Stream = tokio::io::Join<Reader, Writer>;

/// The most that [`Process::output`] keeps of one stream: a remote host can print for ever.
const OUTPUT_LIMIT: u64 = 64 << 20;

/// The signals that RFC 4254 names.
const SIGNALS: &[(Signal, &str)] = &[
    (Signal::ABORT, "ABRT"),
    (Signal::ALARM, "ALRM"),
    (Signal::FPE, "FPE"),
    (Signal::HUP, "HUP"),
    (Signal::ILL, "ILL"),
    (Signal::INT, "INT"),
    (Signal::KILL, "KILL"),
    (Signal::PIPE, "PIPE"),
    (Signal::QUIT, "QUIT"),
    (Signal::SEGV, "SEGV"),
    (Signal::TERM, "TERM"),
    (Signal::USR1, "USR1"),
    (Signal::USR2, "USR2"),
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Status(u8),
    /// The signal's name without `SIG`, such as `TERM`.
    Signal(String),
    /// The channel or the link went away first, so nothing is known.
    Lost,
}

impl Ending {
    pub fn success(&self) -> bool {
        *self == Self::Status(0)
    }

    /// As a shell would report it: 128 and the number of a signal; 255, as `ssh`, if nothing is known.
    pub fn status(&self) -> u8 {
        let number = |name: &str| match SIGNALS.iter().find(|(_, known)| *known == name) {
            Some((signal, _)) => u8::try_from(signal.as_raw()).ok(),
            None => name.parse().ok(),
        };
        match self {
            Self::Status(status) => *status,
            Self::Signal(name) => number(name).map_or(u8::MAX, |number| number.saturating_add(128)),
            Self::Lost => u8::MAX,
        }
    }

    pub(crate) fn of(status: ExitStatus) -> Self {
        let Some(number) = status.signal() else {
            return status.code().map_or(Self::Lost, |code| Self::Status(code as u8));
        };
        let name = SIGNALS.iter().find(|(signal, _)| signal.as_raw() == number);
        Self::Signal(name.map_or_else(|| number.to_string(), |(_, name)| (*name).to_owned()))
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "exit status {status}"),
            Self::Signal(name) => write!(f, "signal {name}"),
            Self::Lost => f.write_str("no exit status"),
        }
    }
}

/// How a process ends. Over SSH that is known only once its output has ended too, so a status
/// vouches for all of the output, though some may still be unread.
#[derive(Clone)]
pub struct Exit {
    ending: Shared<BoxFuture<'static, Ending>>,
    closed: CancellationToken,
}

impl Exit {
    pub(crate) fn new(
        ending: impl Future<Output = Ending> + Send + 'static,
        closed: CancellationToken,
    ) -> Self {
        Self { ending: ending.boxed().shared(), closed }
    }

    /// Cancelled when the session is over. Holding it does not keep the session open.
    pub(crate) fn closed(&self) -> CancellationToken {
        self.closed.clone()
    }

    pub(crate) fn ending(&self) -> Shared<BoxFuture<'static, Ending>> {
        self.ending.clone()
    }

    /// Cancel-safe, and may be called again.
    pub async fn wait(&self) -> Ending {
        self.ending().await
    }
}

/// A command with no terminal.
///
/// The parts can be moved apart. Dropping or shutting down `stdin` is end of input. Once all four
/// are dropped the channel closes; as with sshd, that closes the command's pipes and sends no
/// signal. The streams also end when the link is lost, so only `exit` tells that output is whole.
/// Read `stdout` and `stderr` together: they share one window, so either can hold up the other.
pub struct Process {
    pub stdin: Writer,
    pub stdout: Reader,
    pub stderr: Reader,
    pub exit: Exit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub ending: Ending,
}

impl Process {
    /// Ends the input and collects everything. More than 64 MiB on a stream is an error.
    pub async fn output(self) -> Result<Output, LinkError> {
        drop(self.stdin);
        let (stdout, stderr) = tokio::try_join!(collect(self.stdout), collect(self.stderr))?;
        Ok(Output { stdout, stderr, ending: self.exit.wait().await })
    }

    /// Standard output and input as one stream. Standard error is thrown away.
    pub(crate) fn into_stream(self) -> Stream {
        let mut stderr = self.stderr;
        let drain =
            tokio::spawn(async move { tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await });
        tokio::io::join(holding(self.stdout, AbortOnDropHandle::new(drain)), self.stdin)
    }

    /// The start of what a process that has failed wrote to standard error.
    pub(crate) async fn complaint(self) -> Vec<u8> {
        drop(self.stdin);
        let mut complaint = Vec::new();
        _ = self.stderr.take(4096).read_to_end(&mut complaint).await;
        complaint
    }
}

/// A reader that keeps `held` until it is dropped.
pub(crate) fn holding(reader: Reader, held: impl Send + Sync + Unpin + 'static) -> Reader {
    struct Holding<T>(Reader, T);

    impl<T: Unpin> AsyncRead for Holding<T> {
        fn poll_read(
            mut self: Pin<&mut Self>,
            cx: &mut Context,
            buffer: &mut ReadBuf,
        ) -> Poll<io::Result<()>> {
            Pin::new(&mut self.0).poll_read(cx, buffer)
        }
    }

    Box::new(Holding(reader, held))
}

async fn collect(reader: Reader) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if reader.take(OUTPUT_LIMIT + 1).read_to_end(&mut bytes).await? as u64 > OUTPUT_LIMIT {
        return Err(io::Error::other("the command printed more than 64 MiB"));
    }
    Ok(bytes)
}
