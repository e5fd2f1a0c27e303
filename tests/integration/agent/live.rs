//! Terminals that an agent drives while a person watches.

use serde_json::{Value, json};

use super::*;

#[test]
fn a_repl_runs_as_root_until_a_person_takes_it_over() {
    let hopline = Hopline::new().walk(&["ssh bastion", "sudo -i"]);
    configure(&hopline, "[[route]]\nmatch = 'ops@bastion > root@bastion'\npolicy = 'guarded'");
    let mut mcp = Mcp::start(&hopline);
    let id = id_in(
        &mcp.ok("terminal_start", json!({"command": "PYTHON_BASIC_REPL=1 python3 -q"})),
        "live-",
    );
    mcp.ok("terminal_send", json!({"id": id, "text": "import os; print('uid', os.getuid())\n"}));
    assert_holds(&mcp.ok("terminal_read", json!({"id": id, "regex": "^uid 0"})), "\nuid 0\n");

    let mut person = Pty::spawn(hopline.command(&["-t", &id]));
    person.expect("uid 0");
    person.enter("6 * 7").expect("42");
    let quit = json!({"id": id, "text": "exit(3)\n"});
    assert_holds(&mcp.refused("terminal_send", quit.clone()), "the user has taken over");
    hopline.call(&["-t", &id, "hand-back"]).ok();
    mcp.ok("terminal_send", quit);
    assert_eq!(person.finish(), 3);
}

#[test]
fn a_dispatched_command_is_found_again_and_reports_its_end() {
    let hopline = Hopline::new().walk(&["mkfifo go"]);
    let start = json!({"command": "cat go; echo TOKEN=abc; exit 5", "mode": "dispatch"});
    let id = id_in(&Mcp::start(&hopline).ok("terminal_start", start), "live-");

    let mut restarted = Mcp::start(&hopline);
    assert_holds(&restarted.ok("terminal_list", json!({})), &id);
    std::fs::write(hopline.cwd().join("go"), "").unwrap();
    assert_holds(&restarted.news("has exited with code 5"), "\n> TOKEN=[redacted]");
}

#[test]
fn an_end_that_came_while_the_agent_was_away_is_told_to_the_next() {
    let hopline = Hopline::new().walk(&["mkfifo go"]);
    let start = json!({"command": "cat go; exit 5", "mode": "dispatch"});
    let id = id_in(&Mcp::start(&hopline).ok("terminal_start", start), "live-");
    std::fs::write(hopline.cwd().join("go"), "built\n").unwrap();
    hopline.call(&["term", "wait", &id, "--exit"]).ok();
    assert_holds(&Mcp::start(&hopline).news("has exited with code 5"), "\n> built");
}

#[test]
fn terminals_that_have_ended_make_room_for_new_ones() {
    let hopline = Hopline::new().walk(&["true"]);
    let mut mcp = Mcp::start(&hopline);
    for _ in 0..34 {
        let start = json!({"command": "true", "mode": "dispatch"});
        let id = id_in(&mcp.ok("terminal_start", start), "live-");
        hopline.call(&["term", "wait", &id, "--exit"]).ok();
    }
    let count = || hopline.json(&["term", "list"]).as_array().map(Vec::len);
    wait_until("only the latest 32 and `main` are left", || count() == Some(33));
}

#[test]
fn a_secret_that_is_split_between_two_reads_is_scrubbed() {
    let hopline = Hopline::new().walk(&["mkfifo go"]);
    let mut mcp = Mcp::start(&hopline);
    let start = json!({"command": "printf TOKEN=hun; cat go; echo ter2", "mode": "dispatch"});
    let id = id_in(&mcp.ok("terminal_start", start), "live-");
    mcp.ok("terminal_read", json!({"id": id, "regex": "TOKEN"}));
    std::fs::write(hopline.cwd().join("go"), "").unwrap();
    let rest = mcp.ok("terminal_read", json!({"id": id, "exit": true, "new_output": true}));
    assert_holds(&rest, "TOKEN=[redacted]\n");
}

#[test]
fn hands_free_reports_output_when_it_pauses() {
    let hopline = Hopline::new().walk(&["true"]);
    let mut mcp = Mcp::start(&hopline);
    mcp.ok(
        "terminal_start",
        json!({"command": "seq 100; sleep 600", "mode": "hands-free", "interval": 1}),
    );
    assert_holds(&mcp.news("> 100"), "70 earlier lines are not shown");

    let pager = "seq 1000 1100 | less";
    mcp.ok("terminal_start", json!({"command": pager, "mode": "hands-free", "interval": 1}));
    assert_holds(&mcp.news("> 1038"), "\n> 1000\n");
}

#[test]
fn a_task_is_handed_to_an_agent_in_a_new_worktree() {
    let commit = "git init -q repo && cd repo && git -c user.name=t -c user.email=t@example.com commit -qm start --allow-empty";
    let hopline = Hopline::new().walk(&[commit]);
    configure(
        &hopline,
        r#"agents.echoer = ["sh", "-c", "git branch --show-current; echo \"got $0\""]"#,
    );
    let mut mcp = Mcp::start(&hopline);
    let start =
        json!({"agent": "echoer", "task": "fix $(it)'s bug", "worktree": true, "mode": "dispatch"});
    let id = id_in(&mcp.ok("terminal_start", start), "live-");
    let screen = mcp.ok("terminal_read", json!({"id": id, "exit": true}));
    assert_holds(&screen, &format!("\n{id}\ngot fix $(it)'s bug"));
    assert_holds(&mcp.ok("terminal_list", json!({})), "(echoer: fix $(it)'s bug)");

    // To the real agents, these would be a command, an option and a file.
    for task in ["logout", "--yolo please", "@notes say so"] {
        let start = json!({"agent": "echoer", "task": task, "mode": "dispatch"});
        let id = id_in(&mcp.ok("terminal_start", start), "live-");
        let screen = mcp.ok("terminal_read", json!({"id": id, "exit": true}));
        assert_holds(&screen, &format!("\ngot  {task}"));
    }
}

#[test]
fn a_local_terminal_is_not_typed_into_unasked_from_a_remote_workspace() {
    let hopline = Hopline::new().walk(&["true"]);
    let mut mcp = Mcp::start(&hopline);
    let start = json!({"command": "printf 'TOKEN=%0300d\\n' 7; cat", "mode": "dispatch"});
    let id = id_in(&mcp.ok("terminal_start", start), "live-");
    let screen = mcp.ok("terminal_read", json!({"id": id, "regex": "7$"}));
    assert_holds(&screen, "]\nTOKEN=[redacted]\n\n[Terminal");

    hopline.run("ssh bastion");
    mcp.ok("acknowledge", json!({"id": hopline.status()["active"]["id"]}));
    let refusal = mcp.refused("terminal_send", json!({"id": id, "text": "id\n"}));
    assert_holds(&refusal, "outside this workspace");
}

#[test]
fn a_stale_workspace_does_not_choose_the_policy_for_typing() {
    let hopline = Hopline::new().walk(&["true"]);
    let mut mcp = Mcp::start(&hopline);
    let id =
        id_in(&mcp.ok("terminal_start", json!({"command": "cat", "mode": "dispatch"})), "live-");
    hopline.run("ssh bastion");
    let refusal = mcp.refused("terminal_send", json!({"id": id, "text": "id\n"}));
    assert_holds(&refusal, "the workspace has changed");
}

#[test]
fn a_secret_whose_start_has_scrolled_away_is_scrubbed() {
    let hopline = Hopline::new().walk(&["true"]);
    let mut mcp = Mcp::start(&hopline);
    let start = json!({"command": "printf 'TOKEN=%07000d\\nover' 7; cat", "mode": "dispatch"});
    let id = id_in(&mcp.ok("terminal_start", start), "live-");
    let screen = mcp.ok("terminal_read", json!({"id": id, "regex": "over"}));
    assert_holds(&screen, "]\n[redacted]\nover");
}

#[test]
fn a_secret_whose_start_was_not_read_in_time_is_left_out() {
    let hopline = Hopline::new().walk(&["true"]);
    let mut mcp = Mcp::start(&hopline);
    // A terminal keeps its last mebibyte.
    let command =
        "printf 'TOKEN=%02000d\\n' 0; head -c 1047576 /dev/zero | tr '\\0' '\\r'; echo over";
    let start = json!({"command": command, "mode": "dispatch"});
    let id = id_in(&mcp.ok("terminal_start", start), "live-");
    let output = mcp.ok("terminal_read", json!({"id": id, "exit": true, "new_output": true}));
    assert_holds(&output, "]\n\nover\n");
}

#[test]
fn an_end_is_reported_though_the_start_was_cancelled() {
    let hopline = Hopline::new().walk(&["true"]);
    let (mut mcp, mut other) = (Mcp::start(&hopline), Mcp::start(&hopline));
    let command = "until [ -e stop ]; do echo busy; sleep 0.05; done; exit 5";
    mcp.begin("terminal_start", json!({"command": command}));
    wait_until("it has started", || other.ok("terminal_list", json!({})).contains(": running"));
    drop(mcp);
    let is_over = |row: &Value| row["tool"] == "terminal_start" && row["result"].is_string();
    wait_until("the call is over", || {
        hopline.json(&["audit", "--limit=9999"]).as_array().unwrap().iter().any(is_over)
    });
    std::fs::write(hopline.cwd().join("stop"), "").unwrap();
    other.news("has exited with code 5");
}
