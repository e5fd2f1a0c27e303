//! The MCP server's session with the daemon, and the calls in it.

use std::sync::Arc;

use hopline_agent::approval::{Decision, Step};
use hopline_agent::{Notice, Profile, Reply, SessionId};
use hopline_workspace::{ActiveStatus, Error};
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::client::{Client, Exchange, Received};
use crate::home::Home;
use crate::ops::agent::{Decide, Open, Opened, Use};
use crate::wire;

pub struct Session {
    home: Home,
    id: SessionId,
    name: String,
    steps: watch::Receiver<Vec<Step>>,
    listening: AbortOnDropHandle<()>,
}

/// Dropping it cancels the call.
pub struct ToolCall {
    session: Arc<Session>,
    exchange: Exchange<Use>,
    tag: String,
    /// The last step that was reported.
    step: u64,
}

pub enum Progress {
    Waiting(Step),
    Done(Reply),
}

impl Session {
    pub async fn open(
        home: &Home,
        terminal: &str,
        profile: Profile,
        seen: Option<ActiveStatus>,
    ) -> Result<Self, Error> {
        let name = profile.name.clone();
        let open = Open { terminal: terminal.to_owned(), profile, seen, launch: None };
        let mut exchange = Client::connect(home).await?.start(&open).await?;
        let Received::Event(opened) = exchange.next().await? else {
            return Err(Error::new(Error::INVALID, "the daemon opened no session"));
        };
        let Opened { session: id } = wire::from_json(opened)?;
        let (waiting, steps) = watch::channel(Vec::new());
        let listening = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Ok(Received::Event(event)) = exchange.next().await {
                if let Ok(Notice::Steps(steps)) = wire::from_json(event) {
                    waiting.send_replace(steps);
                }
            }
        }));
        Ok(Self { home: home.clone(), id, name, steps, listening })
    }

    pub fn is_open(&self) -> bool {
        !self.listening.is_finished()
    }

    pub async fn call(self: Arc<Self>, tool: &str, arguments: Value) -> Result<ToolCall, Error> {
        let tag = rand::random::<u64>().to_string();
        let call = Use { session: self.id, tool: tool.to_owned(), arguments, tag: tag.clone() };
        let exchange = Client::connect(&self.home).await?.start(&call).await?;
        Ok(ToolCall { session: self, exchange, tag, step: 0 })
    }
}

impl ToolCall {
    /// Cancel-safe.
    pub async fn next(&mut self) -> Result<Progress, Error> {
        let mut steps = self.session.steps.clone();
        let is_new = |step: &&Step| step.tag == self.tag && step.id > self.step;
        let waiting = async {
            let steps =
                steps.wait_for(|steps| steps.iter().any(|step| is_new(&step))).await.ok()?;
            steps.iter().find(is_new).cloned()
        };
        let step = tokio::select! {
            Some(step) = waiting => step,
            reply = self.exchange.finish() => return reply.map(Progress::Done),
        };
        self.step = step.id;
        Ok(Progress::Waiting(step))
    }

    pub async fn decide(&self, step: &Step, decision: Decision) -> Result<(), Error> {
        let decide = Decide { step: step.id, decision, by: self.session.name.clone() };
        match Client::connect(&self.session.home).await?.call(&decide).await {
            // Somebody else was first, and the call's reply tells what came of that.
            Err(error) if error.code == Error::NOT_FOUND => Ok(()),
            decided => decided,
        }
    }
}
