//! An SSH connection that ends in this process, over any byte stream.

mod channel;
mod connection;
mod handshake;
mod wire;

pub(crate) use channel::Channel;
pub(crate) use connection::{Connection, Keepalive};
pub(crate) use handshake::{Client, Handshake};
