//! What a job promises on every kind of link.

use hopline_harness::*;
use serde_json::json;

/// A way to a host, and the host through which the laptop reaches it.
struct Route {
    lines: &'static [&'static str],
    first: Host,
    last: Host,
}

const OPENSSH: Route = Route { lines: &["ssh bastion"], first: BASTION, last: BASTION };
const DROPBEAR: Route = Route { lines: &["ssh busybox"], first: BUSYBOX, last: BUSYBOX };
const SWITCH: Route = Route { lines: &["ssh bastion", "sudo -i"], first: BASTION, last: BASTION };
const DELEGATED: Route =
    Route { lines: &["ssh noforward", "ssh bookworm"], first: NOFORWARD, last: BOOKWORM };

macro_rules! on_every_route {
    ($($promise:ident),* $(,)?) => {$(
        mod $promise {
            use super::*;
            #[test] fn openssh() { keep($promise, OPENSSH) }
            #[test] fn dropbear() { keep($promise, DROPBEAR) }
            #[test] fn switch() { keep($promise, SWITCH) }
            #[test] fn delegated() { keep($promise, DELEGATED) }
        }
    )*};
}

on_every_route![
    a_timeout_ends_all_of_a_job_and_no_other,
    a_job_ends_with_its_main_process_and_never_prompts,
    a_background_job_outlives_the_daemon_with_its_log_capped,
    a_cut_link_ends_a_waiting_job_and_spares_a_background_one,
    a_background_job_is_killed_or_lost_but_never_running_for_ever,
];

#[test]
fn the_same_holds_where_sh_is_bash() {
    let _as_on_fedora = BASTION.change("ln -sf bash /bin/sh", "ln -sf dash /bin/sh");
    keep(a_job_ends_with_its_main_process_and_never_prompts, OPENSSH);
    keep(a_background_job_is_killed_or_lost_but_never_running_for_ever, SWITCH);
}

#[test]
fn the_same_holds_where_perl_stands_in_for_setsid() {
    let _as_on_macos = BASTION.change("mv /usr/bin/setsid /root", "mv /root/setsid /usr/bin");
    keep(a_job_ends_with_its_main_process_and_never_prompts, OPENSSH);
    keep(a_background_job_is_killed_or_lost_but_never_running_for_ever, OPENSSH);
}

#[test]
fn an_old_setsid_still_tells_of_sigkill() {
    let _setsid = BASTION.put(
        "/usr/local/bin/setsid",
        "#!/bin/sh\ncase $1 in -*) exit 1 ;; esac\nexec /usr/bin/setsid \"$@\"\n",
    );
    BASTION.root("chmod 755 /usr/local/bin/setsid");
    let hopline = Hopline::new().walk(OPENSSH.lines);
    assert_eq!(hopline.json(&["exec", "kill -KILL $$"])["signal"], "KILL");
    assert_eq!(hopline.json(&["exec", "exit 137"])["signal"], json!(null));
}

fn keep(promise: fn(&Hopline, &Route), route: Route) {
    let _tidy = tidy(route.last);
    promise(&Hopline::new().walk(route.lines), &route);
}

/// Removes what tests of jobs leave on a host. Their files are named `/tmp/job-*`.
pub fn tidy(host: Host) -> Undo {
    let script = r#"for main in /var/tmp/hopline-jobs-*/*/main.*; do
        ls "${main%/*}"/end.* || { pid=${main##*/main.}; kill -KILL "-${pid%.*}"; }
    done 2>/dev/null; rm -rf /var/tmp/hopline-jobs-* /tmp/hopline-jobs-* /tmp/job-*; true"#;
    host.change("true", script)
}

/// Shell text that waits until the test makes the file `/tmp/job-go`.
pub const GATE: &str = "until [ -e /tmp/job-go ]; do sleep 0.1; done";

pub fn start(hopline: &Hopline, script: &str) -> String {
    hopline.call(&["job", "start", script]).ok()
}

pub fn job(hopline: &Hopline, id: &str) -> serde_json::Value {
    let jobs = hopline.json(&["job", "list"]);
    let found = jobs.as_array().and_then(|jobs| jobs.iter().find(|job| job["id"] == id));
    found.unwrap_or_else(|| panic!("no job {id} in {jobs:#}")).clone()
}

fn a_timeout_ends_all_of_a_job_and_no_other(hopline: &Hopline, route: &Route) {
    let sibling = hopline.spawn(&["exec", &format!("echo up; {GATE}; echo spared")]);
    sibling.expect("up");
    let stubborn = r#"setsid sleep 7001 & sh -c 'trap "" TERM; echo so far; sleep 7001; :' | cat"#;
    let cancelled = hopline.spawn(&["exec", &stubborn.replace("7001", "7002")]);
    cancelled.expect("so far");
    cancelled.interrupt();

    // On a slow machine the time can run out before the job has printed.
    let printed = ["0.5", "3", "15"].into_iter().any(|seconds| {
        hopline.call(&["exec", "--timeout", seconds, stubborn]).exits(124).out() == "so far"
    });
    assert!(printed);
    assert!(!route.last.runs("sleep 7001"));
    wait_until("the cancelled job is gone", || !route.last.runs("sleep 7002"));
    route.last.write("/tmp/job-go", "");
    assert_eq!(sibling.finish().ok(), "up\nspared");
}

fn a_job_ends_with_its_main_process_and_never_prompts(hopline: &Hopline, route: &Route) {
    let left = format!("{{ {GATE}; echo out; echo err >&2; : >/tmp/job-done; }} & echo ready");
    assert_eq!(hopline.exec(&left), "ready");
    assert_eq!(hopline.exec("cat; echo end"), "end");
    hopline.call(&["exec", "sudo -u svc sudo -k true"]).exits(1);

    let output = hopline.call(&["exec", r"printf 'a\0\351'; printf b >&2; exit 137"]);
    assert_eq!(
        (output.status, &*output.stdout, &*output.stderr),
        (137, &b"a\0\xe9"[..], &b"b"[..])
    );
    for (script, exit_code, signal) in [
        ("kill -KILL $$", 137, json!("KILL")),
        ("kill -INT $$", 130, json!("INT")),
        ("kill -PIPE $$", 141, json!("PIPE")),
        ("exit 141", 141, json!(null)),
        ("exit 13", 13, json!(null)),
    ] {
        let ended = hopline.json(&["exec", script]);
        assert_eq!(
            (&ended["exit_code"], &ended["signal"]),
            (&json!(exit_code), &signal),
            "{script}"
        );
    }

    route.last.write("/tmp/job-go", "");
    wait_until("what was left has printed and gone on", || route.last.exists("/tmp/job-done"));
}

fn a_background_job_outlives_the_daemon_with_its_log_capped(hopline: &Hopline, route: &Route) {
    let id = start(hopline, &format!("{GATE}; yes | head -c 14000000; echo end"));
    hopline.call(&["server", "stop"]).ok();
    route.last.write("/tmp/job-go", "");
    let folder = format!("/var/tmp/hopline-jobs-*/{id}");
    wait_until("the job has ended", || {
        route.last.try_root(&format!("ls {folder}/drained")).status == 0
    });
    let kept: u64 =
        route.last.root(&format!("cat {folder}/log.* | wc -c")).parse().expect("a size");
    assert!((4 << 20..=10 << 20).contains(&kept), "{kept}");
    assert_eq!(route.last.root(&format!("stat -c %a {folder}/.. {folder}")), "700\n700");

    let later = Hopline::new().walk(route.lines);
    assert_eq!(later.call(&["job", "logs", &id, "--offset", "13999998"]).ok(), "y\nend");
    let all = later.call(&["job", "logs", &id]);
    assert_eq!(all.stdout.len() as u64, kept);
    assert!(all.err().contains(&format!("{} bytes", 14_000_004 - kept)), "{all:?}");
}

fn a_cut_link_ends_a_waiting_job_and_spares_a_background_one(hopline: &Hopline, route: &Route) {
    let id = start(hopline, &format!("echo once; {GATE}; exit 7"));
    let waiting = hopline.spawn(&["exec", "echo once >>/tmp/job-runs; echo up; sleep 7003"]);
    waiting.expect("up");

    let cut = LAPTOP.reset(route.first);
    waiting.finish().refused("may have run");
    hopline.await_status(|status| status["active"]["state"] == "unavailable");
    assert_eq!(job(hopline, &id)["state"], "unknown");
    assert_eq!(hopline.json(&["job", "wait", &id])["code"], "workspace_unavailable");
    wait_until("the waiting job is gone", || !route.last.runs("sleep 7003"));
    route.last.write("/tmp/job-go", "");
    drop(cut);

    hopline.call(&["reconnect"]).ok();
    hopline.call(&["job", "wait", &id]).exits(7);
    assert_eq!(hopline.call(&["job", "logs", &id]).ok(), "once");
    assert_eq!(route.last.read("/tmp/job-runs"), b"once\n");
}

fn a_background_job_is_killed_or_lost_but_never_running_for_ever(hopline: &Hopline, route: &Route) {
    let [killed, lost] = ["sleep 7004 | cat", "sleep 7005"].map(|script| start(hopline, script));
    hopline.call(&["job", "kill", &killed]).ok();
    assert!(!route.last.runs("sleep 7004"));
    hopline.call(&["job", "wait", &killed]).exits(143);
    assert_eq!(job(hopline, &killed)["state"], "killed");

    let interrupted = start(hopline, "kill -INT $$");
    hopline.call(&["job", "wait", &interrupted]).exits(130);
    assert_eq!(job(hopline, &interrupted)["signal"], "INT");

    let running = job(hopline, &lost);
    assert_eq!(running["state"], "running");
    let supervisor = format!("$(cut -d' ' -f2 /var/tmp/hopline-jobs-*/{lost}/job)");
    route.last.root(&format!("kill -KILL -{supervisor} -{}", running["pid"]));
    hopline.call(&["job", "wait", &lost]).refused("lost");
    assert_eq!(job(hopline, &lost)["state"], "lost");
}
