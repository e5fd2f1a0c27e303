//! Keys, certificates, passwords and second factors.

use super::*;

/// A user of the bastion whose keys, made by `script`, may each log in as a user of `app`.
fn key_holder(script: &str) -> (User, User) {
    let (holder, guest) = (BASTION.user("bash"), APP.user("bash"));
    holder.write(".ssh/known_hosts", &format!("app,[app]:* {}\n", host_key(APP)));
    guest.write(".ssh/authorized_keys", &holder.sh(&format!("{script}; cat *.pub")));
    (holder, guest)
}

#[test]
fn every_kind_of_key_file_signs_on_the_parent_and_leaves_nothing() {
    let (holder, guest) = key_holder(
        "ssh-keygen -qt rsa -b 2048 -N '' -f rsa; ssh-keygen -qt ecdsa -b 521 -N '' -f ecdsa
         ssh-keygen -qt ed25519 -a 1 -N 'open  sesame' -f locked
         ssh-keygen -qt ecdsa -m PEM -N 'open  sesame' -f pem",
    );
    holder.sh("rm ecdsa.pub locked.pub pem.pub");
    let baseline = Baseline::take(&[BASTION]);
    let mut both = SideBySide::new();
    let who = guest.login();
    both.enter(&holder.login(), &[], &holder.login(), IN_PROCESS);
    both.visit(&format!("-i rsa {who}"), &[], &who);
    both.visit(&format!("-i ecdsa {who}"), &[], &who);
    for key in ["locked", "pem"] {
        let prompt = format!("Enter passphrase for key '{key}': ");
        let dialogue = [(prompt.as_str(), "wrong"), (&prompt, "open  sesame")];
        for shown in both.enter(&format!("-i {key} {who}"), &dialogue, &who, IN_PROCESS) {
            assert!(!shown.contains("sesame") && !shown.contains("wrong"), "{shown}");
        }
        wait_until("our agent has gone", || !BASTION.runs("ssh-agent"));
        both.leave();
    }
    both.leave();
    baseline.assert_restored();
}

#[test]
fn a_key_that_cannot_sign_gives_way_to_the_next() {
    let (holder, guest) = key_holder(
        "ssh-keygen -qt ed25519 -a 1 -N secret -f locked; ssh-keygen -qt ed25519 -N '' -f good
         ssh-keygen -qt ed25519 -N '' -f exposed; chmod 644 exposed",
    );
    holder.sh("ssh-keygen -qt ed25519 -a 1 -N secret -f unwanted");
    let mut both = SideBySide::new();
    let who = guest.login();
    both.enter(&holder.login(), &[], &holder.login(), IN_PROCESS);
    let args = format!("-i unwanted -i exposed -i locked -i good {who}");
    for shown in both.visit(&args, &[("passphrase for key 'locked': ", "")], &who) {
        assert!(shown.contains("Load key \"exposed\": bad permissions"), "{shown}");
    }
    both.visit(&format!("-o BatchMode=yes {args}"), &[], &who);
}

#[test]
fn the_parents_agent_is_used_and_filled_as_the_config_says() {
    let (holder, guest) = key_holder("ssh-keygen -qt ed25519 -a 1 -N secret -f locked");
    let mut both = SideBySide::new();
    let who = guest.login();
    both.enter(&holder.login(), &[], &holder.login(), IN_PROCESS);
    both.each("eval $(ssh-agent)");
    both.fails(&who, &[], "Permission denied (publickey).");
    both.visit(
        &format!("-o AddKeysToAgent=yes -i locked {who}"),
        &[("passphrase", "secret")],
        &who,
    );
    both.visit(&who, &[], &who);
    both.fails(&format!("-o IdentitiesOnly=yes {who}"), &[], "Permission denied");
    both.fails(&format!("-o IdentityAgent=none {who}"), &[], "Permission denied");
    both.visit(&format!("-o IdentitiesOnly=yes -i locked.pub {who}"), &[], &who);
    both.each("kill $SSH_AGENT_PID");
    both.visit(&format!("-i locked {who}"), &[("passphrase", "secret")], &who);
}

#[test]
fn a_certificate_is_found_beside_its_key_and_in_an_agent() {
    let (holder, guest) = key_holder(
        "ssh-keygen -qt ed25519 -N '' -f authority; ssh-keygen -qt rsa -b 2048 -N '' -f key
         ssh-keygen -q -s authority -I me -n staff key.pub",
    );
    let authority = holder.sh("cat authority.pub");
    guest
        .write(".ssh/authorized_keys", &format!("cert-authority,principals=\"staff\" {authority}"));
    let mut both = SideBySide::new();
    let who = guest.login();
    both.enter(&holder.login(), &[], &holder.login(), IN_PROCESS);
    both.visit(&format!("-i key {who}"), &[], &who);
    both.each("eval $(ssh-agent); ssh-add key");
    both.visit(&who, &[], &who);
}

#[test]
fn a_password_is_unechoed_unrecorded_and_tried_three_times() {
    // PAM would add a delay to each failure.
    let sshd = BASTION.sshd("PasswordAuthentication yes\nUsePAM no");
    let mut both = SideBySide::new();
    let prompt = "svc@bastion's password: ";
    let denied = "svc@bastion: Permission denied (publickey,password).";
    let shown = both.fails(&format!("-l svc {}", sshd.destination()), &[(prompt, "no"); 3], denied);
    assert_eq!(shown[1], shown[0]);
    both.visit(&format!("-l svc {}", sshd.destination()), &[(prompt, PASSWORD)], "svc@bastion");
    assert!(!both.seats[1].text().contains(PASSWORD));
    let stored = format!("grep -rlaD skip {PASSWORD} {}", both.hopline.home().display());
    assert_eq!(both.hopline.sh(&stored).out(), "");
}

#[test]
fn a_key_and_a_second_factor_are_asked_once_for_shell_files_and_jobs() {
    let logins = || MFA.root("grep -c '^Accepted' /var/log/sshd.log || :").parse::<u32>().unwrap();
    let (before, code) = (logins(), verification_code());
    let mut both = SideBySide::new();
    let dialogue = [("(ops@mfa) Password: ", PASSWORD), ("(ops@mfa) Verification code: ", &code)];
    both.enter("mfa", &dialogue, "ops@mfa", IN_PROCESS);
    assert_eq!(both.hopline.call(&["read", "/etc/hostname"]).ok(), "mfa");
    assert_eq!(logins(), before + 2);
}

#[test]
fn ctrl_c_cancels_a_prompt_and_leaves_nothing() {
    let (holder, guest) = key_holder("ssh-keygen -qt ed25519 -a 1 -N secret -f locked");
    let baseline = Baseline::take(&[APP]);
    let mut both = SideBySide::new();
    both.enter(&holder.login(), &[], &holder.login(), IN_PROCESS);
    // Not side by side: ssh misses a SIGINT that comes between its prompt and its read.
    let [_, seat] = &mut both.seats;
    seat.enter(&format!("ssh -i locked {}", guest.login())).expect("passphrase");
    seat.send("sec\x03").expect("$ ");
    assert_eq!(both.same("uname -n"), "bastion");
    wait_until("our agent has gone", || !BASTION.runs("ssh-agent"));
    baseline.assert_restored();
}
