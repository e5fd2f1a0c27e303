//! A connection from its first byte until it is authenticated.
//!
//! The key exchange accepts whichever host key the server proves that it holds. Nothing is sent
//! after it until the caller authenticates, and the caller judges [`Handshake::host_key`] first.

use std::sync::{Arc, OnceLock};

use russh::client::{ChannelOpenHandle, Config, DisconnectReason, Handle, Handler, Msg, Session};
use russh::keys::PublicKeyOrCertificate;
use russh::keys::agent::AgentSessionBinding;
use russh::keys::agent::client::AgentClient;
use russh::{ChannelId, ChannelOpenFailure, Names, Preferred, SshId};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;

use super::wire::Wire;
use super::{Channel, Connection, Keepalive};
use crate::error::printable;
use crate::fate::{Fate, Owner};
use crate::{Link, LinkKind, Stream};

const CLIENT_ID: &str = concat!("SSH-2.0-Hopline_", env!("CARGO_PKG_VERSION"));
/// What a channel may have in flight. russh refills it when half is used, and half is about what
/// sshd keeps on the wire under Linux's default `tcp_wmem`. More would only queue in sshd, slowly.
const WINDOW: u32 = 6 << 20;
/// The most data in a packet to us. sshd writes to TCP a packet at a time, and only while its send
/// buffer is a third empty, so large packets put more on the wire. russh takes 256 KiB, and
/// compression makes random data a little longer.
const PACKET: u32 = 255 << 10;

/// The agent that a server may use: a socket on the host where `ssh` was typed.
struct ForwardedAgent {
    link: Link,
    socket: Vec<u8>,
    binding: Option<AgentSessionBinding>,
}

/// What russh's callbacks and the rest of the connection tell each other.
#[derive(Default)]
struct Shared {
    agent: OnceLock<ForwardedAgent>,
    server: OnceLock<Vec<u8>>,
}

/// Dropping this closes the connection.
pub(crate) struct Handshake {
    pub handle: Handle<Client>,
    pub host_key: PublicKeyOrCertificate,
    /// What the server wants shown before the login.
    pub banners: mpsc::Receiver<String>,
    pub(super) owner: Owner,
    pub(super) parent: Link,
    pub(super) last_heard: watch::Receiver<Instant>,
    pub(super) dial_failure: watch::Receiver<String>,
    shared: Arc<Shared>,
}

impl Handshake {
    /// Exchanges keys over `stream`, which `parent` carries. `hop` names the link in a loss.
    pub async fn start(
        parent: &Link,
        stream: Stream,
        hop: String,
        preferred: Preferred,
    ) -> Result<Self, russh::Error> {
        let owner = Fate::begin(hop, parent.fate());
        let (wire, last_heard) = Wire::new(stream, owner.0.token());
        let (presented, host_key) = oneshot::channel();
        let (banner, banners) = mpsc::channel(16);
        let (dial_failed, dial_failure) = watch::channel(String::new());
        let shared = Arc::new(Shared::default());
        let client = Client {
            fate: owner.0.clone(),
            parent: parent.clone(),
            shared: shared.clone(),
            presented: Some(presented),
            banner,
            dial_failed,
            farewell: "the connection was closed".into(),
        };
        let mut config = Config::default();
        config.client_id = SshId::Standard(CLIENT_ID.into());
        config.preferred = preferred;
        config.window_size = WINDOW;
        config.maximum_packet_size = PACKET;
        // The window bounds data. A full queue of other messages would stall every channel.
        config.channel_buffer_size = 1 << 16;
        let handle = russh::client::connect_stream(Arc::new(config), wire, client).await?;
        let host_key = host_key.await.map_err(|_| russh::Error::UnknownKey)?;
        let parent = parent.clone();
        Ok(Self { handle, host_key, banners, owner, parent, last_heard, dial_failure, shared })
    }

    pub fn fate(&self) -> Arc<Fate> {
        self.owner.0.clone()
    }

    /// Lets the server use the agent at `socket` on `link`. Without this it is refused.
    pub fn forward_agent(&self, link: Link, socket: Vec<u8>) {
        let binding = self.handle.agent_session_binding().cloned();
        _ = self.shared.agent.set(ForwardedAgent { link, socket, binding });
    }

    /// Turns the authenticated connection into a link.
    pub fn finish(self, kind: LinkKind, keepalive: Keepalive) -> Link {
        // Some appliances hang up on a second session; these two are known not to.
        let multiplexes = self.shared.server.get().is_some_and(|id| {
            id.starts_with(b"SSH-2.0-OpenSSH") || id.starts_with(b"SSH-2.0-dropbear")
        });
        let forwards_agent = self.shared.agent.get().is_some();
        Connection::establish(self, kind, keepalive, multiplexes, forwards_agent)
    }
}

/// russh's callbacks. Those left out refuse whatever the server asks for.
pub(crate) struct Client {
    fate: Arc<Fate>,
    parent: Link,
    shared: Arc<Shared>,
    presented: Option<oneshot::Sender<PublicKeyOrCertificate>>,
    banner: mpsc::Sender<String>,
    dial_failed: watch::Sender<String>,
    farewell: String,
}

impl Handler for Client {
    type Error = russh::Error;

    async fn check_server_key(
        &mut self,
        key: &PublicKeyOrCertificate,
    ) -> Result<bool, Self::Error> {
        let key = match key.certificate() {
            Some(certificate) => certificate.clone().into(),
            None => key.public_key().into(),
        };
        Ok(self.presented.take().is_some_and(|presented| presented.send(key).is_ok()))
    }

    async fn kex_done(
        &mut self,
        _: Option<&[u8]>,
        _: &Names,
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        self.shared.server.get_or_init(|| session.remote_sshid().to_vec());
        Ok(())
    }

    async fn auth_banner(&mut self, banner: &str, _: &mut Session) -> Result<(), Self::Error> {
        _ = self.banner.try_send(banner.to_owned());
        Ok(())
    }

    async fn channel_open_failure(
        &mut self,
        _: ChannelId,
        _: ChannelOpenFailure,
        description: &str,
        _: &str,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        self.dial_failed.send_replace(printable(description));
        Ok(())
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: russh::Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        let (shared, fate) = (self.shared.clone(), self.fate.clone());
        tokio::spawn(async move {
            let Some(agent) = shared.agent.get() else { return };
            let Ok(mut socket) = agent.link.dial_socket(&agent.socket).await else { return };
            if let Some(binding) = &agent.binding {
                // This lets the agent enforce `ssh-add -h`. Older agents do not know the request.
                _ = AgentClient::connect(&mut socket).bind_session(binding, true).await;
            }
            reply.accept().await;
            let mut channel = Channel::new(channel, fate).process.into_stream();
            _ = tokio::io::copy_bidirectional(&mut channel, &mut socket).await;
        });
        Ok(())
    }

    async fn disconnected(
        &mut self,
        reason: DisconnectReason<russh::Error>,
    ) -> Result<(), Self::Error> {
        match reason {
            DisconnectReason::ReceivedDisconnect(info) => {
                self.farewell = format!("the server disconnected: {}", printable(&info.message));
            }
            DisconnectReason::Error(russh::Error::IO(_) | russh::Error::Disconnect) => {}
            DisconnectReason::Error(error) => self.farewell = error.to_string(),
        }
        Ok(())
    }
}

/// However russh's task ends, it drops its handler.
impl Drop for Client {
    fn drop(&mut self) {
        let (fate, parent) = (self.fate.clone(), self.parent.clone());
        let reason = std::mem::take(&mut self.farewell);
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) if fate.loss().is_none() => {
                runtime.spawn(async move {
                    parent.settle().await;
                    fate.lose(&reason);
                });
            }
            _ => fate.lose(&reason),
        }
    }
}
