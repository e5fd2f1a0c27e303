//! Looking at a terminal and typing into it, for a program.

use hopline_route::PtySize;
use hopline_terminal::keys::InputModes;
use hopline_terminal::screen::Cursor;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::driver::Driver;
use super::program::Program;
use super::{PATIENCE, Terminal, Typist, processes, stopped};
use crate::{Error, Expect, printable};

#[derive(Debug, Serialize, Deserialize)]
pub struct Activity {
    /// Whether a command is running.
    pub app_active: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_command: Option<String>,
    pub exited: bool,
    pub exit_code: Option<u8>,
    /// A person has typed, so an agent may not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub taken_over: bool,
}

/// Times are milliseconds since 1970.
#[derive(Debug, Serialize, Deserialize)]
pub struct Summary {
    pub id: String,
    /// Of the first process, on the host where the terminal was started.
    pub pid: Option<u32>,
    pub shell: String,
    pub cwd: String,
    pub uri: String,
    #[serde(flatten)]
    pub size: PtySize,
    pub started_at: i64,
    pub last_activity: i64,
    #[serde(flatten)]
    pub activity: Activity,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub screen: String,
    /// The same, with wrapped rows joined.
    #[serde(skip)]
    pub unwrapped: String,
    /// A program has the alternate screen.
    #[serde(skip)]
    pub full_screen: bool,
    #[serde(flatten)]
    pub size: PtySize,
    pub cursor: Cursor,
    #[serde(flatten)]
    pub activity: Activity,
}

impl Terminal {
    pub async fn summary(&self) -> Result<Summary, Error> {
        self.mailbox.call(|driver| driver.summary()).await
    }

    pub async fn snapshot(&self) -> Result<Snapshot, Error> {
        let snapshot = |driver: &mut Driver| Snapshot {
            screen: driver.display.screen.text(),
            unwrapped: driver.display.screen.unwrapped(),
            full_screen: driver.display.screen.is_alternate(),
            size: driver.pty.size,
            cursor: driver.display.screen.cursor(),
            activity: driver.activity(),
        };
        self.mailbox.call(snapshot).await
    }

    /// The screen's text with its colours.
    pub async fn styled_screen(&self) -> Result<String, Error> {
        self.mailbox.call(|driver| driver.display.screen.styled()).await
    }

    /// Types what `encode` makes for the terminal's present modes.
    pub async fn send(
        &self,
        encode: impl FnOnce(InputModes) -> Result<Vec<u8>, Error> + Send + 'static,
    ) -> Result<(), Error> {
        let input = self.mailbox.call(|driver| {
            driver.admit_typing()?;
            let input = encode(driver.display.screen.input_modes())?;
            driver.display.tap.expect_response();
            Ok::<_, Error>(input)
        });
        let input = input.await??;
        tokio::time::timeout(PATIENCE, self.write(&input, Typist::Program)).await.map_err(|_| {
            Error::new(Error::BUSY, "the terminal's program is not reading; not all was written")
        })
    }

    /// Starts a command, and returns once it is running. A followed shell gets it as from `run`.
    /// Anything else gets it typed, since there is no way to ask what it is waiting for.
    pub async fn enter(&self, line: &[u8]) -> Result<(), Error> {
        let mut changed = self.changes().await?;
        let Some(before) = self.mailbox.call(|driver| driver.admit_line()).await?? else {
            let typed = [line, b"\r"].concat();
            return self.send(|_| Ok(typed)).await;
        };
        let begun = async {
            while self.mailbox.call(|driver| driver.display.tap.lines_begun).await? == before {
                changed.changed().await.map_err(|_| stopped())?;
            }
            Ok(())
        };
        let (unread, _) = mpsc::channel(1);
        tokio::select! {
            // If the line is refused, the one that begins is somebody else's.
            biased;
            ended = self.run(line, Expect::default(), unread) => ended.map(drop),
            begun = begun => begun,
        }
    }
}

impl Driver {
    pub fn activity(&self) -> Activity {
        let exit_code = *self.exit.borrow();
        let command = match self.program.as_ref().and_then(|program| program.command.as_ref()) {
            _ if exit_code.is_some() => None,
            Some(command) => Some(command.clone()),
            None => self.foreground().map(<[u8]>::to_vec).or_else(|| self.unfollowed_job()),
        };
        Activity {
            app_active: command.is_some(),
            active_command: command.as_deref().map(text),
            exited: exit_code.is_some(),
            taken_over: self.keyboard.taken_over,
            exit_code,
        }
    }

    /// Whether the terminal's first program is all that we know of: it has no hooks.
    pub fn is_unfollowed(&self) -> bool {
        self.program.is_some() || self.top() == 0 && self.levels[0].shell.is_unhooked()
    }

    /// What a local shell with no hooks is running, as the system sees it.
    fn unfollowed_job(&self) -> Option<Vec<u8>> {
        let local = self.program.as_ref().is_none_or(|program| program.place.route.is_empty());
        processes::local_job(self.levels[0].pid.filter(|_| local && self.is_unfollowed())?)
    }

    fn summary(&self) -> Summary {
        let followed = self.levels.iter().rev().find_map(|level| self.machine.place(level.id));
        let place = self.program.as_ref().map(|program| &program.place).or(followed);
        let place = place.unwrap_or(&self.machine.active().place);
        let shell = self.program.as_ref().map(Program::name);
        Summary {
            id: self.name.clone(),
            pid: self.levels[0].pid,
            shell: text(shell.or(self.pty.env.get("SHELL")).unwrap_or(b"/bin/sh")),
            cwd: text(&place.cwd),
            uri: place.uri(),
            size: self.pty.size,
            started_at: self.display.tap.started_at.as_millisecond(),
            last_activity: self.display.tap.last_activity.as_millisecond(),
            activity: self.activity(),
        }
    }

    /// After a loss the keyboard has fallen back to another host, which the caller cannot know.
    /// Only the password prompts of `reconnect` may be answered.
    pub fn admit_typing(&self) -> Result<(), Error> {
        if let Some(status) = *self.exit.borrow() {
            let message = format!(
                "terminal {} has exited with status {status}; `hopline term start` makes another",
                self.name
            );
            return Err(Error::new("terminal_exited", message));
        }
        let is_asking = self.keyboard.question.is_some() || !self.levels[self.top()].entered;
        match self.machine.is_stranded() && !(self.is_retracing() && is_asking) {
            true => Err(self.machine.active().refusal()),
            false => Ok(()),
        }
    }

    /// How many lines have begun so far, if the shell is followed.
    fn admit_line(&self) -> Result<Option<u64>, Error> {
        self.admit_typing()?;
        let takes_lines = self.program.as_ref().is_some_and(|program| program.command.is_some());
        match self.unfollowed_job().filter(|_| !takes_lines) {
            Some(job) => {
                let message = format!(
                    "the terminal is busy: `{}` is running; use `hopline term write` or `signal`",
                    printable(job)
                );
                Err(Error::new(Error::BUSY, message))
            }
            None => Ok((!self.is_unfollowed()).then_some(self.display.tap.lines_begun)),
        }
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
