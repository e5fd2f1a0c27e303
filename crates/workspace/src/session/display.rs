//! The screen, and the people who are looking at it.
//!
//! No viewer is ever waited for. One that falls behind skips what it missed and is repainted.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hopline_route::PtySize;
use hopline_terminal::screen::Screen;
use parking_lot::Mutex;
use tokio::sync::broadcast::{self, error::RecvError, error::TryRecvError};

use super::driver::Driver;
use super::keyboard::Input;
use super::seat::Seats;
use super::tap::Tap;
use super::{Mailbox, Terminal};
use crate::{Error, printable};

/// How many chunks of output a viewer may be behind.
const BACKLOG: usize = 512;

/// A chunk of this size waits so long for others, up to so many bytes.
const FLOOD: usize = 1024;
const GATHERING: Duration = Duration::from_millis(3);
const GATHERED: usize = 256 << 10;

pub(super) struct Display {
    pub screen: Screen,
    pub tap: Tap,
    pub seats: Arc<Mutex<Seats>>,
    /// `None` once the terminal has ended.
    viewers: Option<broadcast::Sender<Bytes>>,
}

impl Display {
    pub fn new(size: PtySize) -> Self {
        let viewers = Some(broadcast::Sender::new(BACKLOG));
        Self {
            screen: Screen::new(size.rows, size.cols),
            tap: Tap::new(),
            seats: Arc::default(),
            viewers,
        }
    }

    /// What brings a terminal to the present, and the output from then on.
    fn watch(&mut self) -> (Bytes, Option<broadcast::Receiver<Bytes>>) {
        (self.screen.restore().into(), self.viewers.as_ref().map(broadcast::Sender::subscribe))
    }

    pub fn close(&mut self) {
        self.viewers = None;
    }
}

impl Driver {
    /// Shows text that is no command's output. With no viewer, queries in it are answered here.
    pub fn show(&mut self, text: Vec<u8>) {
        self.display.tap.push(&text);
        let answers = self.display.screen.feed(&text);
        let seen = self.display.viewers.as_ref().is_some_and(|all| all.send(text.into()).is_ok());
        if seen {
            self.answer_for_stalled_viewers(&answers);
        } else {
            self.forward(Input::new(answers, None));
        }
    }

    /// Shows one line of Hopline's own.
    pub fn say(&mut self, message: &str) {
        self.show_line(&format!("hopline: {}", printable(message)));
    }

    /// Shows a line above the cursor's row, so that a prompt stays where its shell believes it is.
    pub fn show_line(&mut self, line: &str) {
        let cursor = self.display.screen.cursor();
        if cursor.x == 0 {
            return self.show(format!("{line}\r\n").into());
        }
        let text = self.display.screen.text();
        let row = text.lines().nth(cursor.y.into()).unwrap_or_default();
        let redrawn = match self.levels[self.top()].shell.is_at_prompt() {
            true => format!("\r\x1b[K{line}\r\n{row}\x1b[{}G", cursor.x + 1),
            false => format!("\r\n{line}\r\n"),
        };
        // What is typed at ash is read off the screen, from the end of its prompt.
        let marked = self.display.screen.marked_column();
        self.show(redrawn.into());
        if let Some(column) = marked {
            self.display.screen.mark_column(column);
        }
    }
}

/// A terminal's output, for a real terminal to show.
pub struct Viewer {
    mailbox: Mailbox,
    /// What comes before `output`: a repaint, or a part of a flood.
    unshown: Option<Bytes>,
    output: Option<broadcast::Receiver<Bytes>>,
}

impl Terminal {
    pub async fn view(&self) -> Result<Viewer, Error> {
        let mut viewer = Viewer { mailbox: self.mailbox.clone(), unshown: None, output: None };
        viewer.catch_up().await?;
        Ok(viewer)
    }
}

impl Viewer {
    /// The next bytes to show, or `None` when the terminal has ended.
    pub async fn next(&mut self) -> Option<Bytes> {
        loop {
            if let Some(unshown) = self.unshown.take() {
                return Some(unshown);
            }
            match self.output.as_mut()?.recv().await {
                Ok(output) if output.len() < FLOOD => return Some(output),
                Ok(output) => self.gather(output).await.ok()?,
                Err(RecvError::Lagged(_)) => self.catch_up().await.ok()?,
                Err(RecvError::Closed) => return None,
            }
        }
    }

    /// What leaves the viewer's terminal fit for its own shell again.
    pub async fn leave(self) -> Vec<u8> {
        let Self { mailbox, unshown, mut output } = self;
        let leave = move |driver: &mut Driver| {
            // The modes to undo are those of the present, so the viewer is brought there first.
            let mut rest = unshown.map(Vec::from).unwrap_or_default();
            while let Some(next) = output.as_mut().map(broadcast::Receiver::try_recv) {
                match next {
                    Ok(missed) => rest.extend(missed),
                    Err(TryRecvError::Lagged(_)) => {
                        (rest, output) = (driver.display.screen.restore(), None);
                    }
                    Err(_) => break,
                }
            }
            [rest, driver.display.screen.undo_modes()].concat()
        };
        mailbox.call(leave).await.unwrap_or_default()
    }

    /// Joins the pieces of a flood, since each costs a wake-up here, in the client and beyond.
    async fn gather(&mut self, first: Bytes) -> Result<(), Error> {
        self.unshown = Some(first);
        tokio::time::sleep(GATHERING).await;
        let mut all = self.unshown.take().map(Vec::from).unwrap_or_default();
        while let Some(output) = self.output.as_mut().filter(|_| all.len() < GATHERED) {
            match output.try_recv() {
                Ok(more) => all.extend_from_slice(&more),
                Err(TryRecvError::Lagged(_)) => return self.catch_up().await,
                Err(_) => break,
            }
        }
        self.unshown = Some(all.into());
        Ok(())
    }

    async fn catch_up(&mut self) -> Result<(), Error> {
        let (repaint, output) = self.mailbox.call(|driver| driver.display.watch()).await?;
        (self.unshown, self.output) = (Some(repaint), output);
        Ok(())
    }
}
