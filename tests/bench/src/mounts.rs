//! The peers' mounts. Each one is a new login with empty caches.

use std::path::{Path, PathBuf};

use hopline_harness::{APP, BASTION, LAPTOP, Running, memory, wait_until};

use crate::measure::program;
use crate::place::{FAST_CIPHER, INPUTS, Place};

const POINT: &str = "/var/tmp/bench/mount";
const TUNNEL_PORT: &str = "2022";

/// What a mount is tuned for.
#[derive(Clone, Copy)]
pub enum Load {
    SmallFiles,
    Bulk,
}

#[derive(Clone, Copy)]
pub enum Peer {
    Sshfs,
    TunedSshfs(Load),
    Rclone,
    TunedRclone,
}

impl Peer {
    /// All four, or only those that win such work.
    pub fn contenders(load: Load, quick: bool) -> Vec<Self> {
        match (quick, load) {
            (false, _) => {
                vec![Self::Sshfs, Self::TunedSshfs(load), Self::Rclone, Self::TunedRclone]
            }
            (true, Load::SmallFiles) => vec![Self::Sshfs],
            (true, Load::Bulk) => vec![Self::TunedSshfs(load), Self::TunedRclone],
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Sshfs => "sshfs",
            Self::TunedSshfs(_) => "sshfs tuned",
            Self::Rclone => "rclone",
            Self::TunedRclone => "rclone tuned",
        }
    }

    /// Mounts the remote `/`, as Hopline does.
    pub fn mount(self, place: &Place) -> Mount {
        std::fs::create_dir_all(POINT).expect("a mount point");
        let cipher = format!("Ciphers={FAST_CIPHER}");
        let (server, tunnel) = match self {
            Self::Sshfs => (sshfs(place, &[]), None),
            Self::TunedSshfs(Load::SmallFiles) => {
                (sshfs(place, &["-o", &cipher, "-s", "-o", "sshfs_sync"]), None)
            }
            Self::TunedSshfs(Load::Bulk) => (sshfs(place, &["-o", &cipher]), None),
            Self::Rclone => rclone(place, &[]),
            Self::TunedRclone => {
                rclone(place, &["--sftp-chunk-size=255k", "--sftp-disable-hashcheck"])
            }
        };
        let mount = Mount { server, _tunnel: tunnel };
        wait_until("the peer has mounted", || mount.inputs().exists());
        mount
    }
}

fn sshfs(place: &Place, options: &[&str]) -> Running {
    let remote = format!("{}:/", place.host.name);
    Running::start(program("sshfs", &["-f", &remote, POINT]).args(options), b"")
}

/// rclone has no ProxyJump, so past the first hop it goes through a port that `ssh` forwards.
fn rclone(place: &Place, options: &[&str]) -> (Running, Option<Running>) {
    let tunnel = (place.host != BASTION).then(|| {
        let forward = format!("{TUNNEL_PORT}:{}:22", place.host.name);
        let ssh = Running::start(&mut program("ssh", &["-N", "-L", &forward, APP.name]), b"");
        let listening = format!("ss -H -l -t -n sport = {TUNNEL_PORT}");
        wait_until("the tunnel listens", || !LAPTOP.root(&listening).is_empty());
        ssh
    });
    let (host, port) =
        if tunnel.is_some() { ("127.0.0.1", TUNNEL_PORT) } else { ("bastion", "22") };
    let remote = format!(
        ":sftp,host={host},port={port},user={},key_file=/home/dev/.ssh/id_ed25519:/",
        place.host.login
    );
    let mut command = program("rclone", &["mount", "--config=/dev/null", &remote, POINT]);
    (Running::start(command.args(options), b""), tunnel)
}

pub struct Mount {
    server: Running,
    _tunnel: Option<Running>,
}

impl Mount {
    pub fn inputs(&self) -> PathBuf {
        inputs_under(Path::new(POINT))
    }

    pub fn peak(&self) -> f64 {
        memory(self.server.pid(), "VmHWM")
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        LAPTOP.try_root(&format!("umount -l {POINT}"));
    }
}

/// The inputs' folder, on a mount of the remote `/`.
pub fn inputs_under(mount: &Path) -> PathBuf {
    mount.join(INPUTS.trim_start_matches('/'))
}
