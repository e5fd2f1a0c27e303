//! `hopline doctor` says what works, and how to mend the rest.

use hopline_harness::*;

fn failures(hopline: &Hopline) -> Vec<String> {
    let answer = hopline.json(&["doctor"]);
    let checks = answer["checks"].as_array().expect("checks").iter();
    checks
        .filter(|check| check["ok"] == false)
        .map(|check| check["check"].to_string().replace('"', ""))
        .collect()
}

#[test]
fn nothing_is_wrong_on_openssh_or_dropbear() {
    for login in ["ssh bastion", "ssh busybox"] {
        let hopline = Hopline::new().walk(&[login]);
        assert_eq!(failures(&hopline), [""; 0], "{login}");
        assert!(hopline.call(&["doctor"]).ok().contains("ok  sidecar"));
    }
}

#[test]
fn a_host_that_forbids_forwarding_is_named() {
    assert_eq!(failures(&Hopline::new().walk(&["ssh noforward"])), ["forwarding"]);
}

#[test]
fn without_fuse_the_rest_works_and_the_remedy_is_given() {
    let _closed = LAPTOP.change("chmod 600 /dev/fuse", "chmod 666 /dev/fuse");
    let hopline = Hopline::new().walk(&["ssh bastion"]);
    assert_eq!(hopline.call(&["read", "/etc/hostname"]).ok(), "bastion");
    assert_eq!(hopline.json(&["path"])["code"], "not_found");
    assert_eq!(failures(&hopline), ["fuse"]);
    assert!(hopline.call(&["doctor"]).ok().contains("it should have mode 666"));
}

#[test]
fn a_shell_is_tried_and_not_judged_by_its_name() {
    let verdict = |shell| {
        let hopline = Hopline::new().env("SHELL", shell);
        hopline.call(&["doctor"]).ok().lines().next().unwrap().to_owned()
    };
    for shell in ["/bin/bash", "/bin/zsh", "/usr/bin/fish"] {
        assert_eq!(verdict(shell), format!("ok  shell       {shell}"));
    }
    assert!(verdict("/bin/sh").starts_with("no  shell       sh is not a shell that is followed"));
    assert!(verdict("/opt/bash").starts_with("no  shell       there is no /opt/bash"));
}

#[test]
fn the_policy_is_named_with_where_it_comes_from() {
    let hopline = Hopline::new().walk(&["ssh bastion", "sudo -i"]);
    let says = |text| assert!(hopline.call(&["doctor"]).ok().contains(text), "{text}");
    says("read-only, by default");
    for (route, expected) in
        [("root@bastion", "read-only, since no rule"), ("** > root@bastion", "ask, by rule 1")]
    {
        let rule = format!("[[route]]\nmatch = '{route}'\npolicy = 'ask'");
        std::fs::write(hopline.home().join("config.toml"), rule).expect("a config file");
        says(expected);
    }
}
