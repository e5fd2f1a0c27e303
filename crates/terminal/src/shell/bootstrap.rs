//! How a shell comes to have hooks, with no file of ours left on its host.
//!
//! `ssh`, `sudo` or `su` runs a short [`stub`], which says hello and reads the [`Boot`] script from
//! the terminal. That reports the account, starts the sidecar if there is one,
//! and becomes the user's shell, handing it the hooks in the way that its launcher describes.

use bstr::ByteSlice;
use hopline_script::{escaped, quote, stripped};

use crate::marker::Token;

/// The key (Ctrl+Alt+Shift+F12) that asks a shell's line editor to fetch a line from the daemon.
pub const SUMMON: &[u8] = b"\x1b[24;8~";

/// As [`SUMMON`], in bash and zsh, when the [`answer`] is sent right behind the key (F11).
pub const DELIVER: &[u8] = b"\x1b[23;8~";

/// The word that does the work of [`SUMMON`] in ash, and names nothing in any other shell.
pub fn summons(nonce: Token) -> String {
    format!("__run_{}", nonce.as_bytes()[..8].as_bstr())
}

/// The launcher of a shell that has no hooks.
const PLAIN: &str = r#"__hopline_plain "${__hopline_shell##*/} is not a shell that is followed""#;

/// A shell that has hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Bash,
    Zsh,
    Fish,
    /// BusyBox's. The launcher tells it from any other `sh`.
    Ash,
}

impl Dialect {
    pub fn of(shell: &[u8]) -> Option<Self> {
        match shell.rsplit_str("/").next()? {
            b"bash" => Some(Self::Bash),
            b"zsh" => Some(Self::Zsh),
            b"fish" => Some(Self::Fish),
            b"ash" | b"sh" => Some(Self::Ash),
            _ => None,
        }
    }

    /// The script that starts this shell, and its hooks.
    fn scripts(self) -> (&'static str, &'static str) {
        match self {
            Self::Bash => {
                (include_str!("scripts/launch-bash.sh"), include_str!("scripts/hooks.bash"))
            }
            Self::Zsh => (include_str!("scripts/launch-zsh.sh"), include_str!("scripts/hooks.zsh")),
            Self::Fish => {
                (include_str!("scripts/launch-fish.sh"), include_str!("scripts/hooks.fish"))
            }
            Self::Ash => (include_str!("scripts/launch-ash.sh"), include_str!("scripts/hooks.ash")),
        }
    }
}

/// The command that starts a followed shell.
///
/// It is one line with no `$` or `!`, and means the same to bash, zsh, fish, ash and tcsh, also
/// after `sudo -i eval` has quoted it in its own way.
pub fn stub(nonce: Token) -> String {
    let origin = through_sh(include_str!("scripts/origin.sh"), nonce);
    format!("{origin}; {}", restart(nonce))
}

/// As [`stub`], in place of a shell whose environment is to be kept.
pub fn restart(nonce: Token) -> String {
    format!("exec {}", through_sh(include_str!("scripts/stub.sh"), nonce))
}

fn through_sh(source: &str, nonce: Token) -> String {
    let mut format = String::new();
    for character in stripped(source).trim_ascii_end().chars() {
        match character {
            '\n' => format.push(' '),
            '$' | '!' | '\'' | '"' | '`' | '\\' | '%' => {
                format.push_str(&format!("\\{:03o}", u32::from(character)));
            }
            _ => format.push(character),
        }
    }
    // The substitution cannot be quoted here, so `set -f` keeps file names out of it.
    format!("/bin/sh -c 'set -f; eval `printf \"{format}\"`' {}", nonce.as_bytes().as_bstr())
}

/// The line that gives `text` to the waiting stub or hook whose nonce this is.
///
/// Should it reach a prompt instead, it is a comment, or else one quoted word that names nothing.
pub fn answer(nonce: Token, text: &[u8]) -> Vec<u8> {
    [b" #", nonce.as_bytes(), &escaped(text), b"\n"].concat()
}

/// A script that succeeds if `shell` would be followed, and otherwise prints why not.
pub fn trial(shell: &[u8]) -> Vec<u8> {
    let launcher = Dialect::of(shell).map_or(PLAIN, |dialect| dialect.scripts().0);
    let script = stripped(&[include_str!("scripts/trial.sh"), launcher].concat());
    [b"__hopline_shell=", &quote(shell)[..], b"\n", &script].concat()
}

/// The two lines that answer a stub's hello with `script`.
///
/// The second is abbreviated, because what exceeds TCP's first ten packets costs a round trip.
pub fn answer_stub(nonce: Token, script: &[u8]) -> Vec<u8> {
    let unpack = stripped(include_str!("scripts/unpack.sh"));
    let packed = (answer(nonce, script).replace("~", r"\0176").replace("^", r"\0136"))
        .replace("__hopline_", "~")
        .replace(r"\0047\0134\0047\0047", "^");
    [answer(nonce, &unpack), packed].concat()
}

/// What the stub is to do.
#[derive(Clone, Debug, Default)]
pub struct Boot {
    /// The path of the shell to start.
    pub shell: Vec<u8>,
    pub login: bool,
    /// Whether `$0` is the shell's file name, as `su` has it, and not its path.
    pub basename: bool,
    pub motd: bool,
    /// Whether the prompt gets the `[hopline]` prefix.
    pub prefix: bool,
    /// Whether `sudo`, `su` and `doas` are followed, besides `ssh`.
    pub switches: bool,
    /// Shell text that sets up the environment and umask.
    pub prepare: Vec<u8>,
    /// Shell text whose output is reported with the account.
    pub sidecar: Vec<u8>,
    /// Shell text to run in place of starting the shell.
    pub command: Option<Vec<u8>>,
}

impl Boot {
    pub fn script(&self, nonce: Token) -> Vec<u8> {
        let flag = |on| if on { "1" } else { "" };
        let programs = if self.switches { "ssh sudo su doas" } else { "ssh" };
        let prefix = if self.prefix { "[hopline] " } else { "" };
        let settings = [
            ("nonce", nonce.as_bytes().to_str_lossy()),
            ("login", flag(self.login).into()),
            ("basename", flag(self.basename).into()),
            ("motd", flag(self.motd).into()),
            ("programs", programs.into()),
            ("prefix", prefix.into()),
        ];
        let settings =
            settings.map(|(name, value)| format!("__hopline_{name}='{value}'\n")).concat();

        let (launcher, hooks) = Dialect::of(&self.shell).map_or((PLAIN, ""), Dialect::scripts);
        let common =
            [&settings, include_str!("scripts/mark.sh"), include_str!("scripts/follow.sh")];

        let lines = |source: &str| stripped(source).trim_ascii_end().to_vec();
        let assign = |name: &str, value: &[u8]| {
            [b"__hopline_", name.as_bytes(), b"=", &quote(value)].concat()
        };
        let define = |name: &str, body: &[u8]| {
            [b"__hopline_", name.as_bytes(), b"() { :\n", body, b"\n}"].concat()
        };
        let parts = [
            assign("shell", &self.shell),
            assign("switched", flag(!self.sidecar.is_empty()).as_bytes()),
            assign("common", &lines(&common.concat())),
            assign("hooks", &lines(hooks)),
            define("prepare", &self.prepare),
            define("sidecar", &self.sidecar),
            lines(include_str!("scripts/boot.sh")),
            match &self.command {
                Some(command) => [b"__hopline_arrive\n", &command[..]].concat(),
                None => lines(launcher),
            },
        ];
        bstr::join("\n", parts)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn an_abbreviated_script_arrives_as_it_was() {
        let (nonce, text) =
            (Token::random(), br"~ ^ * __hopline___hopline_ '' \0176 \0047\0134\0047\0047");
        let lines = answer_stub(nonce, &[b"printf %s ", &quote(text)[..]].concat());
        let second = lines.lines_with_terminator().nth(1).unwrap();
        let mut sh = Command::new("sh");
        sh.args(["-fc", include_str!("scripts/unpack.sh")]);
        let mut sh = sh.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        sh.stdin.take().unwrap().write_all(second).unwrap();
        assert_eq!(sh.wait_with_output().unwrap().stdout, text);
    }

    #[test]
    fn a_login_s_script_leaves_room_for_its_environment_in_ten_packets() {
        for shell in ["bash", "zsh", "fish", "ash"] {
            let (nonce, boot) = (Token::random(), Boot { shell: shell.into(), ..Boot::default() });
            let length = answer_stub(nonce, &boot.script(nonce)).len();
            assert!(length < 8 * 1400, "{shell}: {length}");
        }
    }
}
