//! Open files and folders. Dropping one closes it on the server, without waiting.

use std::collections::VecDeque;

use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt, try_join_all};
use russh_sftp::extensions::FSYNC;

use super::wire::{Op, Reply, Request};
use super::{Attrs, Changes, Entry, Sent, Sftp, SftpError};

pub(super) struct Handle {
    sftp: Sftp,
    id: Bytes,
}

impl Handle {
    pub fn new(sftp: Sftp, id: Bytes) -> Self {
        Self { sftp, id }
    }

    fn request(&self, op: Op) -> Request {
        Request::new(op).bytes(&self.id)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.sftp.0.send(self.request(Op::Close), drop);
    }
}

pub struct File(Handle);

impl File {
    pub(super) fn new(handle: Handle) -> Self {
        Self(handle)
    }

    fn sftp(&self) -> &Sftp {
        &self.0.sftp
    }

    /// One request, for at most [`Sftp::chunk`] bytes. As with `pread(2)`, fewer than were asked
    /// for may come, and only an empty result means the end of the file.
    pub fn read(&self, offset: u64, length: usize) -> impl Sent<Bytes> + use<> {
        let length = length.min(self.sftp().chunk());
        let request = self.0.request(Op::Read).u64(offset).u32(length as u32);
        self.sftp().request(request, move |reply| match reply {
            Reply::Data(data) if data.len() <= length => Some(data),
            Reply::Eof => Some(Bytes::new()),
            _ => None,
        })
    }

    /// Writes all of `data`, with every request in flight at once.
    pub fn write(&self, offset: u64, data: &[u8]) -> impl Sent<()> + use<> {
        let chunk = self.sftp().chunk();
        let writes = data.chunks(chunk).enumerate().map(|(index, part)| {
            let offset = offset.saturating_add((index * chunk) as u64);
            self.sftp().status(self.0.request(Op::Write).u64(offset).bytes(part))
        });
        try_join_all(writes).map(|result| result.map(drop))
    }

    pub fn stat(&self) -> impl Sent<Attrs> + use<> {
        self.sftp().attrs(self.0.request(Op::Fstat))
    }

    pub fn setstat(&self, changes: Changes) -> impl Sent<()> + use<> {
        self.sftp().status(self.0.request(Op::Fsetstat).changes(changes))
    }

    pub fn sync(&self) -> impl Sent<()> + use<> {
        self.sftp().status(Request::extended(FSYNC).bytes(&self.0.id))
    }
}

pub struct Dir {
    handle: Handle,
    asked: VecDeque<BoxFuture<'static, Result<Option<Vec<Entry>>, SftpError>>>,
    batches: usize,
    at_end: bool,
}

impl Dir {
    pub(super) fn new(handle: Handle) -> Self {
        Self { handle, asked: VecDeque::new(), batches: 0, at_end: false }
    }

    /// Some more entries, in no order, or `None` after the last. The first 200 or so cost one
    /// round trip, and each further round trip brings several times as many as the one before.
    pub async fn next_batch(&mut self) -> Result<Option<Vec<Entry>>, SftpError> {
        // A server may answer out of order, so an end seen early does not void the other replies.
        loop {
            let ahead =
                if self.batches < 2 { 3 - self.batches } else { (4 * self.batches).min(64) };
            while !self.at_end && self.asked.len() < ahead {
                let request = self.handle.request(Op::Readdir);
                self.asked.push_back(self.handle.sftp.request(request, entries).boxed());
            }
            let Some(next) = self.asked.front_mut() else { return Ok(None) };
            let batch = next.await;
            self.asked.pop_front();
            match batch? {
                Some(entries) => {
                    self.batches += 1;
                    return Ok(Some(entries));
                }
                None => self.at_end = true,
            }
        }
    }
}

/// Refuses a listing with a name that would lead out of its folder.
fn entries(reply: Reply) -> Option<Option<Vec<Entry>>> {
    match reply {
        Reply::Eof => Some(None),
        Reply::Names(mut entries) if !entries.is_empty() => {
            entries.retain(|entry| entry.name != b"." && entry.name != b"..");
            let is_name =
                |name: &[u8]| !name.is_empty() && !name.contains(&b'/') && !name.contains(&0);
            entries.iter().all(|entry| is_name(&entry.name)).then_some(Some(entries))
        }
        _ => None,
    }
}
