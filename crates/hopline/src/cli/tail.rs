//! Output that is collected for a JSON result, within a bound.

use std::collections::VecDeque;

use hopline_workspace::ByteString;

/// How much of each stream a JSON result holds.
const KEPT_LEN: usize = 16 << 20;

/// The end of a stream that may have none.
#[derive(Default)]
pub struct Tail {
    bytes: VecDeque<u8>,
    pub dropped: u64,
}

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        self.dropped += self.bytes.drain(..self.bytes.len().saturating_sub(KEPT_LEN)).len() as u64;
    }
}

impl From<Tail> for ByteString {
    fn from(tail: Tail) -> Self {
        Self(tail.bytes.into())
    }
}
