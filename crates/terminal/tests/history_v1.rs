//! A store written in format 1 stays readable. The fixture is never regenerated.

use std::process::Command;

use hopline_terminal::history::{History, Limits, Query, Started};

#[test]
fn a_version_1_store_is_read_and_continued() {
    let copy = tempfile::tempdir().unwrap();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/history-v1/.");
    assert!(Command::new("cp").args(["-R", fixture]).arg(copy.path()).status().unwrap().success());
    let history = History::open_with(copy.path(), Limits::default()).unwrap();
    history.begin(Started { command: b"new".to_vec(), ..Started::default() }).finish(Some(0));

    let entries = history.list(&Query::default()).unwrap();
    let summary: Vec<_> =
        entries.iter().map(|e| (e.index, &e.started.command[..], e.exit_code)).collect();
    let expected: [(_, &[u8], _); 4] = [
        (1, b"echo caf\xe9", Some(0)),
        (2, b"make", Some(2)),
        (3, b"tail -f log", None),
        (5, b"new", Some(0)),
    ];
    assert_eq!(summary, expected);
    assert_eq!(entries[1].started.route, ["ops@bastion", "root@app"]);

    assert_eq!(history.output(1, 0).unwrap().unwrap().bytes, b"\x1b[1mcaf\xe9\x1b[m\r\n");
    assert_eq!(history.page(2, 1, 9).unwrap().text, "built\nerror: tests failed\n");
    assert_eq!(history.output(2, 0).unwrap().unwrap().bytes.len() as u64, entries[1].output_bytes);
    let failed_on_app = Query { host: Some("app".into()), failed: true, ..Query::default() };
    assert_eq!(history.list(&failed_on_app).unwrap(), entries[1..2]);
}
