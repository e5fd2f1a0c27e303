//! A terminal that an agent shares with a person: its output from a point on, where it stands, and
//! whose turn it is.

use bstr::ByteSlice;
use tokio::sync::watch;

use super::driver::Driver;
use super::program::Program;
use super::{ActiveStatus, Mailbox, Terminal};
use crate::machine::{Active, LevelId};
use crate::{Error, WorkspaceId};

/// A reader of a terminal's output, with a position of its own. What it does not read in time is
/// dropped, and it ends when the terminal goes to another host or user.
#[derive(Clone)]
pub struct Feed {
    mailbox: Mailbox,
    changed: watch::Receiver<()>,
    position: u64,
    stay: Stay,
}

/// One unbroken stay of a terminal on one host, as one user.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stay(LevelId, usize);

/// Where a terminal's keyboard leads.
pub struct Standing {
    pub place: ActiveStatus,
    /// To a remote root or a switched user, or to somewhere that is not known to be neither.
    pub privileged: bool,
    /// The command that has the keyboard, if that could have gone to another host or user unseen.
    pub unfollowed: Option<Vec<u8>>,
    pub stay: Stay,
}

impl Terminal {
    /// The output from the terminal's start, or else from now.
    pub async fn feed(&self, from_start: bool) -> Result<Feed, Error> {
        let changed = self.changes().await?;
        let (end, stay) =
            self.mailbox.call(|driver| (driver.display.tap.end, driver.stay())).await?;
        Ok(Feed {
            mailbox: self.mailbox.clone(),
            changed,
            stay,
            position: if from_start { 0 } else { end },
        })
    }

    pub async fn standing(&self) -> Result<Standing, Error> {
        self.mailbox.call(|driver| driver.standing()).await
    }

    /// Lets an agent type again, after a person has.
    pub fn hand_back(&self) {
        self.mailbox.post(|driver| driver.set_taken_over(false));
    }
}

impl Feed {
    /// What has come since the last read, which may be nothing.
    pub async fn take(&mut self) -> Result<Vec<u8>, Error> {
        Ok(self.glance().await?.0)
    }

    /// Waits for more. `None` once the terminal has ended. Cancel-safe.
    pub async fn next(&mut self) -> Option<Vec<u8>> {
        loop {
            match self.glance().await.ok()? {
                (output, _) if !output.is_empty() => return Some(output),
                (_, true) => return None,
                (_, false) => self.changed.changed().await.ok()?,
            }
        }
    }

    async fn glance(&mut self) -> Result<(Vec<u8>, bool), Error> {
        let (position, stay) = (self.position, self.stay);
        let (output, end, exited) = self
            .mailbox
            .call(move |driver| {
                if driver.stay() != stay {
                    return (Vec::new(), position, true);
                }
                let tap = &driver.display.tap;
                let mut output = tap.since(position);
                // What is left of a line could be the end of a secret, which nothing would recognise.
                if (output.len() as u64) < tap.end - position {
                    output.drain(..output.find_byte(b'\n').unwrap_or_default());
                }
                (output, tap.end, driver.exit.borrow().is_some())
            })
            .await?;
        self.position = end;
        Ok((output, exited))
    }
}

impl Driver {
    pub fn set_taken_over(&mut self, taken_over: bool) {
        if std::mem::replace(&mut self.keyboard.taken_over, taken_over) != taken_over {
            self.display.tap.changed.send_replace(());
        }
    }

    fn stay(&self) -> Stay {
        Stay(self.last_level, self.top())
    }

    fn standing(&self) -> Standing {
        let (active, top) =
            (self.machine.active(), self.levels.iter().rfind(|level| level.entered));
        let (id, place, privileged) = match (&self.program, self.machine.pending()) {
            (Some(program), _) => {
                (WorkspaceId(program.workspace), &program.place, program.privileged)
            }
            (None, Some((place, _))) => (active.id, place, true),
            (None, None) => {
                let place = top.and_then(|level| self.machine.place(level.id));
                (
                    active.id,
                    place.unwrap_or(&active.place),
                    top.is_some_and(|level| level.privileged),
                )
            }
        };
        let there = Active { id, level: None, place: place.clone(), loss: None };
        let (place, unfollowed) = (ActiveStatus::new(&there, None), self.unfollowed_command());
        Standing {
            place,
            privileged: privileged || unfollowed.is_some(),
            unfollowed,
            stay: self.stay(),
        }
    }

    /// Whatever a shell is running. A terminal's one command counts only if it is a login.
    fn unfollowed_command(&self) -> Option<Vec<u8>> {
        match &self.program {
            Some(Program { command: Some(command), logs_in, .. }) => {
                logs_in.then(|| command.clone())
            }
            // Nothing tells what a remote shell with no hooks is running.
            Some(shell) if !shell.place.route.is_empty() => Some(shell.name().to_vec()),
            _ => self.activity().active_command.map(String::into_bytes),
        }
    }
}
