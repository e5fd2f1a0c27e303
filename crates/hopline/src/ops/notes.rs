//! Operations on a person's notes.

use hopline_agent::notes::Note;
use hopline_workspace::Error;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::Operation;
use crate::daemon::{Call, Daemon};

#[derive(Serialize, Deserialize)]
pub struct Add {
    /// None for every route.
    pub route: Option<Vec<String>>,
    pub text: String,
}

impl Operation for Add {
    const METHOD: &str = "notes.add";
    type Reply = Note;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Note, Error> {
        block_in_place(|| daemon.agents.notes.add(self.route, &self.text))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Delete {
    pub id: u64,
}

impl Operation for Delete {
    const METHOD: &str = "notes.delete";
    type Reply = Note;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Note, Error> {
        block_in_place(|| daemon.agents.notes.delete(self.id))
    }
}

#[derive(Serialize, Deserialize)]
pub struct List {}

impl Operation for List {
    const METHOD: &str = "notes.list";
    type Reply = Vec<Note>;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Vec<Note>, Error> {
        block_in_place(|| daemon.agents.notes.list())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Recall {
    pub route: Vec<String>,
    pub message: String,
}

impl Operation for Recall {
    const METHOD: &str = "notes.recall";
    type Reply = Vec<Note>;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Vec<Note>, Error> {
        block_in_place(|| daemon.agents.notes.recall(&self.route, &self.message))
    }
}
