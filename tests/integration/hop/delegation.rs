//! Hops that the parent's own `ssh` carries.

use super::*;

#[test]
fn past_a_bastion_that_forbids_forwarding_hops_switches_and_files_work() {
    let baseline = Baseline::take(&[NOFORWARD, BOOKWORM, BUSYBOX]);
    let hopline = Hopline::new().walk(&["ssh noforward", "ssh bookworm", "sudo -i"]);
    assert_eq!(hopline.exec("id -un; uname -n"), "root\nbookworm");
    assert_eq!(std::fs::read(hopline.mount().join("etc/hostname")).unwrap(), b"bookworm\n");
    let hopline = hopline.walk(&["exit", "ssh busybox"]);
    assert_eq!(hopline.call(&["read", "/etc/hostname"]).ok(), "busybox");
    let kinds = serde_json::json!([IN_PROCESS, DELEGATED, DELEGATED]);
    assert_eq!(hopline.status()["active"]["kinds"], kinds);

    let hopline = hopline.walk(&["exit", "exit", "sudo -i"]);
    assert_eq!(hopline.exec("id -un; uname -n"), "root\nnoforward");
    let _hopline = hopline.walk(&["exit", "exit"]);
    baseline.assert_restored();
}

#[test]
fn a_port_forward_works_and_the_next_hop_is_followed() {
    let mut both = SideBySide::new();
    let args = "-L $PWD/$SEAT.socket:app:22 bastion";
    both.enter(args, &[], "ops@bastion", DELEGATED);
    assert_eq!(both.hopline.sh("socat -u UNIX:ours.socket,readbytes=7 -").ok(), "SSH-2.0");
    both.enter("app", &[], "deploy@app", DELEGATED);
    assert_eq!(both.hopline.call(&["read", "/etc/hostname"]).ok(), "app");
}

#[test]
fn a_password_hop_is_made_in_process_through_a_delegated_one() {
    let (user, sshd) = (BASTION.user("bash"), APP.sshd("PasswordAuthentication yes"));
    user.write(".ssh/known_hosts", &format!("app {}\n", host_key(APP)));
    let mut both = SideBySide::new();
    both.enter(&format!("-o IPQoS=ef {}", user.login()), &[], &user.login(), DELEGATED);
    both.visit(&format!("-l svc {}", sshd.destination()), &[("password: ", PASSWORD)], "svc@app");
    both.fails("-p 9 app", &[], "ssh: connect to host app port 9: Connection refused");
}

#[test]
fn no_credential_is_asked_for_twice() {
    let sshd = BASTION.sshd("AllowStreamLocalForwarding no");
    let code = verification_code();
    let mut both = SideBySide::new();
    both.enter(&sshd.destination(), &[], "ops@bastion", IN_PROCESS);
    both.enter("mfa", &[("Password: ", PASSWORD), ("code: ", &code)], "ops@mfa", DELEGATED);
    assert_eq!(both.hopline.call(&["read", "/etc/hostname"]).ok(), "mfa");
    assert_eq!(both.seats[1].text().matches("Password: ").count(), 1);
}

#[test]
fn a_server_that_takes_only_gssapi_is_left_to_ssh() {
    let sshd = BASTION.sshd("GSSAPIAuthentication yes\nPubkeyAuthentication no");
    let mut both = SideBySide::new();
    let shown = both.fails(&sshd.destination(), &[], "Permission denied (gssapi-");
    assert_eq!(shown[1], shown[0]);
    // Plain ssh, our own try, and the parent's ssh.
    assert_eq!(sshd.log().matches("Connection from").count(), 3, "{}", sshd.log());
}

#[test]
fn a_kerberos_login_is_followed_and_so_is_the_next_on_its_forwarded_ticket() {
    let config = "[libdefaults]\ndefault_realm = FLEET\nforwardable = true\nrdns = false\n\
        dns_canonicalize_hostname = false\nqualify_shortname = \"\"\ndns_lookup_kdc = false\n\
        [realms]\nFLEET = {\nkdc = bastion\n}\n";
    let _configs = [LAPTOP, BASTION, APP].map(|host| host.put("/etc/krb5.conf", config));
    let _kdc = BASTION.change(
        &format!(
            "kdb5_util create -s -P {PASSWORD}
             kadmin.local addprinc -pw {PASSWORD} svc
             for host in bastion app; do
                 kadmin.local addprinc -randkey host/$host
                 kadmin.local ktadd -k /etc/krb5.keytab host/$host
             done
             krb5kdc -P /run/kdc.pid"
        ),
        "pkill -x krb5kdc; kdb5_util destroy -f; rm -f /etc/krb5.keytab /run/kdc.pid",
    );
    let _keytab = APP.put("/etc/krb5.keytab", BASTION.read("/etc/krb5.keytab"));
    let _caches = [BASTION, APP].map(|host| host.change("true", "rm -f /var/tmp/krb5_*"));
    let [first, second] = [BASTION, APP].map(|host| host.sshd("GSSAPIAuthentication yes"));

    let mut both = SideBySide::new();
    both.each(&format!("export KRB5CCNAME=$PWD/$SEAT.ticket; echo {PASSWORD} | kinit svc"));
    // svc has no key, and is asked for no password.
    let lax = "-l svc -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null";
    both.enter(&format!("-K {lax} {}", first.destination()), &[], "svc@bastion", DELEGATED);
    assert!(both.hopline.exec("klist").contains("svc@FLEET"));
    both.enter(&format!("{lax} {}", second.destination()), &[], "svc@app", DELEGATED);
    assert_eq!(both.hopline.call(&["read", "/etc/hostname"]).ok(), "app");
    both.leave();
    both.leave();
}

#[test]
fn a_job_reaches_the_display_that_was_forwarded() {
    let (user, sshd) =
        (BASTION.user("bash"), BASTION.sshd("X11Forwarding yes\nAddressFamily inet"));
    let display = std::net::TcpListener::bind("127.0.0.1:6077").unwrap();
    std::thread::spawn(move || {
        let (mut client, _) = display.accept().unwrap();
        std::io::Write::write_all(&mut client, b"the display").unwrap();
        std::io::copy(&mut client, &mut std::io::sink())
    });
    let login = format!("DISPLAY=127.0.0.1:77 ssh -Y -l {} {}", user.name, sshd.destination());
    let hopline = Hopline::new().walk(&[&login]);
    // How an X client opens a connection, with the cookie that ssh made.
    let client = r#"python3 - $(xauth list | cut -d' ' -f5) <<'END'
import os, socket, struct, sys
x = socket.create_connection(("127.0.0.1", 6000 + int(float(os.environ["DISPLAY"].split(":")[1]))))
x.sendall(struct.pack("<cxHHHHxx20s", b"l", 11, 0, 18, 16, b"MIT-MAGIC-COOKIE-1") + bytes.fromhex(sys.argv[1]))
print(x.recv(99).decode())
END"#;
    assert_eq!(hopline.exec(client), "the display");
}

#[test]
fn the_persons_own_master_is_shared_and_left_running() {
    let sshd = BASTION.sshd("PasswordAuthentication yes");
    let mut both = SideBySide::new();
    let args = format!("-o ControlPath=$PWD/$SEAT-%%-%r -l svc {}", sshd.destination());
    let persistent = format!("-o ControlMaster=auto -o ControlPersist=60 {args}");
    both.enter(&persistent, &[("password: ", PASSWORD)], "svc@bastion", DELEGATED);
    both.leave();
    both.enter(&args, &[], "svc@bastion", DELEGATED);
    both.leave();
    assert_eq!(both.same(&format!("ssh -O exit {args}")), "Exit request sent.");
    assert_eq!(sshd.log().matches("Accepted").count(), 2);
}

#[test]
fn a_killed_daemon_leaves_no_master_or_socket() {
    let baseline = Baseline::take(&[BASTION, APP]);
    let hopline =
        Hopline::new().walk(&["export TMPDIR=$PWD", "ssh -o IPQoS=ef bastion", "ssh app"]);
    assert!(hopline.sh("ls").ok().starts_with("hopline-"));
    hopline.kill_daemon();
    baseline.assert_restored();
    wait_until("the socket's folder is gone", || hopline.sh("ls").ok().is_empty());
}

#[test]
fn a_master_that_hangs_up_on_an_order_leads_to_no_login_elsewhere() {
    let _name = LAPTOP.change(
        "cp /etc/hosts /etc/hosts.kept; echo 127.0.0.1 hopline >>/etc/hosts",
        "cat /etc/hosts.kept >/etc/hosts; rm /etc/hosts.kept",
    );
    let bystander = LAPTOP.sshd("ListenAddress 127.0.0.1:22");
    let hopline = Hopline::new().walk(&["export TMPDIR=$PWD", "ssh -o IPQoS=ef bastion"]);
    hopline.sh("socket=$(echo hopline-*/ssh); mv $socket master; ln -s ../rude $socket").ok();
    let rude = std::os::unix::net::UnixListener::bind(hopline.cwd().join("rude")).unwrap();
    std::thread::spawn(move || rude.incoming().for_each(drop));

    // Not `run`: without its socket, the link may count as lost by now.
    hopline.call(&["term", "write", "main", r"exit\n"]).ok();
    wait_until("the socket's folder is gone", || hopline.sh("ls").ok() == "master\nrude");
    assert!(!bystander.log().contains("Connection from"), "{}", bystander.log());
    hopline.sh("ssh -S master -O exit bastion");
}

#[test]
fn a_hang_up_while_the_folder_is_being_removed_does_not_leave_it() {
    let hopline = Hopline::new().dotfile("rm", "#!/bin/sh\nkill -HUP $$\nexec /bin/rm \"$@\"\n");
    hopline.run("chmod +x ~/rm; export PATH=~:$PATH TMPDIR=$PWD");
    hopline.run("ssh -o IPQoS=ef bastion");
    assert!(hopline.sh("ls").ok().starts_with("hopline-"));
    hopline.run("exit");
    assert_eq!(hopline.sh("ls").ok(), "");
}

#[test]
fn with_no_folder_for_a_socket_the_login_still_works() {
    let user = BASTION.user("bash");
    user.write(".ssh/known_hosts", &format!("app {}\n", host_key(APP)));
    let guest = APP.user("bash");
    guest.write(
        ".ssh/authorized_keys",
        &user.sh("ssh-keygen -qt ed25519 -N '' -f .ssh/id_ed25519; cat .ssh/*.pub"),
    );
    let _disks = ["/tmp", "/var/tmp", "/dev/shm"].map(|folder| BASTION.disk(folder, "ro"));
    let hopline = Hopline::new().walk(&[&format!("ssh {}", user.login())]);
    let login = format!("ssh {}", guest.login());

    let hopline = hopline.walk(&[&login]);
    assert_eq!(hopline.status()["active"]["kinds"][1], IN_PROCESS, "the home folder serves");
    let hopline = hopline.walk(&["exit", "chmod u-w ~"]);
    hopline.call(&["run", &login]).refused("no folder can be written");
    assert_eq!(ask(&mut hopline.attach(), "uname -n"), "app");
    assert_eq!(hopline.exec("uname -n"), "bastion");
}

#[test]
fn three_delegated_hops_fit_in_the_sessions_of_one_connection() {
    let hops = ["ssh noforward", "ssh bookworm", "ssh noforward", "ssh bookworm"];
    let hopline = Hopline::new().walk(&hops);
    let kinds = serde_json::json!([IN_PROCESS, DELEGATED, DELEGATED, DELEGATED]);
    assert_eq!(hopline.status()["active"]["kinds"], kinds);
    let commands: Vec<_> = (0..4).map(|_| hopline.spawn(&["exec", "uname -n"])).collect();
    assert_eq!(hopline.call(&["read", "/etc/hostname"]).ok(), "bookworm");
    commands.into_iter().for_each(|command| assert_eq!(command.finish().ok(), "bookworm"));
}

#[test]
fn a_key_restricted_to_a_route_works_along_it_and_nowhere_else() {
    let (user, stranger) = (APP.user("bash"), APP.user("bash"));
    let mut both = SideBySide::new();
    let public = both.hopline.sh("ssh-keygen -qt ed25519 -N '' -f key; cat key.pub").ok();
    user.write(".ssh/authorized_keys", &public);
    stranger.write(".ssh/authorized_keys", &public);
    let known = format!("bastion {}\napp {}\n", host_key(BASTION), host_key(APP));
    std::fs::write(both.hopline.cwd().join("known"), known).unwrap();
    both.each("eval $(ssh-agent) && trap 'kill $SSH_AGENT_PID' EXIT");
    both.each(&format!("ssh-add -H known -h bastion -h 'bastion>{}' key", user.login()));

    both.enter("-A bastion", &[], "ops@bastion", IN_PROCESS);
    both.fails(&stranger.login(), &[], "Permission denied (publickey).");
    both.enter(&user.login(), &[], &user.login(), DELEGATED);
    both.leave();
    both.leave();
    both.each("ssh-agent -k");
}

#[test]
fn a_socket_is_kept_only_where_nobody_else_can_swap_it() {
    let other = BASTION.user("bash");
    let hopline = Hopline::new().walk(&["ssh bastion", "export XDG_RUNTIME_DIR=/var/tmp/run"]);
    for (owner, mode, is_used) in [
        ("ops", "700", true),
        ("root", "1777", true),
        ("ops", "777", false),
        ("ops", "770", false),
        (&*other.name, "1777", false),
    ] {
        let make = format!("install -d -o {owner} -m {mode} /var/tmp/run");
        let _folder = BASTION.change(&make, "rm -rf /var/tmp/run");
        hopline.run("ssh -E /dev/null app");
        assert_eq!(hopline.exec("uname -n"), "app");
        let sockets = BASTION.root("find /var/tmp/run -name ssh");
        assert_eq!(!sockets.is_empty(), is_used, "{owner} {mode}");
        hopline.run("exit");
    }
}
