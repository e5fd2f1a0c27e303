//! Between the kernel's types and ours.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fuser::{FileAttr, FileType, INodeNo, Mode, OpenFlags, TimeOrNow};
use rustix::fs::OFlags;

use crate::fs::Found;
use crate::nodes::Place;
use crate::sftp::Attrs;

/// The size that programs should read and write in.
const BLOCK_SIZE: u32 = 128 * 1024;

pub fn place(folder: INodeNo, name: &OsStr) -> Place {
    Place { folder: folder.0, name: name.as_bytes().to_vec() }
}

pub fn bits(mode: Mode) -> u32 {
    mode.bits().into()
}

pub fn open_flags(flags: OpenFlags) -> OFlags {
    OFlags::from_bits_retain(flags.0 as _)
}

/// SFTP's times are unsigned and 32 bits wide; others become the nearest that it has.
pub fn seconds(time: TimeOrNow) -> u32 {
    let time = match time {
        TimeOrNow::SpecificTime(time) => time,
        TimeOrNow::Now => SystemTime::now(),
    };
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().try_into().unwrap_or(u32::MAX)
}

pub fn kind(attrs: &Attrs) -> FileType {
    use rustix::fs::FileType as Raw;
    match attrs.kind() {
        Raw::Directory => FileType::Directory,
        Raw::Symlink => FileType::Symlink,
        Raw::Fifo => FileType::NamedPipe,
        Raw::Socket => FileType::Socket,
        Raw::CharacterDevice => FileType::CharDevice,
        Raw::BlockDevice => FileType::BlockDevice,
        Raw::RegularFile | Raw::Unknown => FileType::RegularFile,
    }
}

pub fn file_attr(Found { ino, attrs, links }: &Found) -> FileAttr {
    let time = |seconds: u32| UNIX_EPOCH + Duration::from_secs(seconds.into());
    FileAttr {
        ino: INodeNo(*ino),
        size: attrs.size,
        blocks: attrs.size.div_ceil(512),
        atime: time(attrs.atime),
        mtime: time(attrs.mtime),
        ctime: time(attrs.mtime),
        crtime: time(attrs.mtime),
        kind: kind(attrs),
        perm: attrs.permissions() as u16,
        nlink: *links,
        uid: attrs.uid,
        gid: attrs.gid,
        rdev: 0,
        blksize: BLOCK_SIZE,
        flags: 0,
    }
}
