//! The sidecar admits one client, keeps no secret where others look, and has no stand-in.

use hopline_harness::*;

use super::*;

/// Holds a switch at the moment when its sidecar listens and the daemon is not yet in, by dropping
/// loopback connections that `caller` makes to the sidecars' ports.
fn hold_dials(caller: &str) -> Undo {
    let rule = format!("meta skuid {caller} tcp dport 61000-65535 tcp flags syn drop");
    let chain = format!("chain leaving {{ type filter hook output priority 0; {rule}; }}");
    BASTION.change(&format!("nft 'table ip hold {{ {chain}; }}'"), "nft delete table ip hold")
}

/// The address of the listener that waits for the daemon.
fn await_listener(user: &str) -> String {
    let listeners = || BASTION.root("ss -Hltn 'sport >= :61000' | awk '{ print $4 }'");
    wait_until("the sidecar listens", || !listeners().is_empty());
    assert_eq!(BASTION.root("stat -c '%U %a' /dev/shm/hopline-sidecar.*"), format!("{user} 700"));
    listeners()
}

#[test]
fn it_listens_on_the_loopback_for_one_key_and_then_not_at_all() {
    let stranger = BASTION.user("bash");
    stranger.sh("ssh-keygen -q -t ed25519 -N '' -f key");
    let _permanent = BASTION.preserve("/home/svc/.ssh");
    BASTION.root(&format!("append_ssh_file svc authorized_keys <{}/key.pub", stranger.home));
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let hold = hold_dials("ops");
    let switching = hopline.spawn(&["run", "sudo -iu svc"]);

    let address = await_listener("svc");
    let port = address.strip_prefix("127.0.0.1:").expect("a listener on the loopback");
    let ssh = format!("ssh -i key -o StrictHostKeyChecking=no -p {port} svc@127.0.0.1 id");
    assert!(stranger.sh(&format!("{ssh} 2>&1 || true")).contains("Permission denied (publickey)."));

    drop(hold);
    switching.finish().ok();
    assert_acts_as(&hopline, "svc");
    let remains = "ss -Hltn 'sport >= :61000'; find /dev/shm -name 'hopline*'";
    wait_until("the listener and its key are gone", || BASTION.root(remains).is_empty());
}

#[test]
fn a_different_server_on_its_port_is_not_entered() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let hold = hold_dials("ops");
    let switching = hopline.spawn(&["run", "sudo -iu svc"]);
    await_listener("svc");

    let other = BASTION.sshd("");
    let rule = format!("ip daddr 127.0.0.1 tcp dport 61000-65535 redirect to :{}", other.port);
    let chain = format!("chain leaving {{ type nat hook output priority 10; {rule}; }}");
    let _swap =
        BASTION.change(&format!("nft 'table ip swap {{ {chain}; }}'"), "nft delete table ip swap");
    drop(hold);
    switching.finish().refused("host key");
    assert_eq!(hopline.exec("id -un"), "ops");
    assert!(!other.log().contains("svc"), "{}", other.log());
}

#[test]
fn a_link_that_shows_another_uid_is_not_committed() {
    let _demoted = BASTION.put(
        "/root/.bashrc",
        "[ -z \"$SSH_CONNECTION\" ] ||
             exec setpriv --reuid svc --regid svc --clear-groups sh -c \"$BASH_EXECUTION_STRING\"\n",
    );
    assert_pending(&Hopline::new().walk(&["ssh bastion"]), "sudo -i", "root", "has uid 0");
}

#[test]
fn nothing_from_the_callers_path_runs_as_root() {
    let user = sudoer("Defaults:USER !secure_path\nUSER ALL=(ALL) NOPASSWD: ALL");
    let _marks = BASTION.change("mkdir -m 777 /marks", "rm -r /marks");
    user.sh(r#"mkdir bin
        for name in sshd ssh ssh-keygen setsid env mktemp sleep rm ls cut tr od stty cat logger; do
            printf '#!/bin/sh\n: >/marks/%s.$USER; exec %s "$@"\n' $name "$(PATH=$PATH:/usr/sbin which $name)" >bin/$name
        done; chmod +x bin/*"#);
    let hopline = logged_in(&user).walk(&["sudo -s"]);
    assert!(hopline.run("echo $PATH").starts_with(&format!("{}/bin:", user.home)));
    assert_eq!(BASTION.root("find /marks -type f -user root"), "");
}

#[test]
fn a_locked_root_password_is_no_obstacle() {
    for host in [BASTION, BOOKWORM] {
        let _locked = host.change("usermod -L root", "usermod -U root");
        let _stack = host.preserve("/etc/pam.d/sshd");
        let hopline = Hopline::new().walk(&[&format!("ssh {}", host.name), "sudo -i"]);
        assert_eq!(hopline.exec("cat /proc/self/loginuid"), host.root("id -u ops"));
        hopline.run("exit");
        host.root("sed -i /pam_loginuid/d /etc/pam.d/sshd");
        assert_acts_as(&hopline.walk(&["sudo -i"]), "root");
    }
}

#[test]
fn no_secret_is_in_an_argument_or_in_sudos_logs() {
    let _logs = BASTION.change("mkdir /var/log/audit", "rm -r /var/log/audit");
    let _syslog = BASTION.change(
        "socat -u UNIX-RECV:/dev/log CREATE:/var/log/audit/syslog & echo $! >/var/log/audit/pid
         until [ -S /dev/log ]; do sleep 0.01; done",
        "kill $(cat /var/log/audit/pid); rm -f /dev/log",
    );
    let user = sudoer(
        "Defaults:USER logfile=/var/log/audit/events, loglinelen=0, iolog_dir=/var/log/audit/io
         Defaults:USER log_input, log_output, !compress_io, iolog_flush
         USER ALL=(ALL) NOPASSWD: ALL",
    );
    let hopline = logged_in(&user).walk(&["sudo -i", "export EXPORTED=$((6 * 7))-tokens"]);
    hopline.exec("true by-the-agent");
    let secret = hopline.run("echo $__hopline_token").trim().to_owned();
    assert!(secret.len() >= 24, "{secret:?}");

    let events = BASTION.root("cat /var/log/audit/events");
    assert!(events.contains("USER=root") && events.contains("COMMAND=/bin/bash"), "{events}");
    let syslog = || BASTION.root("cat /var/log/audit/syslog");
    wait_until("the login is in syslog", || syslog().contains("hopline-sidecar: for the shell"));
    for public in [events, syslog(), BASTION.processes().concat()] {
        assert!(!public.contains(&secret) && !public.contains("PRIVATE"), "{public}");
    }
    let recording = BASTION.root("cat /var/log/audit/io/*/*/*/tty*");
    assert!(recording.contains("42-tokens"), "docs/security.md says that exports are recorded");
    assert!(!recording.contains("PRIVATE") && !recording.contains("by-the-agent"));
}

#[test]
fn the_news_of_its_death_at_an_ash_prompt_is_not_taken_for_typing() {
    let hopline = Hopline::new().walk(&["ssh busybox", "sudo -i"]);
    let mut keyboard = at_keyboard(&hopline);
    let servers = BUSYBOX.processes().into_iter().filter(|process| process.contains("-r key"));
    for server in servers {
        BUSYBOX.try_root(&format!("kill -KILL {}", server.split(' ').next().unwrap_or_default()));
    }
    keyboard.expect("cannot work here any more");
    hopline.call(&["reconnect"]).ok();
    assert_acts_as(&hopline, "root");
}

#[test]
fn when_it_dies_no_work_goes_through_the_login_user() {
    let hopline = Hopline::new().walk(&["ssh bastion", "sudo -i"]);
    let processes = BASTION.processes();
    let server = processes.iter().find(|process| process.contains("root@notty")).expect("a server");
    BASTION.root(&format!("kill -KILL {}", server.split(' ').next().unwrap_or_default()));

    let status = hopline.await_status(|status| status["active"]["state"] == "unavailable");
    assert_eq!(status["active"]["user"], "root");
    for call in [&["exec", "touch /tmp/stray"][..], &["write", "/tmp/stray"]] {
        assert_eq!(hopline.json(call)["code"], "workspace_unavailable");
    }
    assert!(!BASTION.exists("/tmp/stray"));
    at_keyboard(&hopline).enter("echo \"[$(id -un)]\"").expect("[root]");
}
