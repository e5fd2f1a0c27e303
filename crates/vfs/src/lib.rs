//! A pipelined SFTP client, and a caching FUSE mount on top of it.
//!
//! The crate takes byte streams and knows no SSH. Paths and names are bytes throughout.
//! `docs/filesystem.md` says what each operation on the mount promises.
//!
//! `cache`, `nodes`, `pace`, `prefetch` and `symlink` decide, and do no I/O. `fs` drives them
//! against a server, `fuse` adapts the kernel's calls to `fs`, and `mount` owns the mount point.

mod answer;
mod cache;
mod errno;
mod fs;
mod fuse;
mod host;
mod lease;
mod mount;
mod nodes;
mod pace;
mod path;
mod prefetch;
pub mod sftp;
mod symlink;

pub use host::{Host, Identity};
pub use mount::{Mount, MountError, check_fuse, reclaim};
pub use sftp::{Sftp, SftpError};
