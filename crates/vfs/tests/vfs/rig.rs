//! A real mount of this machine, with one scratch folder that can be seen from both sides.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};
use std::{fs, io};

use futures::FutureExt;
use futures::future::BoxFuture;
use hopline_vfs::sftp::Opening;
use hopline_vfs::{Host, Identity, Mount};
use rustix::io::Errno;
use rustix::process::{getegid, geteuid};
use tempfile::{TempDir, tempdir};
use tokio::runtime::Runtime;

use crate::server::{Wire, bytes};

pub struct Rig {
    pub mount: Mount,
    pub wire: Arc<Wire>,
    /// Carries the spare sessions.
    pub spare: Arc<Wire>,
    /// The scratch folder as the host has it, and through the mount.
    pub host: PathBuf,
    pub near: PathBuf,
    pub runtime: Runtime,
    _scratch: TempDir,
}

struct ThisMachine(Arc<Wire>);

impl Host for ThisMachine {
    fn identity(&self) -> BoxFuture<'_, io::Result<Identity>> {
        let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
        async move { Ok(Identity { uid, gid, groups: vec![] }) }.boxed()
    }

    fn folders(&self, _: Vec<u8>) -> BoxFuture<'_, Vec<Vec<u8>>> {
        async { vec![] }.boxed()
    }

    fn spare_session(&self, opening: Opening) -> BoxFuture<'_, Option<()>> {
        async { (!self.0.cut.is_cancelled()).then(|| self.0.serve(opening)) }.boxed()
    }
}

impl Rig {
    pub fn new() -> Self {
        Self::over(Wire::default())
    }

    pub fn distant() -> Self {
        Self::over(Wire { delay: Duration::from_millis(40), ..Wire::default() })
    }

    pub fn over(wire: Wire) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()
            .unwrap();
        let spare = Arc::new(Wire { delay: wire.delay, ..Wire::default() });
        let (wire, scratch) = (Arc::new(wire), TempDir::with_prefix("scratch").unwrap());
        let host = scratch.path().canonicalize().unwrap().join("files");
        fs::create_dir(&host).unwrap();
        // Not below the scratch folder, which is removed recursively.
        let point = tempdir().unwrap().keep().join("mount");
        let mount = runtime.block_on(Mount::start(&point)).unwrap();
        runtime.block_on(async { mount.connect(wire.connect(), ThisMachine(spare.clone())) });
        let near = mount.path().join(host.strip_prefix("/").unwrap());
        Self { mount, wire, spare, host, near, runtime, _scratch: scratch }
    }

    pub fn invalidate(&self) {
        self.runtime.block_on(self.mount.invalidate());
    }

    pub fn resume(&mut self) {
        let _runtime = self.runtime.enter();
        self.wire = Arc::default();
        self.mount.connect(self.wire.connect(), ThisMachine(self.spare.clone()));
    }

    /// Runs a script in the scratch folder on the host, as a job would.
    pub fn job(&self, script: &str) -> String {
        let output = sh(&self.host, script);
        self.invalidate();
        output
    }

    /// Runs a script in the scratch folder through the mount.
    pub fn sh(&self, script: &str) -> String {
        sh(&self.near, script)
    }

    /// A busy machine can only add round trips, so the best of a few cold runs counts.
    pub fn assert_round_trips(&self, most: usize, work: impl Fn()) {
        let mut counts = Vec::new();
        while counts.len() < 8 && counts.last().is_none_or(|count| *count > most) {
            self.invalidate();
            let before = self.wire.round_trips.load(SeqCst);
            work();
            counts.push(self.wire.round_trips.load(SeqCst) - before);
        }
        eprintln!("round trips: {counts:?}");
        assert!(counts.last() <= Some(&most), "more than {most} round trips");
    }

    /// How many requests of this kind named `path` or something below it.
    pub fn asked(&self, kind: u8, path: impl AsRef<Path>) -> usize {
        let path = bytes(self.host.join(path));
        let heard = self.wire.heard.borrow();
        heard.iter().filter(|request| request[0] == kind && request[9..].starts_with(&path)).count()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.runtime.block_on(self.mount.unmount());
        self.mount.path().parent().map(fs::remove_dir);
    }
}

pub fn sh(folder: &Path, script: &str) -> String {
    let output = Command::new("sh")
        .args(["-ec", &format!("cd \"$0\"; {script}")])
        .arg(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

pub fn errno<T>(result: io::Result<T>) -> Option<Errno> {
    Errno::from_io_error(&result.err()?)
}

/// For what the kernel or another process does with no event that could be waited for.
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(30), "it never came true");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Bytes that are not the same at any two offsets a whole number of blocks apart.
pub fn pattern(length: usize) -> Vec<u8> {
    let cycle: Vec<u8> = (0..65_521_u32).map(|index| (index ^ index >> 8) as u8).collect();
    let mut bytes = cycle.repeat(length.div_ceil(cycle.len()));
    bytes.truncate(length);
    bytes
}
