//! Where the agent is, and where the terminal is.

use std::ffi::CStr;
use std::sync::LazyLock;

use hopline_route::LinkKind;
use serde::{Deserialize, Serialize};

use super::driver::Driver;
use super::level::Level;
use crate::machine::Active;
use crate::{ByteString, Error, WorkspaceId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    pub terminal: String,
    pub active: ActiveStatus,
    pub pending: Option<PendingStatus>,
    /// The command line that is running. Whatever it has entered is not followed.
    pub foreground: Option<ByteString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Availability {
    Ready,
    Unavailable,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ActiveStatus {
    pub id: WorkspaceId,
    pub state: Availability,
    /// Why it is unavailable.
    pub reason: Option<String>,
    pub uri: String,
    pub user: String,
    pub host: String,
    pub cwd: ByteString,
    pub route: Vec<String>,
    /// The kind of each link of the route.
    pub kinds: Vec<LinkKind>,
    /// The local path of the remote `/`.
    pub mount: Option<ByteString>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingStatus {
    pub uri: String,
    pub reason: String,
}

impl Status {
    /// The status of a terminal that died with its daemon.
    pub(crate) fn orphaned(terminal: &str, active: &Active) -> Self {
        let active = ActiveStatus::new(active, None);
        Self { terminal: terminal.to_owned(), active, pending: None, foreground: None }
    }
}

impl ActiveStatus {
    pub(super) fn new(active: &Active, mount: Option<ByteString>) -> Self {
        let place = &active.place;
        let (user, host) = match place.route.last() {
            Some(stop) => (stop.user.clone(), stop.host.clone()),
            None => (local_user(), text(rustix::system::uname().nodename())),
        };
        Self {
            id: active.id,
            state: if active.loss.is_some() {
                Availability::Unavailable
            } else {
                Availability::Ready
            },
            reason: active.loss.clone(),
            uri: place.uri(),
            user,
            host,
            cwd: place.cwd.clone().into(),
            route: place.labels(),
            kinds: place.route.iter().map(|stop| stop.kind).collect(),
            mount,
        }
    }
}

fn text(name: &CStr) -> String {
    name.to_string_lossy().into_owned()
}

/// Looked up once, as the daemon starts: the answer may come from a directory server.
pub fn local_user() -> String {
    static NAME: LazyLock<String> = LazyLock::new(|| match uzers::get_effective_username() {
        Some(name) => name.to_string_lossy().into_owned(),
        None => uzers::get_effective_uid().to_string(),
    });
    NAME.clone()
}

impl Driver {
    pub fn status(&self) -> Result<Status, Error> {
        self.check_alive()?;
        let active = self.machine.active();
        let mount = match active.level.and_then(|level| self.depth(level)) {
            Some(depth) => self.levels[depth].mount.as_ref(),
            None => self.kept.get(&active.place.route.len()),
        };
        let mount = mount.map(|mount| mount.path().as_os_str().to_owned().into());
        let pending = self.machine.pending();
        Ok(Status {
            terminal: self.name.clone(),
            active: ActiveStatus::new(active, mount),
            pending: pending
                .map(|(place, reason)| PendingStatus { uri: place.uri(), reason: reason.into() }),
            foreground: self.foreground().map(|command| command.to_vec().into()),
        })
    }

    /// The running command of the innermost shell that has hooks.
    pub fn foreground(&self) -> Option<&[u8]> {
        let level = self.levels.iter().rfind(|level| Level::is_hooked(level))?;
        level
            .shell
            .running()
            .map(|command| if command.hidden { b"(hidden)" } else { &command.text[..] })
    }
}
