//! `hopline exec`: what a job sees, and how it bears load. `jobs.rs` has what differs by link.

use std::process::Stdio;

use hopline_harness::*;

use crate::jobs::{GATE, tidy};

#[test]
fn a_job_sees_what_a_child_of_the_shell_would_and_no_more() {
    for lines in [&["true"][..], &["ssh bastion"], &["ssh bastion", "sudo -i"]] {
        let hopline = Hopline::new().walk(lines).env("CALLER", "set");
        hopline.run(r"cd /usr; umask 027; export KEPT=$'a\n\'b'; own=set; unset MAIL USER");
        hopline.run("alias al=true; fn() { :; }; export -f fn");
        let script = r#"echo "$PWD $(umask) $KEPT ${own-}${CALLER-}${USER-}"; type -t al fn; tty"#;
        assert_eq!(hopline.call(&["exec", script]).out(), "/usr 0027 a\n'b \nnot a tty");
        assert!(!hopline.call(&["history"]).ok().contains("type -t"));
    }
}

#[test]
fn a_shell_that_traces_keeps_its_status() {
    let hopline = Hopline::new().walk(&["echo set -x >trace; export BASH_ENV=$PWD/trace"]);
    for status in [0, 2] {
        let ended = hopline.json(&["exec", &format!("exit {status}")]);
        assert!(ended["exit_code"] == status && ended["signal"].is_null(), "{ended}");
    }
}

#[test]
fn a_job_runs_under_bash_whatever_the_login_shell() {
    let user = BASTION.user("zsh");
    let hopline = Hopline::new().walk(&[&format!("ssh {}", user.login())]);
    assert_eq!(hopline.call_with_input(&["exec", "-"], "echo ${BASH_VERSION:+bash}").ok(), "bash");
}

#[test]
fn script_and_environment_are_in_no_argument_or_file() {
    let _tidy = tidy(BASTION);
    let hopline = Hopline::new().walk(&["ssh bastion", "export TOKEN=$(echo SESAME | tr A-Z a-z)"]);
    let script = format!(": sesame; echo up; {GATE}");
    hopline.call(&["job", "start", &script]).ok();
    let job = hopline.spawn(&["exec", &script]);
    job.expect("up");
    assert!(!BASTION.runs("sesame"));
    assert_eq!(BASTION.try_root("grep -rls sesame /tmp /var/tmp /home/ops /dev/shm").out(), "");
    assert_eq!(
        hopline
            .sh(r#"grep -rls --exclude-dir=mounts --exclude-dir=mnt sesame "$HOPLINE_HOME""#)
            .out(),
        ""
    );
}

#[test]
fn a_directory_that_is_gone_and_a_stale_id_are_refused() {
    let _tidy = tidy(BASTION);
    let hopline = Hopline::new().walk(&["true"]);
    let local = hopline.status()["active"]["id"].to_string();
    let hopline = hopline.walk(&["ssh bastion", "mkdir /tmp/job-dir; cd /tmp/job-dir; rmdir $PWD"]);
    for verb in [&["exec"][..], &["job", "start"]] {
        let touch = "touch /tmp/job-ran";
        hopline.call(&[verb, &[touch]].concat()).refused("/tmp/job-dir");
        assert_eq!(
            hopline.json(&[verb, &["--expect", &local, touch]].concat())["code"],
            "workspace_changed"
        );
    }
    assert!(!BASTION.exists("/tmp/job-ran"));
}

#[test]
fn a_caller_that_does_not_read_holds_back_its_job_and_no_other() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let mut unread = hopline
        .command(&["exec", "head -c 40000000 /dev/zero"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let written = || BASTION.try_root("grep wchar /proc/$(pgrep -x head)/io").out();
    wait_until("the job has stalled", || {
        let before = written();
        assert_eq!(hopline.exec("echo others go on"), "others go on");
        BASTION.runs("head -c") && written() == before
    });
    let length = std::io::copy(&mut unread.stdout.take().unwrap(), &mut std::io::sink()).unwrap();
    assert_eq!((length, unread.wait().unwrap().code()), (40_000_000, Some(0)));
}

#[test]
fn a_daemon_that_dies_takes_its_jobs_along() {
    for (line, host) in [("true", LAPTOP), ("ssh bastion", BASTION)] {
        let hopline = Hopline::new().walk(&[line]);
        let job = hopline.spawn(&["exec", "echo up; sleep $((7000 + 6))"]);
        job.expect("up");
        hopline.kill_daemon();
        job.finish().exits(125);
        wait_until("the job is gone", || !host.runs("sleep 7006"));
    }
}

#[test]
fn two_hundred_at_once_queue_behind_ten_sessions_and_block_nothing() {
    let (_tidy, sshd) = (tidy(BASTION), BASTION.sshd("MaxSessions 10"));
    let hopline = Hopline::new().walk(&[&format!("ssh {}", sshd.destination())]);
    let jobs: Vec<_> = (0..200)
        .map(|n| hopline.spawn(&["exec", &format!("touch /tmp/job-up; {GATE}; echo {n}")]))
        .collect();
    wait_until("jobs run", || BASTION.exists("/tmp/job-up"));

    assert_eq!(hopline.run("echo typed"), "typed");
    assert!(hopline.call(&["grep", "^ops", "/etc/passwd"]).ok().contains("/home/ops"));
    hopline.call(&["write", "/tmp/job-go"]).ok();
    for (n, job) in jobs.into_iter().enumerate() {
        assert_eq!(job.finish().ok(), n.to_string());
    }
    assert_eq!(sshd.log().matches("Accepted publickey").count(), 1);
}

/// `HOPLINE_TEST_CALLS` sets how many.
#[test]
fn calls_in_a_row_leak_nothing() {
    let calls = std::env::var("HOPLINE_TEST_CALLS").map_or(200, |calls| calls.parse().unwrap());
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let daemon = hopline.daemon().unwrap();
    let usage = || {
        let Usage { megabytes, descriptors } = Usage::of(daemon);
        (descriptors, BASTION.processes().len(), megabytes)
    };
    let call = |count: u32| (0..count).for_each(|_| assert_eq!(hopline.exec("echo ok"), "ok"));
    call(30);
    let before = usage();
    call(calls);
    // A leaked channel would have used up the server's sessions. The slack is for spare shells.
    eventually(|| match usage() {
        after if after.0 <= before.0 && after.1 <= before.1 + 6 && after.2 <= before.2 + 4.0 => {
            println!("descriptors, remote processes, MB: {before:.1?}, then {after:.1?}");
            Ok(())
        }
        after => Err(format!("descriptors, remote processes, MB: {before:.1?}, then {after:.1?}")),
    });
}
