//! One client's connection, with any number of calls in progress.
//!
//! A call's future is dropped when it is cancelled or its client goes.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use bytes::Bytes;
use futures::{FutureExt, SinkExt, StreamExt};
use hopline_workspace::Error;
use serde::Serialize;
use serde_json::Value;
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio_util::codec::{FramedRead, FramedWrite};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Daemon;
use crate::wire::{self, Body, Codec, Message, Stream};
use crate::{home, ops};

/// How many messages may wait in each direction before their sender does.
const QUEUE: usize = 8;

/// An operation's line to its caller.
pub struct Call {
    pub input: mpsc::Receiver<Incoming>,
    pub output: Output,
}

pub enum Incoming {
    Data(Bytes),
    End,
    Event(Value),
}

/// Each method waits while the client is not reading.
#[derive(Clone)]
pub struct Output {
    id: u64,
    messages: mpsc::Sender<Message>,
}

impl Output {
    pub async fn data(&self, stream: Stream, bytes: impl Into<Bytes>) {
        self.send(Body::Data(stream, bytes.into())).await;
    }

    pub async fn event(&self, event: &impl Serialize) -> Result<(), Error> {
        self.send(Body::Event(wire::to_json(event)?)).await;
        Ok(())
    }

    async fn send(&self, body: Body) {
        // If the client has gone, the call is about to be dropped.
        _ = self.messages.send(Message { id: self.id, body }).await;
    }
}

struct InProgress {
    input: mpsc::Sender<Incoming>,
    cancel: DropGuard,
}

pub async fn serve(daemon: Arc<Daemon>, socket: UnixStream) {
    if !socket.peer_cred().is_ok_and(|peer| peer.uid() == home::uid()) {
        return tracing::warn!("refused a client that is another user's");
    }
    let (reader, writer) = socket.into_split();
    let (messages, mut outgoing) = mpsc::channel(QUEUE);
    let writing = async {
        let mut writer = FramedWrite::new(writer, Codec::default());
        let mut outgoing = futures::stream::poll_fn(|cx| outgoing.poll_recv(cx)).map(Ok);
        _ = writer.send_all(&mut outgoing).await;
    };
    let reading = async move {
        let mut reader = FramedRead::new(reader, Codec::default());
        let mut calls = HashMap::new();
        while let Some(message) = reader.next().await {
            match message {
                Ok(message) => receive(&daemon, message, &messages, &mut calls).await,
                Err(error) => {
                    let refusal = Error::new(Error::INVALID, format!("a bad message: {error}"));
                    _ = messages.send(Message { id: 0, body: Body::Reply(Err(refusal)) }).await;
                    break;
                }
            }
        }
    };
    // Writing ends once reading has, and every call with it. A client may also go unnoticed while
    // reading waits for a call to take its input.
    tokio::pin!(writing);
    tokio::select! {
        () = reading => {}
        () = &mut writing => return,
    }
    writing.await;
}

async fn receive(
    daemon: &Arc<Daemon>,
    Message { id, body }: Message,
    messages: &mpsc::Sender<Message>,
    calls: &mut HashMap<u64, InProgress>,
) {
    let incoming = match body {
        Body::Request { protocol, method, params } => {
            calls.retain(|_, call| !call.cancel.token().is_cancelled());
            let (input, receiver) = mpsc::channel(QUEUE);
            let call = Call { input: receiver, output: Output { id, messages: messages.clone() } };
            let cancel = CancellationToken::new();
            calls.insert(id, InProgress { input, cancel: cancel.clone().drop_guard() });
            tokio::spawn(answer(daemon.clone(), protocol, method, params, call, cancel));
            return;
        }
        Body::Cancel => return drop(calls.remove(&id)),
        Body::Reply(_) => return,
        Body::Data(_, bytes) => Incoming::Data(bytes),
        Body::End => Incoming::End,
        Body::Event(event) => Incoming::Event(event),
    };
    if let Some(call) = calls.get(&id) {
        _ = call.input.send(incoming).await;
    }
}

async fn answer(
    daemon: Arc<Daemon>,
    protocol: u32,
    method: String,
    params: Value,
    call: Call,
    cancel: CancellationToken,
) {
    let output = call.output.clone();
    let serving = AssertUnwindSafe(ops::serve(&daemon, protocol, &method, params, call));
    let reply = match cancel.run_until_cancelled(serving.catch_unwind()).await {
        Some(Ok(reply)) => reply,
        Some(Err(_)) => {
            let message = format!("a fault in Hopline; see {}", daemon.home.log().display());
            Err(Error::new("internal_error", message))
        }
        None => Err(Error::new("cancelled", "the call was cancelled")),
    };
    cancel.cancel();
    output.send(Body::Reply(reply)).await;
}
