//! Which command lines are followed, and where they lead.

use hopline_harness::*;

use super::*;

#[track_caller]
fn assert_followed(hopline: &Hopline, forms: &[(&str, &str)]) {
    let before = hopline.status()["active"]["uri"].clone();
    for (line, user) in forms {
        hopline.run(line);
        assert_acts_as(hopline, user);
        hopline.run("exit");
        assert_eq!(hopline.status()["active"]["uri"], before, "after `{line}`");
    }
}

#[test]
fn long_and_bundled_options_are_followed() {
    let forms = [
        ("sudo --login", "root"),
        ("sudo -iu svc", "svc"),
        ("sudo --user=svc --login", "svc"),
        ("sudo --shell --user svc", "svc"),
        ("sudo su --login svc", "svc"),
    ];
    assert_followed(&Hopline::new().walk(&["ssh bastion", "cd /"]), &forms);
}

#[test]
fn older_openssh_serves_as_well() {
    let forms = [("sudo -i", "root"), ("sudo su - svc", "svc")];
    assert_followed(&Hopline::new().walk(&["ssh bookworm"]), &forms);
}

#[test]
fn dropbear_serves_where_there_is_no_sshd() {
    let forms = [("sudo -i", "root"), ("sudo -u svc -s", "svc"), ("sudo su - svc", "svc")];
    assert_followed(&Hopline::new().walk(&["ssh busybox", "cd /"]), &forms);
}

#[test]
fn sshd_is_found_off_the_path_and_dropbear_stands_in_when_it_cannot_start() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let _moved =
        BASTION.change("mv /usr/sbin/sshd /usr/local/sbin", "mv /usr/local/sbin/sshd /usr/sbin");
    hopline.run("sudo su - svc");
    assert!(BASTION.runs("svc@notty"));
    hopline.run("exit");

    let _privilege_separation = hide(BASTION, "/run/sshd");
    hopline.run("sudo -i");
    assert_acts_as(&hopline, "root");
    assert!(BASTION.runs("/usr/sbin/dropbear"));
}

#[test]
fn where_forwarding_is_forbidden_socat_bash_or_nc_relays() {
    let caller = NOFORWARD.user("zsh");
    caller.write(".zshrc", "");
    caller.sudoers("USER ALL=(ALL) NOPASSWD: ALL");
    let hopline = logged_in(&caller).walk(&["cd /"]);
    let mut hidden = Vec::new();
    for relay in ["/usr/bin/socat", "/usr/bin/bash", "/usr/bin/nc"] {
        assert_followed(&hopline, &[(&format!("sudo -u {} -s", caller.name), &caller.name)]);
        wait_until("the relay is gone", || {
            !["127.0.0.1:6", "/dev/tcp", "127.0.0.1 6"].iter().any(|text| NOFORWARD.runs(text))
        });
        hidden.push(hide(NOFORWARD, relay));
    }
    assert_pending(&hopline, &format!("sudo -u {} -s", caller.name), &caller.name, "no socat");
}

#[test]
fn the_target_may_have_any_supported_shell() {
    let targets = ["zsh", "fish"].map(|shell| BASTION.user(shell));
    targets[0].write(".zshrc", "");
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    for User { name, .. } in &targets {
        let lines = [format!("sudo -iu {name}"), format!("sudo su - {name}")];
        assert_followed(&hopline, &[(&lines[0], name), (&lines[1], name)]);
    }
}

#[test]
fn the_caller_may_have_any_supported_shell() {
    for shell in ["zsh", "fish"] {
        let caller = BASTION.user(shell);
        caller.write(".zshrc", "");
        caller.sudoers("USER ALL=(ALL) NOPASSWD: ALL");
        assert_followed(
            &logged_in(&caller).walk(&["cd /"]),
            &[("sudo su - svc", "svc"), ("sudo -u svc -s", "svc")],
        );
    }
}

#[test]
fn switches_nest_with_each_other_and_with_hops() {
    let lines = ["ssh bastion", "sudo -i", "su - svc", "exit", "ssh app", "sudo -s", "su - svc"];
    let hopline = Hopline::new().walk(&lines);
    let route = ["ops@bastion", "root@bastion", "deploy@app", "root@app", "svc@app"];
    assert_eq!(hopline.status()["active"]["route"], serde_json::json!(route));
    for user in ["svc", "root", "deploy", "root", "ops"] {
        assert_acts_as(&hopline, user);
        hopline.run("exit");
    }
}

#[test]
fn jobs_get_the_switched_shells_environment_and_umask() {
    let hopline = Hopline::new().walk(&["ssh bastion", "sudo -i", "umask 027; export STAGE=live"]);
    let seen = hopline.exec(r#"echo "$(umask) $STAGE $SUDO_USER ${SSH_CONNECTION-none} $PWD""#);
    assert_eq!(seen, "0027 live ops none /root");
    assert_eq!(hopline.call(&["exec", "sh -c 'kill -INT $$'"]).status, 130);
}

#[test]
fn a_command_or_another_option_passes_through_unchanged() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let before = hopline.status()["active"]["id"].clone();
    for (line, output) in [
        ("sudo printenv SUDO_COMMAND", "/usr/bin/printenv SUDO_COMMAND"),
        ("sudo -i printenv SUDO_COMMAND", "/bin/bash -c printenv SUDO_COMMAND"),
        ("sudo su - svc -c 'id -un'", "svc"),
        ("sudo -l /usr/bin/id", "/usr/bin/id"),
        ("echo 'echo $SUDO_COMMAND' | sudo -s | cat", "/bin/bash"),
        ("SUDO_EDITOR=cat sudo -e /etc/hostname 2>/dev/null", "bastion"),
    ] {
        assert_eq!(hopline.run(line).trim(), output, "{line}");
    }
    hopline.run("alias sudo='echo aliased'");
    assert_eq!(hopline.run("sudo -i").trim(), "aliased -i");
    assert_eq!(hopline.status()["active"]["id"], before);
}

/// Types `line`, and asserts that it opens a shell of `user` that Hopline has had no part in.
#[track_caller]
fn assert_native(hopline: &Hopline, keyboard: &mut Pty, line: &str, user: &str) {
    let before = hopline.status()["active"].clone();
    keyboard.enter(line).expect(line);
    if line.starts_with("su ") {
        keyboard.expect("Password:");
        keyboard.enter(PASSWORD);
    }
    keyboard.expect(&format!("{user}@"));
    keyboard.enter("type -t ssh").expect("file");
    let status = hopline.status();
    assert_eq!((&status["active"], status["pending"].is_null()), (&before, true), "{line}");
    assert_eq!(status["foreground"], line);
    keyboard.enter("exit");
    hopline.await_status(|status| status["foreground"].is_null());
}

#[test]
fn other_ways_to_a_shell_are_native() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let mut keyboard = at_keyboard(&hopline);
    for line in ["command sudo -i", "/usr/bin/sudo -i", "sudo -E -s", "sudo bash"] {
        assert_native(&hopline, &mut keyboard, line, "root");
    }
    assert_native(&hopline, &mut keyboard, "su svc", "svc");
    keyboard.enter("sudo -E -i").expect("you may not specify both the -i and -E options");
}

#[test]
fn a_switch_on_the_local_machine_is_native() {
    let hopline = Hopline::new().walk(&["true"]);
    assert_native(&hopline, &mut at_keyboard(&hopline), "sudo -i", "root");
}
