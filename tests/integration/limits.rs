//! Passing a limit of `docs/cli.md` gets a refusal that states it, and harms nothing.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use hopline_harness::*;
use serde_json::{Value, json};

const MIB: usize = 1 << 20;

/// The daemon's first answer to these bytes, which it need not read to the end.
fn answer(hopline: &Hopline, sent: &[u8]) -> Value {
    let socket = hopline.json(&["server", "status"])["socket"].as_str().unwrap().to_owned();
    let mut socket = UnixStream::connect(socket).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    _ = socket.write_all(sent);
    serde_json::from_str(&BufReader::new(socket).lines().next().unwrap().unwrap()).unwrap()
}

#[test]
fn a_request_is_at_most_64_mib() {
    let hopline = Hopline::new().walk(&["echo old >file"]);
    let edit = format!(r#"{{"oldText": "old", "newText": "{}"}}"#, "x".repeat(64 * MIB));
    hopline.call_with_input(&["edit", "file"], edit).refused("at most 64 MiB; nothing was done");

    let announced = json!({"method": "$/data", "params": {"id": 1, "length": 64 * MIB + 1}});
    for sent in [vec![b' '; 65 * MIB], format!("{announced}\n").into()] {
        let error = &answer(&hopline, &sent)["error"];
        assert!(error["message"].to_string().contains("at most 64 MiB"), "{error}");
    }
    assert_eq!(hopline.run("cat file"), "old");
}

#[test]
fn a_script_is_at_most_4_mib_and_a_line_1() {
    let hopline = Hopline::new().walk(&["true"]);
    let padded = |length: usize| format!("touch ran #{}", "x".repeat(length - "touch ran #".len()));
    for verb in [&["exec", "-"][..], &["job", "start", "-"]] {
        hopline.call_with_input(verb, padded(4 * MIB + 1)).refused("a script is at most 4");
    }
    // No argument of a program can be this long.
    let launch = json!({"cwd": "/", "env": [], "umask": 0, "size": {"rows": 24, "cols": 80}});
    let params = json!({"line": padded(MIB + 1), "launch": launch});
    let request = json!({"id": 1, "protocol": 1, "method": "run", "params": params});
    let error = &answer(&hopline, format!("{request}\n").as_bytes())["error"];
    assert!(error["message"].to_string().contains("at most 1 MiB"), "{error}");
    assert!(!hopline.cwd().join("ran").exists());
}

#[test]
fn names_and_sizes_are_bounded() {
    let hopline = Hopline::new().walk(&["true"]);
    hopline.call(&["-t", &"n".repeat(65), "run", "true"]).refused("1 to 64 letters");
    hopline.call(&["job", "start", "--name", &"n".repeat(101), "true"]).refused("at most 100");
    for size in [["-r", "1001"], ["-c", "2001"]] {
        for verb in [&["term", "start"][..], &["term", "resize", "main"]] {
            hopline.call(&[verb, &size].concat()).refused("1 to 1000 rows and 2 to 2000 columns");
        }
    }
    hopline.run("truncate -s 65M huge");
    assert_eq!(hopline.json(&["read", "huge"])["code"], "too_large");
}

#[test]
fn there_are_at_most_128_terminals() {
    let hopline = Hopline::new().walk(&["true"]);
    let names: Vec<_> = (1..128).map(|_| hopline.call(&["term", "start", "cat"]).ok()).collect();
    for call in [&["term", "start"][..], &["run", "true"], &["reset", "--yes"]] {
        hopline.call(&[&["-t", "more"], call].concat()).refused("128 terminals, the limit");
    }
    hopline.call(&["reset", "--yes"]).ok();
    hopline.call(&["term", "stop", &names[0]]).ok();
    hopline.call(&["-t", "more", "run", "true"]).ok();
}

#[test]
fn an_agent_has_at_most_32_terminals_and_monitors() {
    let hopline = Hopline::new().walk(&["true"]);
    let mut mcp = Mcp::start(&hopline);
    let start = json!({"command": "echo up; cat", "mode": "dispatch"});
    (0..32).for_each(|_| _ = mcp.ok("terminal_start", start.clone()));
    assert!(mcp.refused("terminal_start", start).contains("32 terminals and monitors"));
}

#[test]
fn a_route_has_at_most_32_stops_and_a_further_one_runs_natively() {
    let user = BASTION.user("bash");
    user.sh(
        "ssh-keygen -qt ed25519 -N '' -f .ssh/id_ed25519; cat .ssh/*.pub >>.ssh/authorized_keys",
    );
    let again = "ssh -o StrictHostKeyChecking=accept-new localhost";
    let hopline = Hopline::new().walk(&[&format!("ssh {}", user.login())]).walk(&[again; 31]);
    let before = hopline.status()["active"].clone();
    assert_eq!(before["route"].as_array().unwrap().len(), 32);

    let mut seat = hopline.attach();
    seat.expect_screen("[hopline]");
    seat.enter(again).expect("not followed: a route has at most 32 stops");
    seat.expect("$ ");
    seat.enter("echo $((6 * 7))").expect("42");
    assert_eq!(hopline.status()["active"], before);
    assert_eq!(hopline.exec("id -un"), user.name);
}

#[test]
fn run_as_json_keeps_the_last_16_mib_and_counts_the_rest() {
    let hopline = Hopline::new();
    assert_eq!(hopline.json(&["run", "echo short"])["dropped"], 0);
    let answer = hopline.json(&["run", "printf '%01023d\\n' {1..16400}"]);
    assert_eq!(answer["dropped"], 16400 * 1024 - 16 * MIB);
    let output = answer["output"].as_str().unwrap();
    assert!(output.len() <= 16 * MIB && output.trim_end().ends_with("016400"));
}
