//! A terminal, followed.
//!
//! One task, the [`Driver`], owns all of a terminal's state: it turns output into markers, markers
//! into events for the state machine, and starts tasks for what takes time. Those tasks, and callers
//! through a [`Terminal`], reach it by posting closures to its mailbox.
//!
//! It waits for no host, program or viewer. It blocks only on local files: it saves the route
//! before anybody hears of it, and reads `/proc` for the job of a shell that has no hooks.

mod automation;
mod boot;
mod denial;
mod display;
mod driver;
mod echo;
mod enter;
mod feed;
mod keyboard;
mod leave;
mod leftovers;
mod level;
mod lines;
mod mend;
mod output;
mod processes;
mod program;
mod proof;
mod question;
mod reconnect;
mod run;
mod seat;
mod status;
mod tap;
mod typed;
mod wait;

use std::sync::Arc;
use std::time::Duration;

use hopline_route::{Environment, Link, PtyRequest, PtySize, TerminalModes};
use hopline_terminal::shell::{Shell, bootstrap};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio_util::task::TaskTracker;

pub use self::automation::{Activity, Snapshot, Summary};
pub use self::display::Viewer;
use self::driver::{Driver, Occupant};
pub use self::feed::{Feed, Standing, Stay};
use self::keyboard::Input;
pub use self::keyboard::Typist;
pub(crate) use self::leftovers::Leftovers;
pub use self::lines::changing_workspace;
pub use self::processes::Signal;
pub use self::program::Wanted;
pub use self::seat::Seat;
pub use self::status::{ActiveStatus, Availability, PendingStatus, Status, local_user};
pub use self::tap::Unread;
pub use self::wait::{Until, Waited};
use crate::machine::LevelId;
use crate::store::Trail;
use crate::terminals::Services;
use crate::{ByteString, Error, Expect, Workspace, printable};

/// How long a shell may take to reach a prompt before a caller is told that it has not.
const PATIENCE: Duration = Duration::from_secs(10);

/// How much input may wait for a program that is not reading.
const INPUT_CREDIT: usize = 1 << 20;

/// Set in a terminal's local shell, to its name.
pub const INSIDE: &str = "HOPLINE_INSIDE";

/// How to start a terminal's local shell: as its caller stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub cwd: ByteString,
    /// `SHELL` names the shell.
    pub env: Environment,
    pub umask: u32,
    pub size: PtySize,
    #[serde(default = "TerminalModes::utf8")]
    pub modes: TerminalModes,
}

impl Launch {
    /// For a terminal that takes its directory and environment from a workspace.
    pub fn bare() -> Self {
        let (cwd, env) = Default::default();
        Self {
            cwd,
            env,
            umask: 0o077,
            size: PtySize { rows: 40, cols: 120 },
            modes: TerminalModes::utf8(),
        }
    }
}

type Task = Box<dyn FnOnce(&mut Driver) + Send>;

#[derive(Clone)]
struct Mailbox(mpsc::UnboundedSender<Task>);

impl Mailbox {
    /// The task is dropped if the terminal has been stopped.
    fn post(&self, task: impl FnOnce(&mut Driver) + Send + 'static) {
        _ = self.0.send(Box::new(task));
    }

    /// The task is given the level's depth, and is dropped if the level has left.
    fn post_to(&self, level: LevelId, task: impl FnOnce(&mut Driver, usize) + Send + 'static) {
        self.post(move |driver| {
            if let Some(depth) = driver.depth(level) {
                task(driver, depth);
            }
        });
    }

    async fn call<T: Send + 'static>(
        &self,
        task: impl FnOnce(&mut Driver) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (answer, answered) = oneshot::channel();
        self.post(|driver| _ = answer.send(task(driver)));
        answered.await.map_err(|_| stopped())
    }
}

fn stopped() -> Error {
    Error::new(Error::NOT_FOUND, "the terminal has been stopped; start one with `hopline`")
}

#[derive(Clone)]
pub struct Terminal {
    mailbox: Mailbox,
    credit: Arc<Semaphore>,
    seats: Arc<Mutex<seat::Seats>>,
    /// It was started on a command, and has no workspace.
    pub(crate) is_program: bool,
    /// The local shell's status, once it has ended.
    exit: watch::Receiver<Option<u8>>,
    /// Work that must be over before a caller hears of what caused it: closing, unmounting, and
    /// dropping caches.
    pub(crate) chores: TaskTracker,
}

impl Terminal {
    /// With a `lost` trail, the terminal starts with that workspace Active and unavailable.
    pub(crate) async fn start(
        name: &str,
        mut launch: Launch,
        lost: Option<Trail>,
        services: Arc<Services>,
    ) -> Result<Self, Error> {
        let term = launch.env.get("TERM").filter(|term| !matches!(*term, b"" | b"dumb"));
        let term = printable(term.unwrap_or(b"xterm-256color"));
        launch.env.set(INSIDE, name);
        launch.env.set("HOPLINE_TERMINAL", name);
        let shell = Shell::default();
        let request = PtyRequest {
            term,
            size: launch.size,
            modes: launch.modes.clone(),
            env: launch.env.clone(),
            command: Some(bootstrap::restart(shell.nonce()).into()),
            cwd: Some(launch.cwd.to_vec()),
        };
        let pty = Link::local().pty(request.clone()).await.map_err(|error| {
            let cwd = printable(&launch.cwd);
            Error::new(Error::IO, format!("cannot start a shell in {cwd}: {error}"))
        })?;
        let (store, occupant) = (services.store.clone(), Occupant::Shell { lost });
        let terminal = Driver::start(name, &launch, request, shell, pty, occupant, services);
        let unclaimed = terminal.unclaimed();
        // The disk works while the shell starts.
        store.enrol(name).await;
        unclaimed.claim();
        Ok(terminal)
    }

    pub(crate) fn unclaimed(&self) -> Unclaimed {
        Unclaimed(Some(self.mailbox.clone()))
    }

    pub fn has_exited(&self) -> bool {
        self.exit_status().is_some() || self.mailbox.0.is_closed()
    }

    pub fn exit_status(&self) -> Option<u8> {
        *self.exit.borrow()
    }

    pub async fn status(&self) -> Result<Status, Error> {
        self.mailbox.call(|driver| driver.status()).await?
    }

    /// The Active Workspace, pinned for one operation, or the reason why there is none to use.
    pub async fn workspace(&self, expect: Expect) -> Result<Workspace, Error> {
        self.mailbox.call(|driver| driver.workspace(expect)).await?
    }

    /// Types into the terminal. Waits while too much earlier input is unread.
    pub async fn write(&self, bytes: &[u8], typist: Typist) {
        for chunk in bytes.chunks(INPUT_CREDIT) {
            let credit = self.credit.clone().acquire_many_owned(chunk.len() as u32).await.ok();
            let input = Input::new(chunk.to_vec(), credit);
            self.mailbox.post(move |driver| driver.input(input, typist));
        }
    }

    pub fn resize(&self, size: PtySize) {
        self.mailbox.post(move |driver| driver.resize(size));
    }

    /// Ends the shell and everything that the terminal has entered. Clearing up goes on.
    pub(crate) async fn hang_up(&self) {
        _ = self.mailbox.call(Driver::stop).await;
    }

    /// Hangs up, and waits until all is cleared up.
    pub(crate) async fn stop(&self) {
        self.hang_up().await;
        self.chores.wait().await;
    }

    /// Waits until the local shell's start-up files have run, or have plainly not failed.
    pub(crate) async fn started(&self) -> Result<(), Error> {
        let started = self.mailbox.call(|driver| driver.started.clone()).await?;
        _ = tokio::time::timeout(PATIENCE, started.cancelled()).await;
        let Some(status) = self.exit_status() else { return Ok(()) };
        let state = |driver: &mut Driver| (driver.display.screen.text(), driver.levels[0].pid);
        let (screen, pid) = self.mailbox.call(state).await?;
        // A command may well have finished already.
        if self.is_program && pid.is_some() {
            return Ok(());
        }
        let said = screen.lines().last().unwrap_or("it printed nothing");
        Err(Error::new(Error::IO, format!("the new shell exited with status {status}: {said}")))
    }
}

/// Stops a terminal that nobody knows yet, if its maker goes away first.
pub(crate) struct Unclaimed(Option<Mailbox>);

impl Unclaimed {
    pub fn claim(mut self) {
        self.0 = None;
    }
}

impl Drop for Unclaimed {
    fn drop(&mut self) {
        if let Some(mailbox) = &self.0 {
            mailbox.post(Driver::stop);
        }
    }
}
