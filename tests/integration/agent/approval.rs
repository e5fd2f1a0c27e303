//! Which of an agent's steps wait, and what a person's answer does.

use serde_json::{Value, json};

use super::*;

fn bash(command: &str) -> Value {
    json!({"command": command, "purpose": "tidy up"})
}

#[test]
fn as_root_only_reading_runs_unasked() {
    let hopline = Hopline::new().walk(&["ssh bastion", "sudo -i"]);
    let mut mcp = Mcp::start(&hopline);
    assert_holds(&mcp.ok("bash", bash("id -un")), "root");
    for (tool, arguments) in [
        ("bash", bash("touch /root/new")),
        ("write", json!({"path": "/root/new", "content": ""})),
        ("job_start", bash("touch /root/new")),
        ("terminal_start", bash("touch /root/new")),
        ("monitor_start", json!({"poll": "touch /root/new"})),
        ("run", json!({"line": "touch /root/new"})),
        ("read", json!({"path": "file:///etc/hostname"})),
    ] {
        assert_holds(&mcp.refused(tool, arguments), "there is nobody to ask");
    }
    assert!(!BASTION.exists("/root/new"));
}

#[test]
fn elsewhere_only_what_is_destructive_waits_and_it_needs_confirming() {
    let hopline = Hopline::new().walk(&["true"]);
    let mut mcp = Mcp::asking(&hopline);
    mcp.ok("bash", bash("touch precious"));
    for (action, form) in [("decline", json!({})), ("accept", json!({"confirm": false}))] {
        mcp.begin("bash", bash("rm precious"));
        let question = mcp.answer(action, form);
        for shown in
            ["    rm precious\n", "Purpose: tidy up", "Risk: destructive", "As dev on laptop"]
        {
            assert_holds(&question, shown);
        }
        assert_holds(&mcp.result().unwrap_err(), "the user rejected");
        assert!(hopline.cwd().join("precious").exists());
    }
    mcp.begin("bash", bash("rm precious"));
    mcp.answer("accept", json!({"confirm": true}));
    mcp.result().unwrap();
    assert!(!hopline.cwd().join("precious").exists());

    let audit = hopline.json(&["audit"]);
    let rows = audit
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["action"], row["approved_by"], row["result"]]));
    let rejected = json!(["rm precious", null, "rejected"]);
    let expected = [
        json!(["touch precious", "policy", "ok"]),
        rejected.clone(),
        rejected,
        json!(["rm precious", "dev in tester", "ok"]),
    ];
    assert_eq!(rows.collect::<Vec<_>>(), expected);
}

#[test]
fn under_ask_everything_waits_and_an_edit_is_what_runs() {
    let hopline = Hopline::new().walk(&["true"]);
    configure(&hopline, "[[route]]\nmatch = 'local'\npolicy = 'ask'");
    let mut mcp = Mcp::asking(&hopline);
    mcp.begin("bash", bash("echo theirs"));
    mcp.answer("accept", json!({"instead": "echo mine"}));
    assert_holds(&mcp.result().unwrap(), "]\nmine\n\n[The user edited the command.");

    configure(&hopline, "[[route]]\nmatch = 'local'\npolicy = 'aks'");
    assert_holds(&mcp.refused("ls", json!({})), "config.toml: line 3");
}

#[test]
fn an_approval_holds_only_for_the_workspace_that_it_named() {
    let hopline = Hopline::new().walk(&["ssh bastion", "sudo -i"]);
    let mut mcp = Mcp::asking(&hopline);
    mcp.begin("bash", bash("touch /tmp/approved"));
    let question = mcp.next();
    hopline.run("ssh app");
    mcp.send(json!({"id": question["id"], "result": {"action": "accept", "content": {}}}));
    assert_holds(&mcp.result().unwrap_err(), "the workspace has changed");
    assert!(!BASTION.exists("/tmp/approved") && !APP.exists("/tmp/approved"));
}

/// A client that is asked in a result, and answers with another call.
fn without_handshake(hopline: &Hopline) -> Mcp {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "tester", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    });
    Mcp::spawn(hopline, Some(meta))
}

/// Returns the state that the answer has to carry.
fn park(mcp: &mut Mcp, command: &str) -> Value {
    mcp.begin("bash", bash(command));
    let result = mcp.next()["result"].take();
    assert!(result["requestState"].is_string(), "{result}");
    result["requestState"].clone()
}

fn confirm(mcp: &mut Mcp, state: &Value) -> Result<String, String> {
    let answers = json!({"approval": {"action": "accept", "content": {"confirm": true}}});
    mcp.request(
        "tools/call",
        json!({"name": "bash", "requestState": state, "inputResponses": answers}),
    );
    mcp.result()
}

#[test]
fn a_client_with_no_handshake_is_asked_in_a_result_however_many_it_has_ignored() {
    let hopline = Hopline::new().walk(&["touch precious"]);
    let mut mcp = without_handshake(&hopline);
    let states = [(); 65].map(|()| park(&mut mcp, "rm precious"));
    assert_holds(&confirm(&mut mcp, &states[0]).unwrap_err(), "no longer waiting");
    assert!(hopline.cwd().join("precious").exists());
    confirm(&mut mcp, &states[64]).unwrap();
    assert!(!hopline.cwd().join("precious").exists());
}

#[test]
fn an_answer_that_outlives_its_daemon_approves_nothing() {
    let hopline = Hopline::new().walk(&["touch precious"]);
    let mut early = without_handshake(&hopline);
    let stale = park(&mut early, "rm trifle");
    hopline.kill_daemon();
    hopline.run("true");
    let mut late = without_handshake(&hopline);
    let waiting = park(&mut late, "rm precious");
    confirm(&mut early, &stale).unwrap_err();

    let refusal = json!({"approval": {"action": "decline"}});
    late.request(
        "tools/call",
        json!({"name": "bash", "requestState": waiting, "inputResponses": refusal}),
    );
    assert_holds(&late.result().unwrap_err(), "the user rejected");
    assert!(hopline.cwd().join("precious").exists());
}

#[test]
fn the_history_is_under_the_policy_of_where_it_was_made() {
    let hopline = Hopline::new().walk(&["true"]);
    configure(&hopline, "[[route]]\nmatch = 'ops@bastion'\npolicy = 'ask'");
    let mut mcp = Mcp::start(&hopline);
    let calls = [("history", json!({})), ("history_output", json!({"index": 3}))];
    let hopline = hopline.walk(&["ssh bastion", "echo private"]);
    for (tool, arguments) in calls.clone() {
        assert_holds(&mcp.refused(tool, arguments), "the workspace has changed");
    }
    hopline.run("exit");
    mcp.ok("acknowledge", json!({"id": hopline.status()["active"]["id"]}));
    for (tool, arguments) in calls {
        assert_holds(&mcp.refused(tool, arguments), "ssh://ops@bastion/home/ops is `ask`");
    }
    mcp.ok("history_output", json!({"index": 1}));
}

#[test]
fn a_person_can_approve_from_another_window() {
    let hopline = Hopline::new().walk(&["touch precious"]);
    let mut window = Pty::spawn(hopline.command(&["approve"]));
    window.expect("Waiting for");
    let mut mcp = Mcp::start(&hopline);
    mcp.begin("bash", bash("rm precious # \x1b[2J"));
    window.expect(r"rm precious # \x1b[2J");
    window.expect("re[j]ect? ");
    window.enter("r").expect("Type yes to run it: ");
    window.enter("yes");
    mcp.result().unwrap();
    assert!(!hopline.cwd().join("precious").exists());
}

#[test]
fn risk_prints_the_class_and_then_why() {
    assert_eq!(
        Hopline::new().call(&["risk", "sudo rm -r /srv"]).ok(),
        "destructive\n`rm` deletes files"
    );
}

#[test]
fn a_login_cannot_be_spelled_so_that_it_does_not_wait() {
    let hopline = Hopline::new().walk(&["alias go='ssh bastion'"]);
    let mut mcp = Mcp::start(&hopline);
    assert_holds(&mcp.refused("run", json!({"line": "ssh bastion"})), "there is nobody to ask");
    for line in ["go", "eval ssh bastion; touch after"] {
        assert_holds(
            &mcp.refused("run", json!({"line": line})),
            "`ssh bastion` would change the workspace",
        );
    }
    hopline.call(&["run", "ssh bastion 2>&1\ntouch after"]).refused("would change the workspace");
    assert_eq!(hopline.exec("hostname; ls"), "laptop");
}

#[test]
fn a_busy_terminals_command_is_scrubbed() {
    let hopline = Hopline::new().walk(&["true"]);
    let _running = hopline.spawn(&["run", "TOKEN=hunter2 sleep 600"]);
    hopline.await_status(|status| status["foreground"].is_string());
    let refusal = Mcp::start(&hopline).refused("run", json!({"line": "id"}));
    assert_holds(&refusal, "`TOKEN=[redacted] sleep 600` is running");
}
