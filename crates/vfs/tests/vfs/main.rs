//! The client and the mount against OpenSSH's own `sftp-server`, which serves this machine's files.
#![allow(clippy::unwrap_used)]

mod client;
mod lifecycle;
mod model;
mod rig;
mod round_trips;
mod semantics;
mod server;
