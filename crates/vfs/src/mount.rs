//! The life of a mount point: made, served, and removed again whatever happens to the daemon.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{fs, io};

use fuser::{Config, MountOption, Session};
use parking_lot::Mutex;
use tokio::process::Child;

use crate::fs::Fs;
use crate::fuse::Adapter;
use crate::{Host, Sftp};

#[derive(Debug, thiserror::Error)]
pub enum MountError {
    #[error("FUSE is not available: {cause}; {remedy}")]
    NoFuse { cause: String, remedy: &'static str },
    #[error("cannot mount at {}: {}", path.display(), cause.to_string().trim_end())]
    Failed { path: PathBuf, cause: io::Error },
}

/// One host's `/`, as one user, in a local folder that only the local user can enter.
/// Dropping it unmounts without waiting.
pub struct Mount {
    path: PathBuf,
    fs: Arc<Fs>,
    /// Unmounts when its input closes.
    watchdog: Mutex<Option<Child>>,
}

impl Mount {
    /// Makes the folder `point` and mounts there. Nothing is served before [`Self::connect`].
    pub async fn start(point: &Path) -> Result<Self, MountError> {
        // Starting a process would hold up the tasks that share this thread. And if this future is
        // dropped, the watchdog must still not finish before the mount is made.
        let path = point.to_owned();
        let started = tokio::task::spawn_blocking(move || Self::make(&path)).await;
        started.map_err(|error| MountError::Failed { path: point.into(), cause: error.into() })?
    }

    fn make(point: &Path) -> Result<Self, MountError> {
        check_fuse()?;
        let failed = |cause| MountError::Failed { path: point.into(), cause };
        fs::DirBuilder::new().recursive(true).mode(0o700).create(point).map_err(failed)?;
        let path = point.canonicalize().map_err(failed)?;
        let watchdog = tokio::process::Command::from(unmount_command(&path))
            .stdin(Stdio::piped())
            .spawn()
            .map_err(failed)?;
        let fs = Fs::start(path.as_os_str().as_bytes().to_vec());
        let mount = Self { path, fs, watchdog: Mutex::new(Some(watchdog)) };
        if let Err(cause) = mount.serve() {
            tokio::runtime::Handle::current().block_on(mount.unmount());
            return Err(failed(cause));
        }
        Ok(mount)
    }

    fn serve(&self) -> io::Result<()> {
        let mut config = Config::default();
        config.mount_options = vec![
            MountOption::FSName("hopline".into()),
            MountOption::Subtype("hopline".into()),
            MountOption::NoSuid,
            MountOption::NoDev,
            MountOption::NoExec,
        ];
        let session = Session::new(Adapter::new(self.fs.clone()), &self.path, &config)?;
        self.fs.notify_through(session.notifier());
        std::thread::Builder::new().name("fuse".into()).spawn(move || {
            if let Err(error) = session.run() {
                tracing::warn!(%error, "the mount stopped");
            }
        })?;
        Ok(())
    }

    /// The local path of the remote `/`.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Call when something may have changed the host's files. On return, neither this process nor
    /// the kernel serves anything older. Returns at once unless the mount was just in use.
    pub async fn invalidate(&self) {
        self.fs.invalidate().await;
    }

    /// Serves what `sftp` leads to. After a lost link, that must be the same user on the same host:
    /// files that were open stay broken, and folders that processes stand in work again.
    pub fn connect(&self, sftp: Sftp, host: impl Host) {
        self.fs.connect(sftp, Arc::new(host));
    }

    /// Removes the mount and its folder. A process that is still inside gets errors from now on.
    pub async fn unmount(&self) {
        self.fs.disconnect();
        let watchdog = self.watchdog.lock().take();
        // Waiting closes its input.
        if let Some(mut watchdog) = watchdog
            && !watchdog.wait().await.is_ok_and(|status| status.success())
        {
            tracing::warn!(path = %self.path.display(), "the mount point could not be removed");
        }
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        self.fs.disconnect();
    }
}

/// Removes the dead mounts and empty mount points directly in `folder`, which a crash left.
/// Live mounts and folders with files in them are left alone. Blocks.
pub fn reclaim(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if fs::remove_dir(&path).is_err()
            && fs::metadata(&path).is_err_and(|error| error.kind() == io::ErrorKind::NotConnected)
            && !unmount_command(&path).stdin(Stdio::null()).status().is_ok_and(|s| s.success())
        {
            tracing::warn!(path = %path.display(), "a stale mount could not be removed");
        }
    }
}

/// Whether this user can mount, and if not, how to mend that.
pub fn check_fuse() -> Result<(), MountError> {
    let missing = |cause: String, remedy| Err(MountError::NoFuse { cause, remedy });
    if cfg!(target_os = "macos") {
        // Without that, a program could read old content, and write it back over the new.
        let cause = "macFUSE cannot be told to drop what it has cached";
        return missing(cause.into(), "everything but the mount works without it");
    }
    if let Err(error) = fs::File::options().read(true).write(true).open("/dev/fuse") {
        let remedy = match error.kind() {
            io::ErrorKind::NotFound => {
                "run `sudo modprobe fuse`, or give a container `--device /dev/fuse`"
            }
            _ => "it should have mode 666, which the fuse3 package sets",
        };
        return missing(format!("/dev/fuse: {error}"), remedy);
    }
    let search = std::env::var_os("PATH").unwrap_or_default();
    let has_helper = std::env::split_paths(&search)
        .chain(["/bin".into()])
        .any(|folder| ["fusermount3", "fusermount"].iter().any(|name| folder.join(name).exists()));
    if has_helper || rustix::process::geteuid().is_root() {
        return Ok(());
    }
    missing("fusermount3 is not installed".into(), "install the fuse3 package")
}

fn unmount_command(point: &Path) -> Command {
    let mut path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin".into());
    path.push(":/usr/bin:/bin:/sbin");
    let mut command = Command::new("/bin/sh");
    command.args(["-c", include_str!("unmount.sh"), "hopline-unmount"]).arg(point);
    command.env("PATH", path).current_dir("/").stdout(Stdio::null()).stderr(Stdio::null());
    // A signal to the daemon's whole group must not take it too.
    command.process_group(0);
    command
}
