//! An authenticated connection: its channels and its keepalives.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use russh::client::{Handle, Msg};
use russh::{ChannelOpenFailure, Disconnect};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::handshake::Client;
use super::{Channel, Handshake};
use crate::fate::Fate;
use crate::sessions::Transport;
use crate::{Link, LinkError, LinkKind, Stream};

/// A timer that is late by this much has been through a sleep.
const SLEEP: Duration = Duration::from_secs(20);
/// What a server sent during a sleep holds up its answers until TCP sends that again, which Linux
/// does at least every two minutes.
const WAKING_TIME: Duration = Duration::from_secs(125);

/// `ServerAliveInterval` and `ServerAliveCountMax`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Keepalive {
    pub interval: Duration,
    pub count: u32,
}

impl Default for Keepalive {
    fn default() -> Self {
        Self { interval: Duration::from_secs(4), count: 3 }
    }
}

impl Keepalive {
    /// The silence after which the link is given up.
    pub fn patience(self) -> Duration {
        self.interval.saturating_mul(self.count.saturating_add(1))
    }
}

pub(crate) struct Connection {
    handle: Handle<Client>,
    fate: Arc<Fate>,
    dial_failure: watch::Receiver<String>,
    pub multiplexes: bool,
    pub forwards_agent: bool,
}

enum Target {
    Session,
    Address(String, u16),
    Socket(String),
}

impl Connection {
    pub(super) fn establish(
        handshake: Handshake,
        kind: LinkKind,
        keepalive: Keepalive,
        multiplexes: bool,
        forwards_agent: bool,
    ) -> Link {
        let Handshake { handle, owner, parent, last_heard, dial_failure, .. } = handshake;
        let fate = owner.0.clone();
        let token = fate.token();
        let connection = Arc::new(Self { handle, fate, dial_failure, multiplexes, forwards_agent });
        let watch = connection.clone().keep_alive(keepalive, last_heard, parent.clone());
        tokio::spawn(token.run_until_cancelled_owned(watch));
        Link::remote(kind, owner, parent, Transport::Connection(connection), keepalive)
    }

    /// Counts probes, not time, so that a machine that wakes from sleep asks before it gives up.
    async fn keep_alive(
        self: Arc<Self>,
        keepalive: Keepalive,
        mut last_heard: watch::Receiver<Instant>,
        parent: Link,
    ) {
        let mut unanswered = 0;
        let mut since = *last_heard.borrow_and_update();
        loop {
            let before = SystemTime::now();
            sleep_until(since + keepalive.interval).await;
            if before.elapsed().is_ok_and(|passed| passed > keepalive.interval + SLEEP) {
                last_heard.mark_unchanged();
                _ = self.handle.send_keepalive(true).now_or_never();
                _ = timeout(WAKING_TIME, last_heard.changed()).await;
            }
            if unanswered >= keepalive.count {
                // The silence may be that of a link further out, which then takes the blame.
                let asked = Instant::now();
                parent.settle().await;
                if asked.elapsed() > keepalive.interval {
                    unanswered = 0;
                }
            }
            let heard = *last_heard.borrow();
            if heard > since {
                (since, unanswered) = (heard, 0);
            } else if unanswered >= keepalive.count {
                let silence = keepalive.patience().as_secs();
                return self.fate.lose(&format!("the server has not answered for {silence} s"));
            } else {
                (since, unanswered) = (Instant::now(), unanswered + 1);
                // If the queue is too full to take a probe, what fills it will draw an answer.
                _ = self.handle.send_keepalive(true).now_or_never();
            }
        }
    }

    /// Returns after one round trip, or when the link is lost.
    pub async fn ping(&self) {
        _ = self.handle.send_ping().await;
        if self.handle.is_closed() {
            self.fate.lost().await;
        }
    }

    /// `None` if the server has no session to spare.
    pub async fn session(self: &Arc<Self>) -> Result<Option<Channel>, LinkError> {
        Ok(self.open(Target::Session).await?.ok())
    }

    pub async fn dial(self: &Arc<Self>, host: &str, port: u16) -> Result<Stream, LinkError> {
        self.stream(Target::Address(host.to_owned(), port)).await
    }

    pub async fn dial_socket(self: &Arc<Self>, path: &[u8]) -> Result<Stream, LinkError> {
        self.stream(Target::Socket(String::from_utf8_lossy(path).into())).await
    }

    async fn stream(self: &Arc<Self>, target: Target) -> Result<Stream, LinkError> {
        let mut failure = self.dial_failure.clone();
        failure.mark_unchanged();
        match self.open(target).await? {
            Ok(channel) => Ok(channel.process.into_stream()),
            Err(ChannelOpenFailure::ConnectFailed) => {
                // russh hands the server's words to the handler, just after it fails the open.
                _ = failure.changed().await;
                Err(LinkError::Unreachable(failure.borrow().clone()))
            }
            Err(_) => Err(LinkError::ForwardingForbidden),
        }
    }

    /// Opens in a task of its own, so that a channel whose caller has gone is still closed.
    async fn open(
        self: &Arc<Self>,
        target: Target,
    ) -> Result<Result<Channel, ChannelOpenFailure>, LinkError> {
        let this = self.clone();
        let opening = tokio::spawn(async move {
            this.request(target).await.map(|channel| Channel::new(channel, this.fate.clone()))
        });
        match opening.await {
            Ok(Ok(channel)) => Ok(Ok(channel)),
            Ok(Err(russh::Error::ChannelOpenFailure(failure))) => Ok(Err(failure)),
            _ => Err(self.fate.lost().await.into()),
        }
    }

    async fn request(&self, target: Target) -> Result<russh::Channel<Msg>, russh::Error> {
        match target {
            Target::Session => self.handle.channel_open_session().await,
            Target::Address(host, port) => {
                // The origin that `ssh -W` gives.
                self.handle.channel_open_direct_tcpip(host, port.into(), "127.0.0.1", 65535).await
            }
            Target::Socket(path) => self.handle.channel_open_direct_streamlocal(path).await,
        }
    }

    /// Says goodbye, if that can be done promptly.
    pub async fn disconnect(&self) {
        let goodbye = async {
            _ = self.handle.disconnect(Disconnect::ByApplication, "disconnected by user", "").await;
            self.fate.lost().await;
        };
        _ = timeout(Duration::from_secs(1), goodbye).await;
    }
}
