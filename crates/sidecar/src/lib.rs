//! Follow sudo and su through a one-shot SSH server on the host's loopback.
//!
//! A [`Switch`] is a command line that asks for another user's shell, and knows how to run it with
//! Hopline's stub as its command. A [`Sidecar`] is the server that the stub starts as that user,
//! and the link made through it. `docs/security.md` states what each may be trusted with.

mod command_line;
mod sidecar;
mod switch;

pub use command_line::DENIED;
pub use sidecar::{Sidecar, SidecarError};
pub use switch::Switch;
