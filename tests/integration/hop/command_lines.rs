//! Every way to write a login is followed, and nothing else is touched.

use super::*;

#[test]
fn every_form_of_login_is_followed_in_process() {
    let sshd = BASTION.sshd("");
    let port = sshd.port;
    let mut both = SideBySide::new();
    both.hopline.sh("printf 'Host other\n HostName bastion\n User ops\n' >config").ok();
    for args in [
        "-4 -C -t -A -- bastion".to_owned(),
        format!("-p{port} -l ops -i ~/.ssh/id_ed25519 -o IdentitiesOnly=yes bastion"),
        format!("ops@bastion -p {port} -c aes256-ctr -m hmac-sha2-512"),
        format!("ssh://ops@bastion:{port}"),
        "-F config other".to_owned(),
    ] {
        both.visit(&args, &[], "ops@bastion");
    }
}

#[test]
fn an_ipv6_literal_is_followed_from_a_remote_parent() {
    let user = BASTION.user("bash");
    let mut both = SideBySide::new();
    user.write(".ssh/authorized_keys", &BASTION.root("cat /home/ops/.ssh/id_ed25519.pub"));
    both.enter("bastion", &[], "ops@bastion", IN_PROCESS);
    let (name, who) = (&user.name, user.login());
    // The fleet has no IPv6 network, so the address is one that maps to IPv4.
    let lax = "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null";
    both.visit(&format!("{lax} {name}@::ffff:127.0.0.1"), &[], &who);
    both.enter(&format!("-6 {lax} -l {name} ::ffff:127.0.0.1"), &[], &who, DELEGATED);
}

#[test]
fn ipv6_is_followed_in_each_spelling_and_its_keys_are_saved_as_ssh_saves_them() {
    let own = "cat /home/dev/.ssh/id_ed25519.pub | append_ssh_file dev authorized_keys";
    let _keys = LAPTOP.change(own, "rm /home/dev/.ssh/authorized_keys");
    let sshd = LAPTOP.sshd("ListenAddress ::1");
    let port = sshd.port;
    let mut both = SideBySide::new();
    let known =
        "-o StrictHostKeyChecking=accept-new -o HashKnownHosts=no -o UserKnownHostsFile=$SEAT";
    for address in [
        format!("-p {port} ::1"),
        format!("-6 -p {port} dev@0:0::1"),
        format!("-6 -p {port} localhost"),
    ] {
        both.visit(&format!("{known} {address}"), &[], "dev@laptop");
    }
    assert!(both.same("cat $SEAT").starts_with(&format!("[::1]:{port} ssh-ed25519 ")));
    both.fails(&format!("-4 -p {port} localhost"), &[], "Connection refused");
    both.fails(&format!("-4 -p {port} ::1"), &[], "Could not resolve hostname ::1");
    both.fails("-6 127.0.0.1", &[], "Could not resolve hostname 127.0.0.1");

    let _config = LAPTOP
        .ssh_config("Host ::1 localhost\n StrictHostKeyChecking no\n UserKnownHostsFile /dev/null");
    both.enter(&format!("-J [::1]:{port} -p {port} localhost"), &[], "dev@laptop", IN_PROCESS);
    both.enter(&format!("-p {port} ::1"), &[], "dev@laptop", IN_PROCESS);
    both.enter(&format!("-6 -p {port} ::1"), &[], "dev@laptop", DELEGATED);
    assert_eq!(both.hopline.status()["active"]["uri"], "ssh://dev@[::1]/home/dev");
    assert_eq!(both.hopline.call(&["read", "ssh://dev@[::1]/etc/hostname"]).ok(), "laptop");
}

#[test]
fn verbosity_and_remarks_on_the_arguments_are_shown() {
    let sshd = BASTION.sshd("Banner /etc/hostname");
    let mut both = SideBySide::new();
    for shown in both.visit(&format!("-v -i missing {}", sshd.destination()), &[], "ops@bastion") {
        assert!(shown.contains("Identity file missing not accessible"), "{shown}");
        assert!(shown.contains("debug1: Offering public key"), "{shown}");
        assert_eq!(shown.lines().filter(|line| *line == "bastion").count(), 1, "{shown}");
    }
    for shown in both.enter(&format!("-q {}", sshd.destination()), &[], "ops@bastion", IN_PROCESS) {
        assert!(!shown.lines().any(|line| line == "bastion"), "{shown}");
    }
    for seat in &mut both.seats {
        seat.enter("exit").expect("logout");
        assert!(!seat.expect("$ ").contains("closed"));
    }
}

#[test]
fn what_is_not_a_login_runs_untouched() {
    let mut both = SideBySide::new();
    let before = both.hopline.status()["active"].clone();
    for (line, printed) in [
        ("ssh bastion 'uname -n; exit 3'; echo $?", "bastion\n3"),
        ("echo 'echo $0' | ssh -q bastion | tail -1", "-bash"),
        ("echo bye | ssh -W app:22 bastion | cut -c-7 | sed -n 1p", "SSH-2.0"),
        ("ssh -o RemoteCommand=tty bastion", "not a tty"),
        ("ssh -o Nonsense=1 bastion; echo $?", "Bad configuration option: nonsense\n255"),
        ("ssh -fN -MS socket bastion && ssh -S socket -O exit bastion", "Exit request sent."),
    ] {
        assert!(both.same(line).ends_with(printed), "{line}");
    }
    assert_eq!(both.hopline.status()["active"], before);

    both.seats[1].enter("command ssh bastion").expect("ops@bastion:~$ ");
    let status = both.hopline.status();
    assert_eq!(
        (&status["active"], &status["foreground"]),
        (&before, &"command ssh bastion".into())
    );
}

#[test]
fn a_host_that_cannot_be_reached_fails_as_with_ssh() {
    let mut both = SideBySide::new();
    both.fails("-p 9 bastion", &[], "ssh: connect to host bastion port 9: Connection refused");
    both.enter("bastion", &[], "ops@bastion", IN_PROCESS);
    both.fails("-p 9 app", &[], "ssh: connect to host app port 9: Connection refused");
    both.fails("a..b", &[], "ssh: Could not resolve hostname a..b: Name or service not known");
}
