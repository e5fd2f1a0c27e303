//! Changes to a host that last for one test: users, servers, files and cut links.

use std::sync::atomic::{AtomicU16, Ordering};

use crate::{Host, quote, wait_until};

/// Undoes a change to a host when dropped.
#[must_use = "the change is undone as soon as this is dropped"]
pub struct Undo {
    host: Host,
    script: String,
}

impl Drop for Undo {
    fn drop(&mut self) {
        let output = self.host.try_root(&format!("set +e\n{}", self.script));
        if !std::thread::panicking() {
            output.ok();
        }
    }
}

/// A throw-away user, with [`crate::PASSWORD`]. Whoever may log in as the host's usual user may
/// log in as this one. Dropping it ends its processes and removes its home.
pub struct User {
    pub name: String,
    pub home: String,
    undo: Undo,
}

impl User {
    /// `NAME@HOST`, to give to `ssh`.
    pub fn login(&self) -> String {
        format!("{}@{}", self.name, self.undo.host.name)
    }

    /// Runs a script as this user in its home, through the control door.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.undo.host.as_user(&self.name, script)
    }

    /// Writes a file of this user's, such as `.bashrc`, making its folders.
    #[track_caller]
    pub fn write(&self, path: &str, content: &str) {
        let (path, content) = (quote(path), quote(content));
        self.sh(&format!(r#"mkdir -p "$(dirname {path})"; printf %s {content} >{path}"#));
    }

    /// Sets this user's sudoers lines. `USER` in them stands for its name.
    #[track_caller]
    pub fn sudoers(&self, lines: &str) {
        let lines = lines.replace("USER", &self.name) + "\n";
        self.undo.host.write(&format!("/etc/sudoers.d/{}", self.name), lines);
    }
}

/// A throw-away OpenSSH server. Dropping it ends its listener; connections end with their clients.
pub struct Sshd {
    pub port: u16,
    undo: Undo,
}

impl Sshd {
    /// `-p PORT HOST`, to give to `ssh`.
    pub fn destination(&self) -> String {
        format!("-p {} {}", self.port, self.undo.host.name)
    }

    /// What it has logged, at `LogLevel VERBOSE` unless its config says otherwise.
    #[track_caller]
    pub fn log(&self) -> String {
        self.undo.host.root(&format!("cat /var/log/sshd-{}/log", self.port))
    }
}

/// A number not yet used by this process.
fn serial() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Host {
    /// Runs `script` as root now, and `undo` when the result is dropped.
    #[track_caller]
    pub fn change(self, script: &str, undo: &str) -> Undo {
        let undo = Undo { host: self, script: undo.to_owned() };
        self.root(script);
        undo
    }

    /// Puts a file or folder back as it is now, or removes it if it does not exist now.
    #[track_caller]
    pub fn preserve(self, path: &str) -> Undo {
        let (path, copy) = (quote(path), format!("/var/preserved-{}", serial()));
        self.change(
            &format!("if [ -e {path} ] || [ -L {path} ]; then cp -a {path} {copy}; fi"),
            &format!("rm -rf {path}; if [ -e {copy} ] || [ -L {copy} ]; then mv {copy} {path}; fi"),
        )
    }

    /// Writes a file for a while. A new one belongs to the owner of its folder.
    #[track_caller]
    pub fn put(self, path: &str, content: impl AsRef<[u8]>) -> Undo {
        let undo = self.preserve(path);
        let file = quote(path);
        self.root(&format!(
            r#"[ -e {file} ] || {{ : >{file}; chown "$(stat -c %u:%g "$(dirname {file})")" {file}; }}"#
        ));
        self.write(path, content);
        undo
    }

    /// Mounts an empty tmpfs at `path`, with options such as `size=1m` or `noexec`.
    #[track_caller]
    pub fn disk(self, path: &str, options: &str) -> Undo {
        let remove = if self.exists(path) { "true" } else { "rmdir" };
        let path = quote(path);
        self.change(
            &format!("mkdir -p {path}; mount -t tmpfs -o {options} disk {path}"),
            &format!("umount -l {path}; {remove} {path}"),
        )
    }

    /// Puts lines at the top of the `ssh` config of the host's usual user. OpenSSH finds that file
    /// through the user database, so a private `HOME` would not do.
    #[track_caller]
    pub fn ssh_config(self, lines: &str) -> Undo {
        let path = format!("/home/{}/.ssh/config.d/{:05}", self.login, serial());
        self.put(&path, format!("{lines}\n"))
    }

    /// Makes a user whose login shell is `shell`: a path, or a name such as `zsh`.
    #[track_caller]
    pub fn user(self, shell: &str) -> User {
        let name = format!("guest{}", serial());
        // Each call has the account files to itself, until its shell exits.
        let lock =
            "until mkdir /etc/lock 2>/dev/null; do sleep 0.1; done; trap 'rmdir /etc/lock' EXIT";
        let script = format!(
            "{lock}; add_user {name} \"$(which {shell})\"
             cat /home/{}/.ssh/authorized_keys 2>/dev/null | append_ssh_file {name} authorized_keys",
            self.login
        );
        let undo = self.change(&script, &format!("{lock}; remove_user {name}"));
        User { home: format!("/home/{name}"), name, undo }
    }

    /// Starts another sshd, with `config` taking precedence over the host's own.
    #[track_caller]
    pub fn sshd(self, config: &str) -> Sshd {
        self.start_sshd(config, "Include /etc/ssh/sshd_config")
    }

    /// Starts another sshd with no more than `config`: there is no SFTP subsystem, for one.
    #[track_caller]
    pub fn bare_sshd(self, config: &str) -> Sshd {
        self.start_sshd(config, "UsePAM yes")
    }

    #[track_caller]
    fn start_sshd(self, config: &str, defaults: &str) -> Sshd {
        let port = 2200 + serial();
        let folder = format!("/var/log/sshd-{port}");
        // A file of its own keeps a `Match` block in `config` from swallowing the defaults.
        let script = format!(
            "mkdir {folder}; cd {folder}
             printf '%s\\n' {} >own
             printf '%s\\n' 'Include {folder}/own' 'LogLevel VERBOSE' '{defaults}' >config
             /usr/sbin/sshd -p {port} -f {folder}/config -o PidFile={folder}/pid -E {folder}/log ||
                 {{ cat log >&2; exit 1; }}",
            quote(config)
        );
        let stop = format!("kill $(cat {folder}/pid) || true; rm -rf {folder}");
        let undo = self.change(&script, &stop);
        wait_until("sshd listens", || self.exists(&format!("{folder}/pid")));
        Sshd { port, undo }
    }

    /// Silently drops all packets between this host and `peer`, until the result is dropped.
    /// [`crate::BUSYBOX`] has no firewall, so name it second.
    #[track_caller]
    pub fn cut(self, peer: Host) -> Undo {
        self.filter(peer, "drop")
    }

    /// Resets the connections between this host and `peer`, and refuses new ones until the result
    /// is dropped.
    #[track_caller]
    pub fn reset(self, peer: Host) -> Undo {
        self.root(&format!("ss -K -t dst \"$(address_of {})\"", peer.name));
        self.filter(peer, "meta l4proto tcp tcp flags & rst == 0 reject with tcp reset")
    }

    #[track_caller]
    fn filter(self, peer: Host, verdict: &str) -> Undo {
        let table = format!("cut{}", serial());
        let script = format!(
            "peer=$(address_of {})
             nft \"table ip {table} {{
                 chain arriving {{ type filter hook input priority 0; ip saddr $peer {verdict}; }}
                 chain leaving {{ type filter hook output priority 0; ip daddr $peer {verdict}; }}
             }}\"",
            peer.name
        );
        self.change(&script, &format!("nft delete table ip {table}"))
    }
}
