//! Operations on a terminal and its route.

use hopline_route::PtySize;
use hopline_terminal::keys::DetachDetector;
use hopline_workspace::{ByteString, Error, Launch, Status, Terminal, Typist};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::{Operation, Target, default_terminal};
use crate::daemon::{Call, Daemon, Incoming};
use crate::wire::{self, Stream};

/// The events that a client sends while it has a terminal's keyboard.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Gesture {
    Resize(PtySize),
    Interrupt,
    Detach,
}

#[derive(Serialize, Deserialize)]
pub struct GetStatus {
    #[serde(default = "default_terminal")]
    pub terminal: String,
}

impl Operation for GetStatus {
    const METHOD: &str = "status";
    type Reply = Status;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Status, Error> {
        daemon.terminals.status(&self.terminal).await
    }
}

/// Takes a person's keys as input, and sends the screen as output, until Ctrl+] or the shell's end.
#[derive(Serialize, Deserialize)]
pub struct Attach {
    #[serde(default = "default_terminal")]
    pub terminal: String,
    pub launch: Launch,
}

#[derive(Serialize, Deserialize)]
pub struct Exited {
    /// From `attach`, none means that the shell lives on.
    pub exit_code: Option<u8>,
}

impl Operation for Attach {
    const METHOD: &str = "attach";
    type Reply = Exited;

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<Exited, Error> {
        let Call { mut input, output } = call;
        let size = self.launch.size;
        let terminal = daemon.terminals.ensure(&self.terminal, self.launch).await?;
        let mut seat = terminal.seat(size);
        let mut viewer = terminal.view().await?;
        let showing = async {
            while let Some(bytes) = viewer.next().await {
                output.data(Stream::Stdout, bytes).await;
            }
        };
        let typing = async {
            let mut detector = DetachDetector::default();
            loop {
                match input.recv().await {
                    Some(Incoming::Data(keys)) => {
                        let scanned = detector.scan(&keys);
                        seat.write(&scanned.input).await;
                        if scanned.detach {
                            return Ok(());
                        }
                    }
                    Some(Incoming::Event(event)) => match wire::from_json(event)? {
                        Gesture::Resize(size) => seat.resize(size),
                        Gesture::Interrupt | Gesture::Detach => return Ok(()),
                    },
                    Some(Incoming::End) | None => return Ok::<_, Error>(()),
                }
            }
        };
        tokio::select! {
            () = showing => {}
            typed = typing => typed?,
        }
        output.data(Stream::Stdout, viewer.leave().await).await;
        Ok(Exited { exit_code: terminal.exit_status() })
    }
}

/// Sends the line's output. Input is typed into the terminal, for a program that asks something.
#[derive(Serialize, Deserialize)]
pub struct Run {
    #[serde(flatten)]
    pub target: Target,
    pub line: ByteString,
    /// For a terminal that has to be started.
    pub launch: Launch,
}

impl Operation for Run {
    const METHOD: &str = "run";
    type Reply = Exited;

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<Exited, Error> {
        let Target { terminal, expect } = self.target;
        let terminal = daemon.terminals.ensure(&terminal, self.launch).await?;
        let (sink, printed) = mpsc::channel(1);
        let running = terminal.run(&self.line, expect, sink);
        let status = converse(&terminal, call, running, printed).await?;
        Ok(Exited { exit_code: Some(status) })
    }
}

/// As [`Run`], for the lines of the lost route: input answers their password prompts.
#[derive(Serialize, Deserialize)]
pub struct Reconnect {
    #[serde(default = "default_terminal")]
    pub terminal: String,
    /// For a terminal that died with its daemon.
    pub launch: Launch,
}

impl Operation for Reconnect {
    const METHOD: &str = "reconnect";
    type Reply = Status;

    async fn serve(self, daemon: &Daemon, call: Call) -> Result<Status, Error> {
        let terminal = daemon.terminals.revive(&self.terminal, self.launch).await?;
        let (sink, printed) = mpsc::channel(1);
        converse(&terminal, call, terminal.reconnect(sink), printed).await?;
        terminal.status().await
    }
}

/// Joins a caller to the terminal while `work` lasts.
pub(super) async fn converse<T>(
    terminal: &Terminal,
    Call { mut input, output }: Call,
    work: impl Future<Output = Result<T, Error>>,
    mut printed: mpsc::Receiver<Vec<u8>>,
) -> Result<T, Error> {
    let showing = async {
        while let Some(bytes) = printed.recv().await {
            output.data(Stream::Stdout, bytes).await;
        }
    };
    let typing = async {
        while let Some(incoming) = input.recv().await {
            match incoming {
                Incoming::Data(keys) => terminal.write(&keys, Typist::Program).await,
                Incoming::Event(event) => match wire::from_json(event) {
                    Ok(Gesture::Interrupt) => terminal.interrupt_run(),
                    Ok(Gesture::Resize(_) | Gesture::Detach) => {}
                    Err(error) => return error,
                },
                Incoming::End => {}
            }
        }
        std::future::pending().await
    };
    tokio::select! {
        // The work is polled first, so that an interrupt finds it begun.
        biased;
        (outcome, ()) = futures::future::join(work, showing) => outcome,
        error = typing => Err(error),
    }
}

#[derive(Serialize, Deserialize)]
pub struct Reset {
    #[serde(default = "default_terminal")]
    pub terminal: String,
    pub launch: Launch,
}

impl Operation for Reset {
    const METHOD: &str = "reset";
    type Reply = Status;

    async fn serve(self, daemon: &Daemon, _: Call) -> Result<Status, Error> {
        daemon.terminals.reset(&self.terminal, self.launch).await?.status().await
    }
}
