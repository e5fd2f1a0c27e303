//! Giving ash its hooks back, after a typed command has replaced the prompt string that held them.
//!
//! That command then seems to run on. But ash asks where the cursor is at each prompt, so when that
//! is the last thing printed, its host is asked whether the shell itself has the terminal. Only if
//! so, and if nothing was typed or printed meanwhile, is the hooks' installer typed, once.

use hopline_terminal::marker::Marker;
use hopline_terminal::shell::bootstrap::Dialect;

use super::driver::Driver;
use super::leftovers::ask;

const CURSOR_QUERY: &[u8] = b"\x1b[6n";
const INSTALL: &[u8] = b"__hopline_install\r";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Mending {
    #[default]
    Unneeded,
    /// The host is being asked. `doubted` if keys or output have come since.
    Asking {
        doubted: bool,
        again: bool,
    },
    Typed,
}

impl Mending {
    pub fn doubt(&mut self) {
        if let Self::Asking { doubted, again } = self {
            (*doubted, *again) = (true, false);
        }
    }
}

impl Driver {
    /// `text` is about to be shown.
    pub fn look_for_prompt(&mut self, text: &[u8]) {
        let depth = self.top();
        let mending = &mut self.levels[depth].mending;
        mending.doubt();
        match mending {
            _ if !text.ends_with(CURSOR_QUERY) => {}
            Mending::Unneeded => self.ask_whether_idle(depth),
            Mending::Asking { again, .. } => *again = true,
            Mending::Typed => {}
        }
    }

    fn ask_whether_idle(&mut self, depth: usize) {
        let (mailbox, level) = (self.mailbox.clone(), &mut self.levels[depth]);
        let is_suspect = level.shell.dialect == Some(Dialect::Ash)
            && level.shell.running().is_some()
            && !level.keys.open;
        let (true, Some(link), Some(pid)) = (is_suspect, level.live_link().cloned(), level.pid)
        else {
            return;
        };
        level.mending = Mending::Asking { doubted: false, again: false };
        let id = level.id;
        while level.tasks.try_join_next().is_some() {}
        level.tasks.spawn(async move {
            let is_idle = ask(&link, format!("is_idle_ash {pid}").as_bytes()).await.is_some();
            mailbox.post_to(id, move |driver, depth| driver.mend(depth, is_idle));
        });
    }

    fn mend(&mut self, depth: usize, is_idle: bool) {
        let is_free = depth == self.top() && !self.keyboard.is_held();
        let level = &mut self.levels[depth];
        match std::mem::take(&mut level.mending) {
            Mending::Asking { again: true, .. } => self.ask_whether_idle(depth),
            Mending::Asking { doubted: false, .. } if is_idle && is_free => {
                level.mending = Mending::Typed;
                // The echo is no part of the command's output.
                level.shell.observe(Marker::Done);
                self.send(depth, INSTALL.to_vec());
            }
            _ => {}
        }
    }
}
