//! Tools act where the model was told, and give it bounded results with no secrets.

use serde_json::json;

use super::*;

#[test]
fn each_tool_acts_on_the_host_and_names_it() {
    let plant = "mkdir -m 777 /tmp/decoy && echo decoy >/tmp/decoy/a.txt";
    let _decoys = [LAPTOP, BASTION].map(|host| host.change(plant, "rm -r /tmp/decoy"));
    let _folder = APP.change("install -d -o deploy /tmp/decoy", "rm -r /tmp/decoy");
    let hopline = Hopline::new().walk(&["ssh bastion", "ssh app", "cd /tmp/decoy"]);
    let mut mcp = Mcp::start(&hopline);
    let edit = json!({"path": "a.txt", "edits": [{"oldText": "two", "newText": "2"}]});
    for (tool, arguments, text) in [
        (
            "write",
            json!({"path": "a.txt", "content": "one\ntwo\n"}),
            "Successfully wrote 8 bytes to a.txt",
        ),
        ("edit", edit, "Successfully replaced 1 block(s) in a.txt."),
        ("read", json!({"path": "/tmp/decoy/a.txt"}), "one\n2\n"),
        (
            "read",
            json!({"path": "a.txt", "limit": 1}),
            "one\n\n[Showing lines 1-1. Use offset=2 to continue.]",
        ),
        ("ls", json!({}), "a.txt\n"),
        ("find", json!({"pattern": "*.txt"}), "a.txt\n"),
        ("grep", json!({"pattern": "ONE", "ignoreCase": true}), "a.txt:1: one\n"),
        ("bash", json!({"command": "hostname; cat a.txt"}), "app\none\n2\n"),
    ] {
        assert_eq!(mcp.ok(tool, arguments), format!("[ssh://deploy@app/tmp/decoy]\n{text}"));
    }
    for host in [LAPTOP, BASTION] {
        assert_eq!(host.read("/tmp/decoy/a.txt"), b"decoy\n");
    }
}

#[test]
fn a_new_workspace_is_refused_until_it_is_acknowledged() {
    let hopline = Hopline::new().walk(&["true"]);
    let mut mcp = Mcp::start(&hopline);
    let hostname = || json!({"command": "hostname"});
    assert_holds(&mcp.ok("bash", hostname()), "as dev on laptop]\nlaptop");

    hopline.run("ssh bastion");
    let id = hopline.status()["active"]["id"].as_u64().unwrap();
    assert_holds(&mcp.refused("bash", hostname()), "to ssh://ops@bastion/home/ops");
    mcp.ok("status", json!({}));
    mcp.refused("acknowledge", json!({"id": id + 1}));
    mcp.refused("bash", hostname());
    mcp.ok("acknowledge", json!({"id": id}));
    assert_holds(&mcp.ok("bash", hostname()), "]\nbastion");
}

#[test]
fn a_call_stays_in_the_directory_that_the_model_saw() {
    let hopline = Hopline::new().walk(&["cd /usr"]);
    let mut mcp = Mcp::start(&hopline);
    hopline.run("cd /etc");
    assert_holds(&mcp.ok("bash", json!({"command": "pwd"})), "]\n/usr\n");
    mcp.ok("status", json!({}));
    assert_holds(&mcp.ok("bash", json!({"command": "pwd"})), "]\n/etc\n");
    mcp.ok("run", json!({"line": "cd /var"}));
    assert_holds(&mcp.ok("bash", json!({"command": "pwd"})), "]\n/var\n");
}

#[test]
fn output_is_bounded_and_scrubbed_and_files_are_not() {
    let hopline = Hopline::new().walk(&["echo DB_PASSWORD=hunter2 | tee .env"]);
    let mut mcp = Mcp::start(&hopline);
    for (tool, arguments) in [
        ("bash", json!({"command": "cat .env"})),
        ("history", json!({})),
        ("history_output", json!({"index": 1})),
    ] {
        let text = mcp.ok(tool, arguments);
        assert!(text.contains("DB_PASSWORD=[redacted]") && !text.contains("hunter2"), "{text}");
    }
    assert_holds(&mcp.ok("read", json!({"path": ".env"})), "hunter2");

    let text = mcp.refused("bash", json!({"command": "seq 50000; exit 3"}));
    assert_holds(&text, "48000 earlier lines are not shown.]\n48001\n");
    assert!(text.ends_with("from the start.]\n\nCommand exited with code 3"), "{text}");
    assert_holds(&mcp.refused("bash", json!({"command": "kill -INT $$"})), "code 130 (SIGINT)");
}

#[test]
fn output_that_was_cut_can_be_read_by_page() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let mut mcp = Mcp::start(&hopline);
    let key = "printf -- '-----BEGIN PRIVATE KEY-----\\none\\ntwo\\nthree\\n-----END PRIVATE KEY-----\\n'";
    let text = mcp.ok("bash", json!({"command": format!("{key}; seq 6 50000")}));
    let id = text.split_once("id=").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
    let id: u64 = id.expect("an id");
    let mut page = |offset| mcp.ok("full_output", json!({"id": id, "offset": offset, "limit": 2}));
    assert_holds(&page(6), "]\n6\n7\n\n[50000 lines in all. Use offset=8 to continue.]");
    assert_holds(&page(50000), "]\n50000\n\n[50000 lines in all.]");
    assert!(!page(3).contains("two"));
    assert_holds(&Mcp::start(&hopline).refused("full_output", json!({"id": id})), "is not kept");
}

#[test]
fn no_page_of_a_log_or_of_the_history_shows_part_of_a_secret() {
    let _tidy = crate::jobs::tidy(BASTION);
    let key = r"printf -- '-----BEGIN PRIVATE KEY-----\nQQ\nQQ\nQQ\n-----END PRIVATE KEY-----\n'";
    let hopline = Hopline::new().walk(&["ssh bastion", key]);
    let mut mcp = Mcp::start(&hopline);
    let page = mcp.ok("history_output", json!({"index": 2, "offset": 3, "limit": 1}));
    assert_holds(&page, "]\n[redacted]\n");

    // The first page ends within the token, and the last 50 KiB begin within the value.
    let token = format!("ghp_{}", "Q".repeat(36));
    let command = format!("printf '%51190s{token}\\nTOKEN=QQQQQQQQ\\n%51194s\\n' '' ''");
    let started = mcp.ok("job_start", json!({"command": command, "name": format!("log\n{token}")}));
    let id = &started.split_once("Started job ").unwrap().1[..8];
    for offset in [None, Some(0), Some(51200), Some(51240)] {
        let page = mcp.ok("job_output", json!({"id": id, "wait": 30, "offset": offset}));
        let page = page.replace("  ", "");
        assert!(!page.contains("QQ"), "{page}");
        assert!(offset.is_none() || !page.contains("is cut"), "{page}");
    }
    let page = mcp.ok("job_output", json!({"id": id, "offset": 51220}));
    assert_holds(&page, "]\n[redacted]\nTOKEN=[redacted]\n");
}

#[test]
fn a_jobs_end_is_told() {
    let _tidy = crate::jobs::tidy(BASTION);
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let mut mcp = Mcp::start(&hopline);
    let started = mcp.ok("job_start", json!({"command": "sleep 0.3; echo built; exit 7"}));
    let id = &started.split_once("Started job ").unwrap().1[..8];
    assert_holds(&mcp.ok("job_output", json!({"id": id, "wait": 30})), "built\n");
    assert_holds(&mcp.ok("job_list", json!({})), "on ops@bastion: exited with code 7");
}

#[test]
fn tools_say_whether_they_can_change_anything() {
    let hopline = Hopline::new();
    let mut mcp = Mcp::start(&hopline);
    mcp.request("tools/list", json!({}));
    let listed = mcp.next();
    let hints = |name| {
        let tool = listed["result"]["tools"]
            .as_array()
            .unwrap()
            .iter()
            .find(|tool| tool["name"] == name)
            .unwrap();
        ["readOnlyHint", "destructiveHint"].map(|hint| tool["annotations"][hint].as_bool().unwrap())
    };
    assert_eq!([hints("grep"), hints("bash")], [[true, false], [false, true]]);
}
