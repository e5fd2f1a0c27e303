//! Names for where a shell or a workspace is.

use std::fmt;

use hopline_route::LinkKind;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use serde::{Deserialize, Serialize};

use crate::printable;

const PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'%').add(b'?');

/// One commit of a workspace. Never reused, also across restarts of the daemon.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkspaceId(pub u64);

impl fmt::Display for WorkspaceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One user on one host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    pub user: String,
    /// As it was typed.
    pub host: String,
    pub kind: LinkKind,
}

impl Stop {
    /// The names come from a remote host, and go to screens.
    pub fn new(user: &str, host: &str, kind: LinkKind) -> Self {
        Self { user: printable(user), host: printable(host), kind }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "{}@[{}]", self.user, self.host),
            false => write!(f, "{}@{}", self.user, self.host),
        }
    }
}

/// A route and a directory at its end. The local machine's route is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub route: Vec<Stop>,
    /// Empty until the shell there has said where it is.
    pub cwd: Vec<u8>,
}

impl Place {
    /// Stands for a place whose record is lost. It is remote, so that nobody takes it for this machine.
    pub(crate) fn unknown() -> Self {
        Self { route: vec![Stop::new("unknown", "unknown", LinkKind::InProcess)], cwd: b"/".into() }
    }

    pub fn uri(&self) -> String {
        let path = percent_encode(&self.cwd, PATH);
        match self.route.last() {
            Some(stop) => format!("ssh://{stop}{path}"),
            None => format!("file://{path}"),
        }
    }

    /// The route as `user@host` names.
    pub fn labels(&self) -> Vec<String> {
        self.route.iter().map(Stop::to_string).collect()
    }
}
