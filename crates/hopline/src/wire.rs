//! The daemon's protocol: JSON-RPC 2.0, a message a line, with bulk bytes sent raw after the line
//! that announces them. `docs/protocol.md` describes it.

use std::io;

use bytes::{BufMut, Bytes, BytesMut};
use hopline_workspace::Error;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::codec::{Decoder, Encoder};

/// Raised when a message changes so that the other side would misread it.
pub const PROTOCOL: u32 = 1;

/// The longest line, and the longest run of raw bytes.
pub const MAX_MESSAGE: usize = 64 << 20;

/// JSON-RPC's code for an error of the application. Ours is in the error's `data`.
const APPLICATION_ERROR: i32 = -32000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    Stdin,
    Stdout,
    Stderr,
}

#[derive(Debug)]
pub struct Message {
    /// The call that this belongs to, as its client numbered it.
    pub id: u64,
    pub body: Body,
}

#[derive(Debug)]
pub enum Body {
    Request {
        protocol: u32,
        method: String,
        params: Value,
    },
    Reply(Result<Value, Error>),
    Data(Stream, Bytes),
    /// The client's input is complete. A connection that merely closes says no such thing.
    End,
    /// Something that is particular to the operation, in either direction.
    Event(Value),
    Cancel,
}

#[derive(Deserialize)]
struct Line {
    id: Option<u64>,
    #[serde(default)]
    protocol: u32,
    method: Option<String>,
    #[serde(default)]
    params: Value,
    #[serde(default)]
    result: Value,
    error: Option<Failure>,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
    data: FailureData,
}

#[derive(Deserialize)]
struct FailureData {
    code: String,
}

#[derive(Deserialize)]
struct Notification {
    id: u64,
    stream: Option<Stream>,
    #[serde(default)]
    length: usize,
    #[serde(default)]
    event: Value,
}

#[derive(Default)]
pub struct Codec {
    /// How much of the buffer is known to hold no newline.
    searched: usize,
    /// The bytes that the last line announced.
    awaited: Option<(u64, Stream, usize)>,
}

impl Decoder for Codec {
    type Item = Message;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Message>> {
        if let Some((id, stream, length)) = self.awaited {
            if buffer.len() < length {
                buffer.reserve(length - buffer.len());
                return Ok(None);
            }
            self.awaited = None;
            return Ok(Some(Message {
                id,
                body: Body::Data(stream, buffer.split_to(length).freeze()),
            }));
        }
        let Some(end) = memchr::memchr(b'\n', &buffer[self.searched..]) else {
            self.searched = buffer.len();
            return if buffer.len() > MAX_MESSAGE { Err(too_long()) } else { Ok(None) };
        };
        let line = buffer.split_to(std::mem::take(&mut self.searched) + end + 1);
        let Line { id, protocol, method, params, result, error } = serde_json::from_slice(&line)?;
        let (id, body) = match (id, method) {
            (Some(id), Some(method)) => (id, Body::Request { protocol, method, params }),
            (Some(id), None) => match error {
                Some(Failure { message, data }) => {
                    (id, Body::Reply(Err(Error { code: data.code, message })))
                }
                None => (id, Body::Reply(Ok(result))),
            },
            (None, method) => {
                let Notification { id, stream, length, event } = serde_json::from_value(params)?;
                match (method.as_deref(), stream) {
                    (Some("$/data"), _) if length > MAX_MESSAGE => return Err(too_long()),
                    (Some("$/data"), Some(stream)) => {
                        self.awaited = Some((id, stream, length));
                        return self.decode(buffer);
                    }
                    (Some("$/end"), _) => (id, Body::End),
                    (Some("$/event"), _) => (id, Body::Event(event)),
                    (Some("$/cancel"), _) => (id, Body::Cancel),
                    _ => {
                        return Err(io::Error::new(
                            io::ErrorKind::InvalidData,
                            "an unknown notification",
                        ));
                    }
                }
            }
        };
        Ok(Some(Message { id, body }))
    }
}

impl Encoder<Message> for Codec {
    type Error = io::Error;

    fn encode(&mut self, Message { id, body }: Message, buffer: &mut BytesMut) -> io::Result<()> {
        let notification =
            |method: &str, params: Value| json!({"method": method, "params": params});
        let mut raw = Bytes::new();
        let mut line = match body {
            Body::Request { protocol, method, params } => {
                json!({"id": id, "protocol": protocol, "method": method, "params": params})
            }
            Body::Reply(Ok(result)) => json!({"id": id, "result": result}),
            Body::Reply(Err(Error { code, message })) => {
                let error =
                    json!({"code": APPLICATION_ERROR, "message": message, "data": {"code": code}});
                json!({"id": id, "error": error})
            }
            Body::Data(stream, bytes) => {
                raw = bytes;
                notification("$/data", json!({"id": id, "stream": stream, "length": raw.len()}))
            }
            Body::End => notification("$/end", json!({"id": id})),
            Body::Event(event) => notification("$/event", json!({"id": id, "event": event})),
            Body::Cancel => notification("$/cancel", json!({"id": id})),
        };
        line["jsonrpc"] = "2.0".into();
        serde_json::to_writer(buffer.writer(), &line)?;
        buffer.put_u8(b'\n');
        buffer.put(raw);
        Ok(())
    }
}

fn too_long() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a message is at most 64 MiB")
}

pub fn to_json(value: &impl Serialize) -> Result<Value, Error> {
    serde_json::to_value(value).map_err(|error| Error::new(Error::INVALID, error))
}

pub fn from_json<T: serde::de::DeserializeOwned>(value: Value) -> Result<T, Error> {
    serde_json::from_value(value).map_err(|error| Error::new(Error::INVALID, error))
}
