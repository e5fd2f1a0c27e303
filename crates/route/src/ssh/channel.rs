//! An SSH channel as a [`Process`].
//!
//! One task a channel moves data between russh and bounded pipes. russh returns window to the
//! server only as data is taken, so an unread channel holds one window and delays no other. russh
//! does not close a channel that is dropped, so the task does, once nobody holds a part of it.

use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Sig};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, WriteHalf, duplex, split};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::error::printable;
use crate::fate::Fate;
use crate::{Ending, Exit, LinkError, Process, PtyInput, PtyOutput, PtyRequest, PtySize};

const PIPE: usize = 256 << 10;
const CLOSE_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Channel {
    pub process: Process,
    requests: Arc<ChannelWriteHalf<Msg>>,
    replies: mpsc::Receiver<bool>,
    fate: Arc<Fate>,
}

impl Channel {
    pub(super) fn new(channel: russh::Channel<Msg>, fate: Arc<Fate>) -> Self {
        let (incoming, outgoing) = channel.split();
        let outgoing = Arc::new(outgoing);
        let ((stdin, input), (stdout, output), (stderr, errors)) =
            (duplex(PIPE), duplex(PIPE), duplex(PIPE));
        let ((mut stdout_held, output), (mut stderr_held, errors)) = (split(output), split(errors));
        let (reply, replies) = mpsc::channel(4);
        let (ending, mut ended) = watch::channel(Ending::Lost);
        let closed = CancellationToken::new();

        let (requests, link, closing) = (outgoing.clone(), fate.clone(), closed.clone());
        tokio::spawn(async move {
            let _closing = closing.drop_guard();
            let abandoned = async {
                send(input, &outgoing).await;
                // Nothing is ever written this way, so each read ends when that part is dropped.
                _ = stdout_held.read_u8().await;
                _ = stderr_held.read_u8().await;
                ending.closed().await;
                // russh keeps about 1 KiB for good of each channel that this side closes first. A
                // server whose command is over is about to close it.
                if *ending.borrow() != Ending::Lost {
                    tokio::time::sleep(CLOSE_PATIENCE).await;
                }
            };
            tokio::select! {
                () = receive(incoming, [output, errors], reply, &ending, &link) => {}
                () = abandoned => drop(outgoing.close().await),
            }
        });

        let ending = async move {
            _ = ended.changed().await;
            ended.borrow().clone()
        };
        let process = Process {
            stdin: Box::new(stdin),
            stdout: Box::new(stdout),
            stderr: Box::new(stderr),
            exit: Exit::new(ending, closed),
        };
        Self { process, requests, replies, fate }
    }

    /// Asks for a command and does not wait for the answer. A refusal comes from [`Self::refused`].
    pub async fn exec(&self, command: &[u8]) {
        _ = self.requests.exec(true, command).await;
    }

    /// As [`Self::exec`], for a subsystem.
    pub async fn subsystem(&self, name: &str) {
        _ = self.requests.request_subsystem(true, name).await;
    }

    /// The process, and a future that completes if the server refuses the request for it.
    pub fn refused(self) -> (Process, impl Future<Output = ()> + Send + use<>) {
        let mut replies = self.replies;
        (self.process, async move {
            if replies.recv().await != Some(false) {
                std::future::pending().await
            }
        })
    }

    /// Sends every request of a login at once, so that they take one round trip together.
    pub async fn pty(
        mut self,
        request: PtyRequest,
        forward_agent: bool,
    ) -> Result<(PtyInput, PtyOutput), LinkError> {
        let PtyRequest { term, size, modes, mut env, command, .. } = request;
        let requests = self.requests.clone();
        // As with `ssh`, `SetEnv TERM=…` names the terminal.
        let term = env.remove("TERM").map_or(term, |set| String::from_utf8_lossy(&set).into());
        if forward_agent {
            _ = requests.agent_forward(false).await;
        }
        let (cols, rows) = (size.cols.into(), size.rows.into());
        _ = requests.request_pty(true, &term, cols, rows, 0, 0, &modes.on_the_wire()).await;
        for (name, value) in env.iter() {
            let (name, value) = (String::from_utf8_lossy(name), String::from_utf8_lossy(value));
            _ = requests.set_env(false, name, value).await;
        }
        _ = match &command {
            Some(command) => requests.exec(true, command.as_slice()).await,
            None => requests.request_shell(true).await,
        };
        for what in ["a terminal", if command.is_some() { "the command" } else { "a shell" }] {
            if self.replies.recv().await != Some(true) {
                return Err(self.fate.loss().map_or(LinkError::Refused(what), Into::into));
            }
        }

        let (resize, mut sizes) = watch::channel(size);
        tokio::spawn(async move {
            while sizes.changed().await.is_ok() {
                let PtySize { rows, cols } = *sizes.borrow_and_update();
                _ = requests.window_change(cols.into(), rows.into(), 0, 0).await;
            }
        });
        let Process { stdin, stdout, stderr, exit } = self.process;
        let input = PtyInput::new(stdin, move |size| _ = resize.send(size), None);
        Ok((input, PtyOutput::of_streams(stdout, stderr, exit)))
    }
}

async fn send(mut input: DuplexStream, outgoing: &ChannelWriteHalf<Msg>) {
    let mut buffer = BytesMut::new();
    loop {
        buffer.reserve(32 << 10);
        if !matches!(input.read_buf(&mut buffer).await, Ok(1..)) {
            break;
        }
        if outgoing.data_bytes(buffer.split().freeze()).await.is_err() {
            break;
        }
    }
    _ = outgoing.eof().await;
}

/// Runs until the channel closes. A server may send the status ahead of the last output, so the
/// status counts only once the output has ended too: a status then vouches for all of it.
async fn receive(
    mut incoming: ChannelReadHalf,
    mut pipes: [WriteHalf<DuplexStream>; 2],
    reply: mpsc::Sender<bool>,
    ending: &watch::Sender<Ending>,
    fate: &Fate,
) {
    let (mut status, mut output_ended) = (None, false);
    while let Some(message) = incoming.wait().await {
        let closed = matches!(message, ChannelMsg::Close);
        match message {
            ChannelMsg::Data { ref data } | ChannelMsg::ExtendedData { ref data, .. } => {
                let pipe = usize::from(matches!(message, ChannelMsg::ExtendedData { .. }));
                tokio::select! {
                    biased;
                    _ = tokio::task::unconstrained(pipes[pipe].write_all(data)) => {}
                    _ = fate.lost() => return,
                }
            }
            ChannelMsg::Eof | ChannelMsg::Close => {
                output_ended = true;
                for pipe in &mut pipes {
                    _ = pipe.shutdown().await;
                }
            }
            ChannelMsg::ExitStatus { exit_status } => {
                status = Some(Ending::Status(exit_status.try_into().unwrap_or(u8::MAX)));
            }
            ChannelMsg::ExitSignal { signal_name, .. } => {
                status = Some(Ending::Signal(match signal_name {
                    Sig::Custom(name) => printable(&name),
                    known => format!("{known:?}"),
                }));
            }
            ChannelMsg::Success => _ = reply.try_send(true),
            ChannelMsg::Failure => _ = reply.try_send(false),
            _ => {}
        }
        if let Some(status) = status.take_if(|_| output_ended) {
            ending.send_replace(status);
        }
        if closed {
            return;
        }
    }
    fate.lost().await;
}
