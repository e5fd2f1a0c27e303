//! A client that meets a daemon of another version says so, and leaves its shells alone.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::thread;

use hopline_harness::*;

/// A client for which `daemon` is version 0.0.1, and which asks for `protocol`.
fn upgraded(daemon: &Hopline, protocol: u32) -> Hopline {
    let client = Hopline::new();
    let socket = daemon.json(&["server", "status"])["socket"].as_str().unwrap().to_owned();
    fs::create_dir_all(client.home().join("run")).unwrap();
    let listener = UnixListener::bind(client.home().join("run/daemon.sock")).unwrap();
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let Ok(far) = UnixStream::connect(&socket) else { return };
            relay(&near, &far, r#""protocol":1"#, format!(r#""protocol":{protocol}"#));
            relay(&far, &near, env!("CARGO_PKG_VERSION"), "0.0.1".into());
        }
    });
    client
}

fn relay(from: &UnixStream, to: &UnixStream, old: &'static str, new: String) {
    let (from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    thread::spawn(move || {
        let mut lines = BufReader::new(from).lines().map_while(Result::ok);
        _ = lines.try_for_each(|line| writeln!(to, "{}", line.replace(old, &new)));
        _ = to.shutdown(Shutdown::Both);
    });
}

#[test]
fn another_protocol_is_refused_until_the_person_stops_the_daemon() {
    let old = Hopline::new().walk(&["ssh bastion", "kept=yes"]);
    let new = upgraded(&old, 2);
    for call in [&["status"][..], &["run", "kept=no"], &["exec", "true"], &["reset", "--yes"]] {
        let answer = new.json(call);
        let error = answer["error"].as_str().unwrap();
        assert_eq!(answer["code"], "protocol_mismatch");
        assert!(error.contains("Hopline 0.0.1") && error.contains("server stop"), "{error}");
    }
    let mut attached = new.attach();
    attached.expect("the daemon is Hopline 0.0.1");
    assert_eq!(attached.finish(), 125);
    assert_eq!(old.run("echo $kept on $HOSTNAME"), "yes on bastion");

    new.call(&["server", "stop"]).ok();
    assert_eq!(old.daemon(), None);
}

#[test]
fn an_older_daemon_with_the_same_protocol_is_used_and_named() {
    let old = Hopline::new().walk(&["kept=yes"]);
    let new = upgraded(&old, 1);
    for call in ["status", "doctor", "server status"] {
        let said = new.sh(&format!("hopline {call} 2>&1")).ok();
        assert!(said.contains("but the daemon is 0.0.1"), "{said}");
        assert!(!old.sh(&format!("hopline {call} 2>&1")).ok().contains("but the daemon"));
    }
    assert_eq!(old.run("echo $kept"), "yes");
}
