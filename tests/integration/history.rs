//! Every command can be found again, with its output.

use hopline_harness::*;
use serde_json::{Value, json};

#[track_caller]
fn commands(hopline: &Hopline, flags: &[&str]) -> Vec<String> {
    let entries = hopline.json(&[&["history"], flags].concat());
    let command = |entry: &Value| entry["command"].as_str().unwrap_or_default().to_owned();
    entries.as_array().unwrap_or_else(|| panic!("{entries}")).iter().map(command).collect()
}

fn show(hopline: &Hopline, arguments: &str) -> Output {
    hopline.sh(&format!("hopline history show {arguments}"))
}

#[test]
fn an_entry_says_where_and_how_a_command_ran() {
    let hopline = Hopline::new().walk(&["ssh bastion", "sudo -i", "cd /etc"]);
    hopline.call(&["run", "(exit 3)"]).exits(3);
    let entries = hopline.json(&["history"]);
    let entry = &entries[3];
    let expected = json!({
        "index": 4, "command": "(exit 3)", "uri": "ssh://root@bastion/etc", "cwd": "/etc",
        "route": ["ops@bastion", "root@bastion"], "exit_code": 3, "running": false,
        "workspace": hopline.status()["active"]["id"],
    });
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(field, value)| assert_eq!(entry[field], *value));
    assert!(entry["started_at"].is_string() && entry["duration_ms"].is_u64());
    assert_eq!([&entries[0]["running"], &entries[0]["exit_code"]], [&json!(true), &Value::Null]);
    assert!(hopline.call(&["history"]).ok().ends_with("root@bastion:/etc  (exit 3)"));

    assert_eq!(commands(&hopline, &["--search", "-I"]), ["sudo -i"]);
    assert_eq!(commands(&hopline, &["--host", "local"]), ["ssh bastion"]);
    assert_eq!(commands(&hopline, &["--host", "root@bastion"]), ["cd /etc", "(exit 3)"]);
    assert_eq!(commands(&hopline, &["--host", "bastion", "--failed"]), ["(exit 3)"]);
    assert_eq!(commands(&hopline, &["--limit", "1", "--before", "4"]), ["cd /etc"]);
}

#[test]
fn the_list_covers_every_terminal_unless_one_is_picked() {
    let hopline = Hopline::new().walk(&["echo main"]);
    hopline.call(&["-t", "other", "run", "echo other"]).ok();
    assert_eq!(commands(&hopline, &[]), ["echo main", "echo other"]);
    assert_eq!(commands(&hopline, &["-t", "other"]), ["echo other"]);
}

#[test]
fn output_is_kept_exactly_and_read_as_plain_text() {
    let hopline = Hopline::new().walk(&[r"printf '10%%\r100%%\n\033[31mcaf\351\033[m\n'"]);
    assert_eq!(show(&hopline, "1 --raw").stdout, b"10%\r100%\r\n\x1b[31mcaf\xe9\x1b[m\r\n");
    assert_eq!(show(&hopline, "1").ok(), "100%\ncaf\u{fffd}");
    assert_eq!(show(&hopline, "2 --json").json()["code"], "not_found");
}

#[test]
fn a_hostile_directory_name_stays_text_in_the_list() {
    let hopline = Hopline::new().walk(&[r"mkdir $'\e[2J\xff' && cd ./*J*", "true"]);
    assert!(hopline.call(&["history"]).ok().ends_with(r"/\x1b[2J\xff  true"));
}

#[test]
fn a_long_output_is_read_by_page_while_it_runs() {
    let hopline = Hopline::new();
    let running = hopline.spawn(&["run", "seq -f %0100.0f 12000; echo end; read"]);
    running.expect("end");
    let page = show(&hopline, "1 --offset 11999 --limit 2 --json").json();
    assert_eq!(page["text"], format!("{:0100}\n{:0100}\n", 11999, 12000));
    assert_eq!([&page["next_offset"], &page["total_lines"]], [12001, 12001]);
    assert_eq!(page["running"], true);
    assert_eq!(show(&hopline, "1 | wc -l").ok(), "12001");
    assert_eq!(show(&hopline, "1 --tail 2").ok(), format!("{:0100}\nend", 12000));
    assert_eq!(show(&hopline, "1 --tail 99999 | wc -l").ok(), "12001");
    assert_eq!(show(&hopline, "1 --tail 0").ok(), "");
    assert_eq!(show(&hopline, "1 --offset 2 --limit 11000 | wc -l").ok(), "11000");
}

#[test]
fn an_output_past_the_cap_keeps_its_head_and_tail() {
    let hopline = Hopline::new().env("HOPLINE_HISTORY_OUTPUT_MB", "1");
    hopline.run("seq -f %0100.0f 13000");
    let shown = show(&hopline, "1");
    let text = shown.out();
    assert!(text.starts_with(&format!("{:0100}\n", 1)) && text.ends_with("013000"));
    assert!(text.contains(" were not kept]\n") && text.lines().count() < 11_000);
    assert!(shown.err().contains("not all of the output"));
}

#[test]
fn history_survives_kill_9() {
    let hopline = Hopline::new().walk(&["echo before"]);
    let running = hopline.spawn(&["run", "seq 5000; echo last; read"]);
    running.expect("last");
    // Output reaches the disk unasked.
    let text = hopline.home().join("data/history/transcripts/2/text-0000000000000000");
    wait_until("it is written", || std::fs::read(&text).is_ok_and(|it| it.ends_with(b"last\n")));
    hopline.kill_daemon();

    hopline.run("echo after");
    let entries = hopline.json(&["history"]);
    let summary = |at: usize| ["index", "exit_code", "running"].map(|key| entries[at][key].clone());
    assert_eq!(
        json!([0, 1, 2].map(summary)),
        json!([[1, 0, false], [2, null, false], [3, 0, false]])
    );
    assert_eq!(show(&hopline, "1").ok(), "before");
    assert_eq!(show(&hopline, "2 --offset 5000").out(), "5000\nlast");
}

#[test]
fn a_full_disk_stops_the_recording_and_not_the_shell() {
    let _disk = LAPTOP.disk("/small", "size=2m,mode=1777");
    let hopline = Hopline::new().env("HOPLINE_HOME", "/small/hopline").walk(&["echo first"]);
    assert_eq!(commands(&hopline, &[]), ["echo first"]);
    hopline.sh("cat /dev/zero >/small/filler").exits(1);
    assert!(hopline.run("seq 20000").ends_with("\n20000"));
    assert_eq!(show(&hopline, "1").ok(), "first");

    hopline.sh("rm /small/filler").ok();
    hopline.run("echo again");
    let entry = &hopline.json(&["history", "--search", "again"])[0];
    assert_eq!(show(&hopline, &entry["index"].to_string()).ok(), "again");
    hopline.call(&["server", "stop"]).ok();
}

#[test]
fn forgetting_erases_a_secret_from_the_disk() {
    let hopline = Hopline::new().walk(&["echo hunter2", "yes hunter$((2)) | head -3000", "true"]);
    hopline.call(&["history", "forget"]).refused("required");
    hopline.call(&["history", "forget", "--search", ""]).refused("--search");
    hopline.call(&["history", "forget", "3", "9"]).refused("no history entry 9");
    assert_eq!(hopline.json(&["history", "forget", "--search", "hunter2"])["forgotten"], 1);
    hopline.call(&["history", "forget", "2"]).ok();
    hopline.sh("grep -r hunter2 \"$HOPLINE_HOME/data\"").exits(1);
    assert_eq!(commands(&hopline, &[]), ["true"]);
    hopline.call(&["history", "forget", "--all"]).ok();
    assert_eq!(hopline.json(&["history"]), json!([]));
}

#[test]
fn a_newer_store_is_refused_and_the_shell_works() {
    let hopline = Hopline::new().walk(&["true"]);
    hopline.call(&["server", "stop"]).ok();
    let upgrade =
        "import sqlite3; sqlite3.connect('history.db').execute('PRAGMA user_version = 2')";
    hopline.sh(&format!("cd $HOPLINE_HOME/data/history && python3 -c {}", quote(upgrade))).ok();
    assert_eq!(hopline.run("echo works"), "works");
    hopline.call(&["history"]).refused("has history format 2");
}
