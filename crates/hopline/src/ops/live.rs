//! Operations by which a person watches, starts and shares live terminals.

use hopline_agent::{Reply, SessionId, Tail};
use hopline_workspace::{Error, Expect};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Operation;
use crate::daemon::{Call, Daemon};

/// Each event is a view of every live terminal of the session.
#[derive(Serialize, Deserialize)]
pub struct Watch {
    pub session: SessionId,
    /// Rows keep their colours.
    #[serde(default)]
    pub styled: bool,
}

impl Operation for Watch {
    const METHOD: &str = "live.watch";
    type Reply = ();

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<(), Error> {
        let output = &call.output;
        let show = |views| async move { output.event(&views).await };
        daemon.agents.session(self.session)?.watch_live(self.styled, show).await
    }
}

/// A tool's call that the person has typed. It is audited, and waits for no approval.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub session: SessionId,
    #[serde(flatten)]
    pub expect: Expect,
    pub tool: String,
    pub arguments: Value,
}

impl Operation for Order {
    const METHOD: &str = "agent.order";
    type Reply = Reply;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Reply, Error> {
        daemon.agents.session(self.session)?.order(&self.tool, self.arguments, self.expect).await
    }
}

/// A terminal's last lines of output, scrubbed.
#[derive(Serialize, Deserialize)]
pub struct Recent {
    pub id: String,
    pub lines: usize,
}

impl Operation for Recent {
    const METHOD: &str = "term.recent";
    type Reply = String;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<String, Error> {
        let output = daemon.terminals.get(&self.id).await?.feed(true).await?.take().await?;
        Ok(tokio::task::block_in_place(|| {
            let mut tail = Tail::default();
            tail.push(&output);
            tail.last(self.lines)
        }))
    }
}
