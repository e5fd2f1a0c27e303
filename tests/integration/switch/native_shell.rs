//! A followed shell is the native one: each form is typed under plain `ssh` and under Hopline.

use hopline_harness::*;

use super::*;

/// Start-up files that leave their marks in `READ`, and a prompt that says whose it is.
const STARTUP: [(&str, &str); 2] = [
    (".profile", "export READ=\"$READ profile\" PATH=\"$PATH:$HOME/tools\"; PS1='<$USER> '\n"),
    (".bashrc", "export READ=\"$READ bashrc\"; PS1='<$USER> '\n"),
];

const DESCRIBE: &str = r#"sh /describe "$0" "$-""#;

struct Comparison {
    hopline: Hopline,
    followed: Pty,
    native: Pty,
    describe: &'static str,
    caller: User,
    _changes: Vec<Undo>,
}

impl Comparison {
    fn on(host: Host, shell: &str, prepare: impl FnOnce(&User)) -> Self {
        let caller = host.user(shell);
        caller.sudoers("USER ALL=(ALL:ALL) NOPASSWD: ALL");
        caller
            .write(".profile", "export PATH=$HOME/bin:$PATH ENV=$HOME/.bashrc; PS1='<caller> '\n");
        prepare(&caller);
        let mut changes = vec![host.put("/describe", include_str!("describe.sh"))];
        for home in ["/root", "/home/svc"] {
            changes.extend(STARTUP.map(|(name, text)| host.put(&format!("{home}/{name}"), text)));
        }
        let mut native = Pty::sh(&format!("exec ssh {}", caller.login()));
        let hopline = logged_in(&caller);
        let mut followed = at_keyboard(&hopline);
        for terminal in [&mut native, &mut followed] {
            terminal.expect("<caller>");
            terminal.enter("cd /usr").expect("<caller>");
        }
        Self { hopline, followed, native, describe: DESCRIBE, caller, _changes: changes }
    }

    /// `line` leads to `user`, after asking for a password if `asks`.
    #[track_caller]
    fn assert_same(&mut self, line: &str, user: &str, asks: bool) {
        let prompt = format!("<{user}>");
        let visit = Visit { line, asks, prompt: &prompt, describe: self.describe };
        let native = visit.on(&mut self.native, || ());
        let followed = visit.on(&mut self.followed, || assert_acts_as(&self.hopline, user));
        assert!(native.contains(&format!("({user})")), "{native}");
        assert_eq!(followed, native, "`{line}` as {}", self.caller.name);
    }
}

struct Visit<'a> {
    line: &'a str,
    asks: bool,
    prompt: &'a str,
    describe: &'a str,
}

impl Visit<'_> {
    /// Opens the shell, has it describe itself, and leaves it with a status.
    #[track_caller]
    fn on(&self, terminal: &mut Pty, meanwhile: impl FnOnce()) -> String {
        let Self { line, asks, prompt, describe } = *self;
        terminal.enter(line);
        if asks {
            terminal.expect("assword:");
            terminal.enter(PASSWORD);
        }
        terminal.expect(prompt);
        meanwhile();
        terminal.enter(describe).expect("name: ");
        let description = terminal.expect("end of description");
        terminal.expect(prompt);
        terminal.enter("exit 42").expect("<caller>");
        terminal.enter("echo \"status $?.\"").expect("status 42.");
        terminal.expect("<caller>");
        description
    }
}

#[test]
fn under_sudo() {
    let mut comparison = Comparison::on(BASTION, "bash", |_| ());
    for line in ["sudo -i", "sudo -s", "sudo su", "sudo su -"] {
        comparison.assert_same(line, "root", false);
    }
    for line in ["sudo -u svc -i", "sudo -u svc -s", "sudo su - svc"] {
        comparison.assert_same(line, "svc", false);
    }
}

#[test]
fn under_sudo_rs() {
    let mut comparison = Comparison::on(BASTION, "bash", prefer_sudo_rs);
    comparison.assert_same("sudo -i", "root", false);
    comparison.assert_same("sudo -u svc -s", "svc", false);
    comparison.assert_same("sudo su - svc", "svc", false);
}

#[test]
fn under_su() {
    let mut comparison = Comparison::on(BASTION, "bash", |_| ());
    comparison.assert_same("su -", "root", true);
    comparison.assert_same("su --login svc", "svc", true);
}

#[test]
fn under_doas() {
    let _rules = BASTION.preserve("/etc/doas.conf");
    let permit = |user: &User| BASTION.write("/etc/doas.conf", format!("permit {}\n", user.name));
    let mut comparison = Comparison::on(BASTION, "bash", permit);
    comparison.assert_same("doas -s", "root", true);
    comparison.assert_same("doas -u svc -s", "svc", true);
}

#[test]
fn with_zsh_or_fish_as_the_targets_shell() {
    let [zsh, fish] = ["zsh", "fish"].map(|shell| BASTION.user(shell));
    for name in [".zshenv", ".zprofile", ".zshrc", ".zlogin"] {
        zsh.write(name, &format!("export READ=\"$READ {name}\"; PS1='<%n> '\n"));
    }
    fish.write(
        ".config/fish/config.fish",
        "set -x READ \"$READ config\"; function fish_prompt; printf '<%s> ' $USER; end\n",
    );
    let mut comparison = Comparison::on(BASTION, "bash", |_| ());
    for (target, describe) in [(&zsh, DESCRIBE), (&fish, "sh /describe fish")] {
        comparison.describe = describe;
        for form in ["sudo -iu", "sudo su -"] {
            comparison.assert_same(&format!("{form} {}", target.name), &target.name, false);
        }
    }
}

#[test]
fn under_busybox() {
    let mut comparison = Comparison::on(BUSYBOX, "sh", |_| ());
    comparison.assert_same("sudo -i", "root", false);
    comparison.assert_same("su - svc", "svc", true);
}

#[test]
fn su_reads_the_profile_once() {
    let target = BASTION.user("bash");
    target.write(".profile", "echo once >>~/runs\n");
    let hopline = Hopline::new().walk(&["ssh bastion", &format!("sudo su - {}", target.name)]);
    assert_eq!(hopline.exec("cat ~/runs"), "once");
}

#[test]
fn keys_at_the_prompt_do_not_reach_the_sidecar() {
    let hopline = Hopline::new().walk(&["ssh bastion", "sudo -i"]);
    let mut keyboard = at_keyboard(&hopline);
    keyboard.send("\x1a\x1c\x03").expect("^C");
    keyboard.enter("sh -c 'echo $((6 * 7)); exec sleep 600'").expect("42");
    keyboard.send("\x1a").expect("Stopped");
    assert_acts_as(&hopline, "root");
}
