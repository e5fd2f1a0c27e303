//! A log on disk: private to its user, and bounded in size.

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};

pub type LogFile = FileRotate<AppendCount>;

/// Once past `size` bytes, `path` becomes `path.1`, and so on up to `older`. No write is split.
/// While the file cannot be opened, writes are dropped with no error.
pub fn open(path: &Path, size: usize, older: usize) -> LogFile {
    let limit = ContentLimit::BytesSurpassed(size);
    FileRotate::new(path, AppendCount::new(older), limit, Compression::None, Some(options()))
}

pub(crate) fn options() -> OpenOptions {
    let mut options = File::options();
    options.read(true).create(true).append(true).mode(0o600);
    options
}
