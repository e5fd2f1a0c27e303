//! Following a shell whose line editor has no hooks, by what it echoes.
//!
//! A newline after the prompt is taken for Enter if that key has been pressed, and the text before it
//! for the command. `run` types a word that names something only in this shell, and presses Enter
//! only once the screen shows that the line holds nothing else.

use bstr::ByteSlice;
use hopline_terminal::shell::bootstrap;

use super::driver::Driver;
use super::keyboard::{CTRL_C, DELETE};
use crate::printable;

/// What has been typed at one shell. Programs that it runs take some keys, so this errs upwards.
#[derive(Default)]
pub(super) struct Keys {
    /// Presses of Enter whose echo has not been seen.
    pub enters: usize,
    /// Something has been typed since the last of those.
    pub open: bool,
    /// The word of `run` has been typed, and not entered.
    summoning: bool,
}

impl Keys {
    pub fn push(&mut self, keys: &[u8]) {
        self.enters += keys.iter().filter(|key| matches!(key, b'\r' | b'\n')).count();
        self.open = !matches!(keys.last(), Some(&(b'\r' | b'\n' | CTRL_C)));
    }
}

impl Driver {
    /// Shows text up to the end of a command line, if one is being typed, and returns the rest.
    pub fn read_echo(&mut self, mut text: Vec<u8>) -> Vec<u8> {
        let depth = self.top();
        let mut shown = 0;
        while shown < text.len() && self.levels[depth].shell.is_echoing() {
            let row = text[shown..].lines_with_terminator().next().unwrap_or_default();
            shown += row.len();
            self.show(row.to_vec());
            let typed = self.display.screen.text_since_mark();
            if let Some((line, _)) = typed.split_once('\n') {
                self.echoed(depth, line);
            } else if self.levels[depth].keys.summoning {
                self.confirm_summons(depth, &typed);
            }
        }
        text.drain(..shown);
        text
    }

    fn echoed(&mut self, depth: usize, line: &str) {
        let level = &mut self.levels[depth];
        // Otherwise it is a list of completions, or the output of a background job.
        if level.keys.enters > 0 {
            level.keys.enters -= 1;
            if let Some(event) = level.shell.echoed(line.as_bytes()) {
                self.handle(depth, event);
            }
        }
        self.display.screen.mark();
    }

    /// Types the word, unless a line is half typed. Tells whether it did.
    pub fn type_summons(&mut self, depth: usize) -> bool {
        let level = &mut self.levels[depth];
        if level.keys.open && !self.display.screen.text_since_mark().is_empty() {
            return false;
        }
        level.keys.summoning = true;
        self.send(depth, self.word(depth).into());
        true
    }

    /// Takes the word back, if it has not been entered.
    pub fn erase_summons(&mut self, depth: usize) {
        if std::mem::take(&mut self.levels[depth].keys.summoning) {
            self.send(depth, vec![DELETE; self.word(depth).len()]);
        }
    }

    fn confirm_summons(&mut self, depth: usize, typed: &str) {
        let word = self.word(depth);
        if !typed.contains(&word) {
            return;
        }
        if self.levels[depth].keys.open && typed != word {
            return self.run_occupied(depth);
        }
        self.levels[depth].keys = Keys::default();
        // The person is shown the line in place of the word.
        let lines = self.run_line().lines().map(printable).collect::<Vec<_>>().join("\r\n");
        self.show(("\x08 \x08".repeat(word.len()) + &lines).into());
        self.send(depth, b"\r".to_vec());
    }

    fn word(&self, depth: usize) -> String {
        bootstrap::summons(self.levels[depth].shell.nonce())
    }
}
