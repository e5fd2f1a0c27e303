//! Sessions on a remote link: what `MaxSessions` counts, shared among terminal, files and commands.

mod budget;
mod master;
mod pool;
mod sftp;
mod shell;

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;

pub(crate) use budget::Use;
pub(crate) use master::Master;
pub(crate) use pool::Pool;
pub(crate) use sftp::sftp;
pub(crate) use shell::{Shell, Watchdog, run};

use crate::ssh::{Channel, Connection};
use crate::{LinkError, Process};

/// What carries a remote link's sessions.
#[derive(Clone)]
pub(crate) enum Transport {
    Connection(Arc<Connection>),
    Master(Arc<Master>),
}

impl Transport {
    async fn open(&self) -> Result<Session, Failure> {
        match self {
            Self::Connection(connection) => match connection.session().await {
                Ok(Some(channel)) => Ok(Session::Channel(channel)),
                _ => Err(Failure::NoRoom),
            },
            Self::Master(master) => match master.carrier().await {
                Ok(shell) => Ok(Session::Client(master.clone(), shell)),
                Err(LinkError::TooFewSessions) => Err(Failure::NoRoom),
                Err(error) => Err(Failure::Other(error.to_string())),
            },
        }
    }

    /// Returns once the link has proved alive, or its loss is recorded.
    pub async fn settle(&self) {
        match self {
            Self::Connection(connection) => connection.ping().await,
            Self::Master(master) => master.check().await,
        }
    }
}

/// Why a session did not open or start.
#[derive(Debug)]
enum Failure {
    /// All the sessions that the server allows are taken.
    NoRoom,
    Other(String),
}

impl Failure {
    /// Explains a session that ended early, from the last of what it printed.
    fn from_output(printed: &[u8]) -> Self {
        let printed = String::from_utf8_lossy(printed);
        if printed.contains(Master::REFUSAL) {
            return Self::NoRoom;
        }
        let last = printed.lines().map(str::trim).rfind(|line| !line.is_empty());
        Self::Other(crate::error::printable(last.unwrap_or("the session ended without a word")))
    }
}

/// A session in which nothing runs yet.
pub(crate) enum Session {
    Channel(Channel),
    /// A waiting shell on the parent, which will become a client of the master.
    Client(Arc<Master>, Process),
}

#[derive(Clone, Copy)]
enum Program<'a> {
    Command(&'a str),
    Subsystem(&'a str),
}

impl Session {
    fn closed(&self) -> CancellationToken {
        match self {
            Self::Channel(channel) => channel.process.exit.closed(),
            Self::Client(_, shell) => shell.exit.closed(),
        }
    }

    /// Waits for no answer. The future completes if the server refuses the program.
    async fn start(self, program: Program<'_>) -> (Process, BoxFuture<'static, ()>) {
        match self {
            Self::Channel(channel) => {
                match program {
                    Program::Command(command) => channel.exec(command.as_bytes()).await,
                    Program::Subsystem(name) => channel.subsystem(name).await,
                }
                let (process, refused) = channel.refused();
                (process, refused.boxed())
            }
            Self::Client(master, shell) => {
                (master.start(shell, program).await, std::future::pending().boxed())
            }
        }
    }
}
