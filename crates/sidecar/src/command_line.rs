//! The shell text that carries out a switch with a stub as its command.
//!
//! The program runs once, whichever way the check goes, and its status is that of the text. The
//! typed arguments stay in front, so that a sudoers rule ending in a wildcard still matches.

use bstr::concat;
use hopline_route::{quote, stripped, words};

use crate::switch::{Form, Switch};

const CHECK: &str = include_str!("sh/check.sh");

/// The statuses with which the check names a target's shell that can be told to skip its start-up
/// files while it runs the stub. They are then read only once, by the interactive shell.
const SKIP_STARTUP: [(u8, &str); 2] = [(10, "--noprofile"), (11, "--no-rcs")];

pub const DENIED: &str =
    "this host's rules do not allow the longer command that starts the sidecar";

/// The statuses with which the check asks for the line as typed, and why.
const UNFOLLOWED: [(u8, &str); 3] = [
    (20, DENIED),
    (21, "that user's shell is not one that can start the sidecar"),
    (22, "this host's su is neither util-linux's nor BusyBox's"),
];

impl Switch {
    /// POSIX sh text, for the shell where the line was typed, that has the target's shell run
    /// `stub`. Where that would not work, it calls `__hopline_unfollowed REASON` and runs the line
    /// as typed.
    pub fn command_line(&self, stub: &str) -> Vec<u8> {
        let followed = self.followed(stub, None);
        let mut text =
            concat([b"if ", &self.check(stub)[..], b"; then ", &followed, b"; else case $? in "]);
        let mut arm = |status: u8, action: &[u8]| {
            text.extend(concat([format!("{status}) ").as_bytes(), action, b";; "]));
        };
        if matches!(self.form, Form::Su | Form::SudoSu) {
            for (status, option) in SKIP_STARTUP {
                arm(status, &self.followed(stub, Some(option)));
            }
        }
        let native = self.command(&self.args);
        for (status, reason) in UNFOLLOWED {
            let reason = quote(reason.as_bytes());
            arm(status, &concat([b"__hopline_unfollowed ", &reason[..], b"; ", &native]));
        }
        text.extend(b"*) (exit $?);; esac; fi");
        text
    }

    /// POSIX sh text, for the target's side, that takes the stub out of `SUDO_COMMAND`.
    pub fn restore_environment(&self) -> Vec<u8> {
        let typed = match self.form {
            Form::Sudo => &[][..],
            Form::SudoSu => &self.args[1..],
            Form::Su | Form::Doas => return Vec::new(),
        };
        let typed = concat(typed.iter().map(|arg| concat([b" ", &arg[..]])));
        let program = br#"[ -z "${SUDO_COMMAND-}" ] || SUDO_COMMAND=${SUDO_COMMAND%% *}"#;
        concat([program, &quote(&typed)[..], b"\n"])
    }

    fn check(&self, stub: &str) -> Vec<u8> {
        let (form, args) = match self.form {
            Form::Sudo => ("sudo", owned(["-c", &format!("eval {stub}")])),
            Form::SudoSu => ("sudo-su", self.su_args(stub, None).split_off(1)),
            Form::Su => ("su", Vec::new()),
            Form::Doas => ("doas", owned(["-c", stub])),
        };
        let user = self.user.as_deref().unwrap_or_default();
        let whose = if self.keeps_callers_shell() { "caller" } else { "target" };
        let args = [vec![stripped(CHECK)], owned(["hopline", form, user, whose]), args].concat();
        concat([&b"command /bin/sh -c "[..], &words(&args)])
    }

    fn followed(&self, stub: &str, shell_option: Option<&str>) -> Vec<u8> {
        match self.form {
            // sudo escapes each argument on its way to the shell, and `eval` undoes that.
            Form::Sudo => self.command(&[self.args.clone(), owned(["eval", stub])].concat()),
            Form::Su | Form::SudoSu => self.command(&self.su_args(stub, shell_option)),
            // `doas -s` takes no command, and means no more than `doas "$SHELL"`.
            Form::Doas => {
                let user = self.user.iter().flat_map(|user| ["-u", user]);
                let doas = self.command(&owned(user.chain(["--"])));
                concat([&doas[..], br#" "$SHELL" -c "#, &quote(stub.as_bytes())])
            }
        }
    }

    /// `su -c` would take the controlling terminal away, so `-c` goes to the shell instead.
    fn su_args(&self, stub: &str, shell_option: Option<&str>) -> Vec<Vec<u8>> {
        let user = self.user.is_none().then_some("root");
        let added = user.into_iter().chain(["--"]).chain(shell_option).chain(["-c", stub]);
        [self.args.clone(), owned(added)].concat()
    }

    fn command(&self, args: &[Vec<u8>]) -> Vec<u8> {
        let program = match self.form {
            Form::Sudo | Form::SudoSu => "command sudo ",
            Form::Su => "command su ",
            Form::Doas => "command doas ",
        };
        concat([program.as_bytes(), &words(args)])
    }
}

fn owned<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<Vec<u8>> {
    words.into_iter().map(Vec::from).collect()
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt, process::Command};

    use bstr::ByteSlice;
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::switch::tests::parse;

    /// Evaluates the text with programs that print their arguments, one to a line, and exit 7.
    /// `listing` is the body of the mock's `sudo -l`.
    fn evaluate(switch: &Switch, stub: &str, listing: &str) -> (Vec<String>, Option<i32>) {
        let bin = tempfile::tempdir().unwrap();
        let mock = format!(
            r#"#!/bin/sh
            case "${{0##*/}} $*" in
                'getent '*) echo x:x:0:0::/:/bin/bash;;
                'su --help') echo BusyBox;;
                'doas -C'* | 'id -Gn') ;;
                'sudo -n -l'* | 'sudo -l') {listing};;
                *) printf '%s\n' "${{0##*/}}" "$@"; exit 7;;
            esac"#
        );
        fs::write(bin.path().join("text"), mock).unwrap();
        fs::set_permissions(bin.path().join("text"), fs::Permissions::from_mode(0o755)).unwrap();
        // Copied by the shell: another test's child may inherit a file that is open for writing.
        let prelude = b"for name in sudo su doas getent id; do cp text $name; done
            __hopline_unfollowed() { echo unfollowed; }; ";
        let output = Command::new("/bin/sh")
            .arg("-c")
            .arg(concat([prelude, &switch.command_line(stub)[..]]).to_os_str().unwrap())
            .current_dir(&bin)
            .env("PATH", format!("{}:/usr/bin:/bin", bin.path().display()))
            .env("SHELL", "/bin/zsh")
            .output()
            .unwrap();
        let lines = output.stdout.lines().map(|line| line.to_str_lossy().into()).collect();
        (lines, output.status.code())
    }

    fn runs(line: &str, listing: &str) -> String {
        let (words, status) = evaluate(&parse(line).unwrap(), "STUB", listing);
        assert_eq!(status, Some(7), "{line}");
        words.join(" ")
    }

    #[test]
    fn the_stub_follows_the_typed_arguments() {
        assert_eq!(runs("sudo -iu app", "true"), "sudo -iu app eval STUB");
        assert_eq!(runs("sudo su -", "true"), "sudo su - root -- --noprofile -c STUB");
        assert_eq!(runs("su -l app", "true"), "su -l app -- --noprofile -c STUB");
        assert_eq!(runs("doas -su app", "true"), "doas -u app -- /bin/zsh -c STUB");
    }

    #[test]
    fn a_command_that_the_rules_deny_is_never_tried() {
        let lists_but_denies = "[ $# -le 2 ]";
        assert_eq!(runs("sudo -i", lists_but_denies), "unfollowed sudo -i");
        assert_eq!(runs("sudo su - app", lists_but_denies), "unfollowed sudo su - app");
    }

    #[test]
    fn a_sudo_that_remembers_no_password_is_judged_by_its_list() {
        let listing = |rule| format!("[ $# = 1 ] && echo '    (root) {rule}'");
        assert_eq!(runs("sudo su", &listing("/bin/su \"\"")), "unfollowed sudo su");
        assert_eq!(runs("sudo su", &listing("ALL")), "sudo su root -- --noprofile -c STUB");
    }

    #[test]
    fn a_failed_authentication_runs_nothing() {
        assert_eq!(evaluate(&parse("sudo su -").unwrap(), "STUB", "false"), (vec![], Some(1)));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 24,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_user_name_and_the_stub_stay_text(user in "[a-zé][ -~]{0,12}", stub in "[ -~]{1,24}") {
            let switch = Switch::parse(b"sudo", &owned(["su", "-", &user])).unwrap();
            let expected = ["sudo", "su", "-", &user, "--", "--noprofile", "-c", &stub];
            prop_assert_eq!(evaluate(&switch, &stub, "true").0, expected);
        }
    }
}
