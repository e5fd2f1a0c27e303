//! What outlives a terminal's own shell or command, such as a `nohup` job.
//!
//! It runs on, as after any logout, until that terminal or the daemon is stopped. It is kept by the
//! terminal's name, since a new shell may take the place of the one that exited.

use std::time::Instant;

use bstr::ByteSlice;
use hopline_route::{Ending, Link, quote, stripped};
use parking_lot::{Mutex, MutexGuard};

use super::PATIENCE;
use super::driver::Driver;

const FUNCTIONS: &str =
    concat!(include_str!("../job/sh/processes.sh"), include_str!("sh/session.sh"));

#[derive(Default)]
pub(crate) struct Leftovers(Mutex<Vec<Session>>);

struct Session {
    terminal: String,
    link: Link,
    leader: u32,
    exited: Instant,
    /// Its processes when the leader exited.
    members: Vec<u8>,
}

impl Leftovers {
    /// Ends those of one terminal, or of all, whose leader had exited `by` then.
    pub async fn end(&self, terminal: Option<&str>, by: Instant) {
        let is_meant = |session: &mut Session| {
            session.exited <= by && terminal.is_none_or(|name| name == session.terminal)
        };
        let meant: Vec<_> = self.sessions().extract_if(.., is_meant).collect();
        let end = |Session { link, leader, members, .. }| async move {
            let call = [format!("end_session {leader} ").into(), quote(&members)].concat();
            terminate(&link, leader, &call).await;
        };
        futures::future::join_all(meant.into_iter().map(end)).await;
    }

    /// Those that are still in reach.
    fn sessions(&self) -> MutexGuard<'_, Vec<Session>> {
        let mut sessions = self.0.lock();
        sessions.retain(|session| session.link.loss().is_none());
        sessions
    }
}

impl Driver {
    /// The terminal's own shell or command has exited.
    pub fn note_leftovers(&self) {
        let Some((link, leader)) = self.own_session() else { return };
        let (terminal, services, exited) =
            (self.name.clone(), self.services.clone(), Instant::now());
        self.chores.spawn(async move {
            let members = ask(&link, format!("members {leader}").as_bytes()).await;
            if let Some(members) = members.filter(|members| !members.is_empty()) {
                services.leftovers.sessions().push(Session {
                    terminal,
                    link,
                    leader,
                    exited,
                    members,
                });
            }
        });
    }

    /// Ends whatever outlives the hangup that is about to come, such as a program that ignores it.
    /// The shells of hops are left to their servers, as they are by `ssh`.
    pub fn end_session(&self) {
        let Some((link, leader)) = self.own_session() else { return };
        let call = format!("identify {leader}; terminate {leader} \"$birth\"");
        self.chores.spawn(async move { terminate(&link, leader, call.as_bytes()).await });
    }

    fn own_session(&self) -> Option<(Link, u32)> {
        let first = Some(&self.levels[0]).filter(|_| self.exit.borrow().is_none())?;
        first.live_link().cloned().zip(first.pid)
    }
}

async fn terminate(link: &Link, leader: u32, call: &[u8]) {
    if ask(link, call).await.is_none() {
        tracing::warn!(leader, "a process may have outlived its terminal");
    }
}

/// What a call of [`FUNCTIONS`] prints, if it succeeds.
pub(super) async fn ask(link: &Link, call: &[u8]) -> Option<Vec<u8>> {
    let script = [&stripped(FUNCTIONS), call].concat();
    let output = tokio::time::timeout(PATIENCE, link.output(&script)).await.ok()?.ok()?;
    (output.ending == Ending::Status(0)).then(|| output.stdout.trim().to_vec())
}
