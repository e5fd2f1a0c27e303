//! What an in-process hop says to the person and asks of them: banners, passwords, host keys.
//!
//! An answer goes from the keyboard to the hop. It reaches no terminal and no history.

use futures::FutureExt;
use futures::future::BoxFuture;
use hopline_route::hop::Person;
use tokio::sync::oneshot;
use zeroize::Zeroizing;

use super::Mailbox;
use super::driver::Driver;
use super::keyboard::{CTRL_D, CTRL_U, DELETE};
use crate::machine::LevelId;
use crate::printable;

const MAX_ANSWER: usize = 4096;

pub(super) struct Question {
    echo: bool,
    /// Its capacity is never outgrown, so no copy is left behind.
    typed: Zeroizing<Vec<u8>>,
    answer: oneshot::Sender<Zeroizing<String>>,
}

/// The person at the terminal, for the hop that the shell of one level has asked for.
pub(super) struct AtTerminal {
    pub mailbox: Mailbox,
    pub level: LevelId,
}

impl Person for AtTerminal {
    fn say(&self, text: &str) {
        let text = format!("{}\r\n", displayable(text.trim_end_matches(['\r', '\n'])));
        self.mailbox.post(|driver| driver.print(text.into()));
    }

    fn ask<'a>(&'a self, prompt: &'a str, echo: bool) -> BoxFuture<'a, Option<Zeroizing<String>>> {
        let (answer, answered) = oneshot::channel();
        let (level, prompt) = (self.level, displayable(prompt));
        self.mailbox.post(move |driver| {
            if driver.depth(level).is_some_and(|depth| driver.levels[depth].transition.is_some()) {
                // As with `ssh`, nothing that was typed before a question answers it.
                driver.keyboard.discard();
                let typed = Zeroizing::new(Vec::with_capacity(MAX_ANSWER));
                driver.keyboard.question = Some(Question { echo, typed, answer });
                driver.print(prompt.into());
            }
        });
        answered.map(Result::ok).boxed()
    }
}

/// A server's text, with its line breaks and no other control.
pub(super) fn displayable(text: &str) -> String {
    text.split('\n')
        .map(|line| printable(line.trim_end_matches('\r')))
        .collect::<Vec<_>>()
        .join("\r\n")
}

impl Driver {
    /// Applies keys to the open question. Returns those that follow its answer.
    pub fn edit_answer(&mut self, keys: &[u8]) -> Vec<u8> {
        let Some(mut question) = self.keyboard.question.take() else { return keys.to_vec() };
        for (index, &key) in keys.iter().enumerate() {
            let mut echo = Vec::new();
            match key {
                b'\r' | b'\n' | CTRL_D => {
                    self.print(b"\r\n".to_vec());
                    if key != CTRL_D {
                        let text = String::from_utf8_lossy(&question.typed).into_owned();
                        _ = question.answer.send(Zeroizing::new(text));
                    }
                    return keys[index + 1..].to_vec();
                }
                0x08 | DELETE => echo.extend(question.erase().into_iter().flatten()),
                CTRL_U => echo.extend(std::iter::from_fn(|| question.erase()).flatten()),
                _ if question.typed.len() < MAX_ANSWER => {
                    question.typed.push(key);
                    echo.extend((!key.is_ascii_control()).then_some(key));
                }
                _ => {}
            }
            if question.echo {
                self.show(echo);
            }
        }
        self.keyboard.question = Some(question);
        Vec::new()
    }
}

impl Question {
    /// Removes the last character, and returns what removes it from the screen.
    fn erase(&mut self) -> Option<[u8; 3]> {
        let start = self.typed.iter().rposition(|byte| byte & 0xc0 != 0x80)?;
        self.typed.truncate(start);
        Some(*b"\x08 \x08")
    }
}
