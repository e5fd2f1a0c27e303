//! A way to act as one user on one host.

use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;

use crate::{
    LinkError, Loss, Output, Process, PtyInput, PtyOutput, PtyRequest, Stream, local, script,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LinkKind {
    Local,
    /// A hop whose SSH connection ends in this process.
    InProcess,
    /// A hop carried by the parent's own `ssh`.
    Delegated,
    /// A connection to a sidecar.
    Switch,
}

/// The local machine, a hop or a switch. Clones are the same link.
#[derive(Clone, Debug)]
pub struct Link(());

impl Link {
    pub fn local() -> Self {
        Self(())
    }

    pub fn kind(&self) -> LinkKind {
        LinkKind::Local
    }

    /// Has a waiting POSIX `sh` run `script`, which costs one round trip. The script appears in no
    /// argument, and whatever is written to `stdin`, however soon, reaches it intact.
    ///
    /// For commands that end soon. Sessions are a budget, so this may queue.
    pub async fn command(&self, script: &[u8]) -> Result<Process, LinkError> {
        let line = script::line(script)?;
        let mut shell = local::shell()?;
        shell.stdin.write_all(&line).await?;
        Ok(shell)
    }

    /// As [`command`](Self::command), for one that may run long: however many of these are running
    /// or queued, they leave a session for short commands.
    pub async fn long_command(&self, script: &[u8]) -> Result<Process, LinkError> {
        self.command(script).await
    }

    /// Runs a short command with no input, to its end. A lost link is an error, not an ending.
    pub async fn output(&self, script: &[u8]) -> Result<Output, LinkError> {
        self.command(script).await?.output().await
    }

    /// Starts an SFTP server, to which nothing has been said yet.
    pub async fn sftp(&self) -> Result<Stream, LinkError> {
        Err(LinkError::NoSftp("the local machine is reached directly".into()))
    }

    /// Connects to an address as this link's host sees it.
    pub async fn dial(&self, host: &str, port: u16) -> Result<Stream, LinkError> {
        local::dial(host, port).await
    }

    pub async fn pty(&self, request: PtyRequest) -> Result<(PtyInput, PtyOutput), LinkError> {
        local::pty(&request)
    }

    /// Starts the waiting shells ahead of the first command.
    pub fn warm(&self) {}

    /// Waits until this link, or one before it, is lost or closed.
    pub async fn lost(&self) -> Loss {
        std::future::pending().await
    }

    pub fn loss(&self) -> Option<Loss> {
        None
    }

    /// Ends this link and those made through it. The local link stays.
    pub async fn close(&self) {}
}
