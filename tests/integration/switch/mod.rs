//! `sudo`, `su` and `doas` inside a hop.

mod cleanup;
mod forms;
mod native_shell;
mod pending;
mod rules;
mod sidecar;

use hopline_harness::*;

/// A terminal that has logged in as `user`.
fn logged_in(user: &User) -> Hopline {
    Hopline::new().walk(&[&format!("ssh {}", user.login())])
}

/// Attaches, and waits until keys reach the terminal.
fn at_keyboard(hopline: &Hopline) -> Pty {
    let keyboard = hopline.attach();
    keyboard.expect_screen("[hopline]");
    keyboard
}

/// A user of the bastion with these sudoers lines.
fn sudoer(rules: &str) -> User {
    let user = BASTION.user("bash");
    user.sudoers(rules);
    user
}

fn hide(host: Host, program: &str) -> Undo {
    host.change(&format!("mv {program} {program}.away"), &format!("mv {program}.away {program}"))
}

/// Makes `sudo` mean sudo-rs for this user.
fn prefer_sudo_rs(user: &User) {
    user.sh("mkdir bin; ln -s /usr/lib/cargo/bin/sudo bin/sudo");
}

/// Asserts that commands and files both act as `user`.
#[track_caller]
fn assert_acts_as(hopline: &Hopline, user: &str) {
    let status = hopline.await_status(|status| status["active"]["user"] == user);
    assert!(status["pending"].is_null(), "{status:#}");
    let file = format!("/tmp/written-as-{user}");
    hopline.call_with_input(&["write", &file], "text").ok();
    let seen = hopline.exec(&format!("id -un; stat -c %U {file}; rm {file}"));
    assert_eq!(seen, format!("{user}\n{user}"));
}

/// Asserts that `line` opens a shell as `user` but is Pending for `reason`, and that the agent
/// stays where it was. Leaves that shell again.
#[track_caller]
fn assert_pending(hopline: &Hopline, line: &str, user: &str, reason: &str) {
    let before = hopline.status()["active"].clone();
    hopline.run("clear");
    let mut keyboard = at_keyboard(hopline);
    keyboard.enter(line);
    let status = hopline.await_status(|status| {
        status["pending"]["reason"].as_str().is_some_and(|given| given.contains(reason))
    });
    keyboard.expect(reason);
    keyboard.enter("echo \"[$(id -un)]\"").expect(&format!("[{user}]"));
    assert_eq!(keyboard.text().matches(reason).count(), 1, "{}", keyboard.text());
    assert_eq!(status["active"], before);
    assert_eq!(hopline.exec("id -un"), before["user"]);
    keyboard.enter("exit");
    hopline.await_status(|status| status["pending"].is_null() && status["foreground"].is_null());
    assert_eq!(hopline.status()["active"]["user"], before["user"]);
}

/// The pid of the foreground shell.
fn shell_pid(hopline: &Hopline) -> String {
    hopline.run("echo $$").trim().to_owned()
}
