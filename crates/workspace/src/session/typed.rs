//! Recognising the lines that were typed last, without keeping them: some are passwords.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};

use zeroize::Zeroizing;

use super::keyboard::{CTRL_U, DELETE};

/// More than a terminal's input queue holds.
const MAX_LINES: usize = 8192;
const MAX_LINE: usize = 4096;

/// Lines as a terminal hands them to a program: erasures applied, and either kind of Enter alike.
pub(super) struct TypedLines {
    hasher: RandomState,
    whole: VecDeque<u64>,
    open: Zeroizing<Vec<u8>>,
}

impl Default for TypedLines {
    fn default() -> Self {
        let open = Zeroizing::new(Vec::with_capacity(MAX_LINE));
        Self { hasher: RandomState::new(), whole: VecDeque::new(), open }
    }
}

impl TypedLines {
    pub fn push(&mut self, keys: &[u8]) {
        self.push_lines(keys, |_| {});
    }

    /// If `keys` amount to the last that were pushed, from the start of a line, returns what they
    /// amount to. What they erased was not compared, and could be anything.
    pub fn recognise(&self, keys: &[u8]) -> Option<Vec<u8>> {
        let mut claimed = Self { hasher: self.hasher.clone(), ..Self::default() };
        let mut text = Vec::new();
        claimed.push_lines(keys, |line| text.extend([line, b"\r"].concat()));
        let same = self.whole.iter().take(claimed.whole.len()).eq(&claimed.whole);
        let compared = claimed.whole.len() < MAX_LINES;
        (same && compared && claimed.open == self.open).then(|| [&text[..], &claimed.open].concat())
    }

    fn push_lines(&mut self, keys: &[u8], mut ended: impl FnMut(&[u8])) {
        for &key in keys {
            match key {
                b'\r' | b'\n' => {
                    ended(&self.open);
                    self.whole.truncate(MAX_LINES - 1);
                    self.whole.push_front(self.hasher.hash_one(&self.open[..]));
                    self.open.fill(0);
                    self.open.clear();
                }
                DELETE => while self.open.pop().is_some_and(|byte| byte & 0xc0 == 0x80) {},
                CTRL_U => self.open.clear(),
                _ if self.open.len() < MAX_LINE => self.open.push(key),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_last_lines_are_recognised() {
        let mut typed = TypedLines::default();
        typed.push("sudo -i\recho rm é\x7fx\rl".as_bytes());
        assert_eq!(typed.recognise(b"echo rm x\nl").unwrap(), b"echo rm x\rl");
        assert_eq!(typed.recognise(b"l").unwrap(), b"l");
        for keys in [&b"rm x\nl"[..], b"sudo -i\n", b"id\nsudo -i\necho rm x\nl"] {
            assert_eq!(typed.recognise(keys), None);
        }
    }

    #[test]
    fn what_is_erased_is_not_typed_again() {
        assert_eq!(TypedLines::default().recognise(b"touch x\x0f\x15").unwrap(), b"");
    }
}
