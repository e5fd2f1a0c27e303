//! The check that nothing was left behind.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::{Host, PATIENCE, eventually_within};

/// The processes, listeners, files and mounts of some hosts at one moment.
pub struct Baseline(Vec<(Host, BTreeSet<String>)>);

impl Baseline {
    /// Take it after making throw-away users and servers, or they count as leftovers.
    #[track_caller]
    pub fn take(hosts: &[Host]) -> Self {
        Self(hosts.iter().map(|&host| (host, traces(host))).collect())
    }

    /// What is there now and was not then, such as `app: file /tmp/x`.
    #[track_caller]
    pub fn leftovers(&self) -> Vec<String> {
        let mut found = Vec::new();
        for (host, before) in &self.0 {
            let now = traces(*host);
            found.extend(now.difference(before).map(|trace| format!("{}: {trace}", host.name)));
        }
        found
    }

    /// Waits until there are no leftovers.
    #[track_caller]
    pub fn assert_restored(&self) {
        self.assert_restored_within(PATIENCE);
    }

    /// Like [`Self::assert_restored`], for what goes only when heartbeats are missed.
    #[track_caller]
    pub fn assert_restored_within(&self, limit: Duration) {
        eventually_within(limit, || match self.leftovers().as_slice() {
            [] => Ok(()),
            found => Err(format!("left behind:\n{}", found.join("\n"))),
        });
    }
}

#[track_caller]
fn traces(host: Host) -> BTreeSet<String> {
    // sshd's listener keeps a count of logins under way in its title.
    let processes = host.processes().into_iter().map(|process| {
        format!("process {}", process.split(" [listener]").next().unwrap_or_default())
    });
    host.root(include_str!("traces.sh")).lines().map(str::to_owned).chain(processes).collect()
}
