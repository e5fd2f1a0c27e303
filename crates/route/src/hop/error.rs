//! Why a hop was not made. Each message is the line that the person sees, in `ssh`'s own words.

use crate::{LinkError, Loss};

#[derive(Debug, thiserror::Error)]
pub enum HopError {
    #[error("ssh: Could not resolve hostname {host}: {reason}")]
    Unresolved { host: String, reason: String },
    #[error("ssh: connect to host {host} port {port}: {reason}")]
    Unreachable { host: String, port: u16, reason: String },
    #[error("Connection timed out during banner exchange")]
    NoBanner,
    #[error("Connection closed by {host}: {reason}")]
    Closed { host: String, reason: String },
    #[error("Unable to negotiate with {host}: {reason}")]
    Negotiation { host: String, reason: String },
    #[error("Host key verification failed.")]
    HostKey,
    #[error("Host key verification failed: {host} is not the host that this route led to before.")]
    NotPinnedHost { host: String },
    #[error("{user}@{host}: Permission denied ({methods}).")]
    Denied { user: String, host: String, methods: String },
    #[error("ssh: jump host {host}: {source}")]
    Jump { host: String, source: Box<HopError> },
    #[error("ssh: ProxyCommand `{command}` failed: {reason}")]
    Proxy { command: String, reason: String },
    /// Only the origin's own `ssh` could go on, and it is too late or not possible to hand over.
    #[error("ssh: {0}; run `command ssh` to log in without Hopline")]
    NeedsOpenSsh(String),
    #[error("its ssh cannot be shared: {0}")]
    NoMaster(String),
    #[error("ssh: cancelled")]
    Cancelled,
    /// The link on which `ssh` was typed failed.
    #[error("ssh: {0}")]
    Origin(#[from] LinkError),
}

impl From<Loss> for HopError {
    fn from(loss: Loss) -> Self {
        Self::Origin(loss.into())
    }
}

impl HopError {
    pub(super) fn dial(host: &str, port: u16, error: LinkError) -> Self {
        let host = host.to_owned();
        match error {
            LinkError::ForwardingForbidden => Self::NeedsOpenSsh(error.to_string()),
            // Only the resolver's messages speak of names.
            LinkError::Unreachable(reason) if reason.to_lowercase().contains("name") => {
                let reason = reason.rsplit(": ").next().unwrap_or_default().to_owned();
                Self::Unresolved { host, reason }
            }
            LinkError::Unreachable(reason) => Self::Unreachable { host, port, reason },
            error => error.into(),
        }
    }

    pub(super) fn handshake(host: &str, error: russh::Error) -> Self {
        let host = host.to_owned();
        match error {
            russh::Error::WrongServerSig => Self::HostKey,
            russh::Error::IO(_) | russh::Error::Disconnect | russh::Error::HUP => {
                Self::Closed { host, reason: "no keys were exchanged".into() }
            }
            error => {
                Self::Negotiation { host, reason: crate::error::printable(&error.to_string()) }
            }
        }
    }
}
