//! The end of shells: whether it was asked for, and clearing up after them.

use std::mem;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use bstr::ByteSlice;
use hopline_route::{Ending, LinkKind};
use hopline_vfs::Mount;

use super::driver::Driver;
use super::enter::{SSH_FAILED, returning};
use super::level::Level;
use crate::machine::Event;
use crate::{Place, printable};

/// The statuses of a job that was stopped, by any system's numbering of those signals.
const SUSPENDED: RangeInclusive<u8> = 145..=150;
const MAX_SUSPENDED: usize = 8;
const HUNG_UP: u8 = 129;

/// The answer that only ends a wait.
pub(super) const GO_ON: &[u8] = b":";
const ANSWER_AGAIN: Duration = Duration::from_secs(3);

impl Driver {
    /// The terminal of the level at this depth has ended.
    pub fn channel_ended(&mut self, depth: usize, ending: Ending) {
        if depth == 0 {
            self.program_ended(&ending);
            self.note_leftovers();
            return self.exit(ending.status());
        }
        if self.retry_plainly(depth) {
            return;
        }
        // The hops beyond a lost one end too, in no particular order.
        let is_lost_hop =
            |level: &Level| level.is(LinkKind::InProcess) && level.live_link().is_none();
        let depth = self.levels[..depth].iter().position(is_lost_hop).unwrap_or(depth);
        let level = &self.levels[depth];
        let (status, unasked) = match (&ending, level.link().and_then(|link| link.loss())) {
            (Ending::Status(status), _) => (*status, self.unasked(depth, true)),
            (Ending::Signal(_), _) => (SSH_FAILED, self.unasked(depth, false)),
            (Ending::Lost, Some(loss)) => (SSH_FAILED, Some(printable(loss.to_string()))),
            (Ending::Lost, None) => {
                (SSH_FAILED, Some(format!("{} closed its terminal", level.name())))
            }
        };
        self.close_hop(depth, status, unasked);
    }

    /// `~.`
    pub fn disconnect(&mut self, depth: usize) {
        self.close_hop(depth, SSH_FAILED, None);
    }

    fn close_hop(&mut self, depth: usize, status: u8, unasked: Option<String>) {
        let host = self.levels[depth].step.as_ref().map(|step| step.stop.host.clone());
        let quiet = self.levels[depth].quiet;
        self.leave(depth, status, unasked);
        if !quiet {
            self.show_line(&format!("Connection to {} closed.", host.unwrap_or_default()));
        }
        self.abandon(depth - 1, &returning(status));
        self.explain_stranding();
    }

    /// As [`returned`](Self::returned), for a shell that waits and hands back what is still unread
    /// in its terminal. Only what was typed after an exit was meant for that shell.
    pub fn take_back(&mut self, depth: usize, status: u8) {
        if self.retry_as_typed(depth, status) {
            return;
        }
        self.returned(depth, status);
        self.keyboard.hold();
        self.answer(depth, GO_ON);
        // A program that has outlived a killed shell gets one more read, which may take the answer.
        let (mailbox, id) = (self.mailbox.clone(), self.levels[depth].id);
        tokio::spawn(async move {
            tokio::time::sleep(ANSWER_AGAIN).await;
            mailbox.post_to(id, |driver, depth| {
                if driver.levels[depth].forfeits_ahead {
                    driver.answer(depth, GO_ON);
                }
            });
        });
    }

    /// The shell at this depth has the terminal again, and what it ran has this status.
    pub fn returned(&mut self, depth: usize, status: u8) {
        let Some(above) = self.levels.get_mut(depth + 1) else { return };
        let (entered, in_process) = (above.entered, above.is(LinkKind::InProcess));
        let unasked = self.unasked(depth + 1, status < 128 && !in_process);
        let was_left = entered && unasked.is_none();
        let mut gone = self.leave(depth + 1, status, unasked);
        let level = &mut self.levels[depth];
        // What was typed ahead there is read here.
        level.keys.enters += gone[0].keys.enters;
        if SUSPENDED.contains(&status) && level.suspended.len() < MAX_SUSPENDED {
            level.suspended.push(gone.swap_remove(0).shell);
        }
        (level.returning, level.forfeits_ahead) = (entered, !was_left);
        self.release_input();
        if entered {
            self.explain_stranding();
        }
    }

    /// Why the shell at this depth has ended, unless it was typed or `run`. `by_itself` is whether
    /// its status shows that it was not killed.
    fn unasked(&self, depth: usize, by_itself: bool) -> Option<String> {
        let level = &self.levels[depth];
        // A line such as `migrate || exit` does not show that it got that far.
        let says_exit = |text: &[u8]| match text.fields().collect::<Vec<_>>()[..] {
            [b"exit" | b"logout"] => true,
            [b"exit" | b"logout", status] => status.iter().all(u8::is_ascii_digit),
            _ => false,
        };
        let asked = match level.shell.running() {
            _ if matches!(level.onlooker, Some((_, true))) => true,
            _ if depth < self.top() => false,
            Some(command) => by_itself || says_exit(&command.text),
            None => self.keyboard.just_sent_eof() || !level.is_hooked() && by_itself,
        };
        let loss =
            level.link().and_then(|link| link.loss()).filter(|_| level.is(LinkKind::Delegated));
        let reason = match loss {
            Some(loss) => printable(loss.to_string()),
            None => format!("the shell of {} ended, and nobody asked it to", level.name()),
        };
        (!asked).then_some(reason)
    }

    /// Removes the level at this depth and those above it.
    fn leave(&mut self, depth: usize, status: u8, unasked: Option<String>) -> Vec<Level> {
        if unasked.is_none() {
            self.end_command(depth, status);
        } else {
            // Whatever set them is gone, and cannot.
            let undo = self.display.screen.undo_modes();
            self.show(undo);
        }
        // What is held was typed for a shell that will never read it.
        self.keyboard.discard();
        let mut gone = self.levels.split_off(depth);
        self.run_left(&gone, unasked.as_deref());
        self.tell(Event::Left { level: gone[0].id, unasked });
        let mut links = Vec::new();
        for (offset, level) in gone.iter_mut().enumerate() {
            level.tasks.abort_all();
            links.extend(level.link().cloned());
            match level.mount.take() {
                Some(mount) if level.on_trail && self.machine.is_stranded() => {
                    self.kept.insert(depth + offset, mount);
                }
                mount => self.unmount(mount),
            }
        }
        self.chores.spawn(async move {
            for link in links.iter().rev() {
                link.close().await;
            }
        });
        gone
    }

    fn unmount(&self, mounts: impl IntoIterator<Item = Arc<Mount>>) {
        for mount in mounts {
            self.chores.spawn(async move { mount.unmount().await });
        }
    }

    /// Unmounts what `reconnect` has not taken up.
    pub fn release_kept_mounts(&mut self) {
        let mut kept = mem::take(&mut self.kept);
        kept.retain(|depth, mount| {
            let taken = self.levels.get(*depth).and_then(|level| level.mount.as_ref());
            !taken.is_some_and(|taken| Arc::ptr_eq(taken, mount))
        });
        self.unmount(kept.into_values());
    }

    /// Tells the person, if the agent has been left behind in a lost workspace.
    pub fn explain_stranding(&mut self) {
        let active = self.machine.active();
        if let (true, Some(loss)) =
            (self.machine.is_stranded() && !self.is_retracing(), &active.loss)
        {
            let remedy = match active.place == Place::unknown() {
                true => "Enter a",
                false => "Enter `hopline reconnect` to go back there, or any other",
            };
            let uri = active.place.uri();
            let message =
                format!("{uri} is unavailable: {loss}. {remedy} command to bring the agent here.");
            self.say(&message);
        }
    }

    /// The local shell has ended. Its screen stays.
    fn exit(&mut self, status: u8) {
        if self.exit.borrow().is_some() {
            return;
        }
        if self.top() > 0 {
            self.leave(1, SSH_FAILED, Some("the terminal's local shell ended".into()));
        }
        self.release_kept_mounts();
        self.end_command(0, status);
        self.release_input();
        let local = &mut self.levels[0];
        (local.channel, local.transition) = (None, None);
        self.exit.send_replace(Some(status));
        self.services.changes.send_replace(());
        self.display.close();
        self.started.cancel();
    }

    pub fn stop(&mut self) {
        self.end_session();
        // Viewers will find nobody to ask.
        let undo = self.display.screen.undo_modes();
        self.show(undo);
        self.exit(HUNG_UP);
        self.stopped = true;
    }
}
