//! What a person, or their agent, does in a terminal.
//!
//! A step enters its write in the ledger before it begins, and acknowledges it only if Hopline did.

use std::fs;
use std::time::Duration;

use hopline_harness::{Pty, Running, poll_within, quote};
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use tempfile::TempDir;

use crate::evidence::{Failure, PREFIX};
use crate::person::{Person, Refusal};
use crate::report::Check;
use crate::route::{FOLDERS, Place, Route};

/// How long a background job runs before it writes.
pub const JOB_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Enter,
    Leave,
    Cd,
    Run,
    Type,
    Attach,
    Exec,
    Flood,
    Abandon,
    Job,
    Write,
    Read,
    CopyIn,
    CopyTree,
    CopyOut,
    MountWrite,
    MountRead,
    MountWalk,
}

impl Step {
    pub fn choose(person: &mut Person) -> Self {
        use Step::*;
        let depth = person.route.depth();
        let (remote, has_file) = (usize::from(depth > 0), usize::from(person.file.is_some()));
        let can_go_on = usize::from(!person.route.here().onward().is_empty());
        let weights = [
            (Enter, can_go_on * if depth == 0 { 30 } else { 6 }),
            (Leave, 2 * remote),
            (Cd, 2 * remote),
            (Run, 4),
            (Type, 3),
            (Attach, 1),
            (Exec, 4),
            (Flood, 1),
            (Abandon, 1),
            (Job, 2),
            (Write, 5),
            (Read, 2 * has_file),
            (CopyIn, 2),
            (CopyTree, 1),
            (CopyOut, 2 * has_file),
            (MountWrite, 3 * remote),
            (MountRead, 3 * remote * has_file),
            (MountWalk, remote),
        ];
        weights.choose_weighted(&mut person.random, |(_, weight)| *weight).expect("a step").0
    }

    /// Whether success shows that no earlier fault is still to be felt. Most steps use only the
    /// terminal or only the link, and the mount's SFTP server is its own.
    pub fn proves_the_route(self) -> bool {
        matches!(self, Self::Exec | Self::Write | Self::CopyIn | Self::Read)
    }

    pub fn take(self, person: &mut Person) -> Result<(), Refusal> {
        match self {
            Self::Enter => {
                let onward = person.route.here().onward();
                let (line, place) = onward.choose(&mut person.random).expect("a way on");
                person.go(line, person.route.then(place.clone()))
            }
            Self::Leave => person.go("exit 0", person.route.up_to(person.route.depth() - 1)),
            Self::Cd => {
                let folder = *FOLDERS.choose(&mut person.random).expect("a folder");
                let place = Place { folder: folder.into(), ..person.route.here().clone() };
                let route = person.route.up_to(person.route.depth() - 1).then(place);
                person.go(&format!("cd {}", quote(folder)), route)
            }
            Self::Run => person.script(|person, line| person.call(&["run", line]).map(drop)),
            Self::Type => person.script(|person, line| {
                let keys = format!("{line} && {}\\r", person.sum());
                person.call(&["term", "write", &person.terminal, &keys])?;
                person.await_sum()
            }),
            Self::Attach => person.attach(),
            Self::Exec => person.script(|person, line| person.call(&["exec", line]).map(drop)),
            Self::Flood => {
                let output = person.call(&["exec", "yes | head -c 2000000"])?;
                person.expect(output == b"y\n".repeat(1_000_000), "a job's output")
            }
            Self::Abandon => {
                let job = Running::start(&mut person.command(&["exec", "sleep 999 | cat"]), b"");
                std::thread::sleep(Duration::from_millis(person.random.random_range(0..300)));
                drop(job);
                Ok(())
            }
            Self::Job => person.job(),
            Self::Write => person.write(Failure::AllOrNothing, |person, name, content| {
                person.succeed(person.command(&["write", name]), content)
            }),
            Self::Read => person.read(|person, name| person.call(&["read", name])),
            Self::CopyIn => person.write(Failure::AllOrNothing, |person, name, content| {
                let local = Scratch::holding(content);
                person.call(&["cp", &format!("file://{}", local.file()), name])
            }),
            Self::CopyTree => person.copy_tree(),
            Self::CopyOut => person.read(|person, name| {
                let local = Scratch::holding(b"");
                person.call(&["cp", name, &format!("file://{}", local.file())])?;
                Ok(fs::read(local.file()).expect("a copy"))
            }),
            Self::MountWrite => person.write(Failure::Anything, |person, name, content| {
                person.on_mount(&format!("dd bs=64k of={name}"), content)
            }),
            Self::MountRead => {
                person.read(|person, name| person.on_mount(&format!("cat {name}"), b""))
            }
            Self::MountWalk => {
                let listing =
                    person.on_mount(r#"find "$mount/fleet" -type f -printf '%P\n'"#, b"")?;
                person.expect(String::from_utf8_lossy(&listing).contains("hosts/db.sh"), "a walk")
            }
        }
    }
}

impl Person<'_> {
    fn go(&mut self, line: &str, to: Route) -> Result<(), Refusal> {
        self.maybe = vec![to.clone()];
        self.call(&["run", line])?;
        self.arrive(to.clone());
        // Nowhere else will do now.
        self.maybe = vec![to];
        Ok(())
    }

    /// Has `run` carry out a line that appends to a new file, so that running it twice would show.
    fn script(
        &mut self,
        run: impl FnOnce(&mut Self, &str) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let name = self.new_name();
        // A shell can be killed between opening the file and writing to it.
        self.soak.ledger.lock().tried(&name, self.route.here(), b"once\n", Failure::Anything);
        run(self, &format!("echo once >>{name}"))?;
        self.soak.ledger.lock().acknowledged(&name);
        Ok(())
    }

    fn job(&mut self) -> Result<(), Refusal> {
        let mut id = String::new();
        self.script(|person, line| {
            let script = format!("sleep {}; {line}; echo over", JOB_TIME.as_secs());
            id = String::from_utf8_lossy(&person.call(&["job", "start", &script])?).trim().into();
            Ok(())
        })?;
        self.call(&["job", "wait", &id])?;
        self.expect(self.call(&["job", "logs", &id])? == b"over\n", "a job's log")?;
        self.call(&["job", "remove", &id]).map(drop)
    }

    /// At a keyboard, a command that is entered after a loss is meant for the shell that is left.
    fn attach(&mut self) -> Result<(), Refusal> {
        self.maybe = (0..=self.route.depth()).map(|depth| self.route.up_to(depth)).collect();
        self.serial += 1;
        let mut seat = Pty::spawn(self.command(&[]));
        let shows = |seat: &Pty, text: &str| {
            let screen = || Some(seat.text()).filter(|all| all.contains(text));
            poll_within(Duration::from_secs(30), || screen().ok_or_else(|| seat.screen())).map(drop)
        };
        shows(&seat, "[hopline]")?;
        seat.enter(&self.sum());
        shows(&seat, &self.answer())
    }

    /// A command whose output is not in its echo.
    fn sum(&self) -> String {
        format!("echo =$(({} + 1))=", self.serial)
    }

    fn answer(&self) -> String {
        format!("={}=", self.serial + 1)
    }

    fn await_sum(&self) -> Result<(), Refusal> {
        self.call(&["term", "wait", &self.terminal, "--regex", &self.answer()])?;
        self.call(&["term", "wait", &self.terminal]).map(drop)
    }

    /// Writes a new file, or over the last one.
    fn write(
        &mut self,
        failure: Failure,
        write: impl FnOnce(&Self, &str, &[u8]) -> Result<Vec<u8>, Refusal>,
    ) -> Result<(), Refusal> {
        let again = self.file.clone().filter(|_| self.random.random_bool(0.5));
        let (name, content) = (again.unwrap_or_else(|| self.new_name()), self.content());
        self.soak.ledger.lock().tried(&name, self.route.here(), &content, failure);
        write(self, &name, &content)?;
        self.soak.ledger.lock().acknowledged(&name);
        self.file = Some(name);
        Ok(())
    }

    fn read(
        &self,
        read: impl FnOnce(&Self, &str) -> Result<Vec<u8>, Refusal>,
    ) -> Result<(), Refusal> {
        let name = self.file.as_deref().expect("a file to read");
        let content = read(self, name)?;
        let is_right = self.soak.ledger.lock().allows(name, &content);
        self.expect(is_right, name)
    }

    fn copy_tree(&mut self) -> Result<(), Refusal> {
        let (top, local) = (self.new_name(), Scratch::holding(b""));
        fs::create_dir(local.0.path().join("below")).expect("a folder");
        let names = [Scratch::FILE, "below/a", "below/b"].map(|path| {
            let (name, content) = (format!("{top}/{path}"), self.content());
            fs::write(local.0.path().join(path), &content).expect("a file");
            self.soak.ledger.lock().tried(
                &name,
                self.route.here(),
                &content,
                Failure::AllOrNothing,
            );
            name
        });
        self.call(&["cp", "-r", &format!("file://{}", local.0.path().display()), &top])?;
        names.iter().for_each(|name| self.soak.ledger.lock().acknowledged(name));
        Ok(())
    }

    /// Runs a local program in the workspace's folder.
    fn on_mount(&self, line: &str, input: &[u8]) -> Result<Vec<u8>, Refusal> {
        let mount = self.mount.as_deref().ok_or("the workspace has no mount")?;
        let folder = quote(&self.route.here().folder);
        let mut command = self.hopline.program("sh");
        command.env("mount", mount).args(["-c", &format!(r#"cd "$mount"{folder} && exec {line}"#)]);
        self.succeed(command, input)
    }

    fn expect(&self, is_right: bool, what: &str) -> Result<(), Refusal> {
        if !is_right {
            self.fail(Check::Data, &format!("{what} came back wrong"));
        }
        Ok(())
    }

    fn new_name(&mut self) -> String {
        self.serial += 1;
        format!("{PREFIX}{}-{}-{:?}", self.terminal, self.serial, self.step)
    }

    /// Of up to 2 MiB, but mostly small.
    fn content(&mut self) -> Vec<u8> {
        let most = 1 << self.random.random_range(4..=21);
        let mut content = vec![0; self.random.random_range(most / 2..=most)];
        self.random.fill_bytes(&mut content);
        content
    }
}

/// A local folder with one file in it.
struct Scratch(TempDir);

impl Scratch {
    const FILE: &str = "file";

    fn holding(content: &[u8]) -> Self {
        let scratch = Self(tempfile::tempdir().expect("a folder"));
        fs::write(scratch.file(), content).expect("a file");
        scratch
    }

    fn file(&self) -> String {
        self.0.path().join(Self::FILE).display().to_string()
    }
}
