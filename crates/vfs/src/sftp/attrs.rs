//! What SFTP version 3 can say about a file, and what it can change.

use rustix::fs::FileType;

/// A file's attributes. A field that the server left out is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attrs {
    pub size: u64,
    pub uid: u32,
    pub gid: u32,
    /// Type and permission bits, as in `st_mode`.
    pub mode: u32,
    /// Whole seconds since the epoch.
    pub atime: u32,
    pub mtime: u32,
}

impl Attrs {
    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode as _)
    }

    pub fn is_dir(&self) -> bool {
        self.kind() == FileType::Directory
    }

    pub fn is_file(&self) -> bool {
        self.kind() == FileType::RegularFile
    }

    pub fn permissions(&self) -> u32 {
        self.mode & 0o7777
    }

    /// Whether the two could describe one file at one moment. Reading moves `atime`.
    pub fn agrees_with(&self, other: &Self) -> bool {
        Self { atime: other.atime, ..*self } == *other
    }
}

/// Attributes to set. The protocol changes owner and group together, and both times together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    pub size: Option<u64>,
    /// User and group.
    pub owner: Option<(u32, u32)>,
    pub permissions: Option<u32>,
    /// Access and modification.
    pub times: Option<(u32, u32)>,
}

impl Changes {
    pub fn permissions(permissions: u32) -> Self {
        Self { permissions: Some(permissions), ..Self::default() }
    }
}

/// One name in a folder. Never empty, `.` or `..`, and free of `/` and NUL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: Vec<u8>,
    /// Of the entry itself: symlinks are not followed.
    pub attrs: Attrs,
}
