//! What a person hands to a model from their own terminal. It needs no approval, and is scrubbed.

use bstr::ByteSlice;
use hopline_agent::{SessionId, Tail, scrub};
use hopline_terminal::history::Query;
use hopline_workspace::{ByteString, Error, Expect};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::Operation;
use super::terminal::converse;
use crate::daemon::{Call, Daemon};

/// Leaves an interface room for a note, within the 2,000 lines of a result.
const MAX_LINES: usize = 1990;
/// How far back in the history a line's commands are looked for.
const MAX_COMMANDS: usize = 100;

/// As `run`, in the session's terminal. The output is for the person; the reply is fit for a model.
#[derive(Serialize, Deserialize)]
pub struct Run {
    pub session: SessionId,
    #[serde(flatten)]
    pub expect: Expect,
    pub line: ByteString,
    /// Lets the model read the whole output from the history.
    pub share: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Ran {
    /// The end of the output.
    pub text: String,
    pub exit_code: Option<u8>,
    /// Why there is no status.
    pub error: Option<String>,
    /// The line's commands in the history.
    pub indexes: Vec<u64>,
}

impl Operation for Run {
    const METHOD: &str = "agent.run";
    type Reply = Ran;

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<Ran, Error> {
        let session = daemon.agents.session(self.session)?;
        let terminal = daemon.terminals.get(&session.terminal).await?;
        let newest = async |limit| {
            let terminal = Some(session.terminal.clone());
            let query = Query { terminal, limit: Some(limit), ..Query::default() };
            // A line runs even if the history cannot be kept.
            let entries = daemon.terminals.ask_history(move |history| history.list(&query));
            entries.await.unwrap_or_default()
        };
        let before = newest(1).await.last().map(|entry| entry.index);

        let (sink, mut printed) = mpsc::channel::<Vec<u8>>(1);
        let (show, shown) = mpsc::channel(1);
        let mut tail = Tail::default();
        let copying = async {
            let show = show;
            while let Some(bytes) = printed.recv().await {
                tail.push(&bytes);
                _ = show.send(bytes).await;
            }
        };
        let running =
            async { tokio::join!(terminal.run(&self.line, self.expect, sink), copying).0 };
        let status = converse(&terminal, call, running, shown).await;

        let mut entries = newest(MAX_COMMANDS).await;
        entries.retain(|entry| {
            Some(entry.index) > before && self.line.contains_str(entry.started.command.trim())
        });
        let indexes: Vec<_> = entries.iter().map(|entry| entry.index).collect();
        if self.share {
            session.share(indexes.iter().copied());
        }
        let (exit_code, error) = (status.clone().ok(), status.err().map(|error| error.message));
        Ok(Ran { text: tail.last(MAX_LINES), exit_code, error, indexes })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Scrub {
    pub text: String,
}

impl Operation for Scrub {
    const METHOD: &str = "scrub";
    type Reply = String;

    async fn serve(self, _: &Daemon, _: Call) -> Result<String, Error> {
        Ok(tokio::task::block_in_place(|| scrub(&self.text)))
    }
}
