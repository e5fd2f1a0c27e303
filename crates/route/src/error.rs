//! How operations on a link fail.

use std::io;

use serde::{Deserialize, Serialize};

/// Why a link no longer works. A link is lost when any link before it on the route is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("the link to {hop} is lost: {reason}")]
pub struct Loss {
    /// The first link of the route that is known to be gone, as `user@host`.
    pub hop: String,
    pub reason: String,
}

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error(transparent)]
    Lost(#[from] Loss),
    /// The server turned down a request for a terminal, a shell or a command.
    #[error("the server refused {0}")]
    Refused(&'static str),
    /// The server took the command, but no POSIX shell answered: a forced command, or `nologin`.
    #[error("the server does not run commands: {0}")]
    NoShell(String),
    #[error("SFTP is not available: {0}")]
    NoSftp(String),
    #[error(
        "the server allows too few sessions on one connection for a terminal, files and commands; \
         raise its MaxSessions"
    )]
    TooFewSessions,
    #[error("the server forbids forwarding")]
    ForwardingForbidden,
    /// The dialled address did not answer; the text is the system's, such as `Connection refused`.
    #[error("{0}")]
    Unreachable(String),
    #[error("a shell script cannot hold a NUL byte")]
    NulInScript,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A remote host's words, fit to be part of one line of ours.
pub fn printable(text: &str) -> String {
    text.chars().filter(|c| !c.is_control()).take(300).collect()
}
