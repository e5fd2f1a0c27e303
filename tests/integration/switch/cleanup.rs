//! However a switch ends, no process, listener or file of it remains, on OpenSSH and on Dropbear.
//! A silent cut takes a minute, so `hop::loss` waits out one for hops and switches together.

use hopline_harness::*;

use super::*;

const HOSTS: [Host; 2] = [BASTION, BUSYBOX];

/// Root on `host`, with files in use and a job running.
fn busy_root(host: Host) -> (Hopline, Running) {
    let hopline = Hopline::new().walk(&[&format!("ssh {}", host.name), "sudo -i"]);
    assert_acts_as(&hopline, "root");
    let job = hopline.spawn(&["exec", "echo started; sleep 600"]);
    job.expect("started");
    (hopline, job)
}

fn assert_nothing_left_after(end: impl Fn(&Hopline, Host)) {
    for host in HOSTS {
        let baseline = Baseline::take(&[host]);
        let (hopline, _job) = busy_root(host);
        end(&hopline, host);
        baseline.assert_restored();
    }
}

/// Waits until nothing of the switch is left, while the hop under it goes on, then leaves that too.
fn await_the_login_shell(hopline: &Hopline, host: Host) {
    hopline.await_status(|status| status["foreground"].is_null());
    wait_until("root's processes are gone", || {
        !host.runs("hopline-sidecar") && !host.runs("sleep 600")
    });
    let mut keyboard = at_keyboard(hopline);
    keyboard.enter("exit");
    hopline.await_status(|status| status["active"]["user"] == "dev");
}

#[test]
fn after_exit() {
    assert_nothing_left_after(|hopline, host| {
        hopline.run("exit");
        await_the_login_shell(hopline, host);
    });
}

#[test]
fn after_the_daemon_stops() {
    assert_nothing_left_after(|hopline, _| _ = hopline.call(&["server", "stop"]).ok());
}

#[test]
fn after_the_daemon_is_killed() {
    assert_nothing_left_after(|hopline, _| hopline.kill_daemon());
}

#[test]
fn after_the_shell_is_killed() {
    assert_nothing_left_after(|hopline, host| {
        host.root(&format!("kill -KILL -{}", shell_pid(hopline)));
        hopline.await_status(|status| {
            status["active"]["user"] != "root" || status["active"]["state"] == "unavailable"
        });
        await_the_login_shell(hopline, host);
    });
}

#[test]
fn after_the_shell_is_killed_and_the_daemon_does_not_hear_of_it() {
    for host in HOSTS {
        let (hopline, _job) = busy_root(host);
        let (shell, daemon) = (shell_pid(&hopline), hopline.daemon().expect("a daemon"));
        let _frozen =
            LAPTOP.change(&format!("kill -STOP {daemon}"), &format!("kill -CONT {daemon}"));
        host.root(&format!("kill -KILL {shell}"));
        wait_until("the sidecar is gone", || !host.runs("hopline-sidecar"));
    }
}

#[test]
fn after_the_bootstrap_is_killed_before_the_daemon_is_in() {
    // The key generator kills the bootstrap, whose pid is the watchdog's first argument.
    let generator = r#"#!/bin/sh
        kill -KILL "$(tr '\0' '\n' </proc/$PPID/cmdline | sed -n '/^hopline-sidecar$/ { n; p; }')"
        exec "$0.real" "$@""#;
    let program = "/usr/bin/ssh-keygen";
    let _generator = BASTION.change(
        &format!(
            "mv {program} {program}.real; printf %s {} >{program}; chmod 755 {program}",
            quote(generator)
        ),
        &format!("mv {program}.real {program}"),
    );
    let baseline = Baseline::take(&[BASTION]);
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    for line in ["sudo -i", "sudo -iu svc"] {
        assert_ne!(hopline.call(&["run", line]).status, 0);
        // The hop's own processes come and go meanwhile.
        wait_until("nothing of the sidecar is left", || {
            let is_the_hops =
                |left: &String| left.contains(" process ") && !left.contains("sidecar");
            baseline.leftovers().iter().all(is_the_hops)
        });
    }
    assert_eq!(hopline.status()["active"]["user"], "ops");
    hopline.run("exit");
    baseline.assert_restored();
}
