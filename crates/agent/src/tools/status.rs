//! Telling a model where it is.

use hopline_workspace::Error;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Nature, Tool};
use crate::call::{self, Call, Reply};
use crate::session;

/// Show the workspace: the host, user and directory that the user has reached in their terminal,
/// and in which the other tools act.
#[derive(Deserialize, JsonSchema)]
pub struct Status {}

impl Tool for Status {
    const NAME: &str = "status";
    const NATURE: Nature = Nature::ReadOnly;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        // A new directory is taken as seen. A new host or user has to be named back.
        show(call, call.seen().ok().map(|seen| seen.id.0)).await
    }
}

/// Accept a new workspace, after the user has moved to another host or user. Until then, other
/// tools are refused.
#[derive(Deserialize, JsonSchema)]
pub struct Acknowledge {
    /// The id of the new workspace, from `status` or from a refusal
    id: u64,
}

impl Tool for Acknowledge {
    const NAME: &str = "acknowledge";
    const NATURE: Nature = Nature::ReadOnly;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let reply = show(call, Some(self.id)).await?;
        let accepted =
            call.session.memory.lock().seen.as_ref().is_some_and(|seen| seen.id.0 == self.id);
        Ok(Reply { failure: (!accepted).then(|| Error::CHANGED.to_owned()), ..reply })
    }
}

/// Describes the status, and pins later calls to it if it has the id `known`.
pub(super) async fn show(call: &Call, known: Option<u64>) -> Result<Reply, Error> {
    let status = call.session.status().await?;
    let mut reply = Reply::text(session::describe(&status));
    reply.place = Some(call::place(&status.active));
    if known == Some(status.active.id.0) {
        call.session.memory.lock().seen = Some(status.active);
    } else {
        reply.note(format!("To work there, call `acknowledge` with id {}.", status.active.id));
    }
    Ok(reply)
}
