//! Links and hops: act as one user on one host, through any chain of SSH logins.
//!
//! A [`Link`] runs commands, opens SFTP, opens a terminal and dials addresses. The local machine
//! is a link like any other, so that whatever is built on links is written once.

mod context;
mod error;
mod link;
mod local;
mod modes;
mod process;
mod pty;
mod script;

pub use context::{Context, Environment};
pub use error::{LinkError, Loss};
pub use link::{Link, LinkKind};
pub use modes::TerminalModes;
pub use process::{Ending, Exit, Output, Process, Reader, Stream, Writer};
pub use pty::{PtyEvent, PtyInput, PtyOutput, PtyRequest, PtySize};
pub use script::{quote, stripped};
