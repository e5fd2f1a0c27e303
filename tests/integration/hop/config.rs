//! The config, keys and agent of the host where `ssh` was typed.

use super::*;

#[test]
fn include_match_and_tokens_give_the_values_of_ssh() {
    let _key = BASTION.change(
        "cd /home/ops; cp -a .ssh/id_ed25519 'key for deploy@app'; cp -a .ssh/known_hosts listed",
        "cd /home/ops; rm 'key for deploy@app' listed",
    );
    let _included = BASTION
        .put("/home/ops/.ssh/more", "Match final host app\n User deploy\n SetEnv LC_A=\"b c\"\n");
    let _config = BASTION.ssh_config(
        "Include more\nHost short\n HostName app\n IdentitiesOnly yes\n SendEnv LC_SENT\n \
         IdentityFile \"%d/key for %r@%h\"\n UserKnownHostsFile ~/listed",
    );
    let mut both = SideBySide::new();
    both.enter("bastion", &[], "ops@bastion", IN_PROCESS);
    both.each("export LC_SENT='x y' KEPT=secret");
    both.enter("short", &[], "deploy@app", IN_PROCESS);
    assert_eq!(both.same("echo \"$LC_A,$LC_SENT,$KEPT\""), "b c,x y,");
    assert_eq!(both.hopline.status()["active"]["route"][1], "deploy@short");
}

#[test]
fn each_jump_has_its_own_user_key_and_host_key() {
    let (first, second, last) = (BASTION.user("bash"), APP.user("bash"), DB.user("bash"));
    let mut both = SideBySide::new();
    for (user, key) in [(&second, "second"), (&last, "last")] {
        let public =
            both.hopline.sh(&format!("ssh-keygen -qt ed25519 -N '' -f {key}; cat {key}.pub"));
        user.write(".ssh/authorized_keys", &public.ok());
    }
    let config = "Host app\n IdentityFile second\nHost db\n IdentityFile last\n\
                  Host *\n UserKnownHostsFile known\n StrictHostKeyChecking yes\n";
    std::fs::write(both.hopline.cwd().join("config"), config).unwrap();
    let know = |both: &SideBySide, hosts: &[Host]| {
        let lines: Vec<_> =
            hosts.iter().map(|&h| format!("{} {}\n", h.name, host_key(h))).collect();
        std::fs::write(both.hopline.cwd().join("known"), lines.concat()).unwrap();
    };
    let args = format!("-F config -J {},{}:22 {}", first.login(), second.login(), last.login());

    know(&both, &[BASTION, DB]);
    let [_, ours] = both.fails(&args, &[], "No ED25519 host key is known for app");
    assert!(ours.contains("jump host app: Host key verification failed"), "{ours}");
    know(&both, &[BASTION, APP, DB]);
    both.visit(&args, &[], &last.login());
}

#[test]
fn a_failed_jump_or_proxy_is_named_and_no_direct_attempt_follows() {
    let sshd = BOOKWORM.sshd("");
    let mut both = SideBySide::new();
    for (route, named) in [
        ("-o ProxyCommand=false", "ProxyCommand `false` failed: exit status 1"),
        ("-J bastion:9", "jump host bastion: ssh: connect to host bastion port 9"),
        ("-J noforward", "jump host noforward forbids forwarding"),
    ] {
        let [_, ours] = both.fails(&format!("{route} {}", sshd.destination()), &[], "");
        assert!(ours.contains(named), "{ours}");
    }
    assert!(!sshd.log().contains("Connection from"), "{}", sshd.log());
}

#[test]
fn a_proxy_command_runs_on_the_parent_and_ends_with_the_hop() {
    let baseline = Baseline::take(&[BASTION]);
    let mut both = SideBySide::new();
    both.enter("bastion", &[], "ops@bastion", IN_PROCESS);
    let proxy =
        r#"-o ProxyCommand='sh -c "echo on $(uname -n) >&2; nc %h %p; exec sleep 999"' app"#;
    for shown in both.visit(proxy, &[], "deploy@app") {
        assert!(shown.contains("on bastion"), "{shown}");
    }
    both.enter("-o ProxyCommand='ssh -W %h:%p app' app", &[], "deploy@app", DELEGATED);
    both.leave();
    both.leave();
    baseline.assert_restored();
}

#[test]
fn the_agent_is_forwarded_only_when_asked_for() {
    let user = APP.user("bash");
    let mut both = SideBySide::new();
    let public = both.hopline.sh("ssh-keygen -qt ecdsa -N '' -C carried -f key; cat key.pub").ok();
    user.write(".ssh/authorized_keys", &public);
    both.each("eval $(ssh-agent) && trap 'kill $SSH_AGENT_PID' EXIT; ssh-add key");

    both.enter("bastion", &[], "ops@bastion", IN_PROCESS);
    assert_eq!(both.same("echo \"[$SSH_AUTH_SOCK]\""), "[]");
    both.fails(&user.login(), &[], "Permission denied (publickey).");
    both.leave();

    both.enter("-A bastion", &[], "ops@bastion", IN_PROCESS);
    both.enter(&format!("-A {}", user.login()), &[], &user.login(), IN_PROCESS);
    assert!(both.same("ssh-add -l").contains("carried"));
    assert!(both.hopline.exec("ssh-add -l").contains("carried"));
    both.leave();
    both.leave();
    both.each("ssh-agent -k");
}

#[test]
fn algorithm_lists_are_obeyed() {
    let only_ctr = BASTION.sshd("Ciphers aes128-ctr\nKexAlgorithms ecdh-sha2-nistp384");
    let only_umac = BASTION.sshd("Ciphers aes128-ctr\nMACs umac-128-etm@openssh.com");
    let mut both = SideBySide::new();
    both.visit(&only_ctr.destination(), &[], "ops@bastion");
    let args = format!("-c aes256-gcm@openssh.com {}", only_ctr.destination());
    both.fails(&args, &[], "no matching cipher found. Their offer: aes128-ctr");
    both.enter(&only_umac.destination(), &[], "ops@bastion", DELEGATED);
}

#[test]
fn a_parent_with_only_dropbears_client_has_plain_defaults() {
    let sshd = BOOKWORM.sshd("PasswordAuthentication yes");
    let user = BUSYBOX.user("/bin/sh");
    user.write(".ssh/known_hosts", &format!("bookworm {}\n", host_key(BOOKWORM)));
    let hopline = Hopline::new().walk(&[&format!("ssh {}", user.login())]);
    let mut seat = hopline.attach();
    let password = [("svc@bookworm's password: ", PASSWORD)];
    converse(&mut seat, &format!("ssh -l svc {}", sshd.destination()), &password);
    hopline.await_uri("ssh://svc@bookworm/home/svc");

    // Nothing but Dropbear's client can sign with its keys.
    let hopline = Hopline::new().walk(&["ssh busybox"]);
    let mut seat = hopline.attach();
    seat.enter("ssh bookworm").expect("not followed: only Dropbear's own client can sign");
    seat.expect("ops@bookworm:~$ ");
    assert_eq!(hopline.exec("uname -n"), "busybox");
}
