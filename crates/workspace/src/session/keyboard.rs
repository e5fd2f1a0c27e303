//! Where input goes.
//!
//! While the daemon and a shell are talking, input is held, and what that shell had already read is
//! put back in front of it. All of it goes, in order, to whichever terminal is then in the
//! foreground. So a line typed after `ssh app` reaches `app`, never the host where it was typed.

use std::collections::VecDeque;
use std::mem;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use hopline_route::Typed;
use hopline_terminal::keys;
use hopline_terminal::shell::bootstrap::Dialect;
use tokio::sync::OwnedSemaphorePermit;

use super::driver::Driver;
use super::question::Question;
use super::run::Run;
use super::typed::TypedLines;

pub(super) const CTRL_C: u8 = 0x03;
pub(super) const CTRL_D: u8 = 0x04;
pub(super) const CTRL_U: u8 = 0x15;
pub(super) const DELETE: u8 = 0x7f;

/// How long after Ctrl+D the end of a shell is put down to it.
const EOF_WINDOW: Duration = Duration::from_secs(10);

/// A terminal's input queue holds 4 KiB, and a pipe of `sudo`'s not much more.
const MAX_AHEAD: usize = 1 << 20;

/// Past this many pieces of held input, what a host can cause is dropped: answers to its queries.
const MAX_HELD: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Typist {
    /// At an attached keyboard. Only a person's command ends an unavailable workspace.
    Person,
    Program,
}

pub(super) struct Input {
    pub bytes: Vec<u8>,
    /// Returned to the writer once the bytes have been written.
    pub credit: Option<OwnedSemaphorePermit>,
}

impl Input {
    pub fn new(bytes: Vec<u8>, credit: Option<OwnedSemaphorePermit>) -> Self {
        Self { bytes, credit }
    }
}

#[derive(Default)]
pub(super) struct Keyboard {
    held: Option<VecDeque<Input>>,
    pub question: Option<Question>,
    /// A person has typed, and has not handed the terminal back to an agent.
    pub taken_over: bool,
    /// A person has pressed Enter since the workspace was lost and since the last prompt.
    person_entered: bool,
    /// When Ctrl+D was sent, if it was the last key.
    eof: Option<Instant>,
    sent: TypedLines,
    /// `sent` cannot tell this: it is also empty after keys that erase, and once it has been used.
    touched: bool,
}

impl Keyboard {
    pub fn hold(&mut self) {
        self.held.get_or_insert_default();
    }

    pub fn is_held(&self) -> bool {
        self.held.is_some()
    }

    /// Whether nothing has been sent to a terminal since a shell last stopped waiting.
    pub fn is_untouched(&self) -> bool {
        !self.touched
    }

    /// Drops what is held: it was meant for somewhere that it will not reach.
    pub fn discard(&mut self) {
        self.held.iter_mut().for_each(VecDeque::clear);
    }

    pub fn prompted(&mut self) {
        self.person_entered = false;
    }

    pub fn person_entered(&mut self) -> bool {
        mem::take(&mut self.person_entered)
    }

    pub fn just_sent_eof(&self) -> bool {
        self.eof.is_some_and(|at| at.elapsed() < EOF_WINDOW)
    }
}

impl Driver {
    pub fn input(&mut self, mut input: Input, typist: Typist) {
        // A viewer's terminal sends sequences by itself: answers, focus, the mouse.
        let is_key =
            input.bytes.len() == 1 || input.bytes.first().is_some_and(|first| *first != 0x1b);
        if typist == Typist::Person && is_key {
            self.set_taken_over(true);
        }
        if typist == Typist::Person && self.machine.is_stranded() {
            self.keyboard.person_entered |= input.bytes.find_byteset("\r\n").is_some();
        }
        // As with nested `ssh`, the outermost hop sees an escape first.
        for depth in 1..self.levels.len() {
            let Some(escape) = &mut self.levels[depth].escape else { continue };
            for typed in escape.feed(&mem::take(&mut input.bytes)) {
                match typed {
                    Typed::Input(bytes) => input.bytes.extend(bytes),
                    Typed::Help(text) => self.show(text.into()),
                    Typed::Disconnect => return self.disconnect(depth),
                }
            }
        }
        let top = self.top();
        if input.bytes.contains(&CTRL_C) && self.levels[top].transition.is_some() {
            return self.cancel_transition(top);
        }
        if self.keyboard.question.is_some() {
            input.bytes = self.edit_answer(&input.bytes);
        }
        self.forward(input);
    }

    pub fn forward(&mut self, input: Input) {
        if input.bytes.is_empty() {
            return;
        }
        let top = self.top();
        let reply = keys::is_reply(&input.bytes);
        let waiting = self.levels[top].shell.dialect.filter(|_| self.levels[top].ready);
        match (&mut self.keyboard.held, waiting.filter(|_| reply)) {
            // Each asks about the cursor at its prompt. Were the answer held, ash would leave it for
            // the next command to read, and fish would wait for it.
            (Some(_), Some(Dialect::Ash)) => return,
            (Some(_), Some(Dialect::Fish)) if self.run.as_ref().is_some_and(Run::is_summoned) => {}
            (Some(held), _) if input.credit.is_none() && held.len() >= MAX_HELD => return,
            (Some(held), _) => return held.push_back(input),
            (None, _) => {}
        }
        self.keyboard.sent.push(&input.bytes);
        self.keyboard.touched = true;
        if !reply {
            self.levels[top].keys.push(&input.bytes);
            self.levels[top].mending.doubt();
            self.look_on(&input.bytes);
            self.keyboard.eof = keys::ends_with_control(&input.bytes, b'd').then(Instant::now);
        }
        if let Some(channel) = self.channel(top) {
            channel.send(input);
        }
    }

    /// Shows keys to the delegated hops that they pass through, outermost first.
    fn look_on(&mut self, keys: &[u8]) {
        let carrier = self.levels.iter().rposition(|level| level.channel.is_some()).unwrap_or(0);
        let mut keys = keys.to_vec();
        for level in self.levels[carrier..].iter_mut().filter(|level| level.entered) {
            let Some((escape, disconnected)) = &mut level.onlooker else { continue };
            let typed = escape.feed(&mem::take(&mut keys));
            *disconnected = typed.contains(&Typed::Disconnect);
            for typed in typed {
                if let Typed::Input(passed) = typed {
                    keys.extend(passed);
                }
            }
        }
    }

    /// A shell has stopped waiting, so nothing that was sent before can still be type-ahead.
    pub fn resume_input(&mut self) {
        (self.keyboard.sent, self.keyboard.touched) = (TypedLines::default(), false);
        self.release_input();
    }

    pub fn release_input(&mut self) {
        self.keyboard.question = None;
        for input in self.keyboard.held.take().into_iter().flatten() {
            self.forward(input);
        }
    }

    /// Takes back the type-ahead that the shell at this depth read while it waited.
    pub fn type_again(&mut self, depth: usize, bytes: Vec<u8>) {
        let level = &self.levels[depth];
        if bytes.is_empty() || level.forfeits_ahead {
            return;
        }
        // A shell that shares its terminal could leave at once, and so type into the one below.
        let genuine = match level.channel {
            Some(_) => Some(bytes),
            None => mem::take(&mut self.keyboard.sent).recognise(&bytes),
        };
        if let (Some(held), Some(bytes)) = (&mut self.keyboard.held, genuine)
            && held.len() < MAX_HELD
            && held.iter().map(|input| input.bytes.len()).sum::<usize>() < MAX_AHEAD
        {
            held.push_front(Input::new(bytes, None));
        }
    }
}
