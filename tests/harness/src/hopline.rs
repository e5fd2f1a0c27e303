//! The real binary, with a daemon and a home of its own.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::{LAPTOP, Output, Pty, Running, eventually, require_fleet, wait_until};

/// One user's Hopline. Its daemon starts with the first call, and is stopped when this is dropped.
pub struct Hopline {
    binary: PathBuf,
    sandbox: PathBuf,
    env: Vec<(OsString, OsString)>,
}

impl Default for Hopline {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl Hopline {
    /// The debug build, called from an empty folder with `SHELL=/bin/bash`.
    #[track_caller]
    pub fn new() -> Self {
        Self::of("/usr/local/bin/hopline")
    }

    /// Like [`Self::new`], for another build.
    #[track_caller]
    pub fn of(binary: impl Into<PathBuf>) -> Self {
        require_fleet();
        // Not a `TempDir`, whose removal would descend into a mount of a remote root.
        let sandbox = tempfile::Builder::new().prefix("test-").tempdir().expect("a folder").keep();
        let hopline = Self { binary: binary.into(), sandbox, env: Vec::new() };
        fs::create_dir(hopline.cwd()).expect("a folder");
        hopline
    }

    /// Like [`Self::new`], for the build that this program is part of.
    #[track_caller]
    pub fn of_this_build() -> Self {
        Self::of(std::env::current_exe().expect("this program's path").with_file_name("hopline"))
    }

    /// Sets a variable for every call.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// Points `HOME` at a private folder, and writes a file there, such as `.zshrc`.
    pub fn dotfile(self, name: &str, content: &str) -> Self {
        let home = self.sandbox.join("home");
        let path = home.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&home)).expect("a folder");
        fs::write(path, content).expect("a dotfile");
        self.env("HOME", home)
    }

    /// `HOPLINE_HOME`.
    pub fn home(&self) -> PathBuf {
        self.sandbox.join("hopline")
    }

    /// The local folder from which calls are made, and in which terminals therefore start.
    pub fn cwd(&self) -> PathBuf {
        self.sandbox.join("work")
    }

    /// Any program, in the folder and environment of these calls.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.cwd()).env("PWD", self.cwd()).env("HOPLINE_HOME", self.home());
        command.envs(self.env.iter().cloned());
        command
    }

    /// `hopline ARGUMENTS`, not yet started.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(arguments);
        command
    }

    #[track_caller]
    pub fn spawn(&self, arguments: &[&str]) -> Running {
        Running::start(&mut self.command(arguments), b"")
    }

    #[track_caller]
    pub fn call(&self, arguments: &[&str]) -> Output {
        self.spawn(arguments).finish()
    }

    #[track_caller]
    pub fn call_with_input(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Output {
        Running::start(&mut self.command(arguments), input.as_ref()).finish()
    }

    /// Calls with `--json` and returns the answer, be it a result or an error.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.call(&[arguments, &["--json"]].concat()).json()
    }

    /// Runs a local bash script, in which `hopline` means this one: for pipes and odd bytes.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Output {
        Running::start(self.program("bash").args(["-c", script]), b"").finish()
    }

    /// `hopline run LINE`, which must succeed.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        self.call(&["run", line]).ok()
    }

    /// `hopline exec SCRIPT`, which must succeed.
    #[track_caller]
    pub fn exec(&self, script: &str) -> String {
        self.call(&["exec", script]).ok()
    }

    /// Runs each line in turn: `Hopline::new().walk(&["ssh bastion", "sudo -i"])`.
    #[track_caller]
    pub fn walk(self, lines: &[&str]) -> Self {
        for line in lines {
            self.run(line);
        }
        self
    }

    /// `hopline` on a terminal.
    #[track_caller]
    pub fn attach(&self) -> Pty {
        Pty::spawn(self.command(&[]))
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.json(&["status"])
    }

    /// Waits until the status satisfies `wanted`, and returns it.
    #[track_caller]
    pub fn await_status(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(|| match self.status() {
            status if wanted(&status) => Ok(status),
            status => Err(format!("the status is {status:#}")),
        })
    }

    /// Waits until `uri` is the Active Workspace and ready, with its shell at a prompt.
    #[track_caller]
    pub fn await_uri(&self, uri: &str) -> Value {
        self.await_status(|status| {
            let active = &status["active"];
            active["uri"] == uri && active["state"] == "ready" && status["foreground"].is_null()
        })
    }

    /// The local path of the Active Workspace's `/`.
    #[track_caller]
    pub fn mount(&self) -> PathBuf {
        let status = self.status();
        let Some(mount) = status["active"]["mount"].as_str() else {
            panic!("nothing is mounted: {status:#}");
        };
        mount.into()
    }

    /// The daemon's pid, if it is running.
    #[track_caller]
    pub fn daemon(&self) -> Option<u32> {
        let answer: Value =
            serde_json::from_slice(&self.call(&["server", "status", "--json"]).stdout).ok()?;
        answer["pid"].as_u64()?.try_into().ok()
    }

    /// `kill -9` of the daemon. Returns once it is gone.
    #[track_caller]
    pub fn kill_daemon(&self) {
        let daemon = self.daemon().expect("a running daemon");
        let pid = daemon.try_into().ok().and_then(Pid::from_raw).expect("a pid");
        kill_process(pid, Signal::KILL).expect("a daemon to kill");
        wait_until("the daemon is gone", || !Path::new(&format!("/proc/{daemon}")).exists());
    }
}

impl Drop for Hopline {
    fn drop(&mut self) {
        let sandbox = self.sandbox.display();
        let script = format!(
            "sandbox={sandbox} binary={}\n{}",
            crate::quote(&self.binary.to_string_lossy()),
            include_str!("stop.sh")
        );
        if std::thread::panicking() {
            let logs = format!("find {sandbox} -xdev -name '*.log' -exec tail -n 40 {{}} +");
            eprintln!("--- the daemon's log:\n{}", LAPTOP.try_root(&logs).out());
        }
        Running::start(self.program("sh").current_dir("/").args(["-c", &script]), b"").finish();
    }
}
