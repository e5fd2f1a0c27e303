//! The file tools keep the same promises locally, on OpenSSH, under a switch and on BusyBox.

mod copy;
mod edit;
mod list;
mod paths;
mod read;
mod search;
mod sessions;
mod write;

use std::ops::Deref;

use hopline_harness::*;

const FOLDER: &str = "/var/tmp/files";

/// A Hopline whose workspace is a fresh [`FOLDER`]. Its `small/` is a disk of 1 MiB.
struct Place<'a> {
    hopline: &'a Hopline,
    host: Host,
    user: &'static str,
    _folder: Undo,
}

/// Runs `check` in each kind of workspace, as an ordinary user.
fn everywhere(check: impl Fn(&Place)) {
    let hopline = Hopline::new();
    for (host, user, lines) in [
        (LAPTOP, "dev", &[][..]),
        (BASTION, "ops", &["ssh bastion"]),
        (BASTION, "svc", &["sudo -u svc -i"]),
        (BUSYBOX, "ops", &["exit", "ssh busybox"]),
    ] {
        eprintln!("as {user}@{}", host.name);
        for line in lines {
            hopline.run(line);
        }
        check(&Place::enter(&hopline, host, user));
        hopline.run("cd /");
    }
}

impl<'a> Place<'a> {
    fn enter(hopline: &'a Hopline, host: Host, user: &'static str) -> Self {
        let make = format!(
            "mkdir -p {FOLDER}/small; cd {FOLDER}; mount -t tmpfs -o size=1m tmpfs small
             chown {user} . small"
        );
        let remove = format!(
            "grep -o ' {FOLDER}/[^ ]*' /proc/mounts | sort -r | xargs umount -l; rm -rf {FOLDER}"
        );
        let folder = host.change(&make, &remove);
        hopline.run(&format!("cd {FOLDER}; umask 022"));
        Self { hopline, host, user, _folder: folder }
    }

    /// Runs a script in the folder as the workspace's user, without Hopline.
    #[track_caller]
    fn there(&self, script: &str) -> String {
        self.host.as_user(self.user, &format!("cd {FOLDER}; umask 022; {script}"))
    }

    #[track_caller]
    fn root(&self, script: &str) -> String {
        self.host.root(&format!("cd {FOLDER}; {script}"))
    }

    #[track_caller]
    fn content(&self, name: &str) -> Vec<u8> {
        self.host.read(&format!("{FOLDER}/{name}"))
    }

    #[track_caller]
    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Output {
        self.call_with_input(&["write", name], content)
    }

    /// The code with which a call is refused.
    #[track_caller]
    fn refusal(&self, arguments: &[&str]) -> String {
        let answer = self.call(&[arguments, &["--json"]].concat()).exits(125).json();
        answer["code"].as_str().expect("a code").to_owned()
    }

    /// Staged files, wherever they could be.
    #[track_caller]
    fn litter(&self) -> String {
        // find fails if a folder goes while it looks.
        self.host.root("find /tmp /var/tmp /dev/shm -xdev -name '.hopline-*' || echo again; ls -A /var/tmp/files/small | grep hopline || true")
    }
}

impl Deref for Place<'_> {
    type Target = Hopline;

    fn deref(&self) -> &Hopline {
        self.hopline
    }
}

/// Bytes of every value, in which a misplaced block shows.
fn noise(length: usize) -> Vec<u8> {
    (0..length).map(|at| (at ^ (at >> 8) ^ (at >> 16)) as u8).collect()
}
