//! What the mount needs from its host besides one SFTP session.

use std::io;
use std::sync::LazyLock;

use futures::future::BoxFuture;
use rustix::process::{getegid, geteuid};

use crate::sftp::{Attrs, Opening};

static LOCAL_USER: LazyLock<(u32, u32)> =
    LazyLock::new(|| (geteuid().as_raw(), getegid().as_raw()));

pub trait Host: Send + Sync + 'static {
    fn identity(&self) -> BoxFuture<'_, io::Result<Identity>>;

    /// The absolute paths of some of the folders below `top`, in one round trip. Only a hint.
    fn folders(&self, top: Vec<u8>) -> BoxFuture<'_, Vec<Vec<u8>>>;

    /// Connects one more session on the same link, if nobody has to wait for that. Never a new login.
    fn spare_session(&self, opening: Opening) -> BoxFuture<'_, Option<()>>;
}

/// Who the SFTP server runs as.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
}

impl Identity {
    /// Whether the mode grants `wanted`, a mask of 4, 2 and 1. SFTP does not show ACLs.
    pub(crate) fn is_granted(&self, attrs: &Attrs, wanted: u32) -> bool {
        let granted = match self.uid {
            0 if attrs.is_dir() || attrs.mode & 0o111 != 0 => 0o7,
            0 => 0o6,
            uid if uid == attrs.uid => attrs.mode >> 6,
            _ if self.gid == attrs.gid || self.groups.contains(&attrs.gid) => attrs.mode >> 3,
            _ => attrs.mode,
        };
        granted & wanted == wanted
    }

    /// Maps an owner and group from remote to local, or back. The remote user's files must look
    /// like the local user's own, or git and vim refuse them. The two ids change places, so that no
    /// two owners look alike and a copy that keeps ownership keeps the right one.
    pub(crate) fn translate(&self, (uid, gid): (u32, u32)) -> (u32, u32) {
        let local = *LOCAL_USER;
        let swap = |id, a, b| {
            if id == a {
                b
            } else if id == b {
                a
            } else {
                id
            }
        };
        (swap(uid, self.uid, local.0), swap(gid, self.gid, local.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remote_and_local_users_change_places() {
        let remote = Identity { uid: 7001, gid: 7002, groups: vec![] };
        let shown = [(7001, 7002), *LOCAL_USER, (7003, 7003)].map(|owner| remote.translate(owner));
        assert_eq!(shown, [*LOCAL_USER, (7001, 7002), (7003, 7003)]);
    }

    #[test]
    fn one_class_of_the_mode_decides() {
        let user = Identity { uid: 5, gid: 5, groups: vec![9] };
        let file = |uid, gid| Attrs { uid, gid, mode: 0o100_064, ..Attrs::default() };
        assert!(!user.is_granted(&file(5, 9), 4));
        assert!(user.is_granted(&file(1, 9), 6));
        assert!(!user.is_granted(&file(1, 1), 6));
    }
}
