//! The daemon's operations. Each is a type that holds its parameters; every interface calls these.

pub mod agent;
pub mod doctor;
pub mod files;
pub mod history;
pub mod job;
pub mod live;
pub mod notes;
pub mod server;
pub mod share;
pub mod term;
pub mod terminal;

use hopline_workspace::{DEFAULT_TERMINAL, Error, Expect, Workspace};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::server::{HOW_TO_UPGRADE, VERSION};
use crate::daemon::{Call, Daemon};
use crate::wire::{self, PROTOCOL};

pub trait Operation: Serialize + DeserializeOwned + Send {
    const METHOD: &str;
    type Reply: Serialize + DeserializeOwned;

    fn serve(
        self,
        daemon: &Daemon,
        call: Call,
    ) -> impl Future<Output = Result<Self::Reply, Error>> + Send;
}

/// Where an operation is to act: a terminal's Active Workspace, if that is still what the caller
/// last saw. Flattened into the operation's parameters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    #[serde(default = "default_terminal")]
    pub terminal: String,
    #[serde(flatten)]
    pub expect: Expect,
}

impl Target {
    pub async fn workspace(self, daemon: &Daemon) -> Result<Workspace, Error> {
        daemon.terminals.workspace(&self.terminal, self.expect).await
    }
}

fn default_terminal() -> String {
    DEFAULT_TERMINAL.to_owned()
}

pub async fn serve(
    daemon: &Daemon,
    protocol: u32,
    method: &str,
    params: Value,
    call: Call,
) -> Result<Value, Error> {
    // A client of any version can ask what runs here, and stop it.
    if protocol != PROTOCOL && ![server::Describe::METHOD, server::Stop::METHOD].contains(&method) {
        let message = format!(
            "the daemon is Hopline {VERSION}, which speaks protocol {PROTOCOL}, not {protocol}; \
             {HOW_TO_UPGRADE}"
        );
        return Err(Error::new("protocol_mismatch", message));
    }
    let params = if params.is_null() { Value::Object(serde_json::Map::new()) } else { params };
    macro_rules! dispatch {
        ($($operation:ty,)*) => {
            match method {
                $(<$operation>::METHOD => {
                    let operation: $operation = wire::from_json(params)?;
                    wire::to_json(&Box::pin(operation.serve(daemon, call)).await?)
                })*
                _ => Err(no_such(method)),
            }
        };
    }
    dispatch! {
        agent::Assess,
        agent::Audit,
        agent::Decide,
        agent::HandBack,
        agent::Look,
        agent::Open,
        agent::ReadLocally,
        agent::Spoke,
        agent::Supervise,
        agent::Tools,
        agent::Use,
        doctor::Examine,
        files::Cp,
        files::Edit,
        files::Find,
        files::Grep,
        files::List,
        files::Read,
        files::Stat,
        files::Write,
        job::Exec,
        job::Kill,
        job::List,
        job::Logs,
        job::Remove,
        job::Start,
        job::Wait,
        job::Watch,
        history::Forget,
        history::List,
        history::Output,
        history::Show,
        live::Order,
        live::Recent,
        live::Watch,
        notes::Add,
        notes::Delete,
        notes::List,
        notes::Recall,
        server::Describe,
        server::Stop,
        share::Run,
        share::Scrub,
        term::Exec,
        term::List,
        term::Read,
        term::Resize,
        term::Screen,
        term::Signal,
        term::Start,
        term::Stop,
        term::Wait,
        term::Write,
        terminal::Attach,
        terminal::GetStatus,
        terminal::Reconnect,
        terminal::Reset,
        terminal::Run,
    }
}

fn no_such(method: &str) -> Error {
    let cause = format!("there is no method {method:?} in this daemon, which is Hopline {VERSION}");
    Error::new(Error::INVALID, format!("{cause}; if it is out of date, then {HOW_TO_UPGRADE}"))
}
