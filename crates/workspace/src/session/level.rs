//! One shell of the route, with what the daemon holds for it.

use std::sync::Arc;
use std::time::Instant;

use hopline_route::{
    Environment, Escape, Link, LinkKind, PtyEvent, PtyInput, PtyOutput, TerminalModes,
};
use hopline_terminal::history::Recording;
use hopline_terminal::marker::Scanner;
use hopline_terminal::shell::Shell;
use hopline_vfs::Mount;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::boot::Arrival;
use super::echo::Keys;
use super::keyboard::Input;
use super::mend::Mending;
use crate::machine::LevelId;
use crate::store::Step;

/// Room for the longest line of `run`, with every byte escaped.
const MAX_UNREAD_ANSWERS: usize = 8 << 20;

pub(super) struct Level {
    pub id: LevelId,
    pub shell: Shell,
    /// The local shell and in-process hops have a terminal of their own. A switch or a delegated
    /// hop runs on that of the level below.
    pub channel: Option<Channel>,
    /// The `~.` filter of an in-process hop.
    pub escape: Option<Escape>,
    /// A delegated hop's `ssh` acts on `~.` itself. This only looks on, and tells whether the last
    /// keys were that.
    pub onlooker: Option<(Escape, bool)>,
    /// A hop made with `ssh -q`.
    pub quiet: bool,
    /// The terminal's modes when this shell last called `ssh`.
    pub modes: Option<TerminalModes>,
    /// Whether the state machine knows of it. Until then `sudo` may still be asking its password.
    pub entered: bool,
    /// What was printed until then.
    pub overheard: Vec<u8>,
    pub arrival: Arrival,
    pub link: LinkState,
    pub env: Arc<Environment>,
    pub umask: u32,
    /// It is a remote root's, or a switched user's.
    pub privileged: bool,
    /// The shell's process, on its own host.
    pub pid: Option<u32>,
    pub mount: Option<Arc<Mount>>,
    /// How it was reached. The local shell has none.
    pub step: Option<Step>,
    /// Whether it is on the route of the Active Workspace, or of the one being reconnected.
    pub on_trail: bool,
    pub recording: Option<Recording>,
    /// The line editor has the terminal, so a key is neither echoed nor lost.
    pub ready: bool,
    /// When the shell itself last said so, at its present prompt.
    pub said_ready: Option<Instant>,
    pub keys: Keys,
    pub mending: Mending,
    /// The level above has just left, and this one's prompt is expected.
    pub returning: bool,
    /// What it hands back next was typed for a shell that is gone, or never came.
    pub forfeits_ahead: bool,
    /// The work on this shell's `ssh` call, until that is answered or has a level.
    pub transition: Option<AbortOnDropHandle<()>>,
    /// Shells above this one that were suspended. `fg` brings one back, unfollowed.
    pub suspended: Vec<Shell>,
    /// These end with the level.
    pub tasks: JoinSet<()>,
}

pub(super) enum LinkState {
    /// With the call, if any, that this level's shell made meanwhile.
    Awaited(Option<Vec<Vec<u8>>>),
    Made(Link),
    Failed,
}

impl Level {
    pub fn new(id: LevelId, shell: Shell, arrival: Arrival, step: Option<Step>) -> Self {
        Self {
            id,
            shell,
            channel: None,
            escape: None,
            onlooker: None,
            quiet: false,
            modes: None,
            entered: false,
            overheard: Vec::new(),
            arrival,
            link: LinkState::Awaited(None),
            env: Arc::default(),
            umask: 0o022,
            privileged: false,
            pid: None,
            mount: None,
            step,
            on_trail: false,
            recording: None,
            ready: false,
            said_ready: None,
            keys: Keys::default(),
            mending: Mending::default(),
            returning: false,
            forfeits_ahead: false,
            transition: None,
            suspended: Vec::new(),
            tasks: JoinSet::new(),
        }
    }

    pub fn is(&self, kind: LinkKind) -> bool {
        self.step.as_ref().map_or(LinkKind::Local, |step| step.stop.kind) == kind
    }

    /// `user@host`
    pub fn name(&self) -> String {
        self.step.as_ref().map(|step| step.stop.to_string()).unwrap_or_default()
    }

    /// The shells whose markers count for this level.
    pub fn shells(&self) -> impl Iterator<Item = &Shell> {
        [&self.shell].into_iter().chain(&self.arrival.successor).chain(&self.suspended)
    }

    pub fn link(&self) -> Option<&Link> {
        match &self.link {
            LinkState::Made(link) => Some(link),
            _ => None,
        }
    }

    pub fn live_link(&self) -> Option<&Link> {
        self.link().filter(|link| link.loss().is_none())
    }

    /// Whether the hooks of this shell, and not those of the one below, describe the foreground.
    pub fn is_hooked(&self) -> bool {
        !self.shell.is_starting() && !self.shell.is_unhooked()
    }
}

/// A terminal on some host. Dropping this hangs it up.
pub(super) struct Channel {
    pub pty: PtyInput,
    pub scanner: Scanner,
    queue: mpsc::UnboundedSender<Input>,
    answers: Arc<Semaphore>,
    _pumps: [AbortOnDropHandle<()>; 2],
}

impl Channel {
    pub fn new(
        level: LevelId,
        (pty, mut output): (PtyInput, PtyOutput),
        events: mpsc::Sender<(LevelId, PtyEvent)>,
    ) -> Self {
        let (queue, mut queued) = mpsc::unbounded_channel::<Input>();
        let writer = pty.clone();
        let writing = tokio::spawn(async move {
            while let Some(input) = queued.recv().await {
                // The output tells when the terminal has ended.
                _ = writer.write(&input.bytes).await;
            }
        });
        let reading = tokio::spawn(async move {
            loop {
                let event = output.next().await;
                let ended = matches!(event, PtyEvent::Ended(_));
                if events.send((level, event)).await.is_err() || ended {
                    return;
                }
            }
        });
        let _pumps = [writing, reading].map(AbortOnDropHandle::new);
        Self {
            pty,
            scanner: Scanner::default(),
            queue,
            answers: Arc::new(Semaphore::new(MAX_UNREAD_ANSWERS)),
            _pumps,
        }
    }

    /// Input with no credit is an answer to the host. One that asks and never reads gets no more.
    pub fn send(&self, mut input: Input) {
        if input.credit.is_none() {
            let cost = u32::try_from(input.bytes.len() + size_of::<Input>()).unwrap_or(u32::MAX);
            let Ok(credit) = self.answers.clone().try_acquire_many_owned(cost) else { return };
            input.credit = Some(credit);
        }
        _ = self.queue.send(input);
    }
}
