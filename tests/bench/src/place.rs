//! The remote host that rows work on, and how each contender gets there.

use std::cell::RefCell;
use std::collections::HashMap;
use std::process::Command;

use hopline_harness::{APP, BASTION, DB, Hopline, Host, LAPTOP, Running, Undo, wait_until};

use crate::delay::Delay;
use crate::measure::{Figure, hopline, program, timed};
use crate::{Depth, Options};

/// The inputs' folder, on the laptop and on the remote host.
pub const INPUTS: &str = "/var/tmp/bench";

const SOCKET: &str = "/var/tmp/bench/master";

pub struct Place<'a> {
    pub host: Host,
    /// The lines that take a terminal there.
    pub walk: &'static [&'static str],
    pub options: &'a Options,
    delay: &'a Delay,
    remembered: RefCell<HashMap<&'static str, Vec<Figure>>>,
    _changes: Vec<Undo>,
}

impl<'a> Place<'a> {
    pub fn prepare(options: &'a Options, depth: Depth, delay: &'a Delay) -> Self {
        let (host, walk): (_, &[_]) = match depth {
            Depth::One => (BASTION, &["ssh bastion"]),
            Depth::Three => (DB, &["ssh bastion", "ssh app", "ssh db"]),
        };
        let mut changes = vec![LAPTOP.preserve(INPUTS), host.preserve(INPUTS)];
        for host in [LAPTOP, host] {
            host.as_user(host.login, &format!("mkdir {INPUTS}"));
        }

        // The peers cannot use the keys on the hosts between, so they get ProxyJump and ours.
        for inner in [APP, DB] {
            changes.push(inner.preserve(&format!("/home/{}/.ssh/authorized_keys", inner.login)));
            inner.root(&format!("authorize {} dev@laptop", inner.login));
        }
        changes.push(LAPTOP.preserve("/home/dev/.ssh"));
        LAPTOP.root(
            r"introduce dev deploy@app dba@db
              printf '%s\n' 'Host app' 'ProxyJump bastion' 'Host db' 'ProxyJump app' | append_ssh_file dev config",
        );
        Self { host, walk, options, delay, remembered: RefCell::default(), _changes: changes }
    }

    pub fn title(&self) -> String {
        let Delay { milliseconds, round_trip, .. } = self.delay;
        format!(
            "Depth {}, {milliseconds} ms round trip ({round_trip:.1} measured)",
            self.walk.len()
        )
    }

    /// Whether the link has no delay.
    pub fn is_near(&self) -> bool {
        self.delay.milliseconds == 0
    }

    /// A new daemon whose terminal stands in the inputs' folder on the remote host.
    pub fn hopline(&self) -> Hopline {
        hopline().walk(self.walk).walk(&[&format!("cd {INPUTS}")])
    }

    /// The peers' figures, unless they are not wanted.
    pub fn peers(&self, measure: impl FnOnce() -> Vec<Figure>) -> Vec<Figure> {
        self.options.peers(measure)
    }

    /// As [`Self::peers`], for work that several rows share. It is measured once.
    pub fn shared_peers(
        &self,
        work: &'static str,
        measure: impl FnOnce() -> Vec<Figure>,
    ) -> Vec<Figure> {
        self.remembered.borrow_mut().entry(work).or_insert_with(|| self.peers(measure)).clone()
    }

    /// Runs a script in the inputs' folder on the remote host, without SSH.
    pub fn remote(&self, script: &str) -> String {
        self.host.as_user(self.host.login, &format!("cd {INPUTS}\n{script}"))
    }

    /// Makes the input `name` on the remote host, if it is not there yet.
    pub fn remote_input(&self, name: &str) {
        self.remote(&self.recipe(name));
    }

    /// Makes the input `name` on the laptop, if it is not there yet, and returns its path.
    pub fn local_input(&self, name: &str) -> String {
        LAPTOP.as_user("dev", &format!("cd {INPUTS}\n{}", self.recipe(name)));
        format!("{INPUTS}/{name}")
    }

    fn recipe(&self, name: &str) -> String {
        let scale = self.options.scale();
        // With no delay, 64 MiB would pass too quickly to time.
        let mebibytes = if self.is_near() { 512 } else { 64 };
        format!("input={name} scale={scale} mebibytes={mebibytes}\n{}", include_str!("inputs.sh"))
    }

    /// Logs in as a ControlMaster.
    pub fn master(&self) -> Master {
        let mut command = program("ssh", &["-M", "-N", "-S", SOCKET, "-c", FAST_CIPHER]);
        let ssh = Running::start(command.arg(self.host.name), b"");
        wait_until("the master listens", || std::fs::exists(SOCKET).unwrap_or(false));
        let master = Master { host: self.host.name, _ssh: ssh };
        timed(master.ssh("true"), b"");
        master
    }
}

/// Faster than OpenSSH's default, ChaCha20, on processors with AES instructions.
pub const FAST_CIPHER: &str = "aes128-gcm@openssh.com";

pub struct Master {
    host: &'static str,
    _ssh: Running,
}

impl Master {
    /// Runs a script in the inputs' folder.
    pub fn ssh(&self, script: &str) -> Command {
        program("ssh", &["-S", SOCKET, self.host, &format!("cd {INPUTS}; {script}")])
    }

    /// The start of a shell command that does as [`Self::ssh`], for a pipeline.
    pub fn prefix(&self) -> String {
        format!("ssh -S {SOCKET} {} cd {INPUTS} '&&'", self.host)
    }

    /// `sftp`, reading its commands from standard input.
    pub fn sftp(&self) -> Command {
        let folder = format!("{}:{INPUTS}", self.host);
        program("sftp", &["-o", &format!("ControlPath={SOCKET}"), "-b", "-", &folder])
    }
}

impl Drop for Master {
    fn drop(&mut self) {
        std::fs::remove_file(SOCKET).ok();
    }
}

impl Options {
    /// The peers' figures, unless they are not wanted.
    pub fn peers(&self, measure: impl FnOnce() -> Vec<Figure>) -> Vec<Figure> {
        if self.no_peers { Vec::new() } else { measure() }
    }
}
