//! One agent's use of one terminal: what its model has seen, and what it is to be told.

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;

use hopline_workspace::job::JobId;
use hopline_workspace::{ActiveStatus, Error, Status, printable};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{broadcast, mpsc};

use crate::approval::Step;
use crate::news::{self, News};
use crate::transcript::Transcripts;
use crate::{Agents, scrub};

/// After this many turns in a row that no person began, wake-ups start no more.
const MAX_WAKES: u32 = 5;
const MAX_UNTOLD: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SessionId(u32);

/// What an agent's interface is, and can do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Profile {
    /// For approvals and the audit log.
    pub name: String,
    /// It can put a waiting step to a person.
    #[serde(default)]
    pub asks: bool,
    /// It can start a turn. Otherwise news goes with the next result.
    #[serde(default)]
    pub wakes: bool,
    /// A command's output needs approval unless the person has shared it.
    #[serde(default)]
    pub private_history: bool,
    /// It scales an image down to what its model takes.
    #[serde(default)]
    pub scales_images: bool,
}

/// A status, and the words in which a model is told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sight {
    /// None if the terminal does not exist.
    pub status: Option<Status>,
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Notice {
    /// The status has changed. Sent at first, too.
    Sight(Box<Sight>),
    /// All of this session's steps that are now waiting.
    Steps(Vec<Step>),
    /// News for the model. `turn` is false while wake-ups are paused, and for what was `missed` while
    /// no session was open.
    Wake { text: String, turn: bool, missed: bool },
}

#[derive(Default)]
pub(crate) struct Memory {
    /// The workspace in which calls act, unless they name their own.
    pub seen: Option<ActiveStatus>,
    pub shared: HashSet<u64>,
    /// The background jobs whose end the model has yet to hear of.
    pub jobs: HashSet<JobId>,
    wakes: u32,
    /// The news for an agent that cannot be woken.
    pub untold: News<MAX_UNTOLD>,
}

pub struct Session {
    pub id: SessionId,
    pub terminal: String,
    pub profile: Profile,
    pub(crate) agents: Arc<Agents>,
    pub(crate) memory: Mutex<Memory>,
    pub(crate) transcripts: Mutex<Transcripts>,
    notices: mpsc::UnboundedSender<Notice>,
}

impl Session {
    /// The session lasts as long as the future runs, and sends its notices until then. `seen` is the
    /// workspace that the model has been told of already.
    pub async fn open(
        agents: &Arc<Agents>,
        terminal: String,
        profile: Profile,
        seen: Option<ActiveStatus>,
        notices: mpsc::UnboundedSender<Notice>,
    ) -> (Arc<Self>, impl Future<Output = ()> + use<>) {
        let profile = Profile { name: printable(&profile.name), ..profile };
        let (id, memory) =
            (SessionId(rand::random()), Mutex::new(Memory { seen, ..Memory::default() }));
        let transcripts = Mutex::default();
        let session = Arc::new(Self {
            id,
            terminal,
            profile,
            agents: agents.clone(),
            memory,
            transcripts,
            notices,
        });
        agents.register(&session);
        agents.live.catch_up(&session);
        let mut asker = session.profile.asks.then(|| agents.approvals.asker(Some(id)));
        let mut changes = agents.terminals.changes();
        let (_, mut ends) = agents.terminals.jobs().subscribe();
        let mut sight = session.sight().await;
        let this = session.clone();
        let watching = async move {
            this.notify(Notice::Sight(sight.clone().into()));
            loop {
                tokio::select! {
                    Ok(()) = changes.changed() => {
                        let now = this.sight().await;
                        if mem::replace(&mut sight, now.clone()) != now {
                            this.notify(Notice::Sight(now.into()));
                        }
                    }
                    Some(steps) = async { Some(asker.as_mut()?.next().await) } => {
                        this.notify(Notice::Steps(steps));
                    }
                    ended = ends.recv() => match ended {
                        Ok(job) if this.memory.lock().jobs.remove(&job.status.id) => {
                            this.wake(crate::tools::jobs::describe(&job));
                        }
                        Err(broadcast::error::RecvError::Closed) => return,
                        _ => {}
                    },
                }
            }
        };
        (session, watching)
    }

    /// The status, which the model is about to be shown. Calls are pinned to it from now on.
    pub async fn look(&self) -> Sight {
        let sight = self.sight().await;
        self.memory.lock().seen = sight.status.as_ref().map(|status| status.active.clone());
        sight
    }

    pub(crate) async fn status(&self) -> Result<Status, Error> {
        self.agents.terminals.status(&self.terminal).await
    }

    async fn sight(&self) -> Sight {
        match self.status().await {
            Ok(status) => Sight { text: describe(&status), status: Some(status) },
            Err(error) => Sight { status: None, text: format!("There is no workspace: {error}.") },
        }
    }

    /// The person has said something, so wake-ups may start turns again.
    pub fn person_spoke(&self) {
        self.memory.lock().wakes = 0;
    }

    /// The person has pointed the model at these commands of the history.
    pub fn share(&self, indexes: impl IntoIterator<Item = u64>) {
        self.memory.lock().shared.extend(indexes);
    }

    /// Tells the model of something that it did not just ask for. The text must be scrubbed.
    pub(crate) fn wake(&self, text: String) {
        self.tell(text, false);
    }

    /// News that was `missed` starts no turn: the conversation that asked for it may be over.
    pub(crate) fn tell(&self, text: String, missed: bool) {
        let (mut memory, text) = (self.memory.lock(), news::shortened(text));
        if self.profile.wakes {
            memory.wakes = memory.wakes.saturating_add(u32::from(!missed));
            self.notify(Notice::Wake { text, turn: !missed && memory.wakes <= MAX_WAKES, missed });
        } else {
            memory.untold.push(text);
        }
    }

    /// A call that is still in progress can keep a session that nobody listens to.
    pub(crate) fn is_open(&self) -> bool {
        !self.notices.is_closed()
    }

    pub(crate) fn notify(&self, notice: Notice) {
        // Nobody is listening once the session is ending.
        _ = self.notices.send(notice);
    }
}

/// It names no mount: a model is to use its tools, which keep it in the right place.
pub fn describe(Status { active, pending, foreground, .. }: &Status) -> String {
    let ActiveStatus { id, uri, user, host, route, .. } = active;
    let mut text =
        format!("The workspace (id {id}) is {uri}: tools act there, as {user} on {host}.");
    if route.len() > 1 {
        text += &format!(" Its route is {}.", route.join(" > "));
    }
    if let Some(reason) = &active.reason {
        text += &format!(
            " It is unavailable, and every tool is refused until the user reconnects: {reason}."
        );
    }
    if let Some(pending) = pending {
        let (uri, reason) = (&pending.uri, &pending.reason);
        text += &format!(" The user's terminal is in {uri}, where tools cannot act: {reason}.");
    }
    if let Some(command) = foreground {
        let command: String =
            printable(scrub(&String::from_utf8_lossy(command))).chars().take(200).collect();
        text += &format!(
            " The user's terminal is running `{command}`; tools do not act in whatever that has entered."
        );
    }
    text
}
