//! Programs can start, drive and wait on terminals.

use hopline_harness::*;
use serde_json::{Value, json};

/// One terminal, driven as a script would.
struct Term<'a> {
    hopline: &'a Hopline,
    id: String,
}

fn start<'a>(hopline: &'a Hopline, flags: &[&str]) -> Term<'a> {
    Term { hopline, id: hopline.call(&[&["term", "start"], flags].concat()).ok() }
}

fn main_terminal(hopline: &Hopline) -> Term<'_> {
    Term { hopline, id: "main".into() }
}

impl Term<'_> {
    fn call(&self, verb: &str, rest: &[&str]) -> Output {
        self.hopline.call(&[&["term", verb, &self.id], rest].concat())
    }

    #[track_caller]
    fn ok(&self, verb: &str, rest: &[&str]) -> String {
        self.call(verb, rest).ok()
    }

    #[track_caller]
    fn json(&self, verb: &str, rest: &[&str]) -> Value {
        self.call(verb, &[rest, &["--json"]].concat()).json()
    }

    #[track_caller]
    fn expect(&self, pattern: &str) -> String {
        let waited = self.call("wait", &["--regex", pattern]);
        assert!(waited.err().is_empty(), "no {pattern:?} in:\n{}", self.ok("screen", &[]));
        waited.ok()
    }
}

#[test]
fn a_script_for_the_term_cli_runs_unchanged() {
    let hopline = Hopline::new();
    let script = r#"
        set -e
        ln -s "$(command -v hopline)" term
        export TERM_HOME=$PWD/state
        trap './term server stop' EXIT
        ./term start --json -r 10 -c 60 -s /bin/bash -d /etc | tee started
        id=$(python3 -c 'import json; print(json.load(open("started"))["id"])')
        ./term exec "$id" 'read -r word; echo "got $word"' --json
        ./term screen "$id" --json
        ./term write "$id" 'a\x62\n' --json
        ./term wait "$id" >/dev/null
        ./term read "$id" -m 50 --json
        ./term exec "$id" 'stty size' --wait 1 --json
        ./term resize "$id" -c 70 --json
        ./term list --json
        ./term stop "$id" --json
        ./term server status --json"#;
    let printed = hopline.sh(script).ok();
    let replies: Vec<Value> = printed.lines().map(|line| line.parse().unwrap()).collect();
    let [started, exec, screen, write, read, waited, resize, list, stop, server] = &replies[..]
    else {
        panic!("{printed}");
    };

    let has = |reply: &Value, fields: Value| {
        fields.as_object().unwrap().iter().for_each(|(k, v)| assert_eq!(reply[k], *v, "{reply}"));
    };
    has(started, json!({"ok": true, "rows": 10, "cols": 60, "shell": "/bin/bash"}));
    assert_eq!(*exec, json!({"ok": true, "submitted": true}));
    let command = r#"read -r word; echo "got $word""#;
    has(screen, json!({"app_active": true, "active_command": command, "exited": false}));
    assert_eq!(screen["cursor"]["x"], 0);
    assert_eq!([write, stop], [&json!({"ok": true}); 2]);
    has(read, json!({"ok": true, "app_active": false, "exited": false, "exit_code": null}));
    assert!(read["output"].as_str().unwrap().contains("got ab\r\n"), "{read}");
    assert!(waited["screen"].as_str().unwrap().contains("\ngot ab\n"), "{waited}");
    has(resize, json!({"ok": true, "rows": 10, "cols": 70}));
    has(&list[0], json!({"id": started["id"], "pid": started["pid"], "cwd": "/etc", "cols": 70}));
    assert!(started["pid"].is_u64() && list[0]["last_activity"].is_u64());
    assert!(server["socket"].as_str().unwrap().contains("/state/"), "{server}");
}

#[test]
fn terminals_outlive_the_ssh_calls_that_drive_them() {
    let binary = std::fs::read("/usr/local/bin/hopline").unwrap();
    let user = BASTION.user("bash");
    let _binary = BASTION.put("/usr/local/bin/term", binary);
    BASTION.root("chmod 755 /usr/local/bin/term");
    let hopline = Hopline::new();
    let term = |line: &str| hopline.sh(&format!("ssh {} {}", user.login(), quote(line))).ok();

    let id = term("term start");
    term(&format!("term exec {id} 'echo $((6 * 7)) on $HOSTNAME'"));
    assert_eq!(term(&format!("term wait {id} --regex '^42.*'")), "42 on bastion");
    term("term server stop");
}

#[test]
fn exec_is_refused_while_a_command_runs() {
    let hopline = Hopline::new();
    for shell in ["bash", "dash"] {
        let term = start(&hopline, &["--shell", shell]);
        term.ok("exec", &["sh -c 'echo $((6 * 7)); exec cat'"]);
        term.expect("42$");
        assert_eq!(term.json("screen", &[])["app_active"], true, "{shell}");
        assert_eq!(term.json("exec", &["true"])["code"], "terminal_busy", "{shell}");
    }
}

#[test]
fn read_returns_each_byte_once() {
    let hopline = Hopline::new();
    let term =
        start(&hopline, &[r"stty -echo; printf 'caf\351\033[m'; read x; printf two; exit 3"]);
    term.expect("caf");
    assert_eq!(term.call("read", &[]).stdout, b"caf\xe9\x1b[m");
    assert_eq!(term.json("read", &["-m", "1"])["bytes"], 0);
    term.ok("write", &[""]);
    term.ok("wait", &["--exit"]);
    let last = term.json("read", &[]);
    assert_eq!([&last["output"], &last["exit_code"]], [&json!("two"), &json!(3)]);
}

#[test]
fn input_can_be_escapes_keys_hex_or_a_paste() {
    let hopline = Hopline::new();
    let term = start(&hopline, &[r"stty raw -echo; printf '\033[?1h\033[?2004hready:'; cat -v"]);
    term.expect("ready:");
    term.ok("write", &[r"\e\t\\"]);
    term.ok("write", &["--raw", r"\n"]);
    term.ok("write", &["--keys", "ctrl+a", "Up", "Enter"]);
    term.ok("write", &["--hex", "e9", "00"]);
    term.ok("write", &["--", "-x"]);
    term.call("write", &["--keys", "x", "Hyper"]).refused("there is no key \"Hyper\"");
    term.ok("write", &["--paste", "a\nb"]);
    term.expect("201~");
    let typed = "ready:^[\t\\\\n^A^[OA^MM-i^@-x^[[200~a^Mb^[[201~";
    assert!(term.ok("read", &[]).ends_with(typed));
}

#[test]
fn wait_matches_across_pieces_and_not_the_echo_or_an_old_prompt() {
    let hopline = Hopline::new();
    let term = start(&hopline, &[]);
    term.ok("exec", &[r"printf 'Listen\033[1m'; read -s; echo ing on 8080; read # done"]);
    term.expect("Listen");
    term.call("wait", &["--regex", "done", "--timeout", "0.05"]).exits(124);

    let waiting =
        hopline.spawn(&["term", "wait", &term.id, "--regex", r"listening on \d+", "--ignore-case"]);
    let mut person = Pty::spawn(hopline.command(&["-t", &term.id]));
    person.expect("Listen");
    person.enter("");
    assert_eq!(waiting.finish().ok(), "Listening on 8080");

    term.ok("write", &["x"]);
    term.call("wait", &["--regex", "Listen", "--timeout", "0.05"]).exits(124);
}

#[test]
fn wait_sees_a_full_screen_program_a_pause_and_the_end_of_a_command() {
    let hopline = Hopline::new();
    let term = start(&hopline, &[]);
    term.ok("exec", &["vim -u NONE -i NONE -n"]);
    term.expect("^~");
    assert_eq!(term.json("wait", &["--quiet", "20"])["matched"], true);
    term.ok("write", &[r":cquit 5\r"]);
    assert_eq!(term.json("wait", &[])["exit_code"], 5);
    term.call("wait", &["--regex", "("]).refused("unclosed group");
}

#[test]
fn a_command_keeps_its_screen_status_and_history_after_its_end() {
    let hopline = Hopline::new();
    let term = start(&hopline, &["--name", "job", "--", "sh", "-c", "echo \"$0\"; exit 7", "a $b"]);
    assert_eq!(term.json("wait", &["--exit"])["exit_code"], 7);
    assert_eq!(term.ok("screen", &[]), "a $b");
    term.call("wait", &["--regex", "never"]).exits(1);
    assert_eq!(term.json("write", &["x"])["code"], "terminal_exited");
    assert_eq!(hopline.json(&["history"])[0]["exit_code"], 7);
    assert_eq!(hopline.call(&["history", "show", "1"]).ok(), "a $b");

    hopline.call(&["term", "start", "--name", "job"]).refused("already");
    term.ok("stop", &[]);
    assert_eq!(term.json("screen", &[])["code"], "not_found");
}

#[test]
fn a_start_that_fails_says_why_and_leaves_no_terminal() {
    let hopline = Hopline::new();
    for (flags, cause) in [
        (&["--shell", "/no/such"][..], "/no/such: not found"),
        (&["--shell", "/no/such/bash"], "/no/such/bash"),
        (&["--cwd", "/no/where"], "/no/where"),
        (&["--cwd", "/no/where", "true"], "/no/where"),
        (&["--rows", "0"], "1 to 1000 rows"),
        (&["--in", "other"], "no terminal named other"),
    ] {
        hopline.call(&[&["term", "start"], flags].concat()).refused(cause);
    }
    assert_eq!(hopline.json(&["term", "list"]), json!([]));
}

#[test]
fn a_signal_reaches_the_foreground_group_on_any_host_and_spares_the_shell() {
    let hopline = Hopline::new();
    let term = start(&hopline, &["--name", "main"]);
    for (line, signal, status) in
        [("true", "INT", 130), ("ssh bastion", "sigterm", 143), ("sudo -i", "KILL", 137)]
    {
        term.ok("exec", &[line]);
        term.ok("wait", &[]);
        term.ok("exec", &["sleep 4201 | sh -c 'echo started; exec sleep 4202'"]);
        term.expect("started");
        term.ok("signal", &[signal]);
        assert_eq!(term.json("wait", &[])["exit_code"], status, "after {line}");
    }
    assert_eq!(hopline.run("id -un"), "root");
    term.call("signal", &["BOOM"]).refused("unknown signal");
}

#[test]
fn stopping_the_server_leaves_no_child() {
    let hopline = Hopline::new().walk(&["nohup sleep 4203 >/dev/null 2>&1 &"]);
    let term = start(&hopline, &["trap '' HUP TERM; sleep 4203 & echo started; sleep 4203"]);
    term.expect("started");
    hopline.call(&["server", "stop"]).ok();
    assert!(!LAPTOP.runs("sleep 4203"));
}

#[test]
fn what_an_exited_terminal_left_runs_until_that_terminal_or_the_server_is_stopped() {
    let hopline = Hopline::new().walk(&["true"]);
    let leave = |n: u32| format!("trap '' HUP; nohup sleep {n} >/dev/null 2>&1 &");
    hopline.exec(&leave(4210));
    let hopline = hopline.walk(&[&leave(4211), "exit", "ssh bastion"]);
    let exited = [("--", 4212), ("--", 4213), ("--in=main", 4214)].map(|(place, n)| {
        let term = start(&hopline, &[place, &leave(n)]);
        term.ok("wait", &["--exit"]);
        term
    });
    let alive = || {
        let all = [LAPTOP.processes(), BASTION.processes()].concat();
        let runs = |n: &u32| all.iter().any(|process| process.contains(&format!("sleep {n}")));
        (4210..4215).filter(runs).collect::<Vec<_>>()
    };
    assert_eq!(alive(), [4210, 4211, 4212, 4213, 4214]);
    exited[0].ok("stop", &[]);
    assert_eq!(alive(), [4210, 4211, 4213, 4214]);
    hopline.call(&["server", "stop"]).ok();
    assert_eq!(alive(), [4210], "only a job's is meant to survive");
    LAPTOP.root("kill $(pgrep -xf 'sleep 4210')");
}

#[test]
fn a_terminal_starts_in_another_s_workspace_as_the_switched_user() {
    for (switch, user) in [("sudo -i", "root"), ("sudo -u svc -i", "svc")] {
        let hopline = Hopline::new().walk(&["ssh bastion", switch, "cd /; export SECRET=s3cr3t"]);
        let report =
            "trap '' HUP; echo $(id -un) $(uname -n) $PWD $SECRET $(stty size); sleep 4204";
        let term = start(&hopline, &["--in", "main", "-d", "etc", "-r", "9", report]);
        assert_eq!(term.expect(".* 120"), format!("{user} bastion /etc s3cr3t 9 120"));
        assert!(!BASTION.runs("s3cr3t"));
        assert_eq!(hopline.run("echo free"), "free");
        term.ok("stop", &[]);
        assert!(!BASTION.runs("sleep 4204"));
    }
}

#[test]
fn a_terminal_starts_and_takes_signals_on_a_delegated_hop_and_on_dropbear() {
    for (walk, host) in
        [(["ssh noforward", "ssh bookworm"], "bookworm"), (["true", "ssh busybox"], "busybox")]
    {
        let hopline = Hopline::new().walk(&walk);
        let script =
            "trap 'stty size' WINCH; trap 'exit 9' TERM; uname -n; while :; do sleep 0.1; done";
        let term = start(&hopline, &["--in", "main", script]);
        term.expect(host);
        term.ok("resize", &["-r", "11"]);
        term.expect("11 120");
        term.ok("signal", &["TERM"]);
        assert_eq!(term.json("wait", &[])["exit_code"], 9, "on {host}");
    }
}

#[test]
fn a_terminal_in_a_workspace_ends_with_it_and_never_turns_local() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let term = start(&hopline, &["--in", "main"]);
    term.ok("exec", &["echo $((6 * 7)) $(uname -n)"]);
    term.expect("42 bastion");
    hopline.call(&["-t", &term.id, "run", "true"]).refused("no workspace of its own");
    hopline.run("exit");
    term.ok("wait", &["--exit"]);
    hopline.call(&["-t", &term.id, "run", "touch stray"]).refused("no workspace of its own");
    assert!(!hopline.cwd().join("stray").exists());
}

#[test]
fn nothing_is_typed_into_the_parent_after_a_lost_link() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    drop(LAPTOP.reset(BASTION));
    hopline.await_status(|status| status["active"]["state"] == "unavailable");
    let term = main_terminal(&hopline);
    for (verb, input) in [("write", r"touch stray\n"), ("exec", "touch stray"), ("signal", "KILL")]
    {
        assert_eq!(term.json(verb, &[input])["code"], "workspace_unavailable", "{verb}");
    }
}
