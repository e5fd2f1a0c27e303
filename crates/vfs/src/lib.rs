//! A pipelined SFTP client, and a caching FUSE mount on top of it.
//!
//! The crate takes byte streams and knows no SSH. Paths and names are bytes throughout.

pub mod sftp;

pub use sftp::{Sftp, SftpError};
