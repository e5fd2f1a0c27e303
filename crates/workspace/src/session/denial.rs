//! A switch that sudo's rules deny only because its command is longer than the one that was typed.
//!
//! A rule behind a password cannot be seen beforehand. So if sudo says that it denied the command,
//! the line is run as typed. A failed authentication says no such thing, and is never tried again.

use bstr::ByteSlice;
use hopline_route::words;

use super::driver::Driver;
use super::enter::sharing;

/// sudo's denial quotes the command, and so the nonce, in any language. This is sudo-rs's.
const SUDO_RS_DENIAL: &str = "I'm afraid I can't do that";
const FAILED: u8 = 1;
/// Room for a lecture, a few prompts and the denial.
const MAX_OVERHEARD: usize = 16 << 10;

impl Driver {
    /// Keeps what is printed before the foreground level has started.
    pub fn overhear(&mut self, text: &[u8]) {
        if let Some(level) = self.levels.last_mut().filter(|level| !level.entered) {
            level.overheard.extend(text.iter().take(MAX_OVERHEARD - level.overheard.len()));
        }
    }

    /// The shell at this depth is back and waits. Tells whether it has been given its line to run.
    pub fn retry_as_typed(&mut self, depth: usize, status: u8) -> bool {
        let Some(above) = self.levels.get(depth + 1) else { return false };
        let Some(call) = above.step.as_ref().map(|step| &step.command) else { return false };
        let signs = [above.shell.nonce().as_bytes().to_vec(), SUDO_RS_DENIAL.into()];
        let is_denied = status == FAILED
            && !above.entered
            && call.first().is_some_and(|program| program[..] == *b"sudo")
            && signs.iter().any(|sign| above.overheard.contains_str(sign));
        if is_denied {
            let line = words(call);
            self.unfollowed(depth, hopline_sidecar::DENIED);
            self.keyboard.hold();
            self.answer(depth, &sharing(&[b"command ", &line[..]].concat()));
        }
        is_denied
    }
}
