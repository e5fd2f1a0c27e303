//! The SFTP client.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use bstr::ByteSlice;
use futures::future::try_join_all;
use hopline_vfs::sftp::{Entry, OpenFlags};
use hopline_vfs::{Sftp, SftpError};
use tempfile::{TempDir, tempdir};
use tokio::io::AsyncWriteExt;

use crate::server::{CLOSE, DATA, NAME, OPEN, Wire, bytes};

fn connect() -> (TempDir, Arc<Wire>, Sftp) {
    let wire = Arc::<Wire>::default();
    (tempdir().unwrap(), wire.clone(), wire.connect())
}

async fn list(sftp: &Sftp, path: &[u8]) -> Result<Vec<Entry>, SftpError> {
    let (mut dir, mut entries) = (sftp.open_dir(path).await?, Vec::new());
    while let Some(batch) = dir.next_batch().await? {
        entries.extend(batch);
    }
    Ok(entries)
}

#[tokio::test]
async fn the_greeting_and_the_first_requests_share_one_round_trip() {
    let (folder, wire, sftp) = connect();
    let path = bytes(folder.path().join("new"));
    let (made, seen) = (sftp.mkdir(&path, 0o700), sftp.lstat(&path));
    assert!(seen.await.unwrap().is_dir());
    made.await.unwrap();
    assert_eq!(wire.round_trips.load(SeqCst), 1);
    assert_eq!(sftp.chunk(), 255 * 1024);
}

#[tokio::test]
async fn names_and_link_targets_are_bytes() {
    let (folder, _, sftp) = connect();
    let name = b"-caf\xe9\n$x'\"";
    let path = bytes(folder.path().join(OsStr::from_bytes(name)));
    sftp.symlink(b"to \xff", &path).await.unwrap();
    assert_eq!(sftp.read_link(&path).await.unwrap(), b"to \xff");
    assert_eq!(list(&sftp, &bytes(&folder)).await.unwrap()[0].name, name);
    assert_eq!(sftp.lstat(b"a\0b").await, Err(SftpError::Invalid));
    assert_eq!(sftp.stat(&path).await, Err(SftpError::NotFound));
}

#[tokio::test]
async fn three_hundred_files_are_open_at_once_and_listed() {
    let (folder, _, sftp) = connect();
    let path = |index: usize| folder.path().join(index.to_string());
    let flags = OpenFlags::CREATE | OpenFlags::WRITE;
    let files = try_join_all((0..300).map(|i| sftp.open(&bytes(path(i)), flags, 0o600))).await;
    for (index, file) in files.unwrap().into_iter().enumerate() {
        file.write(0, &vec![7; index * 1000]).await.unwrap();
        assert_eq!(fs::metadata(path(index)).unwrap().len(), index as u64 * 1000);
    }
    assert_eq!(list(&sftp, &bytes(&folder)).await.unwrap().len(), 300);
}

#[tokio::test]
async fn an_abandoned_open_is_closed() {
    let (folder, wire, sftp) = connect();
    drop(sftp.open_dir(&bytes(&folder)));
    wire.hears(CLOSE, 1).await;
}

#[tokio::test]
async fn a_cut_fails_what_waits_and_what_comes_later() {
    let (_, wire, sftp) = connect();
    wire.frozen.send_replace(true);
    let waiting = sftp.open(b"/etc/passwd", OpenFlags::READ, 0);
    wire.hears(OPEN, 1).await;
    wire.cut.cancel();
    assert_eq!(waiting.await.err(), Some(SftpError::Closed));
    assert!(sftp.is_closed());
    assert_eq!(sftp.stat(b"/").await, Err(SftpError::Closed));
}

#[tokio::test]
async fn a_login_file_that_prints_is_named_as_the_cause() {
    let (near, mut far) = tokio::io::duplex(4096);
    far.write_all(b"Welcome!\n").await.unwrap();
    let (sftp, opening) = Sftp::unconnected();
    opening.connect(near);
    let error = sftp.stat(b"/").await.unwrap_err();
    assert!(error.to_string().contains("login file"), "{error}");
}

#[tokio::test]
async fn huge_lengths_and_wrong_ids_or_types_are_errors() {
    for (at, byte) in [(0, 0xff), (4, 99), (4, DATA), (5, 0x7f)] {
        let (_, wire, sftp) = connect();
        sftp.stat(b"/").await.unwrap();
        wire.tamper_with(move |reply| reply[at] = byte);
        assert!(matches!(sftp.stat(b"/").await, Err(SftpError::Broken(_))), "{byte} at {at}");
    }
}

#[tokio::test]
async fn a_listed_name_that_leaves_its_folder_is_an_error() {
    let (folder, wire, sftp) = connect();
    fs::write(folder.path().join("..%etc"), "").unwrap();
    for separator in ["/", "\0"] {
        wire.tamper_with(move |reply| {
            if reply[4] == NAME {
                *reply = reply.replace("..%", format!("..{separator}"));
            }
        });
        assert!(matches!(list(&sftp, &bytes(&folder)).await, Err(SftpError::Broken(_))));
    }
}
