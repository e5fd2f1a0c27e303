//! Mounting, losing the link, resuming and unmounting.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

use crate::rig::{Rig, errno, eventually};
use crate::server::{OPEN, WRITE};

fn mount_line(rig: &Rig) -> Option<String> {
    let (mounts, point) = (fs::read_to_string("/proc/mounts").unwrap(), rig.mount.path());
    mounts.lines().find(|line| line.contains(point.to_str().unwrap())).map(String::from)
}

#[test]
fn the_mount_is_private_and_runs_nothing() {
    let line = mount_line(&Rig::new()).unwrap();
    assert!(line.contains("nosuid,nodev,noexec") && !line.contains("allow_other"), "{line}");
}

#[test]
fn without_a_link_every_call_fails_and_after_resume_they_work_again() {
    let mut rig = Rig::new();
    rig.job("echo kept >f");
    let inside = File::open(&rig.near).unwrap();
    let mut unsaved = File::create(rig.near.join("unsaved")).unwrap();
    assert_eq!(rig.sh("ls >/dev/null; cat f"), "kept\n");
    rig.wire.frozen.send_replace(true);
    unsaved.write_all(b"never acknowledged").unwrap();
    rig.runtime.block_on(rig.wire.hears(WRITE, 1));
    rig.spare.cut.cancel();
    rig.wire.cut.cancel();

    assert_eq!(errno(unsaved.sync_all()), Some(Errno::HOSTDOWN));
    assert_eq!(errno(fs::read(rig.near.join("f"))), Some(Errno::HOSTDOWN));
    assert_eq!(errno(fs::read_dir(rig.mount.path())), Some(Errno::HOSTDOWN));

    rig.resume();
    assert_eq!(errno(unsaved.sync_all()), Some(Errno::STALE));
    assert_eq!(rustix::fs::statat(&inside, "f", rustix::fs::AtFlags::empty()).unwrap().st_size, 5);
    assert_eq!(rig.sh("cat f"), "kept\n");
}

#[test]
fn a_session_that_ends_on_a_live_link_is_replaced() {
    let rig = Rig::new();
    rig.job("echo kept >f");
    rig.wire.cut.cancel();
    eventually(|| fs::read(rig.near.join("f")).is_ok() && !rig.spare.heard.borrow().is_empty());
}

#[test]
fn a_caller_on_a_frozen_link_can_be_interrupted() {
    let rig = Rig::new();
    rig.job("echo text >f");
    let wire = rig.wire.clone();
    rig.wire.freeze_at.set(OPEN).unwrap();
    let mut cat =
        Command::new("cat").arg(rig.near.join("f")).stdout(Stdio::null()).spawn().unwrap();
    rig.runtime.block_on(wire.hears(OPEN, 1));
    kill_process(Pid::from_child(&cat), Signal::TERM).unwrap();
    assert_eq!(cat.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    wire.frozen.send_replace(false);
    assert_eq!(fs::metadata(rig.near.join("f")).unwrap().len(), 5);
}

#[test]
fn a_handled_signal_does_not_fail_a_call_on_a_live_link() {
    let rig = Rig::distant();
    let script = "trap : USR1; (while kill -USR1 $$; do sleep 0.01; done) 2>/dev/null >&2 &
                  echo saved >f; kill $!";
    rig.sh(script);
    assert_eq!(rig.job("cat f"), "saved\n");
}

#[test]
fn a_server_on_this_machine_is_not_led_into_its_own_mount() {
    let rig = Rig::new();
    let itself = rig.mount.path().join(rig.mount.path().strip_prefix("/").unwrap());
    assert_eq!(fs::read_dir(itself.parent().unwrap()).unwrap().count(), 1);
    assert_eq!(errno(fs::read_dir(itself)), Some(Errno::LOOP));
}

#[test]
fn unmounting_works_with_a_process_inside_and_removes_no_file() {
    let rig = Rig::new();
    rig.job("echo kept >f");
    let inside = File::open(&rig.near).unwrap();
    rig.runtime.block_on(rig.mount.unmount());
    assert!(mount_line(&rig).is_none() && !rig.mount.path().exists());
    eventually(|| errno(inside.metadata()) == Some(Errno::HOSTDOWN));
    assert_eq!(fs::read(rig.host.join("f")).unwrap(), b"kept\n");
}

#[test]
fn reclaim_removes_only_empty_mount_points() {
    let folder = tempfile::tempdir().unwrap();
    crate::rig::sh(folder.path(), "mkdir empty full; touch full/f file");
    hopline_vfs::reclaim(folder.path());
    assert_eq!(crate::rig::sh(folder.path(), "find . | sort"), ".\n./file\n./full\n./full/f\n");
}
