//! Tries one promise on every shell that is followed, all at once.

use std::ops::Deref;
use std::thread;

use hopline_harness::{BOOKWORM, Hopline, Output, User, eventually};
use serde_json::Value;

/// The files that an interactive shell reads. Those under `fish` keep it from indexing man pages.
fn files<'a>(shell: &str, rc: &'a str) -> Vec<(&'static str, &'a str)> {
    match shell {
        "bash" => vec![(".bashrc", rc)],
        "zsh" => vec![(".zshrc", rc)],
        "ash" => vec![(".ashrc", rc)],
        _ => vec![
            (".config/fish/config.fish", rc),
            (".local/share/fish/generated_completions/none", ""),
            (".cache/fish/generated_completions/none", ""),
        ],
    }
}

/// Gives a throw-away user the start-up file of an interactive `shell`.
pub fn write_rc(user: &User, shell: &str, rc: &str) {
    files(shell, rc).into_iter().for_each(|(name, content)| user.write(name, content));
}

/// A terminal whose foreground is one kind of shell.
pub struct Session {
    hopline: Hopline,
    /// `bash`, `zsh`, `ash` or `fish`.
    pub shell: &'static str,
    /// How many entries of the history it took to get here.
    preamble: usize,
    _user: Option<User>,
}

impl Deref for Session {
    type Target = Hopline;

    fn deref(&self) -> &Hopline {
        &self.hopline
    }
}

impl Session {
    /// The shell starts with the first call.
    pub fn local(shell: &'static str, rc: &str) -> Self {
        let mut hopline = Hopline::new().env("SHELL", format!("/usr/bin/{shell}"));
        for (name, content) in files(shell, rc) {
            hopline = hopline.dotfile(name, content);
        }
        if shell == "ash" {
            let link = hopline.cwd().with_file_name("ash");
            std::os::unix::fs::symlink("/usr/bin/busybox", &link).expect("a link");
            hopline = hopline.env("SHELL", link).env("ENV", "$HOME/.ashrc");
        }
        Self { hopline, shell, preamble: 0, _user: None }
    }

    /// Only the Debian 12 host has fish 3.
    fn fish_3() -> Self {
        let user = BOOKWORM.user("fish");
        write_rc(&user, "fish", "");
        let hopline = Hopline::new().walk(&[&format!("ssh {}", user.login())]);
        Self { hopline, shell: "fish", preamble: 1, _user: Some(user) }
    }

    /// The first text for a POSIX shell, the second for fish.
    pub fn either<T>(&self, posix: T, fish: T) -> T {
        if self.shell == "fish" { fish } else { posix }
    }

    #[track_caller]
    pub fn try_run(&self, line: &str) -> Output {
        self.call(&["run", line])
    }

    /// Presses keys, and returns once the daemon has them.
    #[track_caller]
    pub fn press(&self, keys: &str) -> &Self {
        self.call(&["term", "write", "main", "--raw", keys]).ok();
        self
    }

    /// Waits until the screen ends with `text`.
    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        eventually(|| match self.screen() {
            screen if screen.ends_with(text) => Ok(self),
            screen => Err(format!("{text:?} at the end of\n{screen}")),
        })
    }

    #[track_caller]
    pub fn screen(&self) -> String {
        self.json(&["term", "screen", "main"])["screen"]
            .as_str()
            .expect("a screen")
            .trim_end()
            .to_owned()
    }

    /// Waits until the shell is at an empty prompt. An empty line is not a command.
    #[track_caller]
    pub fn settle(&self) -> &Self {
        eventually(|| match self.try_run("") {
            output if output.status == 0 => Ok(self),
            output => Err(format!("{output:?}\n{}", self.screen())),
        })
    }

    /// Waits until the history is exactly these commands with these statuses.
    #[track_caller]
    pub fn records(&self, expected: &[(&str, i64)]) {
        eventually(|| {
            let history = self.json(&["history"]);
            let entries = history.as_array().expect("a list").iter().skip(self.preamble);
            let summary = |entry: &Value| (entry["command"].clone(), entry["exit_code"].clone());
            let found: Vec<_> = entries.map(summary).collect();
            let wanted = expected.iter().map(|&(command, status)| (command.into(), status.into()));
            let same = found.iter().cloned().eq(wanted);
            same.then_some(()).ok_or_else(|| format!("{found:?}\n{}", self.screen()))
        });
    }

    /// Whether any file of the daemon's holds `text`.
    pub fn stores(&self, text: &str) -> bool {
        let home = self.home();
        let search =
            format!("find {} -xdev -type f -exec cat {{}} + | grep -qa {text}", home.display());
        self.sh(&search).status == 0
    }
}

pub const SHELLS: [&str; 4] = ["bash", "zsh", "ash", "fish"];

/// Runs `promise` for each name, in a thread of that name.
pub fn for_each(names: &[&'static str], promise: impl Fn(&'static str) + Sync) {
    thread::scope(|scope| {
        for &name in names {
            let named = thread::Builder::new().name(name.into());
            let promise = &promise;
            named.spawn_scoped(scope, move || promise(name)).expect("a thread");
        }
    });
}

/// Each shell is at its first prompt, with no configuration.
pub fn in_each_shell(promise: impl Fn(&Session) + Sync) {
    for_each(&[&SHELLS[..], &["fish 3"]].concat(), |name| {
        let session = if name == "fish 3" { Session::fish_3() } else { Session::local(name, "") };
        promise(session.settle());
    });
}
