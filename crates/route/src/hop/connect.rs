//! Making a hop in-process.

use std::net::SocketAddr;

use bstr::ByteSlice;
use tokio::time::{Instant, timeout_at};

use super::agent::Keyring;
use super::auth::Authentication;
use super::destination::{self, Destination};
use super::person::{Dialogue, Level};
use super::trust::{Judge, Trust};
use super::{Delegation, HopError, HostPin, Person, proxy};
use crate::ssh::Handshake;
use crate::{Context, Environment, Link, LinkKind, Stream, local, script};

/// A login that can be made in-process.
pub struct Hop(Box<Planned>);

struct Planned {
    origin: Context,
    jumps: Vec<Destination>,
    target: Destination,
    fallback: Option<Delegation>,
}

pub enum Connected {
    Login(Login),
    /// Before any secret was asked for, it turned out that only the origin's `ssh` can log in.
    Delegate(Delegation),
}

/// A link on which nothing has run yet, and what its terminal needs.
pub struct Login {
    pub link: Link,
    pub user: String,
    /// The host's name as typed.
    pub host: String,
    pub pin: HostPin,
    /// For [`Escape::new`](crate::Escape::new).
    pub escape: Option<u8>,
    /// Whether `-q` or `LogLevel` asks that the connection's end go unmentioned.
    pub is_quiet: bool,
    /// `SendEnv` and `SetEnv`, for [`PtyRequest::env`](crate::PtyRequest::env).
    pub env: Environment,
    /// What the config runs in place of a shell.
    pub remote_command: Option<Vec<u8>>,
}

impl Hop {
    pub(super) fn new(
        origin: &Context,
        jumps: Vec<Destination>,
        target: Destination,
        fallback: Option<Delegation>,
    ) -> Self {
        Self(Box::new(Planned { origin: origin.clone(), jumps, target, fallback }))
    }

    /// Logs in. With a `pin`, any other host is refused before it is told anything. Dropping the
    /// future cancels the login and leaves nothing behind.
    pub async fn connect(
        &self,
        person: &dyn Person,
        pin: Option<&HostPin>,
    ) -> Result<Connected, HopError> {
        let Planned { origin, target, fallback, .. } = &*self.0;
        let dialogue = Dialogue::new(person, &target.config);
        let walked = tokio::select! {
            walked = Box::pin(self.0.walk(&dialogue, pin)) => walked,
            loss = origin.link.lost() => Err(loss.into()),
        };
        let error = match walked {
            Ok((link, pin)) => {
                link.prepare();
                return Ok(Connected::Login(Login {
                    link,
                    user: target.user.clone(),
                    host: target.alias.clone(),
                    pin,
                    escape: destination::escape(&target.config),
                    is_quiet: dialogue.is_quiet(),
                    env: target.variables(&origin.env),
                    remote_command: target.config.get("remotecommand").map(<[u8]>::to_vec),
                }));
            }
            Err(error) => origin.link.loss().map_or(error, Into::into),
        };
        match (reason_to_delegate(&error), fallback) {
            (Some(reason), Some(delegation)) if !dialogue.has_asked_for_secret() => {
                Ok(Connected::Delegate(delegation.clone().because(reason.to_owned())))
            }
            _ => Err(error),
        }
    }
}

fn reason_to_delegate(error: &HopError) -> Option<&str> {
    match error {
        // OpenSSH has algorithms, and patience with odd servers, that russh lacks.
        HopError::NeedsOpenSsh(reason) | HopError::Negotiation { reason, .. } => Some(reason),
        HopError::Jump { source, .. } => reason_to_delegate(source),
        _ => None,
    }
}

impl Planned {
    async fn walk(
        &self,
        dialogue: &Dialogue<'_>,
        pin: Option<&HostPin>,
    ) -> Result<(Link, HostPin), HopError> {
        let blame = |jump: &Destination, error| HopError::Jump {
            host: jump.alias.clone(),
            source: Box::new(error),
        };
        let (mut through, mut last_jump) = (self.origin.link.clone(), None);
        for jump in &self.jumps {
            let login = self.log_in(&through, last_jump, jump, dialogue, None).await;
            (through, last_jump) = (login.map_err(|error| blame(jump, error))?.0, Some(jump));
        }
        self.log_in(&through, last_jump, &self.target, dialogue, pin).await
    }

    /// Logs in to one server, which `through` reaches. `jump` is the host that `through` is on,
    /// unless that is the origin.
    async fn log_in(
        &self,
        through: &Link,
        jump: Option<&Destination>,
        destination: &Destination,
        dialogue: &Dialogue<'_>,
        pin: Option<&HostPin>,
    ) -> Result<(Link, HostPin), HopError> {
        let judge = Judge::new(destination);
        let deadline = destination.connect_timeout().map(|limit| Instant::now() + limit);
        let exchange_keys = |stream| async {
            let start =
                Handshake::start(through, stream, destination.label(), judge.algorithms(pin));
            let handshake = within(deadline, start).await.ok_or(HopError::NoBanner)?;
            handshake.map_err(|error| HopError::handshake(&destination.hostname, error))
        };
        let exchange = async {
            if let Some(command) = &destination.proxy_command {
                return proxy::through(&self.origin, command, dialogue, exchange_keys).await;
            }
            let stream = within(deadline, dial(through, jump, destination)).await;
            exchange_keys(stream.ok_or_else(|| destination.unreachable("Connection timed out"))??)
                .await
        };
        dialogue.say(Level::Quiet, &destination.remarks);
        dialogue
            .debug(&format!("Connecting to {} port {}.", destination.hostname, destination.port));
        let (mut handshake, keyring) =
            tokio::try_join!(exchange, Keyring::open(&self.origin, destination))?;

        let host_key = handshake.host_key.public_key();
        let reached = HostPin::new(&destination.config, Some(host_key.key_data()));
        reached.check(pin, &destination.alias)?;
        let trust = judge.judge(&handshake.host_key, dialogue).await?;
        let is_trusted = !matches!(trust, Trust::Doubtful);
        // In a task, so that the key is saved even if the login is cancelled; and not awaited yet,
        // since the keyring may hold the origin's last free session.
        let saving = match (trust, &destination.known_hosts_file) {
            (Trust::New(line), Some(file)) => Some(tokio::spawn(self.remember(file, &line))),
            _ => None,
        };

        let fate = handshake.fate();
        let Handshake { handle, banners, .. } = &mut handshake;
        let show_banners = async {
            while let Some(banner) = banners.recv().await {
                dialogue.say(Level::Info, &banner);
            }
            std::future::pending().await
        };
        let authentication = Authentication { handle, destination, keyring, dialogue, is_trusted };
        let authenticated = tokio::select! {
            biased;
            never = show_banners => never,
            authenticated = authentication.run(&fate) => authenticated,
        };
        if let Some(saving) = saving
            && let Ok(Some(failure)) = saving.await
        {
            dialogue.say(Level::Info, &failure);
        }
        authenticated?;

        let is_target = std::ptr::eq(destination, &self.target);
        if let Some(socket) =
            destination.forwarded_agent.clone().filter(|_| is_target && is_trusted)
        {
            handshake.forward_agent(self.origin.link.clone(), socket);
        }
        Ok((handshake.finish(LinkKind::InProcess, destination.keepalive()), reached))
    }

    /// Saves a host key on the origin, and returns what to say if that fails.
    fn remember(&self, file: &[u8], line: &str) -> impl Future<Output = Option<String>> + use<> {
        let script = script::call(include_str!("../sh/remember-host.sh"), [file, line.as_bytes()]);
        let script = [self.origin.surroundings(), script].concat();
        let link = self.origin.link.clone();
        let failure =
            format!("Failed to add the host to the list of known hosts ({}).", file.as_bstr());
        async move {
            let is_saved = link.output(&script).await.is_ok_and(|output| output.ending.success());
            (!is_saved).then_some(failure)
        }
    }
}

async fn dial(
    through: &Link,
    jump: Option<&Destination>,
    destination: &Destination,
) -> Result<Stream, HopError> {
    let Destination { hostname, port, config, .. } = destination;
    let dialled = match (through.kind(), &*config.text("addressfamily")) {
        (LinkKind::Local, "inet") => local::dial(hostname, *port, Some(SocketAddr::is_ipv4)).await,
        (LinkKind::Local, "inet6") => local::dial(hostname, *port, Some(SocketAddr::is_ipv6)).await,
        _ => through.dial(hostname, *port).await,
    };
    dialled.map_err(|error| match (HopError::dial(hostname, *port, error), jump) {
        // `ssh` would fare no better with this jump host.
        (HopError::NeedsOpenSsh(_), Some(jump)) => {
            destination.unreachable(&format!("jump host {} forbids forwarding", jump.alias))
        }
        (error, _) => error,
    })
}

async fn within<T>(deadline: Option<Instant>, work: impl Future<Output = T>) -> Option<T> {
    match deadline {
        Some(deadline) => timeout_at(deadline, work).await.ok(),
        None => Some(work.await),
    }
}
