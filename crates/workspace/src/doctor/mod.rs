//! What works on this machine and in a workspace, and how to mend the rest.

use std::time::Duration;

use bstr::ByteSlice;
use hopline_route::{Link, LinkError};
use hopline_terminal::shell::bootstrap;
use serde::{Deserialize, Serialize};

use crate::{Workspace, mount, printable};

const TIME_LIMIT: Duration = Duration::from_secs(15);

#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    pub check: String,
    pub ok: bool,
    /// What was found; after a failure, with the remedy.
    pub detail: String,
}

impl Finding {
    pub fn new(check: &str, outcome: Result<impl ToString, impl ToString>) -> Self {
        let ok = outcome.is_ok();
        let detail = outcome.map_or_else(|problem| problem.to_string(), |found| found.to_string());
        Self { check: check.to_owned(), ok, detail: printable(detail) }
    }
}

/// `shell` is the one that a new terminal would start.
pub async fn local(shell: &[u8]) -> Vec<Finding> {
    let fuse = hopline_vfs::check_fuse().map(|()| "remote files can be mounted");
    vec![timed("shell", followed(shell)).await, Finding::new("fuse", fuse)]
}

pub async fn remote(workspace: &Workspace) -> Vec<Finding> {
    let link = &workspace.context.link;
    let found = tokio::join!(
        timed("sftp", sftp(link)),
        timed("sidecar", sidecar(link)),
        timed("forwarding", forwarding(link)),
    );
    vec![found.0, found.1, found.2]
}

async fn timed(check: &str, outcome: impl Future<Output = Result<String, String>>) -> Finding {
    let outcome = tokio::time::timeout(TIME_LIMIT, outcome).await;
    Finding::new(check, outcome.unwrap_or_else(|_| Err("the host does not answer".into())))
}

async fn followed(shell: &[u8]) -> Result<String, String> {
    let trial = bootstrap::trial(shell);
    let output = Link::local().output(&trial).await.map_err(|error| error.to_string())?;
    let said = output.stdout.trim().as_bstr();
    match output.ending.success() {
        true => Ok(shell.as_bstr().to_string()),
        false => Err(format!("{said}; start Hopline with SHELL set to a recent bash, zsh or fish")),
    }
}

async fn sftp(link: &Link) -> Result<String, String> {
    let (_, root) = mount::probe(link, b"/").await.map_err(|error| error.to_string())?;
    root.map(|_| "the server answers".into()).map_err(|error| error.to_string())
}

async fn sidecar(link: &Link) -> Result<String, String> {
    let output =
        link.output(include_bytes!("sidecar.sh")).await.map_err(|error| error.to_string())?;
    let said = output.stdout.trim().as_bstr();
    match output.ending.success() {
        true => Ok(format!("sudo and su can be followed with {said}")),
        false => Err(format!("{said}, so sudo and su are Pending; install it on that host")),
    }
}

/// A refused connection shows that the server was willing to try.
async fn forwarding(link: &Link) -> Result<String, String> {
    match link.dial("127.0.0.1", 1).await {
        Ok(_) | Err(LinkError::Unreachable(_)) => Ok("hops from here are made in-process".into()),
        Err(LinkError::ForwardingForbidden) => {
            Err("it is off, so hops from here are delegated to this host's ssh; AllowTcpForwarding turns it on".into())
        }
        Err(error) => Err(error.to_string()),
    }
}
