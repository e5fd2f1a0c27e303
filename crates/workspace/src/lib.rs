//! Where the agent acts: the state machine that follows a terminal, with jobs and file tools.

pub mod files;
pub mod job;
pub mod mount;
