//! Lets one answer to each query through, when several terminals show the same output.
//!
//! A terminal answers queries in order. So a viewer's nth answer of a kind is to the same query as
//! any other's, and it passes only if it is the first. No viewer is relied on: any may be stalled.

use crate::escape::{ESC, sequence_len};

/// The first kinds are the cursor position, the primary attributes and the status.
const ESSENTIAL_KINDS: usize = 3;

/// How many answers of each kind there have been: from one viewer, or passed on from all.
#[derive(Clone, Default)]
pub struct ReplyCounts([u64; 9]);

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Sifted {
    pub input: Vec<u8>,
    /// Whether any of it came from a person, not from their terminal.
    pub typed: bool,
}

impl ReplyCounts {
    /// Those of these answers that every terminal gives, and that programs therefore wait for.
    pub fn essential(mut answers: &[u8]) -> Vec<u8> {
        let mut essential = Vec::new();
        while !answers.is_empty() {
            let (piece, rest) = answers.split_at(piece_len(answers));
            if kind(piece).is_some_and(|kind| kind < ESSENTIAL_KINDS) {
                essential.extend_from_slice(piece);
            }
            answers = rest;
        }
        essential
    }

    /// Counts as given whatever `other` has counted.
    pub fn catch_up(&mut self, other: &Self) {
        self.0 = std::array::from_fn(|kind| self.0[kind].max(other.0[kind]));
    }

    /// Drops from one read of this viewer's input the answers that another has already given.
    pub fn sift(&mut self, passed: &mut Self, mut read: &[u8]) -> Sifted {
        let mut sifted = Sifted::default();
        while !read.is_empty() {
            let (piece, rest) = read.split_at(piece_len(read));
            read = rest;
            match kind(piece) {
                Some(kind) => {
                    self.0[kind] += 1;
                    if self.0[kind] <= passed.0[kind] {
                        continue;
                    }
                    passed.0[kind] = self.0[kind];
                }
                None => sifted.typed = true,
            }
            sifted.input.extend_from_slice(piece);
        }
        sifted
    }
}

/// Whether all of `input` is a terminal's answers, and none of it keys.
pub fn is_reply(input: &[u8]) -> bool {
    !ReplyCounts::default().sift(&mut ReplyCounts::default(), input).typed
}

/// The length of the text, or of the sequence with its terminator, that starts `read`.
fn piece_len(read: &[u8]) -> usize {
    if read[0] != ESC {
        return memchr::memchr(ESC, read).unwrap_or(read.len());
    }
    let len = sequence_len(read).unwrap_or(read.len());
    if read[len..].starts_with(b"\x1b\\") { len + 2 } else { len }
}

fn kind(piece: &[u8]) -> Option<usize> {
    Some(match piece {
        [ESC, b'[', .., b'R'] => 0,
        [ESC, b'[', b'?', .., b'c'] => 1,
        [ESC, b'[', .., b'n'] => 2,
        [ESC, b'[', b'>', .., b'c'] => 3,
        [ESC, b'[', .., b'$', b'y'] => 4,
        [ESC, b'[', .., b't'] => 5,
        [ESC, b'[', b'?', .., b'u'] => 6,
        [ESC, b']', .., 0x07] | [ESC, b']', .., ESC, b'\\'] => 7,
        [ESC, b'P' | b'_', .., ESC, b'\\'] => 8,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_answer_passes_and_every_key_does() {
        let [mut quick, mut slow, mut passed] = <[ReplyCounts; 3]>::default();
        let answers = b"\x1b]11;rgb:0/0/0\x1b\\\x1b[3;1R\x1b[?6c";
        assert_eq!(
            quick.sift(&mut passed, answers),
            Sifted { input: answers.into(), typed: false }
        );

        let sifted = slow.sift(&mut passed, &[b"a\x1b[A", &answers[..], b"\x1b[?1u\x1b"].concat());
        assert_eq!(sifted, Sifted { input: b"a\x1b[A\x1b[?1u\x1b".into(), typed: true });

        assert_eq!(slow.sift(&mut passed, b"\x1b[4;1R").input, b"\x1b[4;1R");
        assert_eq!(quick.sift(&mut passed, b"\x1b[4;1R").input, b"");
    }
}
