//! Many requests in flight on one stream.
//!
//! Requests leave in the order in which they were made. Replies are read whether or not anybody
//! still waits for them, so a slow or cancelled caller holds up nobody else. A reply that breaks
//! the framing or answers no request ends the session, and every request then fails with the cause.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes, BytesMut};
use parking_lot::Mutex;
use russh_sftp::extensions::{LIMITS, LimitsExtension};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::sync::mpsc;

use super::SftpError;
use super::wire::{self, MAX_PACKET, Reply, Request};

/// The read and write length that every server must take.
const PORTABLE_CHUNK: usize = 32 * 1024;
const LARGEST_CHUNK: usize = 255 * 1024;

type OnReply = Box<dyn FnOnce(Result<Reply, SftpError>) + Send>;

pub struct Session {
    outgoing: mpsc::UnboundedSender<Bytes>,
    state: Mutex<State>,
}

struct State {
    next_id: u32,
    waiting: HashMap<u32, (Instant, OnReply)>,
    chunk: usize,
    round_trip: Option<Duration>,
    last_heard: Instant,
    /// Why the session has ended.
    cause: Option<SftpError>,
}

/// The requests of a session that has no stream yet.
pub struct Opening {
    session: Weak<Session>,
    queue: mpsc::UnboundedReceiver<Bytes>,
}

impl Opening {
    /// Takes the greeting and the requests so far, for the caller to send.
    pub fn take(&mut self) -> Vec<u8> {
        std::iter::from_fn(|| self.queue.try_recv().ok()).flatten().collect()
    }

    /// Carries on over `stream`, on which the server has been sent whatever was taken.
    pub fn connect(self, stream: impl AsyncRead + AsyncWrite + Send + 'static) {
        let Self { session, queue } = self;
        tokio::spawn(async move {
            let (reader, writer) = tokio::io::split(stream);
            let cause = tokio::select! {
                biased;
                Err(cause) = receive(reader, &session) => cause,
                _ = transmit(writer, queue) => SftpError::Closed,
            };
            if let Some(session) = session.upgrade() {
                session.end(cause);
            }
        });
    }
}

impl Session {
    pub fn new() -> (Arc<Self>, Opening) {
        let (outgoing, queue) = mpsc::unbounded_channel();
        let state = State {
            next_id: 0,
            waiting: HashMap::new(),
            chunk: PORTABLE_CHUNK,
            round_trip: None,
            last_heard: Instant::now(),
            cause: None,
        };
        let session = Arc::new(Self { outgoing, state: Mutex::new(state) });

        // Version 3 is the only one that we speak, so nothing needs to wait for the answer.
        let _ = session.outgoing.send(wire::init());
        let weak = Arc::downgrade(&session);
        session.send(Request::extended(LIMITS), move |reply| {
            if let (Ok(Reply::Extended(mut body)), Some(session)) = (reply, weak.upgrade())
                && let Ok(limits) = russh_sftp::de::from_bytes::<LimitsExtension>(&mut body)
                && let offered @ 512.. = limits.max_read_len.min(limits.max_write_len)
            {
                session.state.lock().chunk = offered.min(LARGEST_CHUNK as u64) as usize;
            }
        });

        let opening = Opening { session: Arc::downgrade(&session), queue };
        (session, opening)
    }

    /// Queues `request`. `on_reply` is called exactly once, with no lock held.
    pub fn send(
        &self,
        request: Request,
        on_reply: impl FnOnce(Result<Reply, SftpError>) + Send + 'static,
    ) {
        let mut state = self.state.lock();
        let id = state.next_id;
        match state.cause.clone().map_or_else(|| request.finish(id), Err) {
            Ok(packet) => {
                state.next_id = id.wrapping_add(1);
                state.waiting.insert(id, (Instant::now(), Box::new(on_reply)));
                // If the queue is gone, `end` is about to fail all that waits.
                let _ = self.outgoing.send(packet);
            }
            Err(error) => {
                drop(state);
                on_reply(Err(error));
            }
        }
    }

    pub fn chunk(&self) -> usize {
        self.state.lock().chunk
    }

    pub fn round_trip(&self) -> Option<Duration> {
        self.state.lock().round_trip
    }

    pub fn silence(&self) -> Duration {
        self.state.lock().last_heard.elapsed()
    }

    pub fn cause(&self) -> Option<SftpError> {
        self.state.lock().cause.clone()
    }

    fn deliver(&self, id: u32, reply: Reply) -> Result<(), SftpError> {
        let mut state = self.state.lock();
        let (sent, on_reply) = (state.waiting.remove(&id))
            .ok_or_else(|| SftpError::broken("a reply answers no request"))?;
        state.last_heard = Instant::now();
        let took = state.last_heard - sent;
        state.round_trip = Some(state.round_trip.map_or(took, |least| least.min(took)));
        drop(state);
        on_reply(Ok(reply));
        Ok(())
    }

    fn end(&self, cause: SftpError) {
        let mut state = self.state.lock();
        state.cause = Some(cause.clone());
        let waiting = std::mem::take(&mut state.waiting);
        drop(state);
        for (_, on_reply) in waiting.into_values() {
            on_reply(Err(cause.clone()));
        }
    }
}

/// Ends when the stream fails, or once the session is dropped and its last request is out.
async fn transmit(
    writer: impl AsyncWrite + Unpin,
    mut queue: mpsc::UnboundedReceiver<Bytes>,
) -> std::io::Result<()> {
    let mut writer = BufWriter::with_capacity(PORTABLE_CHUNK, writer);
    while let Some(packet) = queue.recv().await {
        writer.write_all(&packet).await?;
        if queue.is_empty() {
            writer.flush().await?;
        }
    }
    writer.shutdown().await
}

async fn receive(
    mut reader: impl AsyncRead + Unpin,
    session: &Weak<Session>,
) -> Result<Infallible, SftpError> {
    let mut buffer = BytesMut::new();
    let greeting = next_packet(&mut reader, &mut buffer).await.map_err(|error| match error {
        SftpError::Broken(_) => SftpError::broken("something else, such as a login file, printed"),
        other => other,
    });
    wire::check_version(greeting?)?;
    loop {
        let (id, reply) = wire::decode(next_packet(&mut reader, &mut buffer).await?)?;
        if let Some(session) = session.upgrade() {
            session.deliver(id, reply)?;
        }
    }
}

async fn next_packet(
    reader: &mut (impl AsyncRead + Unpin),
    buffer: &mut BytesMut,
) -> Result<Bytes, SftpError> {
    fill(reader, buffer, 4).await?;
    let length = buffer.get_u32() as usize;
    if length > MAX_PACKET {
        return Err(SftpError::broken(format!("a reply claims to be {length} bytes long")));
    }
    fill(reader, buffer, length).await?;
    Ok(buffer.split_to(length).freeze())
}

async fn fill(
    reader: &mut (impl AsyncRead + Unpin),
    buffer: &mut BytesMut,
    length: usize,
) -> Result<(), SftpError> {
    if buffer.capacity() < length {
        buffer.reserve(length - buffer.len() + 16 * 1024);
    }
    while buffer.len() < length {
        if !matches!(reader.read_buf(buffer).await, Ok(1..)) {
            return Err(SftpError::Closed);
        }
    }
    Ok(())
}
