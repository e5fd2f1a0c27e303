//! Where no sidecar can serve, the person still gets their shell and the agent stays put.

use hopline_harness::*;

use super::*;

#[test]
fn with_no_server_or_an_old_dropbear() {
    let hopline = Hopline::new().walk(&["ssh bookworm"]);
    let _sshd = hide(BOOKWORM, "/usr/sbin/sshd");
    assert_pending(&hopline, "sudo -i", "root", "older than 2025.87");
    let _dropbear = hide(BOOKWORM, "/usr/sbin/dropbear");
    assert_pending(&hopline, "sudo -i", "root", "neither sshd nor Dropbear");
}

#[test]
fn with_no_sftp() {
    let hopline = Hopline::new().walk(&["ssh busybox"]);
    let _server = hide(BUSYBOX, "/usr/lib/openssh/sftp-server");
    assert_pending(&hopline, "sudo -i", "root", "SFTP is not available");
    wait_until("the sidecar is gone", || !BUSYBOX.runs("hopline-sidecar"));
}

#[test]
fn with_a_nologin_account() {
    let service = BASTION.user("nologin");
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    assert_pending(&hopline, &format!("sudo -u {} -s", service.name), &service.name, "nologin");
    let login = hopline.call(&["run", &format!("sudo -iu {}", service.name)]);
    assert!(login.exits(1).out().contains("not available"), "{login:?}");
}

#[test]
fn with_a_restricted_or_unsupported_shell() {
    let [restricted, tcsh] = ["rbash", "tcsh"].map(|shell| BASTION.user(shell));
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    assert_pending(&hopline, &format!("sudo -iu {}", restricted.name), &restricted.name, "shell");

    hopline.call(&["run", &format!("sudo -iu {}", tcsh.name)]).refused("tcsh");
    at_keyboard(&hopline).enter("echo \"[$user]\"").expect(&format!("[{}]", tcsh.name));
    assert_eq!(hopline.exec("id -un"), "ops");
}

#[test]
fn when_pam_refuses_root() {
    let _rule = BASTION.put("/etc/security/access.conf", "-:root:127.0.0.1\n");
    let _stack = BASTION.preserve("/etc/pam.d/sshd");
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    // The second edit lets the sidecar itself run under sshd's stack, with no trial login.
    for edit in ["1i account required pam_access.so", "/pam_loginuid/d"] {
        BASTION.root(&format!("sed -i '{edit}' /etc/pam.d/sshd"));
        assert_pending(&hopline, "sudo -i", "root", "PAM");
        wait_until("the sidecar is gone", || !BASTION.runs("hopline-sidecar"));
    }
}

#[test]
fn when_another_user_could_have_changed_the_server() {
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    let _dropbear = hide(BASTION, "/usr/sbin/dropbear");
    for (change, undo) in [
        ("chown svc /usr/sbin/sshd", "chown root /usr/sbin/sshd"),
        ("chmod g+w /usr/sbin", "chmod g-w /usr/sbin"),
    ] {
        let _change = BASTION.change(change, undo);
        assert_pending(&hopline, "sudo -i", "root", "could have changed /usr/sbin/sshd");
    }
}

#[test]
fn only_when_no_folder_can_be_written() {
    let target = BASTION.user("bash");
    let _full = BASTION.change(
        "for folder in /dev/shm /tmp /var/tmp; do
             mount -t tmpfs -o size=4k,mode=1777,noexec full $folder; echo >$folder/filler
         done",
        "umount -l /dev/shm /tmp /var/tmp",
    );
    let line = format!("sudo -iu {}", target.name);
    let hopline = Hopline::new().walk(&["ssh bastion", &line]);
    assert_eq!(hopline.exec("id -un"), target.name);
    hopline.run("exit");
    target.sh("chmod u-w .");
    assert_pending(&hopline, &line, &target.name, "no folder");
    assert_eq!(BASTION.root("find /dev/shm /tmp /var/tmp -name 'hopline*'"), "");
}
