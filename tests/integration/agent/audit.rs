//! No change runs unlogged, and no log is misread.

use serde_json::json;

use super::*;

#[test]
fn a_change_is_refused_while_the_log_cannot_be_opened() {
    let hopline = Hopline::new().walk(&["true"]);
    let (log, mut mcp) = (hopline.home().join("data/audit.jsonl"), Mcp::start(&hopline));
    let touch = || json!({"command": "touch made"});
    mcp.ok("status", json!({}));
    std::fs::remove_file(&log).unwrap();
    std::fs::create_dir(&log).unwrap();
    assert_holds(&mcp.refused("bash", touch()), "the audit log");
    assert!(!hopline.cwd().join("made").exists());

    std::fs::remove_dir(&log).unwrap();
    mcp.ok("bash", touch());
    assert_eq!(hopline.json(&["audit"])[0]["action"], "touch made");
}

#[test]
fn a_full_log_is_set_aside_and_still_read() {
    let hopline = Hopline::new().walk(&["true"]);
    let (log, mut mcp) = (hopline.home().join("data/audit.jsonl"), Mcp::start(&hopline));
    mcp.ok("status", json!({}));
    let full = std::fs::read_to_string(&log).unwrap() + "\n" + &"x".repeat(16 << 20);
    std::fs::write(&log, full).unwrap();
    mcp.ok("ls", json!({}));
    assert!(log.with_extension("jsonl.1").exists());
    let audit = hopline.json(&["audit"]);
    assert_eq!([&audit[0]["tool"], &audit[1]["tool"]], ["status", "ls"]);
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let hopline = Hopline::new().walk(&["true"]);
    std::fs::write(hopline.home().join("data/audit.jsonl"), r#"{"version": 2}"#).unwrap();
    hopline.call(&["audit"]).refused("audit.jsonl: it has format 2");
}
