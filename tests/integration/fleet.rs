//! The fleet and the harness are what the other tests take them for. Only plain `ssh` runs here.

use hopline_harness::*;

fn ssh(arguments: &str) -> String {
    LAPTOP.as_user("dev", &format!("ssh -o BatchMode=yes {arguments}"))
}

#[test]
fn each_host_of_the_chain_is_reachable_only_from_the_one_before() {
    assert_eq!(ssh("bastion ssh app ssh db sudo id -un"), "root");
    assert_eq!(ssh("bastion sudo ssh app sudo -u svc id -un"), "svc");

    for (from, before, to) in [(LAPTOP, BASTION, APP), (BASTION, APP, DB)] {
        let address = before.root(&format!("address_of {}", to.name));
        from.try_root(&format!("nc -z -w 1 {address} 22")).exits(1);
    }
}

#[test]
fn the_other_hosts_are_as_advertised() {
    assert!(ssh("bookworm 'ssh -V 2>&1'").starts_with("OpenSSH_9.2"));
    assert!(ssh("bastion 'ssh -V 2>&1'").starts_with("OpenSSH_10."));
    assert_eq!(ssh("certs 'ls .ssh 2>/dev/null; id -un'"), "ops");
    assert_eq!(ssh("noforward ssh busybox ssh bookworm hostname"), "bookworm");
    LAPTOP.try_root("su dev -c 'ssh -J noforward bookworm true'").exits(255);
    assert_eq!(
        ssh("busybox 'for p in bash base64 hostname; do command -v $p; done; sudo id -u'"),
        "0"
    );
    LAPTOP.as_user("dev", "echo ls | sftp -b - busybox");
}

#[test]
fn passwords_and_the_second_factor_are_accepted() {
    let mut terminal = Pty::sh("ssh mfa 'echo $((6 * 7))'");
    terminal.expect("Password:");
    terminal.enter(PASSWORD).expect("Verification code:");
    terminal.enter(&verification_code()).expect("42");
    assert_eq!(terminal.finish(), 0);

    for host in [BASTION, BUSYBOX] {
        let mut terminal = Pty::sh(&format!("ssh -t {} su - svc -c id", host.name));
        terminal.expect("Password:");
        terminal.enter(PASSWORD).expect("(svc)");
    }
}

#[test]
fn throw_away_users_servers_and_files_leave_nothing() {
    let baseline = Baseline::take(&[BASTION, BUSYBOX]);
    {
        let (user, guest) = (BASTION.user("zsh"), BUSYBOX.user("sh"));
        user.write(".zshenv", "echo from zshenv");
        user.sudoers("USER ALL=(ALL) NOPASSWD: /usr/bin/id");
        assert_eq!(ssh(&format!("{} sudo id -u", user.login())), "from zshenv\n0");
        assert_eq!(ssh(&format!("{} pwd", guest.login())), guest.home);

        let sshd = BASTION.sshd("Match User ops\nForceCommand echo forced");
        let _alias = LAPTOP.ssh_config(&format!("Host bastion\nPort {}", sshd.port));
        assert_eq!(ssh("bastion true"), "forced");
        assert!(sshd.log().contains("Accepted publickey for ops"));
    }
    baseline.assert_restored();
    assert_eq!(ssh("bastion echo plain"), "plain");
}

#[test]
fn the_baseline_sees_each_kind_of_leftover() {
    let baseline = Baseline::take(&[APP]);
    let litter = APP.change(
        "mkdir /tmp/litter; mount -t tmpfs none /tmp/litter; setsid -f nc -l 4000",
        "pkill -x nc; umount /tmp/litter; rmdir /tmp/litter",
    );
    for trace in ["file /tmp/litter", "mount /tmp/litter", "nc -l 4000", "listener 00000000:0FA0"] {
        wait_until(trace, || baseline.leftovers().iter().any(|found| found.contains(trace)));
    }
    drop(litter);
    baseline.assert_restored();
}

#[test]
fn a_link_can_be_cut_mended_and_reset() {
    let baseline = Baseline::take(&[BASTION]);
    let mut terminal = Pty::sh("ssh bastion");
    terminal.expect("ops@bastion:~$");

    let cut = LAPTOP.cut(BASTION);
    LAPTOP.try_root("nc -z -w 1 bastion 22").exits(1);
    drop(cut);
    terminal.enter("echo $((6 * 7))").expect("42");

    let _reset = LAPTOP.reset(BASTION);
    assert_eq!(terminal.finish(), 255);
    baseline.assert_restored();
}

#[test]
fn an_ordinary_user_can_mount() {
    let script = "mkdir m; sshfs bastion:/etc m; cat m/hostname; fusermount3 -u m; rmdir m";
    assert_eq!(LAPTOP.as_user("dev", script), "bastion");
}
