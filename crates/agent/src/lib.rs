//! What a model is given: tools with bounded, scrubbed results, under approval and audit.
//!
//! An agent opens a [`Session`] on a terminal and calls [`tools`] in it. Each call is pinned to the
//! workspace that the model last saw, cleared by the [`Policy`] of that route or by a person, and
//! written to the [`audit`] log. Pi and MCP only carry these calls.

pub mod approval;
pub mod audit;
mod bound;
mod call;
mod config;
mod live;
pub mod log_file;
mod news;
pub mod notes;
mod scrub;
mod session;
pub mod tools;
mod transcript;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use hopline_workspace::{Error, Terminals};
use parking_lot::Mutex;

use self::approval::Approvals;
use self::audit::Audit;
pub use self::bound::Tail;
pub use self::call::{Clearance, Image, Reply};
pub use self::config::{Config, Policy};
use self::notes::Notes;
pub use self::scrub::scrub;
pub use self::session::{Notice, Profile, Session, SessionId, Sight, describe};

/// What the daemon's agents share.
pub struct Agents {
    pub terminals: Arc<Terminals>,
    pub approvals: Approvals,
    pub audit: Audit,
    pub notes: Notes,
    data: PathBuf,
    config: PathBuf,
    live: live::Registry,
    sessions: Mutex<HashMap<SessionId, Weak<Session>>>,
}

impl Agents {
    pub fn new(terminals: Arc<Terminals>, data: &Path, config: PathBuf) -> Arc<Self> {
        let audit = Audit::at(data.join("audit.jsonl"));
        let notes = Notes::at(data.join("notes.json"));
        let (approvals, live, sessions) = Default::default();
        Arc::new(Self {
            terminals,
            approvals,
            audit,
            notes,
            data: data.to_owned(),
            config,
            live,
            sessions,
        })
    }

    /// Read each time, so that an edit applies to the next step.
    pub fn config(&self) -> Result<Config, Error> {
        Config::read(&self.config)
    }

    pub fn session(&self, id: SessionId) -> Result<Arc<Session>, Error> {
        let session = self.sessions.lock().get(&id).and_then(Weak::upgrade);
        session.ok_or_else(|| Error::new(Error::NOT_FOUND, "the agent's session has ended"))
    }

    /// The session, or once that has ended, another on its terminal.
    fn heir(&self, id: SessionId, terminal: &str) -> Option<Arc<Session>> {
        self.session(id).ok().filter(|session| session.is_open()).or_else(|| {
            let sessions = self.sessions.lock();
            let mut all = sessions.values().filter_map(Weak::upgrade);
            all.find(|session| session.terminal == terminal && session.is_open())
        })
    }

    fn register(&self, session: &Arc<Session>) {
        let mut sessions = self.sessions.lock();
        sessions.retain(|_, other| other.strong_count() > 0);
        sessions.insert(session.id, Arc::downgrade(session));
    }
}
