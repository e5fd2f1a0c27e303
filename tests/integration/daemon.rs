//! The daemon's socket: private to its user, and served by one daemon however it is started.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hopline_harness::*;

fn socket(hopline: &Hopline) -> PathBuf {
    LAPTOP.root(&format!("find {} -type s", hopline.home().display())).into()
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o7777
}

/// The pids that listen on a socket in this Hopline's home, be it unlinked by now.
fn listeners(hopline: &Hopline) -> Vec<String> {
    let home = hopline.home().display().to_string();
    let script = format!("ss -H -x -l -p | grep -F {home} | grep -o 'pid=[0-9]*' | cut -d= -f2");
    LAPTOP.root(&script).lines().map(str::to_owned).collect()
}

#[test]
fn the_socket_and_its_folder_are_private_whatever_the_umask() {
    let hopline = Hopline::new();
    hopline.sh("umask 0; hopline run true").ok();
    let socket = socket(&hopline);
    assert_eq!((mode(&socket), mode(socket.parent().unwrap())), (0o600, 0o700));
    let open_to_others = format!("find {} -perm /077 ! -type l", hopline.home().display());
    assert_eq!(LAPTOP.root(&open_to_others), "");
}

#[test]
fn another_user_is_refused_even_if_the_modes_let_them_in() {
    let stranger = LAPTOP.user("sh");
    let hopline = Hopline::new().walk(&["true"]);
    let socket = socket(&hopline);
    let sandbox = hopline.home().parent().unwrap().display().to_string();
    LAPTOP.root(&format!("chmod -R a+rwX {sandbox}"));

    // This is what the daemon answers, so that silence below means a refusal.
    let request = r#"{"jsonrpc": "2.0", "id": 1, "method": "status", "params": {}}"#;
    let ask = format!(
        "echo {} | socat -t 30 - UNIX-CONNECT:{} 2>&1 | head -n 1",
        quote(request),
        socket.display()
    );
    assert!(LAPTOP.as_user("dev", &ask).contains("jsonrpc"));
    for user in [&stranger.name, "root"] {
        let answer = LAPTOP.as_user(user, &ask);
        assert!(!answer.contains("jsonrpc") && !answer.contains("denied"), "{user} got {answer}");
    }
}

#[test]
fn racing_clients_start_one_daemon() {
    let hopline = Hopline::new();
    let names: Vec<_> = (0..12).map(|number| format!("t{number}")).collect();
    let clients: Vec<_> =
        names.iter().map(|name| hopline.spawn(&["-t", name, "run", "echo $PPID"])).collect();
    let parents: BTreeSet<_> = clients.into_iter().map(|client| client.finish().ok()).collect();

    let daemon = hopline.daemon().unwrap().to_string();
    assert_eq!(parents, BTreeSet::from([daemon.clone()]));
    assert_eq!(listeners(&hopline), [daemon]);
}

#[test]
fn the_socket_of_a_killed_daemon_is_taken_over() {
    let hopline = Hopline::new().walk(&["true"]);
    hopline.kill_daemon();
    assert_eq!(hopline.run("echo again"), "again");
    assert_eq!(listeners(&hopline), [hopline.daemon().unwrap().to_string()]);
}

#[test]
fn stopping_the_daemon_ends_its_shells_and_removes_its_socket() {
    let hopline = Hopline::new();
    let shell = hopline.run("echo $$");
    hopline.call(&["server", "stop"]).ok();

    wait_until("the shell has ended", || !LAPTOP.exists(&format!("/proc/{shell}")));
    assert_eq!(socket(&hopline), PathBuf::new());
    assert_eq!(hopline.daemon(), None);
}

#[test]
fn a_home_too_deep_for_a_socket_is_refused_with_the_remedy() {
    let answer = Hopline::new().sh("HOPLINE_HOME=$PWD/$(printf %0110d 0) hopline --json status");
    let error = answer.json()["error"].to_string();
    assert!(error.contains("set HOPLINE_HOME to a shorter one"), "{error}");
}

#[test]
fn a_status_does_not_ask_the_name_service() {
    let hopline = Hopline::new().walk(&["true"]);
    let _renamed = LAPTOP
        .change("sed -i s/^dev:/renamed:/ /etc/passwd", "sed -i s/^renamed:/dev:/ /etc/passwd");
    assert_eq!(hopline.status()["active"]["user"], "dev");
}

#[test]
fn completions_and_man_pages_need_no_daemon() {
    let hopline = Hopline::new();
    let complete = "hopline completions fish | source; complete -C 'hopline reco'";
    assert!(hopline.sh(&format!("fish -c {}", quote(complete))).ok().starts_with("reconnect"));
    hopline.sh("hopline completions bash | bash -n && hopline completions zsh | zsh -n").ok();
    hopline
        .sh("mkdir man; hopline man man; grep -q '^.TH' man/hopline.1 man/hopline-job-start.1")
        .ok();
    assert_eq!(hopline.daemon(), None);
}
