//! Separates a job's output from its supervisor's records, which share its streams.
//!
//! A record is a control character, a mark that the job is never told, and a line of text. Output
//! is held back only while it could still be the start of a record.

use std::io;

use bstr::ByteSlice;
use bytes::{Buf, Bytes, BytesMut};
use tokio_util::codec::Decoder;

/// A record is a few words and at most one error message, which may name a path.
const MAX_RECORD_LEN: usize = 16 << 10;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Frame {
    Output(Bytes),
    Record(String),
}

pub(super) struct Frames {
    opening: Vec<u8>,
}

impl Frames {
    pub(super) fn new(mark: &str) -> Self {
        Self { opening: format!("\x1e{mark}").into_bytes() }
    }

    /// Where the first record starts, or may turn out to.
    fn boundary(&self, bytes: &[u8]) -> usize {
        let tail = bytes.len().saturating_sub(self.opening.len());
        let partial = || (tail..bytes.len()).find(|&at| self.opening.starts_with(&bytes[at..]));
        bytes.find(&self.opening).or_else(partial).unwrap_or(bytes.len())
    }
}

impl Decoder for Frames {
    type Item = Frame;
    type Error = io::Error;

    fn decode(&mut self, bytes: &mut BytesMut) -> io::Result<Option<Frame>> {
        let boundary = self.boundary(bytes);
        if boundary > 0 {
            return Ok(Some(Frame::Output(bytes.split_to(boundary).freeze())));
        }
        match bytes.find_byte(b'\n') {
            Some(end) => {
                let record = bytes[self.opening.len()..end].to_str_lossy().into_owned();
                bytes.advance(end + 1);
                Ok(Some(Frame::Record(record)))
            }
            None if bytes.len() > MAX_RECORD_LEN => Err(io::ErrorKind::InvalidData.into()),
            None => Ok(None),
        }
    }

    fn decode_eof(&mut self, bytes: &mut BytesMut) -> io::Result<Option<Frame>> {
        let frame = self.decode(bytes)?;
        Ok(frame.or_else(|| (!bytes.is_empty()).then(|| Frame::Output(bytes.split().freeze()))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Decodes `pieces`, and writes each record as `<text>`.
    fn decode(pieces: &[&[u8]]) -> Vec<u8> {
        let (mut frames, mut buffer, mut seen) = (Frames::new("mark"), BytesMut::new(), Vec::new());
        for piece in pieces {
            buffer.extend_from_slice(piece);
            while let Some(frame) = frames.decode(&mut buffer).unwrap() {
                match frame {
                    Frame::Output(bytes) => seen.extend(bytes),
                    Frame::Record(text) => seen.extend(format!("<{text}>").bytes()),
                }
            }
        }
        seen
    }

    #[test]
    fn records_are_found_wherever_the_stream_is_split() {
        let stream = b"a\x1e\x1emar\n\xff\x1e\x1emarkended 0\nlate\x1emarkstopped\n";
        for at in 0..stream.len() {
            let (first, second) = stream.split_at(at);
            assert_eq!(decode(&[first, second]), b"a\x1e\x1emar\n\xff\x1e<ended 0>late<stopped>");
        }
    }

    #[test]
    fn an_unfinished_line_is_not_held_back() {
        assert_eq!(decode(&[b"Password: "]), b"Password: ");
    }

    #[test]
    fn an_endless_record_is_an_error() {
        let mut bytes = BytesMut::from(&[&b"\x1emark"[..], &[b'x'; MAX_RECORD_LEN]].concat()[..]);
        assert!(Frames::new("mark").decode(&mut bytes).is_err());
    }
}
