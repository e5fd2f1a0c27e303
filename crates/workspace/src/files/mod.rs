//! The file tools, written once for every kind of link.
//!
//! Each is a POSIX shell script on a command channel, with the logic here. A waiting channel does
//! in one round trip what SFTP does in three or more, the local link has one too, and a file that
//! blocks holds up only its own caller. Nothing is cached.
//!
//! Whatever a host prints is untrusted: every field has a bound, and no name from a host is used
//! as a path before it is checked.

mod archive;
mod copy;
mod edit;
mod error;
mod list;
mod path;
mod read;
mod replace;
mod script;
mod search;
mod turn;
mod write;

#[cfg(test)]
mod tests;

use bstr::BString;
use hopline_route::Context;
use serde::{Deserialize, Serialize};
use tokio::task::JoinError;

use crate::printable;
pub use copy::{Copied, CopyOptions, Progress};
pub use edit::Edited;
pub use error::FileError;
pub use list::{Entry, Kind, Status};
pub use read::{Range, Reading, Version};
pub use replace::Replacement;
pub use search::{Limits, Line, Query};
pub use write::{WriteOptions, Written};

use path::{Base, Side};
use script::Script;

/// The file tools of one workspace.
#[derive(Clone, Debug)]
pub struct Files {
    workspace: Context,
    /// `user@host`, or nothing for a local workspace.
    authority: Option<String>,
    local: Context,
}

/// Results in byte order of their names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found<T> {
    pub results: Vec<T>,
    pub stopped: Option<Stop>,
    /// About what could not be read.
    pub warnings: Vec<String>,
}

/// Why results are not complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// There is at least one more.
    Limit,
    Timeout,
}

/// An absolute path on a link.
#[derive(Clone, Debug)]
struct Target {
    context: Context,
    authority: Option<String>,
    path: BString,
    /// Its caller needs two of the link's sessions at once, and so must not queue for ever.
    paired: bool,
}

/// Whether a path names the local machine, whatever the workspace.
pub fn is_local(path: &[u8]) -> bool {
    path::parse(path, None).is_ok_and(|parsed| parsed.side == Side::Local)
}

impl Files {
    /// `authority` is the `user@host` of a remote workspace. `local` serves `file:///` paths.
    pub fn new(workspace: Context, authority: Option<String>, local: Context) -> Self {
        Self { workspace, authority, local }
    }

    /// The absolute path that `text` means, and where to run a script on it.
    pub async fn resolve(&self, text: &[u8]) -> Result<(Context, BString), FileError> {
        self.locate(text).await.map(|target| (target.context, target.path))
    }

    async fn locate(&self, text: &[u8]) -> Result<Target, FileError> {
        let parsed = path::parse(text, self.authority.as_deref())?;
        let (context, authority) = match parsed.side {
            Side::Workspace => (self.workspace.clone(), self.authority.clone()),
            Side::Local => (self.local.clone(), None),
        };
        let mut target = Target { context, authority, path: text.into(), paired: false };
        let base = match parsed.base {
            Base::Root => b"/".to_vec(),
            Base::Directory => target.context.cwd.clone(),
            Base::Home(user) => target.home(user).await?,
        };
        target.path = path::join(&base, &parsed.rest).into();
        Ok(target)
    }
}

impl Target {
    /// What a shell here makes of `~user`. As there, an unknown user's name is just a file name.
    async fn home(&self, user: &str) -> Result<Vec<u8>, FileError> {
        let home = match self.context.env.get("HOME") {
            Some(home) if user.is_empty() => home.to_vec(),
            _ => {
                let lookup = format!("printf '%s\\0' ~{user}");
                let mut running = Script::new(self).code(&lookup).start().await?;
                let home = running.field().await?;
                running.finish().await?;
                home
            }
        };
        Ok(if home.starts_with(b"/") { home } else { path::join(&self.context.cwd, &home) })
    }

    /// The same link, another path.
    fn with_path(&self, path: impl Into<BString>) -> Self {
        Self { path: path.into(), ..self.clone() }
    }

    /// For messages: the path, and the host if it is remote.
    fn name(&self) -> String {
        match &self.authority {
            Some(authority) => printable(format!("ssh://{authority}")) + &printable(&self.path),
            None => printable(&self.path),
        }
    }
}

/// Runs `work` where it holds up no other task.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}
