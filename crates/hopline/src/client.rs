//! The caller's side of the socket, and starting the daemon when nobody answers there.

use std::io::{ErrorKind, Read};
use std::marker::PhantomData;
use std::process::{Command, Stdio};

use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use hopline_workspace::Error;
use serde::Serialize;
use serde_json::Value;
use tokio::net::UnixStream;
use tokio::net::unix::OwnedReadHalf;
use tokio::sync::mpsc;
use tokio_util::codec::{FramedRead, FramedWrite};
use tokio_util::task::AbortOnDropHandle;

use crate::daemon::READY;
use crate::home::{self, Home};
use crate::ops::Operation;
use crate::wire::{self, Body, Codec, MAX_MESSAGE, Message, PROTOCOL, Stream};

/// A connection, good for one call.
pub struct Client(UnixStream);

impl Client {
    /// Connects to the daemon, starting it if need be.
    pub async fn connect(home: &Home) -> Result<Self, Error> {
        if let Some(client) = Self::running(home).await {
            return Ok(client);
        }
        home.prepare()?;
        // Of racing clients, one starts the daemon and the others find it.
        let turn = home.lock_file("start.lock")?;
        let _turn = blocking(move || Ok(turn.lock().map(|()| turn)?)).await?;
        if let Some(client) = Self::running(home).await {
            return Ok(client);
        }
        let starting = home.clone();
        blocking(move || start_daemon(&starting)).await?;
        Self::running(home).await.ok_or_else(|| {
            Error::new(
                Error::IO,
                format!("the daemon does not answer; see {}", home.log().display()),
            )
        })
    }

    /// Connects to the daemon only if it is running.
    pub async fn running(home: &Home) -> Option<Self> {
        for path in [home.signpost(), home.socket()] {
            // A socket under /tmp could be another user's.
            if let Ok(socket) =
                UnixStream::connect(std::fs::canonicalize(path).unwrap_or_default()).await
                && socket.peer_cred().is_ok_and(|peer| peer.uid() == home::uid())
            {
                return Some(Self(socket));
            }
        }
        None
    }

    /// For an operation that sends nothing but its reply.
    pub async fn call<O: Operation>(self, operation: &O) -> Result<O::Reply, Error> {
        self.start(operation).await?.finish().await
    }

    pub async fn start<O: Operation>(self, operation: &O) -> Result<Exchange<O>, Error> {
        let (reader, writer) = self.0.into_split();
        let mut writer = FramedWrite::new(writer, Codec::default());
        let (method, params) = (O::METHOD.to_owned(), wire::to_json(operation)?);
        let request = Body::Request { protocol: PROTOCOL, method, params };
        writer.feed(Message { id: 1, body: request }).await?;
        // The daemon would hang up partway through it, which looks like its end.
        if writer.write_buffer().len() > MAX_MESSAGE {
            let message = "a request is at most 64 MiB; nothing was done";
            return Err(Error::new("too_large", message));
        }
        writer.flush().await.map_err(|_| daemon_lost())?;
        let (bodies, mut queued) = mpsc::channel(4);
        let writing = tokio::spawn(async move {
            while let Some(body) = queued.recv().await
                && writer.send(Message { id: 1, body }).await.is_ok()
            {}
        });
        Ok(Exchange {
            reader: FramedRead::new(reader, Codec::default()),
            sender: Sender(bodies),
            _writing: AbortOnDropHandle::new(writing),
            reply: PhantomData,
        })
    }
}

/// A call in progress. Dropping it cancels the call.
pub struct Exchange<O> {
    reader: FramedRead<OwnedReadHalf, Codec>,
    sender: Sender,
    _writing: AbortOnDropHandle<()>,
    reply: PhantomData<O>,
}

pub enum Received<R> {
    Data(Stream, Bytes),
    Event(Value),
    Reply(R),
}

impl<O: Operation> Exchange<O> {
    pub fn sender(&self) -> Sender {
        self.sender.clone()
    }

    /// Cancel-safe. The reply, or an error, is the last thing to come.
    pub async fn next(&mut self) -> Result<Received<O::Reply>, Error> {
        let message = match self.reader.next().await {
            Some(Ok(message)) => message,
            Some(Err(error)) if error.kind() == ErrorKind::InvalidData => {
                let message = format!("this call has run, but its reply cannot be read: {error}");
                return Err(Error::new(Error::IO, message));
            }
            _ => return Err(daemon_lost()),
        };
        match message.body {
            Body::Data(stream, bytes) => Ok(Received::Data(stream, bytes)),
            Body::Event(event) => Ok(Received::Event(event)),
            Body::Reply(reply) => Ok(Received::Reply(wire::from_json(reply?)?)),
            _ => Err(Error::new(Error::INVALID, "the daemon sent what only a client may")),
        }
    }

    /// Waits for the reply, and drops whatever comes before it.
    pub async fn finish(&mut self) -> Result<O::Reply, Error> {
        loop {
            if let Received::Reply(reply) = self.next().await? {
                return Ok(reply);
            }
        }
    }
}

/// What a client sends during a call. Each method tells whether the call is still there.
#[derive(Clone)]
pub struct Sender(mpsc::Sender<Body>);

impl Sender {
    pub async fn data(&self, bytes: Bytes) -> bool {
        self.0.send(Body::Data(Stream::Stdin, bytes)).await.is_ok()
    }

    pub async fn end(&self) -> bool {
        self.0.send(Body::End).await.is_ok()
    }

    pub async fn event(&self, event: &impl Serialize) -> bool {
        let Ok(event) = wire::to_json(event) else { return false };
        self.0.send(Body::Event(event)).await.is_ok()
    }
}

fn daemon_lost() -> Error {
    let message = "the daemon ended during this call, which may have run; see `hopline status`";
    Error::new(Error::UNAVAILABLE, message)
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::new(Error::IO, error))?
}

/// Returns once the daemon is listening.
fn start_daemon(home: &Home) -> Result<(), Error> {
    // A long-lived client, such as `hopline mcp`, can outlast the file that it came from.
    let program = std::env::current_exe()?.canonicalize().map_err(|_| {
        Error::new(Error::IO, "Hopline was upgraded or removed while this ran; start it again")
    })?;
    let mut command = Command::new(program);
    command.args(["server", "serve"]).args([&home.run, &home.data, &home.config]).current_dir("/");
    let mut daemon =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut said = String::new();
    if let Some(mut pipe) = daemon.stdout.take() {
        pipe.read_to_string(&mut said)?;
    }
    // A long-lived client must not keep a daemon that has ended as a zombie.
    std::thread::spawn(move || daemon.wait());
    match said.trim() {
        READY => Ok(()),
        "" => {
            Err(Error::new(Error::IO, format!("the daemon failed; see {}", home.log().display())))
        }
        reason => Err(Error::new(Error::IO, format!("the daemon cannot start: {reason}"))),
    }
}
