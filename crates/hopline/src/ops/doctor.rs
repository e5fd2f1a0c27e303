//! The checks of `hopline doctor`.

use hopline_workspace::doctor::{self, Finding};
use hopline_workspace::{ByteString, Error, Expect};
use serde::{Deserialize, Serialize};

use super::{Operation, default_terminal};
use crate::daemon::{Call, Daemon};

#[derive(Serialize, Deserialize)]
pub struct Examine {
    #[serde(default = "default_terminal")]
    pub terminal: String,
    /// The caller's `$SHELL`.
    pub shell: ByteString,
}

impl Operation for Examine {
    const METHOD: &str = "doctor";
    type Reply = Vec<Finding>;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Vec<Finding>, Error> {
        let mut findings = doctor::local(&self.shell).await;
        let path = &daemon.home.config;
        let absent = if path.exists() { "" } else { " does not exist, so the defaults apply" };
        let config = daemon.agents.config().map(|_| format!("{}{absent}", path.display()));
        findings.push(Finding::new("config", config));
        let workspace = daemon.terminals.workspace(&self.terminal, Expect::default()).await;
        findings.push(Finding::new(
            "workspace",
            workspace.as_ref().map(|workspace| workspace.place.uri()),
        ));
        if let (Ok(config), Ok(workspace)) = (daemon.agents.config(), &workspace) {
            let policy = config.explain(&workspace.place.labels(), workspace.privileged);
            findings.push(Finding::new("policy", Ok::<_, &str>(policy)));
        }
        if let Some(pending) =
            daemon.terminals.status(&self.terminal).await.ok().and_then(|status| status.pending)
        {
            let problem = format!("{} is pending: {}", pending.uri, pending.reason);
            findings.push(Finding::new("terminal", Err::<&str, _>(problem)));
        }
        if let Some(workspace) = workspace.ok().filter(|workspace| workspace.stop().is_some()) {
            findings.extend(doctor::remote(&workspace).await);
        }
        Ok(findings)
    }
}
