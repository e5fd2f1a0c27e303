//! One shell as its markers describe it: where it stands, and which command it is running.
//!
//! This is pure. A command begins once and ends once, whole, however many lines it took and however
//! many commands those lines held.

pub mod bootstrap;
mod conceal;
mod exports;
mod frame;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::mem;

use bstr::ByteSlice;

use self::bootstrap::Dialect;
use self::conceal::Concealer;
use self::frame::Frame;
use crate::marker::{Marker, Token};

/// A shell is not trusted to keep its reports small.
const MAX_TEXT: usize = 4 << 20;
const MAX_COMPLAINT: usize = 64 << 10;
const INTERRUPTED: u8 = 130;
const SYNTAX_ERROR: u8 = 2;

pub type Variables = Vec<(Vec<u8>, Vec<u8>)>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// Empty if the command did not come through the hooked keys of the line editor.
    pub text: Vec<u8>,
    /// It is not to be stored.
    pub hidden: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    Began(Command),
    /// The shell's complaint about a command that it could not parse.
    Complained(Vec<u8>),
    Ended {
        status: u8,
    },
    /// What was read off the screen as a command was not one, or not yet the whole of one.
    Withdrawn,
    /// The shell wants another line.
    Incomplete,
    /// `variables` is there only after a change.
    Stands {
        cwd: Vec<u8>,
        umask: u32,
        variables: Option<Variables>,
    },
    Prompted,
    /// A marker that concerns the route or the keyboard, not the command.
    Other(Marker),
}

#[derive(Debug)]
enum Phase {
    /// The bootstrap or the start-up files are running.
    Starting,
    Unhooked,
    Prompt,
    /// Lines were accepted and nothing has run yet. `echo` is what was printed since the last.
    Reading {
        command: Command,
        continued: bool,
        last_line_rows: usize,
        echo: Vec<u8>,
        printing: bool,
    },
    Running {
        command: Command,
        printing: bool,
        guess: Option<Guess>,
        frame: Option<Frame>,
    },
    /// bash prepares a prompt after each command of several lines, and shows only the last of them.
    /// `since` is what was printed after this one: the prompt, or a complaint about the next line.
    Between {
        command: Command,
        status: u8,
        since: Vec<u8>,
    },
}

/// A command that was read off the screen. What the shell does next may show that it was not run.
#[derive(Debug)]
struct Guess {
    /// The lines before its last.
    earlier: Option<Command>,
    /// Its last line may have been cancelled: it shows `^C`, and nothing has been printed since.
    cancelled: bool,
}

impl Phase {
    fn reading(command: Command, continued: bool, last_line_rows: usize) -> Self {
        Self::Reading { command, continued, last_line_rows, echo: Vec::new(), printing: true }
    }
}

#[derive(Debug)]
pub struct Shell {
    pub dialect: Option<Dialect>,
    nonce: Token,
    secret: Option<Token>,
    concealer: Concealer,
    phase: Phase,
    /// A read-only prompt string never says so.
    says_ready: bool,
    /// The last prompt, or prompt for more, is on the screen.
    drawn: bool,
    variables: Variables,
    variables_size: usize,
}

impl Default for Shell {
    fn default() -> Self {
        Self {
            dialect: None,
            nonce: Token::random(),
            secret: None,
            concealer: Concealer::default(),
            phase: Phase::Starting,
            says_ready: false,
            drawn: false,
            variables: Vec::new(),
            variables_size: 0,
        }
    }
}

impl Shell {
    pub fn nonce(&self) -> Token {
        self.nonce
    }

    /// What vouches for this shell's markers: the nonce, until that has been spent on the secret.
    pub fn token(&self) -> Token {
        self.secret.unwrap_or(self.nonce)
    }

    /// Blots out the secret, which `set` lists with the shell's other variables.
    pub fn conceal(&mut self, text: &mut [u8]) {
        if let Some(secret) = self.secret {
            self.concealer.conceal(secret.as_bytes(), text);
        }
    }

    pub fn is_starting(&self) -> bool {
        matches!(self.phase, Phase::Starting)
    }

    pub fn is_unhooked(&self) -> bool {
        matches!(self.phase, Phase::Unhooked)
    }

    /// No hooks will come.
    pub fn unhook(&mut self) {
        self.phase = Phase::Unhooked;
    }

    pub fn is_at_prompt(&self) -> bool {
        matches!(self.phase, Phase::Prompt)
    }

    pub fn running(&self) -> Option<&Command> {
        match &self.phase {
            Phase::Running { command, .. } | Phase::Between { command, .. } => Some(command),
            _ => None,
        }
    }

    /// Whether a line is being typed that no hook will report.
    pub fn is_echoing(&self) -> bool {
        self.dialect == Some(Dialect::Ash)
            && self.drawn
            && matches!(self.phase, Phase::Prompt | Phase::Reading { continued: true, .. })
    }

    /// The screen shows that this line has been entered.
    pub fn echoed(&mut self, line: &[u8]) -> Option<Event> {
        let earlier = match &self.phase {
            Phase::Prompt if !is_empty(line) => None,
            Phase::Reading { command, .. } => Some(command.clone()),
            _ => return None,
        };
        self.accept(line.to_vec(), false);
        self.start(Some(Guess { earlier, cancelled: line.contains_str("^C") }))
    }

    /// Takes note of what the terminal shows, and returns the part that is the command's output.
    pub fn print<'a>(&mut self, text: &'a [u8]) -> Cow<'a, [u8]> {
        match &mut self.phase {
            Phase::Reading { echo, printing: true, .. } | Phase::Between { since: echo, .. } => {
                echo.extend(text.iter().take(MAX_COMPLAINT - echo.len()));
            }
            Phase::Running { printing: true, guess, frame, .. } => {
                if let Some(guess) = guess {
                    guess.cancelled = false;
                }
                return frame.as_mut().map_or(text.into(), |frame| frame.strip(text).into());
            }
            _ => {}
        }
        Cow::default()
    }

    pub fn observe(&mut self, marker: Marker) -> Vec<Event> {
        match marker {
            Marker::Secret(secret) => _ = self.secret.get_or_insert(secret),
            Marker::Variable { name, value } => {
                self.variables_size += 1 + name.len() + value.len();
                if self.variables_size <= MAX_TEXT {
                    self.variables.push((name, value));
                }
            }
            Marker::Exports { listing } => self.variables = exports::parse(&listing),
            Marker::Standing { cwd, umask } => {
                self.variables_size = 0;
                let variables = Some(mem::take(&mut self.variables)).filter(|all| !all.is_empty());
                return vec![Event::Stands { cwd, umask, variables }];
            }
            Marker::Line { text, hidden } => self.accept(text, hidden),
            Marker::More => return self.more(),
            Marker::Ready => return self.ready(),
            Marker::Started => return self.start(None).into_iter().collect(),
            Marker::Done => return self.done().into_iter().collect(),
            Marker::Prompt { status } => return self.prompt(status),
            other => return vec![Event::Other(other)],
        }
        Vec::new()
    }

    fn accept(&mut self, line: Vec<u8>, hidden: bool) {
        let last_line_rows = line.split_str("\n").count();
        let command = match &mut self.phase {
            Phase::Prompt => Command { text: line, hidden },
            Phase::Reading { command, .. } if command.text.len() < MAX_TEXT => {
                command.text.push(b'\n');
                command.text.extend(line);
                mem::take(command)
            }
            // The line editor also serves `read -e`, whose input is none of our business.
            _ => return,
        };
        self.phase = Phase::reading(command, false, last_line_rows);
    }

    fn start(&mut self, guess: Option<Guess>) -> Option<Event> {
        let command = match &mut self.phase {
            Phase::Prompt => Command { text: Vec::new(), hidden: true },
            Phase::Reading { command, .. } => mem::take(command),
            Phase::Between { command, .. } => {
                let command = mem::take(command);
                self.phase = Phase::Running { command, printing: true, guess: None, frame: None };
                return None;
            }
            _ => return None,
        };
        let frame = (self.dialect == Some(Dialect::Fish)).then(Frame::default);
        self.phase = Phase::Running { command: command.clone(), printing: true, guess, frame };
        Some(Event::Began(command))
    }

    fn done(&mut self) -> Option<Event> {
        match &mut self.phase {
            Phase::Reading { printing, .. } | Phase::Running { printing, .. } => *printing = false,
            Phase::Between { command, since, .. } => {
                let (command, complaint) = (mem::take(command), mem::take(since));
                self.phase = Phase::Running { command, printing: false, guess: None, frame: None };
                return Some(Event::Complained(complaint));
            }
            _ => {}
        }
        None
    }

    fn more(&mut self) -> Vec<Event> {
        self.drawn = false;
        match &mut self.phase {
            Phase::Reading { continued, .. } => *continued = true,
            Phase::Between { since, .. } => since.clear(),
            Phase::Running { command, guess: Some(_), .. } => {
                self.phase = Phase::reading(mem::take(command), true, 1);
                return vec![Event::Withdrawn, Event::Incomplete];
            }
            _ => {}
        }
        vec![Event::Incomplete]
    }

    /// A prompt that is drawn again, and is not a new one, means that its line was not entered.
    fn ready(&mut self) -> Vec<Event> {
        let ready = Event::Other(Marker::Ready);
        (self.says_ready, self.drawn) = (true, true);
        if let Phase::Between { status, .. } = self.phase {
            self.phase = Phase::Prompt;
            return vec![Event::Ended { status }, Event::Prompted, ready];
        }
        let Phase::Running { guess: Some(guess), .. } = &mut self.phase else { return vec![ready] };
        self.phase =
            guess.earlier.take().map_or(Phase::Prompt, |so_far| Phase::reading(so_far, true, 1));
        vec![Event::Withdrawn, ready]
    }

    fn prompt(&mut self, status: u8) -> Vec<Event> {
        self.drawn = false;
        let mut events = Vec::new();
        match mem::replace(&mut self.phase, Phase::Prompt) {
            Phase::Running { guess: Some(Guess { cancelled: true, .. }), .. }
                if status == INTERRUPTED =>
            {
                events.push(Event::Withdrawn);
            }
            Phase::Running { command, .. } | Phase::Between { command, .. }
                if self.dialect == Some(Dialect::Bash)
                    && self.says_ready
                    && command.text.contains(&b'\n') =>
            {
                self.phase = Phase::Between { command, status, since: Vec::new() };
                return events;
            }
            Phase::Running { .. } | Phase::Between { .. } => events.push(Event::Ended { status }),
            Phase::Reading { command, continued, last_line_rows, echo, .. } => {
                let cancelled = status == INTERRUPTED || (continued && status != SYNTAX_ERROR);
                // A line that is only put back for editing, as by `histverify`, draws no complaint.
                let complaint = after_echo(&echo, last_line_rows);
                if status != 0
                    && !cancelled
                    && !is_empty(&command.text)
                    && complaint.contains(&b':')
                {
                    events.extend([Event::Began(command), Event::Complained(complaint.to_vec())]);
                    events.push(Event::Ended { status });
                }
            }
            Phase::Starting | Phase::Unhooked | Phase::Prompt => {}
        }
        events.push(Event::Prompted);
        events
    }
}

/// Such lines leave the status of the command before them.
fn is_empty(text: &[u8]) -> bool {
    text.lines().all(|line| matches!(line.trim(), [] | [b'#', ..]))
}

/// What follows the line editor's last redrawing of a line, and its leaving of paste mode.
fn after_echo(printed: &[u8], rows: usize) -> &[u8] {
    match printed.rsplit_once_str("\x1b[?2004l") {
        Some((_, rest)) => rest.trim_start_with(|c| matches!(c, '\r' | '\n')),
        None => printed.splitn_str(rows + 1, "\n").nth(rows).unwrap_or_default(),
    }
}
