//! The fleet's hosts, and the control door that runs a script on each without SSH.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use crate::{Output, PATIENCE, quote};

/// A host of the fleet. `docker/hosts/` says how each is set up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Host {
    pub name: &'static str,
    /// The user whom `ssh NAME` logs in, and who may use sudo with no password.
    pub login: &'static str,
}

/// Where the tests and Hopline run.
pub const LAPTOP: Host = Host { name: "laptop", login: "dev" };
pub const BASTION: Host = Host { name: "bastion", login: "ops" };
/// Reachable only from [`BASTION`].
pub const APP: Host = Host { name: "app", login: "deploy" };
/// Reachable only from [`APP`].
pub const DB: Host = Host { name: "db", login: "dba" };
/// OpenSSH 9.2, where the others have 10.
pub const BOOKWORM: Host = Host { name: "bookworm", login: "ops" };
/// Dropbear, and no programs but BusyBox, sudo and sftp-server.
pub const BUSYBOX: Host = Host { name: "busybox", login: "ops" };
/// User and host certificates only.
pub const CERTS: Host = Host { name: "certs", login: "ops" };
/// Wants a key, then [`PASSWORD`], then [`verification_code`].
pub const MFA: Host = Host { name: "mfa", login: "ops" };
/// `DisableForwarding yes`. It has a key for [`BOOKWORM`] and [`BUSYBOX`].
pub const NOFORWARD: Host = Host { name: "noforward", login: "ops" };

/// The password of every user on every host, root included.
pub const PASSWORD: &str = "correct-horse";

/// The second factor that [`MFA`] accepts now.
pub fn verification_code() -> String {
    LAPTOP.root("oathtool --totp --base32 HOPLINEFLEETTEST")
}

/// Fails, naming the way out, unless this process is on the fleet's laptop.
#[track_caller]
pub fn require_fleet() {
    let inside = fs::exists("/shared/doors/laptop").unwrap_or(false);
    assert!(inside, "this test runs inside the test fleet: start it with scripts/test");
}

impl Host {
    /// Runs a script as root under `sh -e`, asserts success, and returns its output as text. The
    /// functions of `docker/lib.sh` are defined.
    #[track_caller]
    pub fn root(self, script: &str) -> String {
        self.try_root(script).ok()
    }

    /// Like [`Self::root`], for a script that may fail.
    #[track_caller]
    pub fn try_root(self, script: &str) -> Output {
        self.root_with_input(script, b"")
    }

    /// Like [`Self::root`], but as `user` and in that user's home.
    #[track_caller]
    pub fn as_user(self, user: &str, script: &str) -> String {
        self.root(&format!("su -s /bin/sh {user} -c {}", quote(&format!("set -e; cd; {script}"))))
    }

    /// The bytes of any file.
    #[track_caller]
    pub fn read(self, path: &str) -> Vec<u8> {
        let output = self.try_root(&format!("cat {}", quote(path)));
        output.exits(0);
        output.stdout
    }

    /// Writes a file as root, for good. [`Self::put`] is the one that is undone.
    #[track_caller]
    pub fn write(self, path: &str, content: impl AsRef<[u8]>) {
        self.root_with_input(&format!("cat >{}", quote(path)), content.as_ref()).ok();
    }

    #[track_caller]
    pub fn exists(self, path: &str) -> bool {
        self.try_root(&format!("test -e {0} || test -L {0}", quote(path))).status == 0
    }

    /// The command lines of the living processes, each after its pid.
    #[track_caller]
    pub fn processes(self) -> Vec<String> {
        self.root(include_str!("processes.sh")).lines().map(str::to_owned).collect()
    }

    /// Whether some process has `text` in its command line.
    #[track_caller]
    pub fn runs(self, text: &str) -> bool {
        self.processes().iter().any(|process| process.contains(text))
    }

    /// Like [`Self::try_root`], with `input` as the script's standard input.
    #[track_caller]
    pub fn root_with_input(self, script: &str, input: &[u8]) -> Output {
        require_fleet();
        let what = format!("root@{}: {script}", self.name);
        match self.knock(script, input) {
            Ok((status, stdout, stderr)) => Output { what, status, stdout, stderr },
            Err(error) => panic!("the control door failed ({error}) for {what}"),
        }
    }

    /// One call; `docker/door.sh` is the other side.
    fn knock(self, script: &str, input: &[u8]) -> std::io::Result<(i32, Vec<u8>, Vec<u8>)> {
        let folder = tempfile::Builder::new().prefix("call-").tempdir_in("/shared")?;
        let call = folder.path();
        fs::write(call.join("script"), script)?;
        fs::write(call.join("stdin"), input)?;

        let mut door = UnixStream::connect(format!("/shared/doors/{}", self.name))?;
        door.set_read_timeout(Some(PATIENCE))?;
        door.write_all(format!("{}\n", call.display()).as_bytes())?;
        let mut answer = String::new();
        BufReader::new(door).read_line(&mut answer)?;
        let status = answer.trim().parse().map_err(std::io::Error::other)?;
        Ok((status, fs::read(call.join("stdout"))?, fs::read(call.join("stderr"))?))
    }
}
