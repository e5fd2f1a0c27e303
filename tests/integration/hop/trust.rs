//! known_hosts, judged as OpenSSH judges it.

use super::*;

const QUESTION: &str = "continue connecting (yes/no/[fingerprint])? ";
const REFUSED: &str = "Host key verification failed.";
const OWN_LIST: &str = "-o UserKnownHostsFile=$SEAT -o UpdateHostKeys=no";

/// Makes `lines` all that either side knows.
fn know(both: &SideBySide, lines: &str) {
    for seat in ["plain", "ours"] {
        std::fs::write(both.hopline.cwd().join(seat), lines).expect("a file");
    }
}

#[test]
fn an_unknown_key_is_put_to_the_person_and_saved_where_ssh_was_typed() {
    let _list = BASTION.put("/home/ops/.ssh/known_hosts", "# no newline at the end");
    let sshd = APP.sshd("");
    let fingerprint = APP.root("ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub | cut -d' ' -f2");
    let local = LAPTOP.read("/home/dev/.ssh/known_hosts");
    let mut both = SideBySide::new();
    both.enter("bastion", &[], "ops@bastion", IN_PROCESS);
    both.fails("app", &[(QUESTION, "maybe"), ("or the fingerprint: ", "no")], &fingerprint);

    let [plain, ours] = &mut both.seats;
    converse(ours, &format!("ssh {}", sshd.destination()), &[(QUESTION, &fingerprint)]);
    ours.expect(&format!("Permanently added '[app]:{}' (ED25519)", sshd.port));
    both.hopline.await_uri("ssh://deploy@app/home/deploy");
    let strictly = format!("ssh -o StrictHostKeyChecking=yes {} uname -n", sshd.destination());
    assert_eq!(ask(plain, &strictly), "app");
    assert!(
        BASTION.root("sed -n 2p /home/ops/.ssh/known_hosts").starts_with("|1|"),
        "it is hashed"
    );
    assert_eq!(LAPTOP.read("/home/dev/.ssh/known_hosts"), local);
}

#[test]
fn each_mode_of_strictness_treats_an_unknown_key_as_ssh_does() {
    let mut both = SideBySide::new();
    for option in ["StrictHostKeyChecking=yes", "BatchMode=yes"] {
        both.fails(&format!("{OWN_LIST} -o {option} bastion"), &[], REFUSED);
    }
    for mode in ["accept-new", "no"] {
        know(&both, "");
        let args =
            format!("{OWN_LIST} -o StrictHostKeyChecking={mode} -o HashKnownHosts=no bastion");
        both.visit(&args, &[], "ops@bastion");
        assert_eq!(both.same("cat $SEAT"), format!("bastion {}", host_key(BASTION)));
    }
}

#[test]
fn a_changed_or_revoked_key_is_refused_and_never_told_a_password() {
    let sshd = BASTION.sshd("PasswordAuthentication yes");
    let (right, wrong) = (host_key(BASTION), host_key(APP));
    let mut both = SideBySide::new();
    let other_type = both.hopline.sh("ssh-keygen -qt ecdsa -N '' -f key; cat key.pub").ok();
    let args = format!("{OWN_LIST} -o HostKeyAlias=box {}", sshd.destination());
    for (lines, warning) in [
        (format!("box {wrong}\n"), "REMOTE HOST IDENTIFICATION HAS CHANGED"),
        (format!("b?x {other_type}\n"), "REMOTE HOST IDENTIFICATION HAS CHANGED"),
        (format!("box {right}\n@revoked * {right}\n"), "REVOKED HOST KEY"),
    ] {
        know(&both, &lines);
        both.fails(&args, &[], warning);
        both.fails(&format!("-o StrictHostKeyChecking=accept-new {args}"), &[], REFUSED);
        let lax = format!("-o StrictHostKeyChecking=no {args}");
        both.fails(&format!("-l svc {lax}"), &[], "Permission denied (publickey,password).");
        assert_eq!(both.same("cat $SEAT"), lines.trim());
    }
    both.visit(&format!("-o StrictHostKeyChecking=no {args}"), &[], "ops@bastion");
}

#[test]
fn a_host_is_asked_for_the_type_of_key_that_it_is_known_by() {
    let _key =
        BASTION.change("ssh-keygen -qt rsa -b 2048 -N '' -f /etc/ssh/old", "rm /etc/ssh/old*");
    let sshd = BASTION.sshd("HostKey /etc/ssh/ssh_host_ed25519_key\nHostKey /etc/ssh/old");
    let mut both = SideBySide::new();
    let args = format!("{OWN_LIST} -o StrictHostKeyChecking=yes {}", sshd.destination());
    know(
        &both,
        &format!("!app,[BAST*]:{} {}\r\n", sshd.port, BASTION.root("cat /etc/ssh/old.pub")),
    );
    both.visit(&args, &[], "ops@bastion");
    both.fails(&format!("-o RequiredRSASize=3072 {args}"), &[], "Invalid key length");
    know(&both, &format!("bastion {}\n", host_key(BASTION)));
    both.visit(&args, &[], "ops@bastion");
}

#[test]
fn a_host_certificate_needs_its_authority_name_and_dates() {
    let _expired = CERTS.change(
        "cd /etc/ssh; cp ssh_host_ed25519_key.pub old.pub
         ssh-keygen -q -s authority -I old -h -n certs -V 20200101:20200102 old.pub",
        "rm /etc/ssh/old.pub /etc/ssh/old-cert.pub",
    );
    let expired = CERTS
        .bare_sshd("HostKey /etc/ssh/ssh_host_ed25519_key\nHostCertificate /etc/ssh/old-cert.pub");
    let authority = CERTS.root("cat /etc/ssh/authority.pub");
    let mut both = SideBySide::new();
    let strictly = format!("{OWN_LIST} -o StrictHostKeyChecking=yes");

    know(&both, &format!("@cert-authority * {authority}\n"));
    both.visit(&format!("{strictly} certs"), &[], "ops@certs");
    both.fails(&format!("{strictly} -o HostKeyAlias=other certs"), &[], "not a listed principal");
    both.fails(
        &format!("{strictly} {}", expired.destination()),
        &[],
        "Certificate invalid: expired",
    );
    know(&both, &format!("@cert-authority * {}\n", host_key(APP)));
    both.fails(&format!("{strictly} certs"), &[], REFUSED);
    let certificate = CERTS.root("cat /etc/ssh/ssh_host_ed25519_key-cert.pub");
    for revoked in [authority.clone(), host_key(CERTS), certificate] {
        know(&both, &format!("@cert-authority * {authority}\n@revoked * {revoked}\n"));
        both.fails(&format!("{strictly} certs"), &[], "REVOKED HOST KEY");
    }
}

#[test]
fn a_certificate_that_does_not_name_the_host_exactly_is_left_to_ssh() {
    let authority = CERTS.root("cat /etc/ssh/authority.pub");
    for principals in ["-n 'cer*'", ""] {
        let _loose = CERTS.change(
            &format!(
                "cd /etc/ssh; cp ssh_host_ed25519_key.pub loose.pub
                 ssh-keygen -q -s authority -I loose -h {principals} loose.pub"
            ),
            "rm /etc/ssh/loose.pub /etc/ssh/loose-cert.pub",
        );
        let sshd = CERTS.bare_sshd(
            "HostKey /etc/ssh/ssh_host_ed25519_key\nHostCertificate /etc/ssh/loose-cert.pub\n\
             TrustedUserCAKeys /etc/ssh/authority.pub",
        );
        let mut both = SideBySide::new();
        know(&both, &format!("@cert-authority * {authority}\n"));
        let args = format!("{OWN_LIST} -o StrictHostKeyChecking=yes {}", sshd.destination());
        if ask(&mut both.seats[0], &format!("ssh {args} echo let in")).ends_with("let in") {
            both.enter(&args, &[], "ops@certs", DELEGATED);
        } else {
            both.fails(&args, &[], REFUSED);
        }
    }
}

#[test]
fn lists_that_could_be_one_name_or_two_are_left_to_ssh() {
    let mut both = SideBySide::new();
    let args =
        "-o \"UserKnownHostsFile $HOME/absent $SEAT\" -o StrictHostKeyChecking=accept-new bastion";
    know(&both, &format!("@revoked * {}\n", host_key(BASTION)));
    both.fails(args, &[], "REVOKED HOST KEY");
    know(&both, &format!("bastion {}\n", host_key(BASTION)));
    both.enter(args, &[], "ops@bastion", DELEGATED);
}
