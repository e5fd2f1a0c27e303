//! The file tools share a link's few sessions.

use std::io::{Read, Write};
use std::process::Stdio;

use super::write::half_write;
use super::*;

#[test]
fn a_write_and_an_edit_of_one_file_share_a_single_session() {
    let sshd = BASTION.sshd("MaxSessions 3");
    let hopline = Hopline::new().walk(&[&format!("ssh {}", sshd.destination())]);
    let place = Place::enter(&hopline, BASTION, "ops");
    let mut writer = half_write(&place);
    let editor = place.spawn(&["edit", "f", "--old", "needle", "--new", "thread"]);
    let mut input = writer.stdin.take().unwrap();
    input.write_all(&vec![b'\n'; 4 << 20]).unwrap();
    input.write_all(b"needle").unwrap();
    drop(input);
    editor.finish().ok();
    assert!(writer.wait().unwrap().success());
    assert_eq!(place.there("tail -n 1 f"), "thread");
}

#[test]
fn stalled_streams_leave_a_session_for_small_reads_and_writes() {
    let sshd = BASTION.sshd("MaxSessions 5");
    let hopline = Hopline::new().walk(&[&format!("ssh {}", sshd.destination())]);
    let place = Place::enter(&hopline, BASTION, "ops");
    place.there("truncate -s 1G big; seq 1000000 >log");
    let start = |arguments: &[&str]| {
        let mut command = place.command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    };
    let mut stalled = vec![start(&["read", "big"])];
    stalled[0].stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    for name in ["a", "b", "c", "d"] {
        stalled.extend([start(&["read", "big"]), start(&["write", name])]);
    }
    for _ in 0..5 {
        place.write("f", "one").ok();
        place.call(&["edit", "f", "--old", "one", "--new", "two"]).ok();
        assert_eq!(place.call(&["read", "f"]).ok(), "two");
        assert_eq!(place.call(&["read", "log", "--tail", "1"]).ok(), "1000000");
    }
    for mut child in stalled {
        child.kill().unwrap();
        child.wait().unwrap();
    }
    assert_eq!(place.exec("echo free"), "free");
}
