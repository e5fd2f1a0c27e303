//! Operations for agents' interfaces, and for the people who supervise them.

use hopline_agent::approval::Decision;
use hopline_agent::audit::Record;
use hopline_agent::tools::{self, Definition};
use hopline_agent::{Profile, Reply, Session, SessionId, Sight};
use hopline_workspace::risk::{self, Verdict};
use hopline_workspace::{ActiveStatus, ByteString, Error, Launch};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc;

use super::{Operation, default_terminal};
use crate::daemon::{Call, Daemon};
use crate::wire::Stream;

/// How many chunks of a tool's progress may wait. More are dropped: the result has them.
const PROGRESS_QUEUE: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct Tools {}

impl Operation for Tools {
    const METHOD: &str = "agent.tools";
    type Reply = Vec<Definition>;

    async fn serve(self, _: &Daemon, _: Call) -> Result<Vec<Definition>, Error> {
        Ok(tools::definitions())
    }
}

/// A session lasts as long as this call. Its first event is [`Opened`], and the rest are notices.
#[derive(Serialize, Deserialize)]
pub struct Open {
    #[serde(default = "default_terminal")]
    pub terminal: String,
    #[serde(flatten)]
    pub profile: Profile,
    /// The workspace that the model has been told of already.
    pub seen: Option<ActiveStatus>,
    /// Starts a terminal of the session's own, which ends with it.
    pub launch: Option<Launch>,
}

#[derive(Serialize, Deserialize)]
pub struct Opened {
    pub session: SessionId,
}

impl Operation for Open {
    const METHOD: &str = "agent.open";
    type Reply = ();

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<(), Error> {
        let mut _lease = None;
        if let Some(launch) = self.launch {
            _lease = Some(daemon.terminals.lease(&self.terminal, launch).await?);
        }
        let (notices, mut noticed) = mpsc::unbounded_channel();
        let (session, watching) =
            Session::open(&daemon.agents, self.terminal, self.profile, self.seen, notices).await;
        call.output.event(&Opened { session: session.id }).await?;
        let telling = async {
            while let Some(notice) = noticed.recv().await {
                call.output.event(&notice).await?;
            }
            Ok(())
        };
        tokio::select! {
            () = watching => Ok(()),
            told = telling => told,
        }
    }
}

/// The status, for an interface that is about to show it to its model. Later calls are pinned to it.
#[derive(Serialize, Deserialize)]
pub struct Look {
    pub session: SessionId,
}

impl Operation for Look {
    const METHOD: &str = "agent.look";
    type Reply = Sight;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Sight, Error> {
        Ok(daemon.agents.session(self.session)?.look().await)
    }
}

/// The person has said something, and has perhaps pointed at commands of the history.
#[derive(Serialize, Deserialize)]
pub struct Spoke {
    pub session: SessionId,
    #[serde(default)]
    pub shared: Vec<u64>,
}

impl Operation for Spoke {
    const METHOD: &str = "agent.spoke";
    type Reply = ();

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<(), Error> {
        let session = daemon.agents.session(self.session)?;
        session.person_spoke();
        session.share(self.shared);
        Ok(())
    }
}

/// Sends a command's output as it comes, for a person. Only the reply is for the model.
#[derive(Serialize, Deserialize)]
pub struct Use {
    pub session: SessionId,
    pub tool: String,
    #[serde(default)]
    pub arguments: Value,
    /// Comes back in the call's steps.
    #[serde(default)]
    pub tag: String,
}

impl Operation for Use {
    const METHOD: &str = "agent.call";
    type Reply = Reply;

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<Reply, Error> {
        let session = daemon.agents.session(self.session)?;
        let (progress, mut progressed) = mpsc::channel(PROGRESS_QUEUE);
        let showing = async {
            while let Some(bytes) = progressed.recv().await {
                call.output.data(Stream::Stdout, bytes).await;
            }
        };
        Ok(tokio::join!(session.call(&self.tool, self.arguments, self.tag, progress), showing).0)
    }
}

/// The interface has read a local file for its model, which is audited.
#[derive(Serialize, Deserialize)]
pub struct ReadLocally {
    pub session: SessionId,
    pub url: String,
    pub failed: bool,
}

impl Operation for ReadLocally {
    const METHOD: &str = "agent.read_locally";
    type Reply = ();

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<(), Error> {
        daemon.agents.session(self.session)?.audit_local_read(&self.url, self.failed);
        Ok(())
    }
}

/// Sends every agent's waiting steps whenever they change. Its caller is someone to ask.
#[derive(Serialize, Deserialize)]
pub struct Supervise {}

impl Operation for Supervise {
    const METHOD: &str = "approval.watch";
    type Reply = ();

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<(), Error> {
        let mut asker = daemon.agents.approvals.asker(None);
        call.output.event(&[(); 0]).await?;
        loop {
            call.output.event(&asker.next().await).await?;
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Decide {
    pub step: u64,
    #[serde(flatten)]
    pub decision: Decision,
    /// The interface at which the person decided, for the audit log.
    pub by: String,
}

impl Operation for Decide {
    const METHOD: &str = "approval.decide";
    type Reply = ();

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<(), Error> {
        let by = format!("{} in {}", hopline_workspace::local_user(), self.by);
        daemon.agents.approvals.decide(self.step, self.decision, by)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Audit {
    pub limit: usize,
}

impl Operation for Audit {
    const METHOD: &str = "audit";
    type Reply = Vec<Record>;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Vec<Record>, Error> {
        tokio::task::block_in_place(|| daemon.agents.audit.read(self.limit))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Assess {
    pub script: ByteString,
}

impl Operation for Assess {
    const METHOD: &str = "risk";
    type Reply = Verdict;

    async fn serve(self, _: &Daemon, _: Call) -> Result<Verdict, Error> {
        Ok(tokio::task::block_in_place(|| risk::assess(&self.script)))
    }
}

/// Lets an agent type into a terminal again, after a person has.
#[derive(Serialize, Deserialize)]
pub struct HandBack {
    pub id: String,
}

impl Operation for HandBack {
    const METHOD: &str = "agent.hand_back";
    type Reply = ();

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<(), Error> {
        daemon.terminals.get(&self.id).await.map(|terminal| terminal.hand_back())
    }
}
