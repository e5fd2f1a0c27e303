//! Where escape sequences begin and end in a stream that arrives in arbitrary pieces.

use memchr::{memchr2, memchr3, memrchr};

pub(crate) const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;
const CAN: u8 = 0x18;
const SUB: u8 = 0x1a;

/// An unfinished sequence that grows past this is discarded as it arrives.
const LONGEST_SEQUENCE: usize = 8192;

/// The length of the sequence that starts at the ESC in `bytes[0]`, or `None` if it goes on past
/// the end. As in a real terminal, another ESC ends any sequence and is not part of it, so the
/// string terminator `ESC \` is a sequence of its own.
pub(crate) fn sequence_len(bytes: &[u8]) -> Option<usize> {
    let ends = |from: usize, lowest_final: u8| {
        let is_end = |b: &u8| (lowest_final..=b'~').contains(b) || matches!(*b, ESC | CAN | SUB);
        bytes[from..].iter().position(is_end).map(|at| from + at)
    };
    let end = match *bytes.get(1)? {
        b'[' => ends(2, b'@')?,
        b']' => {
            let body = &bytes[2..];
            let end = memchr2(ESC, BEL, body);
            2 + memchr2(CAN, SUB, &body[..end.unwrap_or(body.len())]).or(end)?
        }
        b'P' | b'X' | b'^' | b'_' => 2 + memchr3(ESC, CAN, SUB, &bytes[2..])?,
        _ => ends(1, b'0')?,
    };
    Some(if bytes[end] == ESC { end } else { end + 1 })
}

/// Holds back an escape sequence or UTF-8 character until its end has arrived.
#[derive(Default)]
pub(crate) struct Reassembler {
    held: Vec<u8>,
}

impl Reassembler {
    /// Calls `consume` with everything that is now complete.
    pub fn push(&mut self, bytes: &[u8], consume: impl FnOnce(&[u8])) {
        let mut joined = std::mem::take(&mut self.held);
        let bytes = if joined.is_empty() {
            bytes
        } else {
            joined.extend_from_slice(bytes);
            &joined
        };
        let (complete, rest) = bytes.split_at(complete_len(bytes));
        self.held = match rest {
            short if short.len() <= LONGEST_SEQUENCE => short,
            // Each stand-in ends where the original will, and means nothing to any terminal.
            [ESC, b']', ..] => b"\x1b]99999;",
            [ESC, b'[', ..] => b"\x1b[??",
            [ESC, b'P' | b'X' | b'^' | b'_', ..] => b"\x1b^",
            _ => b"\x1b///",
        }
        .to_vec();
        consume(complete);
    }

    /// The start of the sequence or character that the next bytes will continue.
    pub fn held(&self) -> &[u8] {
        &self.held
    }
}

fn complete_len(bytes: &[u8]) -> usize {
    if let Some(last) = memrchr(ESC, bytes) {
        // A final ESC may be half of the terminator of the string before it.
        let before = (last + 1 == bytes.len()).then(|| memrchr(ESC, &bytes[..last])).flatten();
        let unfinished = |&at: &usize| sequence_len(&bytes[at..last]).is_none();
        if sequence_len(&bytes[last..]).is_none() {
            return before.filter(unfinished).unwrap_or(last);
        }
    }
    let is_cut_character =
        |at: &usize| str::from_utf8(&bytes[*at..]).is_err_and(|e| e.error_len().is_none());
    (bytes.len().saturating_sub(3)..bytes.len()).rev().find(is_cut_character).unwrap_or(bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_end_of_each_kind_of_sequence() {
        assert_eq!(sequence_len(b"\x1b[1;31mred"), Some(7));
        assert_eq!(sequence_len(b"\x1b]0;title\x07$"), Some(10));
        assert_eq!(sequence_len(b"\x1b]0;title\x1b\\"), Some(9));
        assert_eq!(sequence_len(b"\x1b(Bx"), Some(3));
        assert_eq!(sequence_len(b"\x1b[1\x18x"), Some(4));
        assert_eq!(sequence_len(b"\x1bP+q\x07"), None);
    }

    #[test]
    fn holds_back_only_what_is_unfinished() {
        for (input, held) in [
            (&b"a\x1b[3"[..], &b"\x1b[3"[..]),
            (b"a\x1b[3m\x1b", b"\x1b"),
            (b"a\x1b]0;t\x1b", b"\x1b]0;t\x1b"),
            (b"a\xe6\x97", b"\xe6\x97"),
            (b"caf\xe9 ", b""),
        ] {
            let mut stream = Reassembler::default();
            stream.push(input, |complete| assert_eq!([complete, held].concat(), input));
            assert_eq!(stream.held(), held);
        }
    }

    #[test]
    fn an_endless_sequence_takes_bounded_memory() {
        for start in ["\x1b]0;", "\x1b[", "\x1bP", "\x1b"] {
            let mut stream = Reassembler::default();
            stream.push(start.as_bytes(), |_| ());
            for _ in 0..10 {
                stream.push(&[b' '; 5000], |complete| assert!(complete.is_empty()));
                assert!(stream.held().len() <= LONGEST_SEQUENCE);
            }
        }
    }
}
