//! Seeded random operations on the mount, mixed with changes on the host, against a local folder.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::rig::{Rig, errno, pattern};

#[derive(Clone, Copy, Debug)]
enum Kind {
    Write,
    Append,
    Truncate,
    Read,
    Stat,
    List,
    Mkdir,
    Rmdir,
    Unlink,
    Rename,
    Symlink,
    Chmod,
    Open,
    WriteOpen,
    ReadOpen,
    TruncateOpen,
}

#[rustfmt::skip]
const KINDS: [Kind; 20] = {
    use Kind::*;
    [Write, Write, Append, Truncate, Read, Read, Stat, List, Mkdir, Mkdir, Rmdir, Unlink, Rename,
     Rename, Symlink, Chmod, Open, WriteOpen, ReadOpen, TruncateOpen]
};

#[derive(Debug)]
struct Step {
    kind: Kind,
    on_host: bool,
    path: PathBuf,
    other: PathBuf,
    offset: u64,
    length: usize,
    slot: usize,
}

impl Step {
    fn random(rng: &mut StdRng) -> Self {
        let mut path = || {
            let depth = *[1, 1, 2, 2, 3].choose(rng).unwrap();
            (0..depth).map(|_| *["a", "b", "c"].choose(rng).unwrap()).collect::<PathBuf>()
        };
        let (path, other, kind) = (path(), path(), *KINDS.choose(rng).unwrap());
        let scale = *[10, 5000, 700_000].choose(rng).unwrap();
        // A name that the host gives to a file which is open here is a second name for it, and
        // SFTP cannot show that the two are one.
        let may_be_on_host = !matches!(
            kind,
            Kind::Rename | Kind::Open | Kind::WriteOpen | Kind::ReadOpen | Kind::TruncateOpen
        );
        Self {
            kind,
            on_host: may_be_on_host && rng.random_ratio(1, 6),
            path,
            other,
            offset: rng.random_range(0..scale) as u64,
            length: rng.random_range(1..scale),
            slot: rng.random_range(0..3),
        }
    }

    /// What the step saw.
    fn apply(&self, root: &Path, open: &mut [Option<File>; 3], data: &[u8]) -> io::Result<Vec<u8>> {
        let (path, data) = (root.join(&self.path), &data[self.offset as usize..][..self.length]);
        let writing = || File::options().read(true).write(true).open(&path);
        match (self.kind, &open[self.slot]) {
            (Kind::Write, _) => fs::write(path, data)?,
            (Kind::Append, _) => File::options().append(true).open(path)?.write_all(data)?,
            (Kind::Truncate, _) => writing()?.set_len(self.offset)?,
            (Kind::Read, _) => return fs::read(path),
            (Kind::Stat, _) => return Ok(describe(&path)?.into()),
            (Kind::List, _) => return Ok(format!("{:?}", names(&path)?).into()),
            (Kind::Mkdir, _) => fs::create_dir(path)?,
            (Kind::Rmdir, _) => fs::remove_dir(path)?,
            (Kind::Unlink, _) => fs::remove_file(path)?,
            (Kind::Rename, _) => fs::rename(path, root.join(&self.other))?,
            (Kind::Symlink, _) => symlink(&self.other, path)?,
            (Kind::Chmod, _) => fs::set_permissions(
                path,
                Permissions::from_mode(0o700 | self.offset as u32 & 0o77),
            )?,
            (Kind::Open, _) => open[self.slot] = Some(writing()?),
            (Kind::WriteOpen, Some(file)) => {
                file.write_all_at(data, self.offset)?;
                // Closing a duplicate waits for the server, before the host is used directly.
                file.try_clone()?;
            }
            (Kind::TruncateOpen, Some(file)) => file.set_len(self.offset)?,
            (Kind::ReadOpen, Some(file)) => {
                let mut all = vec![0; file.metadata()?.len() as usize];
                file.read_exact_at(&mut all, 0)?;
                return Ok(all);
            }
            (Kind::WriteOpen | Kind::TruncateOpen | Kind::ReadOpen, None) => {}
        }
        Ok(vec![])
    }
}

fn describe(path: &Path) -> io::Result<String> {
    let metadata = path.symlink_metadata()?;
    let size = if metadata.is_dir() { 0 } else { metadata.len() };
    Ok(format!("{:o} {size} {:?}", metadata.mode(), path.read_link().ok()))
}

fn names(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().into()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

fn assert_same(actual: &Path, expected: &Path) {
    assert_eq!(names(actual).unwrap(), names(expected).unwrap(), "{actual:?}");
    for name in names(expected).unwrap() {
        let (actual, expected) = (actual.join(&name), expected.join(&name));
        assert_eq!(describe(&actual).unwrap(), describe(&expected).unwrap(), "{actual:?}");
        match expected.symlink_metadata().unwrap() {
            kind if kind.is_dir() => assert_same(&actual, &expected),
            kind if kind.is_file() => {
                assert!(fs::read(&actual).unwrap() == fs::read(expected).unwrap(), "{actual:?}")
            }
            _ => {}
        }
    }
}

#[test]
fn random_operations_match_a_local_folder() {
    let seeds = std::env::var("HOPLINE_TEST_SEEDS").map_or(6, |count| count.parse().unwrap());
    let data = pattern(1_400_000);
    for seed in 0..seeds {
        let (rig, model, mut rng) =
            (Rig::new(), tempfile::tempdir().unwrap(), StdRng::seed_from_u64(seed));
        let (mut open_here, mut open_in_model) = Default::default();
        for index in 0..500 {
            let step = Step::random(&mut rng);
            let root = if step.on_host { &rig.host } else { &rig.near };
            let actual = step.apply(root, &mut open_here, &data);
            if step.on_host {
                rig.invalidate();
            }
            let context = format!("seed {seed}, step {index}: {step:?}");
            match (actual, step.apply(model.path(), &mut open_in_model, &data)) {
                (Ok(actual), Ok(expected)) => assert!(actual == expected, "{context}"),
                (actual, expected) => assert_eq!(errno(actual), errno(expected), "{context}"),
            }
        }
        assert_same(&rig.near, model.path());
        assert_same(&rig.host, model.path());
    }
}

/// Each worker has names of its own, so it must always find what it left there.
#[test]
fn workers_in_one_folder_see_their_own_changes_through_walks_and_invalidations() {
    let (rig, data) = (Rig::new(), pattern(400_000));
    let work = |worker: u64| {
        let mut rng = StdRng::seed_from_u64(worker);
        let (draft, path) =
            (rig.near.join(format!("{worker}.new")), rig.near.join(worker.to_string()));
        for _ in 0..150 {
            let data = &data[rng.random_range(0..99)..][..rng.random_range(0..300_000)];
            let (head, tail) = data.split_at(data.len() / 2);
            let mut file = File::create_new(&draft).unwrap();
            file.write_all(head).unwrap();
            let ino = file.metadata().unwrap().ino();
            fs::rename(&draft, &path).unwrap();
            file.write_all(tail).unwrap();
            let metadata = path.metadata().unwrap();
            assert_eq!((metadata.ino(), metadata.len()), (ino, data.len() as u64));
            drop(file);
            assert!(fs::read(&path).unwrap() == data && !draft.exists());
        }
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..4).map(|worker| scope.spawn(move || work(worker))).collect();
        while !workers.iter().all(|worker| worker.is_finished()) {
            for name in names(&rig.near).unwrap() {
                fs::read(rig.near.join(name)).ok();
            }
            rig.invalidate();
        }
    });
}
