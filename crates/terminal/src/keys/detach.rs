//! Finds Ctrl+] in keyboard input, however the terminal encodes it.
//!
//! No key is ever delayed. `ESC` and `ESC [` are keys (Esc, Alt+[), so they pass at once even at
//! the end of a read; a control sequence that has begun its parameters is not one, so it is held.

use super::{PASTE_END, PASTE_START};
use crate::escape::ESC;

const PLAIN: u8 = 0x1d;
const CTRL: u32 = 4;
const CAPS_AND_NUM_LOCK: u32 = 64 | 128;
const LONGEST_KEY: usize = 32;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Scanned {
    /// What to send to the terminal: the input up to the detach key.
    pub input: Vec<u8>,
    pub detach: bool,
}

#[derive(Default)]
pub struct DetachDetector {
    /// The control sequence under way, and how much of it has already been passed on.
    sequence: Vec<u8>,
    passed: usize,
    pasting: bool,
}

impl DetachDetector {
    pub fn scan(&mut self, read: &[u8]) -> Scanned {
        let mut input = Vec::with_capacity(read.len());
        for &byte in read {
            let continues = match self.sequence.len() {
                0 | LONGEST_KEY => false,
                1 => byte == b'[',
                _ => (b'0'..=b'~').contains(&byte),
            };
            if !continues {
                self.release(&mut input);
            }
            if continues || byte == ESC {
                self.sequence.push(byte);
            } else if byte == PLAIN && !self.pasting {
                return Scanned { input, detach: true };
            } else {
                input.push(byte);
            }
            if self.sequence.len() > 2 && byte >= b'@' {
                match self.sequence.as_slice() {
                    PASTE_START => self.pasting = true,
                    PASTE_END => self.pasting = false,
                    key if !self.pasting && is_control_key(key, b']') => {
                        *self = Self::default();
                        return Scanned { input, detach: true };
                    }
                    _ => {}
                }
                self.release(&mut input);
            }
        }
        if self.sequence.len() <= 2 {
            input.extend_from_slice(&self.sequence[self.passed..]);
            self.passed = self.sequence.len();
        }
        Scanned { input, detach: false }
    }

    fn release(&mut self, input: &mut Vec<u8>) {
        input.extend_from_slice(&self.sequence[std::mem::take(&mut self.passed)..]);
        self.sequence.clear();
    }
}

/// Whether the last key of `input` is Ctrl with this lower-case letter, in any encoding.
pub fn ends_with_control(input: &[u8], letter: u8) -> bool {
    input.last() == Some(&(letter & 0x1f))
        || memchr::memrchr(ESC, input).is_some_and(|at| is_control_key(&input[at..], letter))
}

/// `CSI 27 ; modifiers ; key ~` is modifyOtherKeys. `CSI key : shifted : base ; modifiers : event u`
/// is kitty's, where `base` is the key in the US layout and event 3 is a release.
fn is_control_key(sequence: &[u8], letter: u8) -> bool {
    let code = &*letter.to_string();
    let [_, _, parameters @ .., last] = sequence else { return false };
    let parameters = String::from_utf8_lossy(parameters);
    let fields: Vec<Vec<&str>> = parameters.split(';').map(|f| f.split(':').collect()).collect();
    let is_ctrl = |modifiers: &str| {
        modifiers.parse::<u32>().is_ok_and(|m| m.wrapping_sub(1) & !CAPS_AND_NUM_LOCK == CTRL)
    };
    match (last, fields.as_slice()) {
        (b'~', [kind, modifiers, key]) => {
            kind[0] == "27" && is_ctrl(modifiers[0]) && key[0] == code
        }
        (b'u', [key, modifiers, ..]) => {
            (key[0] == code || key.get(2) == Some(&code))
                && is_ctrl(modifiers[0])
                && modifiers.get(1) != Some(&"3")
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan(reads: &[&[u8]]) -> (Vec<u8>, bool) {
        let mut detector = DetachDetector::default();
        let mut input = Vec::new();
        let detach = reads.iter().any(|read| {
            let scanned = detector.scan(read);
            input.extend(scanned.input);
            scanned.detach
        });
        (input, detach)
    }

    #[test]
    fn finds_every_encoding_split_anywhere() {
        for key in ["\x1d", "\x1b[93;5u", "\x1b[93;133:1u", "\x1b[1098::93;5u", "\x1b[27;5;93~"] {
            let typed = format!("ls{key}after").into_bytes();
            assert_eq!(scan(&[&typed]), (b"ls".to_vec(), true), "{key:?}");
            for cut in 0..typed.len() {
                let (input, detach) = scan(&[&typed[..cut], &typed[cut..]]);
                assert!(detach && b"ls\x1b[".starts_with(&input), "{key:?} cut at {cut}");
            }
        }
    }

    #[test]
    fn passes_everything_else_unchanged() {
        for typed in [
            &b"]\x1b\x1b[A\x1bOP\x1b[93u\x1b[93;7u\x1b[93;5:3u\x1b[193;5u\x1b[27;5;91~\xff"[..],
            b"\x1b[200~\x1d\x1b[93;5u\x1b[201~",
            b"\x1b[1111111111111111111111111111111111111111",
        ] {
            for cut in 0..typed.len() {
                assert_eq!(scan(&[&typed[..cut], &typed[cut..]]), (typed.to_vec(), false));
            }
        }
    }

    #[test]
    fn works_again_after_a_paste() {
        assert!(scan(&[b"\x1b[200~x\x1b", b"[201~\x1d"]).1);
    }

    #[test]
    fn does_not_delay_esc_or_alt_bracket() {
        assert_eq!(scan(&[b"\x1b"]).0, b"\x1b");
        assert_eq!(scan(&[b"\x1b["]).0, b"\x1b[");
    }
}
