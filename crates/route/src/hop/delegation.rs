//! A hop that the origin's own `ssh` makes, as a ControlMaster on which the link is then built.

use std::sync::Arc;

use bstr::ByteSlice;
use russh::keys::HashAlg;

use super::command_line::CommandLine;
use super::config::Config;
use super::{HopError, HostPin, destination, identities};
use crate::error::printable;
use crate::fate::Fate;
use crate::sessions::{Master, Transport};
use crate::ssh::Keepalive;
use crate::{Context, Link, LinkKind, script};

/// What `delegate.sh` and `find-master.sh` call.
const FUNCTIONS: &str = concat!(include_str!("../sh/folder.sh"), include_str!("../sh/control.sh"));

#[derive(Clone)]
pub struct Delegation {
    pub user: String,
    /// The host's name as typed.
    pub host: String,
    /// Why the hop is not made in-process, such as `it uses localforward`.
    pub reason: String,
    /// The escape character on which that `ssh` acts.
    pub escape: Option<u8>,
    origin: Context,
    args: Vec<Vec<u8>>,
    config: Arc<Config>,
    /// The name of the folder that holds a private master's socket.
    folder: String,
    /// The socket of a master that the person's config shares between their logins.
    shared: Option<Vec<u8>>,
}

impl Delegation {
    /// The error is why this login cannot be delegated.
    pub(super) fn new(
        origin: &Context,
        args: &[Vec<u8>],
        line: &CommandLine,
        config: &Config,
        has_master: bool,
    ) -> Result<Self, String> {
        let shared =
            config.get("controlpath").filter(|_| has_master || config.is_on("controlmaster"));
        if config.get("remotecommand").is_some() {
            return Err("the config has a RemoteCommand".into());
        }
        if shared.is_some() && config.text("controlmaster").ends_with("ask") {
            return Err("its ControlMaster would ask about every command".into());
        }
        if let Some(letter) = line.first_of(b"MS").filter(|_| shared.is_none()) {
            return Err(format!("-{letter} leaves no room for a ControlMaster of ours"));
        }
        Ok(Self {
            user: config.text("user").into(),
            host: line.address().host,
            reason: String::new(),
            escape: destination::escape(config),
            origin: origin.clone(),
            args: args.to_vec(),
            config: Arc::new(config.clone()),
            folder: script::unique_name(),
            shared: shared.map(<[u8]>::to_vec),
        })
    }

    pub(super) fn because(self, reason: String) -> Self {
        Self { reason, ..self }
    }

    /// One simple command for the origin's terminal: `ssh` as typed, running `remote_command` on a
    /// remote terminal. It exits as `ssh` does, and leaves no master or socket of ours behind.
    ///
    /// With a `pin`, another host key is refused before any login, where `ssh` allows for that.
    pub fn command_line(&self, remote_command: &[u8], pin: Option<&HostPin>) -> Vec<u8> {
        let mut ours = vec!["-t".to_owned()];
        if destination::keepalive(&self.config).is_none() {
            let Keepalive { interval, count } = Keepalive::default();
            ours.push(format!("-oServerAliveInterval={}", interval.as_secs()));
            ours.push(format!("-oServerAliveCountMax={count}"));
        }
        let source = script::stripped(&[FUNCTIONS, include_str!("../sh/delegate.sh")].concat());
        let pinned = self.key_pattern(pin);
        let program: Vec<&[u8]> = if self.shared.is_some() {
            // A master in the foreground would hold the terminal until our sessions end.
            ours.extend(
                (!self.config.is_on("controlpersist")).then(|| "-oControlPersist=5".into()),
            );
            vec![b"env", b"ssh"]
        } else {
            vec![b"/bin/sh", b"-c", &source, b"ssh", self.folder.as_bytes(), pinned.as_bytes()]
        };
        let args = ours.iter().map(String::as_bytes).chain(self.args.iter().map(Vec::as_slice));
        script::words(program.into_iter().chain(args).chain([remote_command]))
    }

    /// What `delegate.sh` is to hold the host key's fingerprint to.
    fn key_pattern(&self, pin: Option<&HostPin>) -> String {
        // KnownHostsCommand came in 8.5, but `ssh -G` shows it only if set; SessionType came in 8.7.
        if !self.config.knows("sessiontype") || self.config.is_on("knownhostscommand") {
            return String::new();
        }
        let key = pin.and_then(HostPin::key).filter(|_| self.config.is_default("fingerprinthash"));
        key.map_or("*".into(), |key| key.fingerprint(HashAlg::Sha256).to_string())
    }

    /// Builds the link, once the remote command has shown that the master is up. With a `pin`, any
    /// other host is refused.
    pub async fn link(&self, pin: Option<&HostPin>) -> Result<(Link, HostPin), HopError> {
        let source = [FUNCTIONS, include_str!("../sh/find-master.sh")].concat();
        let shared = self.shared.as_deref().unwrap_or_default();
        let script = script::call(&source, [self.folder.as_bytes(), shared]);
        let parent = &self.origin.link;
        let found = parent.output(&[self.origin.surroundings(), script].concat()).await?;
        let mut lines = found.stdout.lines();
        let (Some(program), Some(socket)) = (lines.next(), lines.next()) else {
            return Err(HopError::NoMaster(printable(&found.stderr.to_str_lossy())));
        };
        let key = lines.next().and_then(|line| identities::parse(&line.to_str_lossy()));
        let key = key.map(|key| key.public_key().key_data().clone());
        let reached = HostPin::new(&self.config, key.as_ref());
        reached.check(pin, &self.host)?;

        let owner = Fate::begin(format!("{}@{}", self.user, self.host), parent.fate());
        let master = Transport::Master(Arc::new(Master {
            parent: parent.clone(),
            fate: owner.0.clone(),
            program: program.to_vec(),
            socket: socket.to_vec(),
            is_private: self.shared.is_none(),
        }));
        let keepalive = destination::keepalive(&self.config).unwrap_or_default();
        Ok((Link::remote(LinkKind::Delegated, owner, parent.clone(), master, keepalive), reached))
    }
}
