//! A running command, and byte streams, the same on every kind of link.

use std::fmt;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};

use crate::LinkError;

pub type Reader = Box<dyn AsyncRead + Send + Sync + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Sync + Unpin>;

/// A two-way byte stream. Dropping it closes it; `into_inner` splits it without a lock.
pub type Stream = tokio::io::Join<Reader, Writer>;

/// The most that [`Process::output`] keeps of one stream: a remote host can print for ever.
const OUTPUT_LIMIT: u64 = 64 << 20;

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

/// How a process ends. Output may still be unread, or even on its way, when it has.
#[derive(Clone)]
pub struct Exit(Shared<BoxFuture<'static, Ending>>);

impl Exit {
    pub(crate) fn new(ending: impl Future<Output = Ending> + Send + 'static) -> Self {
        Self(ending.boxed().shared())
    }

    /// Cancel-safe, and may be called again.
    pub async fn wait(&self) -> Ending {
        self.0.clone().await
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
    pub async fn wait(&self) -> Ending {
        self.exit.wait().await
    }

    /// Ends the input and collects everything. More than 64 MiB on a stream is an error.
    pub async fn output(self) -> Result<Output, LinkError> {
        drop(self.stdin);
        let (stdout, stderr) = tokio::try_join!(collect(self.stdout), collect(self.stderr))?;
        Ok(Output { stdout, stderr, ending: self.exit.wait().await })
    }
}

async fn collect(reader: Reader) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if reader.take(OUTPUT_LIMIT + 1).read_to_end(&mut bytes).await? as u64 > OUTPUT_LIMIT {
        return Err(std::io::Error::other("the command printed more than 64 MiB"));
    }
    Ok(bytes)
}
