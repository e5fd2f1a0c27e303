//! Terminals that an agent drives while a person watches, and monitors.

use serde_json::json;

use super::*;

fn id_in(text: &str, kind: &str) -> String {
    text[text.find(kind).expect("an id")..][..kind.len() + 6].to_owned()
}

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
fn a_monitor_fires_on_a_question_whose_line_never_ends() {
    let hopline = Hopline::new().walk(&["true"]);
    let mut mcp = Mcp::start(&hopline);
    let start = json!({"command": "printf 'Go on? [%s] ' y/N; read answer", "mode": "dispatch"});
    let id = id_in(&mcp.ok("terminal_start", start), "live-");
    mcp.ok("monitor_start", json!({"terminal": id, "triggers": [{"literal": "[y/N]"}]}));
    assert_holds(&mcp.news("has fired"), "> Go on? [y/N]");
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
fn a_monitor_wakes_only_on_its_trigger_and_logs_repeats() {
    let hopline = Hopline::new().walk(&["mkfifo go"]);
    let mut mcp = Mcp::start(&hopline);
    let start = json!({"command": "cat go; sleep 600", "mode": "dispatch"});
    let terminal = id_in(&mcp.ok("terminal_start", start), "live-");
    let triggers = json!([{"regex": r"disk (\d+)%", "above": 90}]);
    let monitor =
        mcp.ok("monitor_start", json!({"terminal": terminal, "triggers": triggers, "cooldown": 0}));
    std::fs::write(hopline.cwd().join("go"), "disk 50%\ndisk 95%\ndisk 95%\ndisk 99%\n").unwrap();

    let news = mcp.news("> disk 99%");
    assert_eq!([news.matches("disk 50%").count(), news.matches("disk 95%").count()], [0, 1]);
    let events =
        mcp.ok("monitor_events", json!({"id": id_in(&monitor, "monitor-"), "search": "95"}));
    assert_eq!(events.matches("disk 95%").count(), 2);
}

#[test]
fn a_remote_folder_and_a_polled_command_are_watched_as_root() {
    let _folder =
        BASTION.change("mkdir /root/watched && : >/root/watched/old", "rm -r /root/watched");
    let hopline = Hopline::new().walk(&["ssh bastion", "sudo -i"]);
    let mut mcp = Mcp::start(&hopline);
    mcp.ok("monitor_start", json!({"path": "watched", "interval": 0.2, "cooldown": 0}));
    BASTION.write("/root/watched/new", "");
    mcp.news("> + ./watched/new, 0 bytes");

    mcp.ok(
        "monitor_start",
        json!({"poll": "cat watched/old", "interval": 0.2, "triggers": [{"literal": "down"}]}),
    );
    BASTION.write("/root/watched/old", "web up\ndb down\n");
    assert!(!mcp.news("> + db down").contains("web up"));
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
