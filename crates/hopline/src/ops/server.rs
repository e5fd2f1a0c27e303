//! Operations on the daemon itself.

use hopline_workspace::{ByteString, Error};
use serde::{Deserialize, Serialize};

use super::Operation;
use crate::daemon::{Call, Daemon};
use crate::wire::PROTOCOL;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A daemon of another version is never replaced unasked: it holds the person's shells.
pub const HOW_TO_UPGRADE: &str = "when its terminals can be closed, run `hopline server stop`";

#[derive(Serialize, Deserialize)]
pub struct Describe {}

#[derive(Serialize, Deserialize)]
pub struct Description {
    pub pid: u32,
    pub version: String,
    pub protocol: u32,
    pub socket: ByteString,
    pub log: ByteString,
}

impl Description {
    /// What a person should know if this daemon is not the caller's version.
    pub fn difference(&self) -> Option<String> {
        let theirs = &self.version;
        (theirs != VERSION).then(|| {
            format!("this is Hopline {VERSION}, but the daemon is {theirs}; {HOW_TO_UPGRADE}")
        })
    }
}

impl Operation for Describe {
    const METHOD: &str = "server.status";
    type Reply = Description;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Description, Error> {
        Ok(Description {
            pid: std::process::id(),
            version: VERSION.to_owned(),
            protocol: PROTOCOL,
            socket: daemon.home.socket().into_os_string().into(),
            log: daemon.home.log().into_os_string().into(),
        })
    }
}

/// Never answered: the connection closes when the daemon has ended, and its terminals with it.
#[derive(Serialize, Deserialize)]
pub struct Stop {}

impl Operation for Stop {
    const METHOD: &str = "server.stop";
    type Reply = ();

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<(), Error> {
        daemon.stop.cancel();
        std::future::pending().await
    }
}
