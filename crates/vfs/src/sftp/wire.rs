//! The packets of SFTP version 3, as bytes. No I/O.
//!
//! `russh_sftp::protocol` holds names and handles as lossy UTF-8, so packets that carry either
//! are framed here. Every length in a reply is checked against the bytes that arrived before
//! anything is allocated for it.

use bstr::ByteSlice;
use bytes::{Buf, BufMut, Bytes, BytesMut, TryGetError};
use russh_sftp::protocol::{StatusCode, VERSION};

use super::{Attrs, Changes, Entry, SftpError};

/// OpenSSH's limit of 256 KiB, with room for a header.
pub const MAX_PACKET: usize = 257 * 1024;

const INIT: u8 = 1;
const SERVER_VERSION: u8 = 2;
const STATUS: u8 = 101;
const HANDLE: u8 = 102;
const DATA: u8 = 103;
const NAME: u8 = 104;
const ATTRS: u8 = 105;
const EXTENDED_REPLY: u8 = 201;

const HAS_SIZE: u32 = 1;
const HAS_OWNER: u32 = 2;
const HAS_MODE: u32 = 4;
const HAS_TIMES: u32 = 8;
const HAS_EXTENSIONS: u32 = 1 << 31;

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Op {
    Open = 3,
    Close,
    Read,
    Write,
    Lstat,
    Fstat,
    Setstat,
    Fsetstat,
    Opendir,
    Readdir,
    Remove,
    Mkdir,
    Rmdir,
    Realpath,
    Stat,
    Rename,
    Readlink,
    Symlink,
    Extended = 200,
}

/// A request whose length and id are yet to be filled in.
pub struct Request {
    packet: BytesMut,
    /// OpenSSH ends the whole session over a path with a NUL in it.
    has_nul: bool,
}

impl Request {
    pub fn new(op: Op) -> Self {
        let mut packet = BytesMut::with_capacity(128);
        packet.put_slice(&[0, 0, 0, 0, op as u8, 0, 0, 0, 0]);
        Self { packet, has_nul: false }
    }

    pub fn extended(name: &str) -> Self {
        Self::new(Op::Extended).bytes(name.as_bytes())
    }

    pub fn u32(mut self, value: u32) -> Self {
        self.packet.put_u32(value);
        self
    }

    pub fn u64(mut self, value: u64) -> Self {
        self.packet.put_u64(value);
        self
    }

    pub fn bytes(self, value: &[u8]) -> Self {
        let mut request = self.u32(value.len() as u32);
        request.packet.put_slice(value);
        request
    }

    pub fn path(mut self, path: &[u8]) -> Self {
        self.has_nul |= path.contains(&0);
        self.bytes(path)
    }

    pub fn changes(self, Changes { size, owner, permissions, times }: Changes) -> Self {
        let flags = size.map_or(0, |_| HAS_SIZE)
            | owner.map_or(0, |_| HAS_OWNER)
            | permissions.map_or(0, |_| HAS_MODE)
            | times.map_or(0, |_| HAS_TIMES);
        let pair = |request: Self, (first, second)| request.u32(first).u32(second);
        let request = size.into_iter().fold(self.u32(flags), Self::u64);
        let request = owner.into_iter().fold(request, pair);
        let request = permissions.into_iter().fold(request, Self::u32);
        times.into_iter().fold(request, pair)
    }

    /// The bytes to send, unless a server would hang up on them.
    pub fn finish(mut self, id: u32) -> Result<Bytes, SftpError> {
        let length = self.packet.len() - 4;
        if self.has_nul || length > 256 * 1024 {
            return Err(SftpError::Invalid);
        }
        self.packet[..4].copy_from_slice(&(length as u32).to_be_bytes());
        self.packet[5..9].copy_from_slice(&id.to_be_bytes());
        Ok(self.packet.freeze())
    }
}

pub fn init() -> Bytes {
    Bytes::from_static(&[0, 0, 0, 5, INIT, 0, 0, 0, VERSION as u8])
}

#[derive(Debug)]
pub enum Reply {
    Ok,
    Eof,
    Refused(SftpError),
    Handle(Bytes),
    Data(Bytes),
    Names(Vec<Entry>),
    Attrs(Attrs),
    Extended(Bytes),
}

impl From<TryGetError> for SftpError {
    fn from(_: TryGetError) -> Self {
        Self::broken("a reply is cut short")
    }
}

pub fn check_version(mut packet: Bytes) -> Result<(), SftpError> {
    match (packet.try_get_u8()?, packet.try_get_u32()?) {
        (SERVER_VERSION, VERSION) => Ok(()),
        (SERVER_VERSION, other) => Err(SftpError::broken(format!("it speaks version {other}"))),
        _ => Err(SftpError::broken("it does not begin with its version")),
    }
}

/// Decodes a packet, without its length, into the id of its request and the reply.
pub fn decode(mut packet: Bytes) -> Result<(u32, Reply), SftpError> {
    let (kind, id) = (packet.try_get_u8()?, packet.try_get_u32()?);
    let reply = match kind {
        STATUS => status(&mut packet)?,
        // A copy, so that an open file does not keep the whole receive buffer alive.
        HANDLE => Reply::Handle(Bytes::copy_from_slice(&string(&mut packet)?)),
        DATA => Reply::Data(string(&mut packet)?),
        NAME => {
            let count = packet.try_get_u32()?;
            Reply::Names((0..count).map(|_| entry(&mut packet)).collect::<Result<_, _>>()?)
        }
        ATTRS => Reply::Attrs(attrs(&mut packet)?),
        EXTENDED_REPLY => Reply::Extended(packet),
        _ => return Err(SftpError::broken(format!("a reply has the unknown type {kind}"))),
    };
    Ok((id, reply))
}

fn string(packet: &mut Bytes) -> Result<Bytes, TryGetError> {
    let (requested, available) = (packet.try_get_u32()? as usize, packet.len());
    if requested > available {
        return Err(TryGetError { requested, available });
    }
    Ok(packet.split_to(requested))
}

fn status(packet: &mut Bytes) -> Result<Reply, TryGetError> {
    let code = packet.try_get_u32()?;
    let is = |known: StatusCode| code == known as u32;
    Ok(match () {
        () if is(StatusCode::Ok) => Reply::Ok,
        () if is(StatusCode::Eof) => Reply::Eof,
        () if is(StatusCode::NoSuchFile) => Reply::Refused(SftpError::NotFound),
        () if is(StatusCode::PermissionDenied) => Reply::Refused(SftpError::Denied),
        () if is(StatusCode::BadMessage) => Reply::Refused(SftpError::Invalid),
        () if is(StatusCode::OpUnsupported) => Reply::Refused(SftpError::Unsupported),
        // Old servers send no message.
        () => {
            let message = string(packet).unwrap_or_default();
            Reply::Refused(SftpError::Failure(message.to_str_lossy().chars().take(200).collect()))
        }
    })
}

fn entry(packet: &mut Bytes) -> Result<Entry, TryGetError> {
    let (name, _ls_line) = (string(packet)?.to_vec(), string(packet)?);
    Ok(Entry { name, attrs: attrs(packet)? })
}

fn attrs(packet: &mut Bytes) -> Result<Attrs, TryGetError> {
    let flags = packet.try_get_u32()?;
    let mut attrs = Attrs::default();
    if flags & HAS_SIZE != 0 {
        attrs.size = packet.try_get_u64()?;
    }
    if flags & HAS_OWNER != 0 {
        (attrs.uid, attrs.gid) = (packet.try_get_u32()?, packet.try_get_u32()?);
    }
    if flags & HAS_MODE != 0 {
        attrs.mode = packet.try_get_u32()?;
    }
    if flags & HAS_TIMES != 0 {
        (attrs.atime, attrs.mtime) = (packet.try_get_u32()?, packet.try_get_u32()?);
    }
    if flags & HAS_EXTENSIONS != 0 {
        for _ in 0..packet.try_get_u32()? {
            let (_name, _value) = (string(packet)?, string(packet)?);
        }
    }
    Ok(attrs)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_is_set_reads_back_and_no_prefix_of_it_does(size: u64, owner: (u32, u32), mode: u32, times: (u32, u32)) {
            let changes = Changes { size: Some(size), owner: Some(owner), permissions: Some(mode), times: Some(times) };
            let mut packet = Request::new(Op::Stat).changes(changes).finish(7)?.split_off(4).to_vec();
            packet[0] = ATTRS;
            let expected = Attrs { size, uid: owner.0, gid: owner.1, mode, atime: times.0, mtime: times.1 };
            let decoded = decode(packet.clone().into())?;
            prop_assert!(matches!(decoded, (7, Reply::Attrs(attrs)) if attrs == expected));
            for length in 0..packet.len() {
                prop_assert!(decode(Bytes::copy_from_slice(&packet[..length])).is_err());
            }
        }
    }

    #[test]
    fn counts_and_lengths_past_the_end_are_errors() {
        for kind in [HANDLE, DATA, NAME] {
            let packet = vec![kind, 0, 0, 0, 1, 0xff, 0xff, 0xff, 0xff, 0, 0];
            assert!(matches!(decode(packet.into()), Err(SftpError::Broken(_))));
        }
    }
}
