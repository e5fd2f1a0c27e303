//! One connection, shared by the terminal, files and jobs.

use super::*;

#[test]
fn more_commands_than_sessions_queue_on_one_login() {
    for limit in [10, 3] {
        let sshd = BASTION.sshd(&format!("MaxSessions {limit}"));
        let hopline = Hopline::new().walk(&[&format!("ssh {}", sshd.destination())]);
        let start = |n: usize| hopline.spawn(&["exec", &format!("sleep 0.05; echo {n}")]);
        let commands: Vec<_> = (0..12).map(start).collect();
        for (n, command) in commands.into_iter().enumerate() {
            assert_eq!(command.finish().ok(), n.to_string());
        }
        assert_eq!(sshd.log().matches("Accepted publickey").count(), 1);
    }
}

#[test]
fn too_few_sessions_is_pending_and_the_terminal_works() {
    for limit in [1, 2] {
        let sshd = BASTION.sshd(&format!("MaxSessions {limit}"));
        let hopline = Hopline::new();
        hopline.call(&["run", &format!("ssh {}", sshd.destination())]).refused("MaxSessions");
        assert_eq!(hopline.exec("uname -n"), "laptop");
        let mut seat = hopline.attach();
        assert_eq!(ask(&mut seat, "uname -n"), "bastion");
        seat.enter("ssh app").expect("deploy@app:~$ ");
    }
}

#[test]
fn so_it_is_on_a_delegated_hop() {
    for limit in [2, 3] {
        let sshd = BASTION.sshd(&format!("MaxSessions {limit}"));
        let hopline = Hopline::new();
        let entry = hopline.call(&["run", &format!("ssh -o IPQoS=ef {}", sshd.destination())]);
        if limit == 2 {
            entry.refused("MaxSessions");
        }
        assert_eq!(hopline.exec("uname -n"), if limit == 2 { "laptop" } else { "bastion" });
        assert_eq!(ask(&mut hopline.attach(), "uname -n"), "bastion");
    }
}

#[test]
fn an_unread_flood_delays_nothing_and_stops_at_its_window() {
    let hopline = Hopline::new().walk(&["ssh bastion", "ssh app"]);
    let mut flood = hopline.command(&["exec", "exec yes flood"]);
    let mut flood = flood.stdout(std::process::Stdio::piped()).spawn().unwrap();
    wait_until("it runs", || APP.runs("yes flood"));
    let written = || APP.root("awk '/^wchar/ { print $2 }' /proc/$(pgrep -xf 'yes flood')/io");
    let mut seat = hopline.attach();
    let mut before = String::new();
    wait_until("the flood is held back", || {
        assert_eq!(ask(&mut seat, "uname -n"), "app");
        assert_eq!(hopline.call(&["read", "/bin/bash"]).exits(0).stdout[..4], *b"\x7fELF");
        std::mem::replace(&mut before, written()) == before
    });
    assert!(before.parse::<u64>().unwrap() < 64 << 20, "{before}");
    flood.kill().unwrap();
    flood.wait().unwrap();
}

#[test]
fn one_terminal_leaving_takes_nothing_from_another_on_the_same_host() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    hopline.call(&["-t", "other", "run", "ssh bastion"]).ok();
    hopline.call(&["-t", "other", "run", "exit"]).ok();
    assert_eq!(hopline.call(&["read", "/etc/hostname"]).ok(), "bastion");
    assert_eq!(std::fs::read(hopline.mount().join("etc/hostname")).unwrap(), b"bastion\n");
}

#[test]
fn the_largest_packets_fit_even_when_compression_makes_them_longer() {
    let _files = BASTION.change(
        "cd /var/tmp; head -c 5M /dev/urandom >random; mkfifo -m 666 go",
        "cd /var/tmp; rm -f random go sent",
    );
    let hopline = Hopline::new().walk(&["ssh -C bastion", "cd /var/tmp"]);
    let reading = hopline.spawn(&["exec", "read -r _ <go; cat random; : >sent"]);
    // sshd fills its packets only with what has had to wait for the socket.
    wait_until("the job waits", || BASTION.runs("--norc -c exec"));
    let cut = BASTION.cut(LAPTOP);
    BASTION.root("echo >/var/tmp/go");
    wait_until("sshd has it all", || BASTION.exists("/var/tmp/sent"));
    drop(cut);
    assert!(reading.finish().stdout == BASTION.read("/var/tmp/random"));
}
