//! An agent has one of a person's terminals only where, and for as long as, it was given it.

use serde_json::json;

use super::*;

fn attached(hopline: &Hopline) -> Mcp {
    let mut mcp = Mcp::asking(hopline);
    mcp.begin("terminal_start", json!({"attach": "main", "mode": "dispatch"}));
    mcp.answer("accept", json!({}));
    mcp.result().unwrap();
    mcp
}

#[test]
fn an_attached_terminal_is_lost_when_it_moves() {
    let hopline = Hopline::new().walk(&["true"]);
    let mut mcp = Mcp::asking(&hopline);
    mcp.begin("terminal_start", json!({"attach": "main"}));
    mcp.answer("accept", json!({}));
    mcp.result().unwrap();
    let two_lines = json!({"id": "main", "text": "ssh bastion\ntouch there\n"});
    assert_holds(&mcp.refused("terminal_send", two_lines), "one line at a time");
    mcp.begin("terminal_send", json!({"id": "main", "keys": ["r", "m", "Space", "x", "Enter"]}));
    assert_holds(&mcp.answer("decline", json!({})), "Risk: destructive");
    mcp.result().unwrap_err();

    let _hopline = hopline.walk(&["ssh bastion", "echo private", "exit"]);
    let refusal = mcp.refused("terminal_read", json!({"id": "main", "new_output": true}));
    assert!(refusal.contains("attach to it again") && !refusal.contains("private"), "{refusal}");
}

#[test]
fn typing_into_a_login_that_is_not_followed_waits_and_names_it() {
    let hopline = Hopline::new().walk(&["true"]);
    let mut mcp = attached(&hopline);
    mcp.ok("terminal_send", json!({"id": "main", "text": "command ssh bastion\n"}));
    mcp.ok("terminal_read", json!({"id": "main", "regex": "ops@bastion"}));
    mcp.begin("terminal_send", json!({"id": "main", "text": "touch typed\n"}));
    let question = mcp.next();
    assert_holds(&question.to_string(), "within `command ssh bastion`");

    // The answer was for that login, not for the shell that follows it.
    hopline.call(&["term", "write", "main", "exit\n"]).ok();
    hopline.await_status(|status| status["foreground"].is_null());
    mcp.send(json!({"id": question["id"], "result": {"action": "accept", "content": {}}}));
    assert_holds(&mcp.result().unwrap_err(), "is running has changed");

    let start = json!({"command": "exec ssh bastion", "mode": "dispatch"});
    let id = id_in(&mcp.ok("terminal_start", start), "live-");
    mcp.begin("terminal_send", json!({"id": id, "text": "id\n"}));
    assert_holds(&mcp.answer("decline", json!({})), "within `exec ssh bastion`");
}

#[test]
fn letting_go_of_a_terminal_ends_its_monitors_and_waits() {
    let hopline = Hopline::new().walk(&["true"]);
    configure(&hopline, "[[route]]\nmatch = 'local'\npolicy = 'ask'");
    let (mut mcp, mut other) = (attached(&hopline), Mcp::start(&hopline));
    mcp.begin("monitor_start", json!({"terminal": "main"}));
    mcp.answer("accept", json!({}));
    let monitor = id_in(&mcp.result().unwrap(), "monitor-");
    // The question shows that the read has found the terminal.
    mcp.begin("terminal_read", json!({"id": "main", "regex": "private"}));
    mcp.answer("accept", json!({}));

    other.ok("terminal_close", json!({"id": "main"}));
    hopline.run("echo private");
    let heard = mcp.result().unwrap_err() + &mcp.ok("terminal_list", json!({}));
    assert_holds(&heard, "main has been closed, or is no longer shared");
    assert_holds(&heard, "has stopped: its terminal is no longer shared");
    assert!(!heard.contains("private"), "{heard}");
    mcp.refused("monitor_events", json!({"id": monitor}));
}
