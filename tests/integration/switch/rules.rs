//! sudoers and passwords: one prompt, no retry, and never a command that the rules deny.

use hopline_harness::*;

use super::*;

const PROMPT: &str = "Defaults:USER passprompt=\"Secret word: \"";

/// Types `line` and the password, and asserts that it is followed to root with no other prompt.
#[track_caller]
fn assert_one_prompt(hopline: &Hopline, line: &str, prompt: &str) {
    let mut keyboard = at_keyboard(hopline);
    keyboard.enter(line).expect(prompt);
    keyboard.enter(PASSWORD);
    assert_acts_as(hopline, "root");
    assert_eq!(keyboard.text().matches(prompt).count(), 1, "{}", keyboard.text());
}

#[test]
fn a_password_is_asked_for_once() {
    for (line, defaults) in [
        ("sudo -i", "requiretty, use_pty, timestamp_timeout=0"),
        ("sudo -s", "!use_pty"),
        ("sudo su -", "requiretty, use_pty"),
    ] {
        let user = sudoer(&format!("{PROMPT}, {defaults}\nUSER ALL=(ALL) ALL"));
        assert_one_prompt(&logged_in(&user), line, "Secret word: ");
    }
}

#[test]
fn a_password_is_asked_for_once_on_a_dropbear_host() {
    let user = BUSYBOX.user("sh");
    user.sudoers(&format!(
        "{PROMPT}, requiretty, use_pty, timestamp_timeout=0\nUSER ALL=(ALL) ALL"
    ));
    assert_one_prompt(&logged_in(&user), "sudo -i", "Secret word: ");
}

#[test]
fn sudo_su_is_followed_even_if_sudo_remembers_no_password() {
    let user = sudoer(&format!("{PROMPT}, timestamp_timeout=0\nUSER ALL=(ALL) ALL"));
    let hopline = logged_in(&user);
    let mut keyboard = at_keyboard(&hopline);
    keyboard.enter("sudo su -").expect("Secret word: ");
    keyboard.enter(PASSWORD).expect("Secret word: ");
    keyboard.enter(PASSWORD);
    assert_acts_as(&hopline, "root");
}

#[test]
fn and_asks_an_administrator_only_once() {
    let user = sudoer(&format!("{PROMPT}, timestamp_timeout=0"));
    let _member = BASTION.change(&format!("gpasswd -a {} sudo", user.name), "gpasswd -M '' sudo");
    assert_one_prompt(&logged_in(&user), "sudo su -", "Secret word: ");
}

#[test]
fn no_prompt_text_is_matched() {
    let user = sudoer("USER ALL=(ALL) ALL");
    let hopline = logged_in(&user).walk(&["export LC_ALL=de_DE.UTF-8"]);
    assert_one_prompt(&hopline, "sudo su -", "Passwort");

    for line in ["sudo -i", "sudo su -"] {
        let user = sudoer("USER ALL=(ALL) ALL");
        prefer_sudo_rs(&user);
        assert_one_prompt(&logged_in(&user), line, "[sudo: authenticate]");
    }
}

#[test]
fn a_wrong_password_or_ctrl_c_gives_the_native_error_and_no_retry() {
    let _no_delay = BASTION.put("/etc/pam.d/common-auth", "auth required pam_unix.so nodelay\n");
    let user = sudoer(&format!("{PROMPT}, passwd_tries=1\nUSER ALL=(ALL) ALL"));
    user.write(".profile", "PS1='<caller> '\n");
    let hopline = logged_in(&user);
    let before = hopline.status()["active"].clone();
    let mut terminals = [Pty::sh(&format!("exec ssh {}", user.login())), at_keyboard(&hopline)];
    terminals.iter_mut().for_each(|terminal| _ = terminal.expect("<caller>"));

    for (line, prompt) in [("sudo -i", "word: "), ("sudo su -", "word: "), ("su -", "Password: ")] {
        for keys in ["wrong\r", "\x03"] {
            let [native, followed] = terminals.each_mut().map(|terminal| {
                terminal.enter(line).expect(prompt);
                let complaint = terminal.send(keys).expect("<caller>").replace("[hopline] ", "");
                terminal.enter("printf 'status %s.' $?").expect("\n");
                let status = terminal.expect("<caller>").replace("[hopline] ", "");
                (complaint.trim().to_owned(), status.rsplit("status").next().map(str::to_owned))
            });
            assert_eq!(followed, native, "{keys:?} after `{line}`");
        }
    }
    let status = hopline.await_status(|status| status["foreground"].is_null());
    assert_eq!((&status["active"], status["pending"].is_null()), (&before, true));
}

#[test]
fn a_rule_for_the_exact_command_gives_the_native_shell() {
    let _log = BASTION.preserve("/var/log/sudo");
    let user = sudoer(
        "Defaults:USER logfile=/var/log/sudo, loglinelen=0
         USER ALL=(root) NOPASSWD: /usr/bin/su - svc, /bin/bash \"\"",
    );
    let hopline = logged_in(&user);
    assert_pending(&hopline, "sudo su - svc", "svc", "rules do not allow");
    assert_pending(&hopline, "sudo -i", "root", "rules do not allow");
    let log = BASTION.root("cat /var/log/sudo");
    let denied = |line: &&str| line.contains("not allowed") && !line.contains("COMMAND=list");
    assert_eq!(log.lines().find(denied), None);
}

#[test]
fn so_it_does_under_sudo_rs_doas_and_on_a_dropbear_host() {
    let user = sudoer("USER ALL=(root) NOPASSWD: /usr/bin/su - svc");
    prefer_sudo_rs(&user);
    let _rules = BASTION
        .put("/etc/doas.conf", format!("permit nopass {} cmd /usr/bin/bash args\n", user.name));
    let hopline = logged_in(&user);
    assert_pending(&hopline, "sudo su - svc", "svc", "rules do not allow");
    assert_pending(&hopline, "doas -s", "root", "rules do not allow");

    let user = BUSYBOX.user("sh");
    user.sudoers("USER ALL=(root) NOPASSWD: /usr/bin/su - svc");
    assert_pending(&logged_in(&user), "sudo su - svc", "svc", "rules do not allow");
}

#[test]
fn an_exact_rule_behind_a_password_gives_the_native_shell_after_one_prompt() {
    let user = sudoer(&format!("{PROMPT}\nUSER ALL=(root) /usr/bin/su - svc"));
    let hopline = logged_in(&user);
    let mut keyboard = at_keyboard(&hopline);
    keyboard.enter("sudo su - svc").expect("Secret word: ");
    keyboard.enter(PASSWORD).expect("rules do not allow");
    assert!(!keyboard.expect("svc@bastion:~$").contains("Secret word"));
    assert_eq!(hopline.exec("id -un"), user.name);
}

#[test]
fn an_exact_rule_that_could_not_be_seen_gives_the_native_shell_after_the_denial() {
    for (shell, is_rs) in [("bash", false), ("fish", false), ("bash", true)] {
        let user = BASTION.user(shell);
        user.sudoers("USER ALL=(root) /bin/bash \"\"");
        is_rs.then(|| prefer_sudo_rs(&user));
        user.write(".cache/fish/generated_completions/none", "");
        let hopline = logged_in(&user).walk(&["export LC_MESSAGES=de_DE.UTF-8"]);
        let mut keyboard = at_keyboard(&hopline);
        keyboard.enter("sudo -i");
        if !is_rs {
            keyboard.expect("Passwor");
            keyboard.enter(PASSWORD);
        }
        keyboard.expect("rules do not allow");
        keyboard.expect("Passwor");
        keyboard.enter(PASSWORD).expect("root@bastion:~#");
        assert!(hopline.status()["pending"]["reason"].is_string());
        assert_eq!(hopline.exec("id -un"), user.name);

        keyboard.enter("exit 7");
        hopline.await_status(|now| now["pending"].is_null() && now["foreground"].is_null());
        assert_eq!(hopline.run(if shell == "fish" { "echo $status" } else { "echo $?" }), "7");
    }
}

#[test]
fn a_rule_that_ends_in_a_wildcard_is_followed() {
    let user = sudoer("USER ALL=(root) NOPASSWD: /usr/bin/su - svc*");
    assert_acts_as(&logged_in(&user).walk(&["sudo su - svc"]), "svc");
}
