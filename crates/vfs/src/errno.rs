//! True `errno` values.
//!
//! OpenSSH answers "Failure" for `EEXIST`, `ENOTEMPTY`, `EXDEV`, `ENOSPC`, `EROFS` and more, and
//! programs act on the difference: `mv` copies only after `EXDEV`. So a failure is followed by one
//! round trip of questions that tell them apart.

use fuser::Errno;

use crate::path::RemotePath;
use crate::sftp::Statvfs;
use crate::{Sftp, SftpError};

/// Not `ENOTCONN`, which marks a mount whose daemon is gone.
pub const LINK_LOST: Errno = Errno::EHOSTDOWN;
const READ_ONLY: u64 = 1;
/// A disk refuses a write before its very last block is gone.
const NEARLY_FULL: u64 = 1 << 20;

impl From<SftpError> for Errno {
    fn from(error: SftpError) -> Self {
        match error {
            SftpError::NotFound => Self::ENOENT,
            SftpError::Denied => Self::EACCES,
            SftpError::Invalid => Self::EINVAL,
            SftpError::Unsupported => Self::ENOTSUP,
            SftpError::Failure(_) | SftpError::Broken(_) => Self::EIO,
            SftpError::Closed => LINK_LOST,
        }
    }
}

/// What was tried on a path.
pub enum Attempt {
    /// Making a name that must be new.
    Create,
    Write,
    Remove,
    Link {
        from: RemotePath,
    },
    Rename {
        from: RemotePath,
    },
}

pub async fn explain(sftp: &Sftp, error: SftpError, attempt: Attempt, path: &RemotePath) -> Errno {
    if !matches!(error, SftpError::Failure(_)) {
        return error.into();
    }
    let folder = |path: &RemotePath| path.parent().unwrap_or_else(RemotePath::root);
    let source = match &attempt {
        Attempt::Link { from } | Attempt::Rename { from } => from,
        _ => path,
    };
    let (there, disk, source_attrs, source_disk, source_folder_disk) = tokio::join!(
        sftp.lstat(path),
        sftp.statvfs(&folder(path)),
        sftp.lstat(source),
        sftp.statvfs(source),
        sftp.statvfs(&folder(source)),
    );
    let differ = |a: &Result<Statvfs, _>, b: &Result<Statvfs, _>| match (a, b) {
        (Ok(a), Ok(b)) => (a.fs_id, a.blocks) != (b.fs_id, b.blocks),
        _ => false,
    };
    // `statvfs` follows a symlink, which is never a mount point itself.
    let is_mount_point = source_attrs.is_ok_and(|attrs| attrs.is_dir() || attrs.is_file())
        && differ(&source_disk, &source_folder_disk);
    let crosses = differ(&disk, &source_folder_disk);
    let is_folder = there.as_ref().is_ok_and(|attrs| attrs.is_dir());
    let disk = if matches!(attempt, Attempt::Write) { source_disk.or(disk) } else { disk }.ok();
    let is_read_only = disk.as_ref().is_some_and(|disk| disk.flags & READ_ONLY != 0);
    let is_full = disk.is_some_and(|disk| {
        disk.blocks > 0 && disk.blocks_avail.saturating_mul(disk.fragment_size) < NEARLY_FULL
            || disk.inodes > 0 && disk.inodes_avail == 0
    });
    match attempt {
        Attempt::Create | Attempt::Link { .. } if there.is_ok() => Errno::EEXIST,
        _ if crosses => Errno::EXDEV,
        _ if is_read_only => Errno::EROFS,
        Attempt::Remove | Attempt::Rename { .. } if is_mount_point => Errno::EBUSY,
        Attempt::Remove | Attempt::Rename { .. } if is_folder => Errno::ENOTEMPTY,
        Attempt::Write if is_folder => Errno::EISDIR,
        Attempt::Remove => Errno::EBUSY,
        _ if is_full => Errno::ENOSPC,
        // Two bind mounts of one disk look alike, yet nothing moves between them.
        Attempt::Link { .. } | Attempt::Rename { .. } => Errno::EXDEV,
        Attempt::Create | Attempt::Write => Errno::EIO,
    }
}
