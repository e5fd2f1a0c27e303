//! Links and hops: act as one user on one host, through any chain of SSH logins.
//!
//! A [`Link`] runs commands, opens SFTP, opens a terminal and dials addresses. The local machine
//! is a link like any other, so that whatever is built on links is written once.

mod context;
mod error;
mod escape;
mod fate;
pub mod hop;
mod link;
mod local;
mod modes;
mod process;
mod pty;
mod script;
mod sessions;
mod ssh;

pub use context::{Context, Environment};
pub use error::{LinkError, Loss, printable};
pub use escape::{Escape, Typed};
pub use hop::{Credentials, HopError};
pub use link::{Link, LinkKind};
pub use modes::TerminalModes;
pub use process::{Ending, Exit, Output, Process, Reader, Stream, Writer};
pub use pty::{PtyEvent, PtyInput, PtyOutput, PtyRequest, PtySize};
pub use russh::keys;
pub use script::{Code, Script, call, quote, stripped, typed, words};
