//! `hopline job`. `jobs.rs` has what differs by link.

use hopline_harness::*;

use crate::jobs::{GATE, job, start, tidy};

#[test]
fn a_hundred_run_at_once_and_each_end_is_announced() {
    let _tidy = tidy(BASTION);
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    // Opening a FIFO waits for a writer, at no cost.
    BASTION.root("mkfifo -m 666 /tmp/job-fifo");
    let ids: Vec<_> =
        (0..100).map(|n| start(&hopline, &format!(": </tmp/job-fifo; exit {n}"))).collect();
    assert_eq!(hopline.call(&["job", "list"]).ok().matches(" running ").count(), 100);
    let watch = hopline.spawn(&["job", "watch"]);
    watch.expect("running");

    let _writer = BASTION.change(
        "setsid sleep 600 <>/tmp/job-fifo >/dev/null 2>&1 3<>/tmp/job-fifo & echo $! >/tmp/job-writer",
        "kill $(cat /tmp/job-writer)",
    );
    for (n, id) in ids.iter().enumerate() {
        watch.expect(&format!("{id}  exited ({n})"));
    }
}

#[test]
fn a_log_is_followed_to_its_end_and_resumes_by_offset() {
    let _tidy = tidy(LAPTOP);
    let hopline = Hopline::new().walk(&["export WORD=one"]);
    let id = start(&hopline, &format!("printf $WORD; {GATE}; echo ' two' >&2; exit 3"));
    let follower = hopline.spawn(&["job", "logs", "-f", &id]);
    follower.expect("one");
    let offset = hopline.json(&["job", "logs", &id])["next_offset"].to_string();
    hopline.call(&["job", "wait", "--timeout", "0.1", &id]).exits(124);
    hopline.call(&["job", "remove", &id]).refused("still running");

    LAPTOP.write("/tmp/job-go", "");
    assert_eq!(follower.finish().ok(), "one two");
    assert_eq!(hopline.call(&["job", "logs", &id, "--offset", &offset]).ok(), " two");
    hopline.call(&["job", "wait", &id]).exits(3);
    hopline.call(&["job", "remove", &id]).ok();
    assert_eq!(hopline.json(&["job", "wait", &id])["code"], "not_found");
}

#[test]
fn a_job_left_on_another_host_is_unknown_until_the_next_login() {
    let _tidy = tidy(BASTION);
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let id = start(&hopline, GATE);
    let watch = hopline.spawn(&["job", "watch"]);
    watch.expect(&format!("{id}  running"));
    hopline.run("exit");
    wait_until("the job is unknown", || job(&hopline, &id)["state"] == "unknown");
    hopline.call(&["job", "kill", &id]).refused("ops@bastion");
    BASTION.write("/tmp/job-go", "");
    hopline.run("ssh bastion");
    watch.expect(&format!("{id}  exited (0)"));
}

#[test]
fn a_job_is_remembered_across_a_crash_of_the_daemon() {
    let _tidy = tidy(BASTION);
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let id = hopline.call(&["job", "start", "--name", "it's \x1b[2J", GATE]).ok();
    hopline.kill_daemon();
    assert_eq!(job(&hopline, &id)["state"], "unknown");
    hopline.call(&["reconnect"]).ok();
    assert_eq!(job(&hopline, &id)["state"], "running");
    assert!(hopline.call(&["job", "list"]).ok().contains(r"it's \x1b[2J"));
}

#[test]
fn a_reused_pid_is_neither_running_nor_signalled() {
    let _tidy = tidy(BASTION);
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let [stranger, old] = [GATE, "true"].map(|script| start(&hopline, script));
    hopline.call(&["job", "wait", &old]).ok();
    // As after a reboot: a job with no end, whose pids now belong to another.
    let pid = &job(&hopline, &stranger)["pid"];
    let script = format!(
        r#"cd /var/tmp/hopline-jobs-*; mkdir 0000beef; : >0000beef/main.{pid}.b-1
           sed 's/^1 [^ ]* [^ ]*/1 {pid} b-1/' {old}/job >0000beef/job"#
    );
    BASTION.as_user("ops", &script);
    assert_eq!(hopline.json(&["job", "kill", "0000beef"])["state"], "lost");
    assert_eq!(job(&hopline, &stranger)["state"], "running");
}

#[test]
fn a_process_that_cannot_be_killed_is_reported() {
    let _tidy = tidy(BASTION);
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let id = start(&hopline, &format!(r#"sudo sh -c 'trap "" TERM; echo up; {GATE}'"#));
    hopline.spawn(&["job", "logs", "-f", &id]).expect("up");
    let killed = hopline.call(&["job", "kill", &id]);
    BASTION.write("/tmp/job-go", "");
    wait_until("root's process has ended", || !BASTION.runs("echo up; until"));
    killed.refused("outlived SIGKILL");
}

#[test]
fn a_job_expires_a_week_after_its_end() {
    let _tidy = tidy(BASTION);
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let id = start(&hopline, "true");
    hopline.call(&["job", "wait", &id]).ok();
    BASTION.root(&format!(
        "cd /var/tmp/hopline-jobs-*/{id}; mv end.* end.$(date -d '8 days ago' +%s).0."
    ));
    wait_until("it has expired", || hopline.json(&["job", "list"]) == serde_json::json!([]));
    assert_eq!(BASTION.root("ls /var/tmp"), "");
}

#[test]
fn a_folder_made_by_someone_else_is_not_used() {
    let _tidy = tidy(BASTION);
    BASTION.as_user("svc", "mkdir -m 777 /var/tmp/hopline-jobs-$(id -u ops)");
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let id = start(&hopline, "echo private");
    assert_eq!(hopline.call(&["job", "logs", "-f", &id]).ok(), "private");
    assert_eq!(BASTION.root("ls /var/tmp/hopline-jobs-*"), "");
}

#[test]
fn a_full_disk_costs_output_but_not_the_job_or_its_status() {
    let _disk = BASTION.disk("/var/tmp", "size=64k");
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let id = start(&hopline, "head -c 300000 /dev/zero && exit 9");
    hopline.call(&["job", "wait", &id]).exits(9);
}
