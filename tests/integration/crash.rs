//! What a killed daemon or a power cut leaves in the data folder is safe to start from.

use std::fs;
use std::path::PathBuf;

use hopline_harness::*;
use serde_json::Value;

fn data(hopline: &Hopline, name: &str) -> PathBuf {
    hopline.home().join("data").join(name)
}

fn id(hopline: &Hopline) -> u64 {
    hopline.status()["active"]["id"].as_u64().unwrap()
}

/// `main` was in workspace `last`, and nothing says any more where that was.
#[track_caller]
fn assert_only_a_reset_goes_on(hopline: &Hopline, last: u64) {
    for call in [&["exec", "touch ran"][..], &["run", "touch ran"], &["reconnect"]] {
        hopline.call(call).refused("where this terminal was; run `hopline reset`");
    }
    assert!(!hopline.cwd().join("ran").exists());
    assert_eq!(hopline.status()["active"]["state"], "unavailable");
    hopline.call(&["reset", "--yes"]).ok();
    assert_eq!(hopline.run("uname -n"), "laptop");
    assert!(id(hopline) > last);
}

#[test]
fn emptied_files_stop_no_daemon_and_let_nothing_run_locally() {
    for emptied in [&["workspaces.json", "jobs.json"][..], &["workspaces.json", "terminals.json"]] {
        let hopline = Hopline::new().walk(&["ssh bastion"]);
        let last = id(&hopline);
        hopline.kill_daemon();
        emptied.iter().for_each(|name| fs::write(data(&hopline, name), "").unwrap());
        assert_only_a_reset_goes_on(&hopline, last);
    }
}

#[test]
fn a_hop_that_had_not_reached_the_disk_lets_nothing_run_locally() {
    let hopline = Hopline::new().walk(&["true"]);
    let before = fs::read(data(&hopline, "workspaces.json")).unwrap();
    hopline.run("ssh bastion");
    let last = id(&hopline);
    hopline.kill_daemon();

    fs::write(data(&hopline, "workspaces.json"), before).unwrap();
    let roll = data(&hopline, "terminals.json");
    let mut rebooted: Value = serde_json::from_slice(&fs::read(&roll).unwrap()).unwrap();
    rebooted["boot"] = "an earlier one".into();
    fs::write(roll, rebooted.to_string()).unwrap();
    assert_only_a_reset_goes_on(&hopline, last);
}

#[test]
fn a_terminal_that_died_with_its_daemon_can_be_stopped() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    hopline.kill_daemon();
    hopline.call(&["term", "stop", "main"]).ok();
    hopline.call(&["term", "stop", "main"]).refused("there is no terminal named main");
    assert_eq!(hopline.run("uname -n"), "laptop");
}

#[test]
fn a_newer_file_is_refused_and_kept() {
    for name in ["workspaces.json", "terminals.json", "jobs.json"] {
        let hopline = Hopline::new();
        let (path, newer) = (data(&hopline, name), r#"{"version": 2}"#);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, newer).unwrap();
        hopline.call(&["run", "true"]).refused(&format!("{name}: it has format 2"));
        assert_eq!(fs::read_to_string(path).unwrap(), newer);
    }
}
