//! A workspace, pinned for one operation.

use std::sync::Arc;

use hopline_route::Context;
use serde::{Deserialize, Serialize};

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
    pub(crate) services: Arc<Services>,
}

impl Workspace {
    /// The user and host, unless this is the local machine.
    pub fn stop(&self) -> Option<&Stop> {
        self.place.route.last()
    }

    /// To be called when something that may have changed files has ended, before saying so.
    pub async fn changed(&self) {
        if self.stop().is_some() {
            self.services.mounts.invalidate().await;
        }
    }
}
