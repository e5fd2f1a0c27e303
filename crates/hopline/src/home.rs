//! Where the socket, the data and the mounts are.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use hopline_workspace::Error;

#[derive(Clone, Debug)]
pub struct Home {
    /// The socket and the mounts.
    pub run: PathBuf,
    /// History, routes and the log.
    pub data: PathBuf,
    /// The config file, which need not exist.
    pub config: PathBuf,
}

impl Home {
    /// `root` holds everything. Without one, the folders follow XDG.
    pub fn find(root: Option<PathBuf>) -> Result<Self, Error> {
        if let Some(root) = root {
            let root = std::path::absolute(root)?;
            return Ok(Self {
                run: root.join("run"),
                data: root.join("data"),
                config: root.join("config.toml"),
            });
        }
        let absolute =
            |name| std::env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
        // Never under the home folder, where a backup or an `rm -r` would walk into a mount.
        let run = match absolute("XDG_RUNTIME_DIR").filter(|folder| is_ours(folder)) {
            Some(folder) => folder.join("hopline"),
            None => format!("/tmp/hopline-{}", uid()).into(),
        };
        let folder = |variable, default| {
            let folder = absolute(variable).or_else(|| Some(std::env::home_dir()?.join(default)));
            let homeless = || Error::new(Error::IO, "there is no home folder; set HOPLINE_HOME");
            folder.map(|folder| folder.join("hopline")).ok_or_else(homeless)
        };
        let config = folder("XDG_CONFIG_HOME", ".config")?.join("config.toml");
        Ok(Self { run, data: folder("XDG_DATA_HOME", ".local/share")?, config })
    }

    /// Makes the folders, private to this user.
    pub fn prepare(&self) -> Result<(), Error> {
        for folder in [&self.run, &self.data, &self.mounts()] {
            make_private(folder).map_err(|error| Error::at(folder, error))?;
        }
        Ok(())
    }

    pub fn socket(&self) -> PathBuf {
        self.run.join("daemon.sock")
    }

    /// A link to the socket of the daemon that owns the data. It leads there from a login that has
    /// another `XDG_RUNTIME_DIR`, or none.
    pub fn signpost(&self) -> PathBuf {
        self.data.join("daemon.link")
    }

    pub fn mounts(&self) -> PathBuf {
        self.run.join("mounts")
    }

    pub fn log(&self) -> PathBuf {
        self.data.join("daemon.log")
    }

    /// A file in the data folder whose lock stands for something.
    pub fn lock_file(&self, name: &str) -> Result<File, Error> {
        let path = self.data.join(name);
        let mut options = File::options();
        options.read(true).write(true).create(true).mode(0o600);
        options.open(&path).map_err(|error| Error::at(&path, error))
    }
}

pub fn uid() -> u32 {
    rustix::process::geteuid().as_raw()
}

fn is_ours(folder: &Path) -> bool {
    fs::symlink_metadata(folder).is_ok_and(|found| found.is_dir() && found.uid() == uid())
}

fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    if !is_ours(folder) {
        return Err(io::Error::other(
            "it is a link, or another user's; remove it, or set HOPLINE_HOME",
        ));
    }
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))
}
