//! Where the agent acts: the state machine that follows a terminal, with jobs and file tools.
//!
//! [`Terminals`] holds each [`Terminal`]. A terminal follows its shell through hops and switches,
//! and hands out its Active Workspace as a [`Workspace`], in which [`job`] and [`files`] act.

pub mod doctor;
mod error;
pub mod files;
pub mod job;
pub mod json_file;
mod machine;
pub mod mount;
mod place;
pub mod risk;
mod session;
mod store;
mod terminals;
mod text;
mod workspace;

pub use error::Error;
pub use place::{Place, Stop, WorkspaceId};
pub use session::{
    ActiveStatus, Activity, Availability, Feed, INSIDE, Launch, PendingStatus, Seat, Signal,
    Snapshot, Standing, Status, Stay, Summary, Terminal, Typist, Unread, Until, Viewer, Waited,
    Wanted, changing_workspace, local_user,
};
pub use terminals::{DEFAULT_TERMINAL, Lease, Terminals};
pub use text::{ByteString, printable};
pub use workspace::{Expect, Workspace};
