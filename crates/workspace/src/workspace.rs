//! A workspace, pinned for one operation.

use std::sync::Arc;

use hopline_route::{Context, Environment, Link};
use serde::{Deserialize, Serialize};

use crate::files::Files;
use crate::terminals::Services;
use crate::{ByteString, Place, Stop, WorkspaceId};

/// What a caller last saw.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Expect {
    /// The operation is refused in any other workspace.
    #[serde(default, rename = "expect", skip_serializing_if = "Option::is_none")]
    pub id: Option<WorkspaceId>,
    /// The operation acts in this directory, even if the terminal has since left it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<ByteString>,
}

/// It holds the link itself, so whatever the terminal does next, work done through it reaches this
/// user on this host, or fails.
#[derive(Clone)]
pub struct Workspace {
    pub id: WorkspaceId,
    pub place: Place,
    pub context: Context,
    /// It is a remote root's, or a switched user's.
    pub privileged: bool,
    pub(crate) services: Arc<Services>,
}

impl Workspace {
    /// The user and host, unless this is the local machine.
    pub fn stop(&self) -> Option<&Stop> {
        self.place.route.last()
    }

    /// The file tools. `umask` is for what they make under a `file:///` path.
    pub fn files(&self, umask: u32) -> Files {
        let env = Arc::new(Environment::current());
        let local = Context { link: Link::local(), cwd: b"/".into(), env, umask };
        Files::new(self.context.clone(), self.stop().map(Stop::to_string), local)
    }

    /// To be called when something that may have changed files has ended, before saying so.
    pub async fn changed(&self) {
        if self.stop().is_some() {
            self.services.mounts.invalidate().await;
        }
    }
}
