//! The sessions of a delegated hop: each is an `ssh` on the parent, as a client of a ControlMaster.
//!
//! A client that cannot use the master would make a connection of its own. Ours read no config and
//! have a proxy that fails, so they can reach the master or nothing.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::time::timeout;
use tokio_util::io::StreamReader;

use super::{Program, Use, run};
use crate::fate::Fate;
use crate::{
    Ending, Exit, Link, LinkError, Process, PtyInput, PtyOutput, PtyRequest, Stream, script,
};

/// The status with which `ssh` reports a failure of its own.
const FAILED: Ending = Ending::Status(255);
/// A dialled peer that is silent for this long is taken to be waiting for us.
const SPEAKING_TIME: Duration = Duration::from_secs(3);

pub(crate) struct Master {
    pub parent: Link,
    pub fate: Arc<Fate>,
    /// The parent's `ssh`, and the master's socket there.
    pub program: Vec<u8>,
    pub socket: Vec<u8>,
    /// False for a master that the person's own config shares with their other logins.
    pub is_private: bool,
}

impl Master {
    /// What a client prints when the server has no session for it.
    pub(super) const REFUSAL: &str = "session request failed: Session open refused by peer";

    pub(super) async fn carrier(&self) -> Result<Process, LinkError> {
        self.parent.shell(Use::Carrier).await
    }

    fn client(&self, options: &[&str], command: Option<&str>) -> Vec<u8> {
        let socket = bstr::ByteSlice::replace(self.socket.as_slice(), "%", "%%");
        let fixed = ["-F/dev/null", "-oProxyCommand=false", "-oBatchMode=yes", "-enone", "-T"];
        let rest = fixed.iter().chain(options).chain(&["hopline"]).chain(&command);
        let words = [&self.program[..], b"-S", &socket].into_iter();
        [b"exec ", &script::words(words.chain(rest.map(|word| word.as_bytes())))[..]].concat()
    }

    pub(super) async fn start(
        self: Arc<Self>,
        mut shell: Process,
        program: Program<'_>,
    ) -> Process {
        let client = match program {
            Program::Command(command) => self.client(&[], Some(command)),
            Program::Subsystem(name) => self.client(&["-s"], Some(name)),
        };
        if let Ok(line) = script::line(&client) {
            run(&mut shell, &line).await;
        }
        // 255 is the command's own status or the master's end; only asking the master tells which.
        let Process { stdin, stdout, stderr, exit } = shell;
        let closed = exit.closed();
        let ending = async move {
            let ending = exit.wait().await;
            if ending == FAILED || ending == Ending::Lost {
                self.check().await;
                if self.fate.loss().is_some() {
                    return Ending::Lost;
                }
            }
            ending
        };
        let exit = Exit::new(ending, closed);
        // The output ends only after that, so that a loss is on record by then.
        let verdict = exit.ending().map(|_| io::Result::Ok(Bytes::new())).into_stream();
        Process { stdin, stdout: Box::new(stdout.chain(StreamReader::new(verdict))), stderr, exit }
    }

    /// A client on a terminal of the parent, from which it takes its size and modes.
    pub async fn pty(&self, request: PtyRequest) -> Result<(PtyInput, PtyOutput), LinkError> {
        let mut client = self.client(&["-tt", "-q"], None);
        if let Some(command) = &request.command {
            client.extend([b" ", &script::quote(command)[..]].concat());
        }
        self.parent.pty(PtyRequest { command: Some(client), ..request }).await
    }

    /// `ssh -W` does not say when it has connected, so this waits for the peer to speak, as an SSH
    /// server does. Nor does it say why it could not, so every failure counts as forbidden.
    pub async fn dial(&self, host: &str, port: u16) -> Result<Stream, LinkError> {
        let client = self.client(&["-W", &format!("[{host}]:{port}")], None);
        let mut relay = self.parent.start(Use::Carrier, &client).await?;
        let mut stdout = BufReader::new(relay.stdout);
        if let Ok(Ok([]) | Err(_)) = timeout(SPEAKING_TIME, stdout.fill_buf()).await {
            self.check().await;
            return Err(LinkError::ForwardingForbidden);
        }
        relay.stdout = Box::new(stdout);
        Ok(relay.into_stream())
    }

    /// Records the link's loss if the master has gone.
    pub(super) async fn check(&self) {
        if self.fate.loss().is_none()
            && let Ok(answer) = self.parent.output(&self.client(&["-Ocheck"], None)).await
            && answer.ending == FAILED
        {
            self.fate.lose("its ssh has ended");
        }
    }

    pub async fn stop(&self) {
        if self.is_private {
            _ = self.parent.output(&self.client(&["-Oexit"], None)).await;
        }
    }
}
