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
        for &key in keys {
            match key {
                b'\r' | b'\n' => {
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

    /// Whether `keys` are the last that were pushed, from the start of a line.
    pub fn ends_with(&self, keys: &[u8]) -> bool {
        let mut claimed = Self { hasher: self.hasher.clone(), ..Self::default() };
        claimed.push(keys);
        claimed.open == self.open && self.whole.iter().take(claimed.whole.len()).eq(&claimed.whole)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_last_lines_are_recognised() {
        let mut typed = TypedLines::default();
        typed.push("sudo -i\recho rm é\x7fx\rl".as_bytes());
        assert!(typed.ends_with(b"echo rm x\nl"));
        assert!(typed.ends_with(b"l"));
        assert!(!typed.ends_with(b"rm x\nl"));
        assert!(!typed.ends_with(b"sudo -i\n"));
        assert!(!typed.ends_with(b"id\nsudo -i\necho rm x\nl"));
    }
}
