//! A switch and a delegated hop share the terminal of the shell below. What they leave unread runs
//! there only if it was typed after their `exit`.

use hopline_harness::*;

use super::each::{Session, for_each, write_rc};

fn await_loss(hopline: &Hopline) {
    hopline
        .await_status(|now| now["active"]["state"] == "unavailable" && now["foreground"].is_null());
}

#[test]
fn what_a_killed_ssh_had_not_read_does_not_run_locally() {
    let session = Session::local("bash", "");
    session.run("ssh -o IPQoS=ef bastion");
    let clients = LAPTOP.root("pgrep -x ssh | xargs");
    // Some serve only one short command.
    LAPTOP.try_root(&format!("kill -STOP {clients}"));
    session.press("touch stray\r");
    LAPTOP.try_root(&format!("kill -KILL {clients}"));
    await_loss(&session);
    session.call(&["reconnect"]).ok();
    session.run("exit");
    assert!(!session.cwd().join("stray").exists());
}

#[test]
fn what_was_typed_for_a_switch_runs_below_it_only_after_exit() {
    let logins = [(BASTION, "bash"), (BASTION, "zsh"), (BASTION, "fish"), (BUSYBOX, "sh")];
    let users = logins.map(|(host, shell)| (shell, host, host.user(shell)));
    for_each(&logins.map(|(_, shell)| shell), |shell| {
        let (_, host, user) = users.iter().find(|(name, ..)| *name == shell).unwrap();
        write_rc(user, shell, "");
        // On a terminal of its own, sudo would swallow what is unread.
        user.sudoers("Defaults:USER !use_pty\nUSER ALL=(ALL) NOPASSWD: ALL");
        let hopline = Hopline::new().walk(&[&format!("ssh {}", user.login()), "sudo -iu svc"]);
        let press = |keys: &str| hopline.call(&["term", "write", "main", keys]).ok();
        let has = |name: &str| host.exists(&format!("{}/{name}", user.home));

        // The first leaves the line unread. The second is still reading when its shell is gone.
        for (program, keys) in [("sleep 999", r"touch stray\r"), ("cat", r"\r")] {
            let pid = hopline.run("echo $$");
            press(&format!(r"sh -c 'echo =$$=; exec {program}'\r"));
            let orphan = hopline.call(&["term", "wait", "main", "--regex", r"=\d+="]).ok();
            press(keys);
            host.root(&format!("kill -KILL {pid}"));
            await_loss(&hopline);
            host.try_root(&format!("kill -KILL {}", orphan.trim_matches('=')));
            hopline.call(&["reconnect"]).ok();
        }
        press(r"exit\rtouch meant\r");
        wait_until("the line after `exit` has run", || has("meant"));
        assert!(!has("stray"));
    });
}
