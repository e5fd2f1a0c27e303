//! A way to act as one user on one host.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::fate::{Fate, Owner};
use crate::sessions::{self, Pool, Session, Shell, Transport, Use, Watchdog};
use crate::ssh::Keepalive;
use crate::{
    Code, Ending, LinkError, Loss, Output, Process, PtyInput, PtyOutput, PtyRequest, Script,
    Stream, local,
};

/// A terminal, an SFTP server and the waiting shells.
const FIRST_SESSIONS: usize = 5;
/// How long closing a delegated link waits for its parent.
const STOP_TIME: Duration = Duration::from_secs(2);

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

/// The local machine, a hop or a switch.
///
/// Clones are the same link. It closes when the last clone, and the last link made through it, is
/// dropped: a process or stream does not keep it open.
#[derive(Clone)]
pub struct Link(Option<Arc<Remote>>);

struct Remote {
    kind: LinkKind,
    owner: Owner,
    transport: Transport,
    pool: Pool,
    /// The longest silence that any link of the route sits out.
    patience: Duration,
    _parent: Link,
}

impl Link {
    pub fn local() -> Self {
        Self(None)
    }

    pub(crate) fn remote(
        kind: LinkKind,
        owner: Owner,
        parent: Link,
        transport: Transport,
        keepalive: Keepalive,
    ) -> Self {
        let outer = parent.0.as_ref().map_or(Duration::ZERO, |parent| parent.patience);
        let patience = keepalive.patience().max(outer);
        let is_shared = matches!(&transport, Transport::Master(master) if !master.is_private);
        let watchdog = Watchdog::new(patience, !is_shared);
        let pool = Pool::new(transport.clone(), owner.0.clone(), watchdog);
        Self(Some(Arc::new(Remote { kind, owner, transport, pool, patience, _parent: parent })))
    }

    pub fn kind(&self) -> LinkKind {
        self.0.as_ref().map_or(LinkKind::Local, |remote| remote.kind)
    }

    /// The host's name as it was typed. `None` on the local machine.
    pub fn host(&self) -> Option<&str> {
        self.0.as_ref()?.owner.0.hop().rsplit('@').next()
    }

    /// Has a waiting POSIX `sh` run `script`, which costs one round trip. The script appears in no
    /// argument, and whatever is written to `stdin`, however soon, reaches it intact.
    ///
    /// For commands that end soon. Sessions are a budget, so this may queue.
    pub async fn command(&self, script: impl Into<Script>) -> Result<Process, LinkError> {
        self.start(Use::Short, script).await
    }

    /// As [`command`](Self::command), for one that may run long: however many of these are running
    /// or queued, they leave a session for short commands.
    pub async fn long_command(&self, script: impl Into<Script>) -> Result<Process, LinkError> {
        self.start(Use::Long, script).await
    }

    /// Runs a short command with no input, to its end. A lost link is an error, not an ending.
    pub async fn output(&self, script: &[u8]) -> Result<Output, LinkError> {
        let output = self.guard(self.command(script).await?.output()).await?;
        match self.loss() {
            Some(loss) if output.ending == Ending::Lost => Err(loss.into()),
            _ => Ok(output),
        }
    }

    /// The user that commands run as, in the host's words. On a new link this takes no round trip
    /// beyond the start of a shell.
    pub async fn uid(&self) -> Result<Vec<u8>, LinkError> {
        match &self.0 {
            None => Ok(rustix::process::geteuid().as_raw().to_string().into()),
            Some(remote) => remote.pool.uid().await,
        }
    }

    /// Starts an SFTP server and sends it `opening`: the client's greeting, and any requests that
    /// do no harm if a server that then fails has seen them too.
    pub async fn sftp(&self, opening: &[u8]) -> Result<Stream, LinkError> {
        match &self.0 {
            None => Err(LinkError::NoSftp("the local machine is reached directly".into())),
            Some(remote) => self.guard(sessions::sftp(&remote.pool, opening)).await,
        }
    }

    /// As [`sftp`](Self::sftp), for a server that would only add speed: rather than queue for a
    /// session, this fails.
    pub async fn spare_sftp(&self, opening: &[u8]) -> Result<Stream, LinkError> {
        let Some(remote) = &self.0 else { return self.sftp(opening).await };
        tokio::select! {
            biased;
            () = remote.pool.crowded() => Err(LinkError::NoSftp("no session is free".into())),
            stream = self.sftp(opening) => stream,
        }
    }

    /// Connects to an address as this link's host sees it.
    pub async fn dial(&self, host: &str, port: u16) -> Result<Stream, LinkError> {
        match self.transport() {
            None => local::dial(host, port, None).await,
            Some(Transport::Connection(ssh)) => self.guard(ssh.dial(host, port)).await,
            Some(Transport::Master(master)) => self.guard(master.dial(host, port)).await,
        }
    }

    /// Connects to a port on this host's loopback. Where forwarding is off, runs `relay` instead: a
    /// script that joins its standard input and output to that port.
    pub async fn dial_loopback(&self, port: u16, relay: &[u8]) -> Result<Stream, LinkError> {
        match self.dial("127.0.0.1", port).await {
            Err(LinkError::ForwardingForbidden) => {
                Ok(self.start(Use::Carrier, relay).await?.into_stream())
            }
            dialled => dialled,
        }
    }

    pub(crate) async fn dial_socket(&self, path: &[u8]) -> Result<Stream, LinkError> {
        match self.transport() {
            None => local::dial_socket(path).await,
            Some(Transport::Connection(ssh)) => self.guard(ssh.dial_socket(path)).await,
            Some(Transport::Master(_)) => Err(LinkError::ForwardingForbidden),
        }
    }

    /// Opens a terminal.
    pub async fn pty(&self, request: PtyRequest) -> Result<(PtyInput, PtyOutput), LinkError> {
        let Some(remote) = &self.0 else { return local::pty(&request) };
        if let Transport::Master(master) = &remote.transport {
            return self.guard(Box::pin(master.pty(request))).await;
        }
        match (remote.pool.bare().await?, &remote.transport) {
            (Session::Channel(channel), Transport::Connection(ssh)) => {
                self.guard(channel.pty(request, ssh.forwards_agent)).await
            }
            _ => Err(LinkError::Refused("a terminal")),
        }
    }

    /// Starts the waiting shells ahead of the first command. Until then a link runs nothing unasked.
    pub fn warm(&self) {
        if let Some(remote) = &self.0 {
            remote.pool.warm();
        }
    }

    /// Opens the sessions that a new link is about to need, with nothing running in them.
    pub(crate) fn prepare(&self) {
        if let Some(remote) = &self.0
            && matches!(&remote.transport, Transport::Connection(ssh) if ssh.multiplexes)
        {
            remote.pool.prepare(FIRST_SESSIONS);
        }
    }

    /// Waits until this link, or one before it, is lost or closed.
    pub async fn lost(&self) -> Loss {
        match &self.0 {
            None => std::future::pending().await,
            Some(remote) => remote.owner.0.lost().await,
        }
    }

    /// A loss is on record before any of the link's streams ends because of it.
    pub fn loss(&self) -> Option<Loss> {
        self.0.as_ref()?.owner.0.loss()
    }

    /// Returns once the link has answered, which takes a round trip, or is lost.
    pub async fn settle(&self) {
        if let Some(remote) = &self.0 {
            remote.owner.0.token().run_until_cancelled(remote.transport.settle()).await;
        }
    }

    /// Ends this link and those made through it. The local link stays.
    pub async fn close(&self) {
        let Some(remote) = &self.0 else { return };
        remote.owner.0.foretell(Fate::CLOSED);
        match &remote.transport {
            Transport::Connection(ssh) => ssh.disconnect().await,
            Transport::Master(master) => _ = tokio::time::timeout(STOP_TIME, master.stop()).await,
        }
        remote.owner.0.lose(Fate::CLOSED);
    }

    pub(crate) fn fate(&self) -> Option<Arc<Fate>> {
        self.0.as_ref().map(|remote| remote.owner.0.clone())
    }

    pub(crate) async fn shell(&self, purpose: Use) -> Result<Process, LinkError> {
        Ok(self.shell_for(purpose, &Code::default()).await?.process)
    }

    async fn shell_for(&self, purpose: Use, code: &Code) -> Result<Shell, LinkError> {
        match &self.0 {
            None => Ok(Shell { process: local::shell()?, known: Arc::default() }),
            Some(remote) => remote.pool.shell(purpose, code.clone()).await,
        }
    }

    pub(crate) async fn start(
        &self,
        purpose: Use,
        script: impl Into<Script>,
    ) -> Result<Process, LinkError> {
        let script = script.into();
        script.check()?;
        let Shell { mut process, known } = self.shell_for(purpose, &script.code).await?;
        sessions::run(&mut process, &script.line(&known)?).await;
        Ok(process)
    }

    fn transport(&self) -> Option<&Transport> {
        self.0.as_ref().map(|remote| &remote.transport)
    }

    async fn guard<T>(
        &self,
        operation: impl Future<Output = Result<T, LinkError>>,
    ) -> Result<T, LinkError> {
        match &self.0 {
            None => operation.await,
            Some(remote) => remote.owner.0.guard(operation).await,
        }
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Link({})", self.0.as_ref().map_or("local", |remote| remote.owner.0.hop()))
    }
}
