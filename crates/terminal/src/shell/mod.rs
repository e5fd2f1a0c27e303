//! One shell as its markers describe it: where it stands, and which command it is running.
//!
//! This is pure. A command begins once and ends once, whole, however many lines it took and however
//! many commands those lines held.

pub mod bootstrap;

use std::mem;

use bstr::ByteSlice;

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
    },
    Running {
        command: Command,
        printing: bool,
    },
}

#[derive(Debug)]
pub struct Shell {
    nonce: Token,
    secret: Option<Token>,
    phase: Phase,
    variables: Variables,
    variables_size: usize,
}

impl Default for Shell {
    fn default() -> Self {
        Self {
            nonce: Token::random(),
            secret: None,
            phase: Phase::Starting,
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
            Phase::Running { command, .. } => Some(command),
            _ => None,
        }
    }

    /// Takes note of what the terminal shows, and tells whether that is the command's output.
    pub fn print(&mut self, text: &[u8]) -> bool {
        if let Phase::Reading { echo, .. } = &mut self.phase {
            echo.extend(text.iter().take(MAX_COMPLAINT - echo.len()));
        }
        matches!(self.phase, Phase::Running { printing: true, .. })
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
            Marker::Standing { cwd, umask } => {
                self.variables_size = 0;
                let variables = Some(mem::take(&mut self.variables)).filter(|all| !all.is_empty());
                return vec![Event::Stands { cwd, umask, variables }];
            }
            Marker::Line { text, hidden } => self.accept(text, hidden),
            Marker::More => {
                if let Phase::Reading { continued, .. } = &mut self.phase {
                    *continued = true;
                }
                return vec![Event::Incomplete];
            }
            Marker::Started => return self.start().map(Event::Began).into_iter().collect(),
            Marker::Done => {
                if let Phase::Running { printing, .. } = &mut self.phase {
                    *printing = false;
                }
            }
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
        self.phase = Phase::Reading { command, continued: false, last_line_rows, echo: Vec::new() };
    }

    fn start(&mut self) -> Option<Command> {
        let command = match &mut self.phase {
            Phase::Prompt => Command { text: Vec::new(), hidden: true },
            Phase::Reading { command, .. } => mem::take(command),
            _ => return None,
        };
        self.phase = Phase::Running { command: command.clone(), printing: true };
        Some(command)
    }

    fn prompt(&mut self, status: u8) -> Vec<Event> {
        let mut events = Vec::new();
        match mem::replace(&mut self.phase, Phase::Prompt) {
            Phase::Running { .. } => events.push(Event::Ended { status }),
            Phase::Reading { command, continued, last_line_rows, echo } => {
                let cancelled = status == INTERRUPTED || (continued && status != SYNTAX_ERROR);
                // Such a line leaves the status of the command before it.
                let empty = command.text.lines().all(|line| matches!(line.trim(), [] | [b'#', ..]));
                if status != 0 && !cancelled && !empty {
                    let complaint = after_echo(&echo, last_line_rows).to_vec();
                    events.extend([Event::Began(command), Event::Complained(complaint)]);
                    events.push(Event::Ended { status });
                }
            }
            Phase::Starting | Phase::Unhooked | Phase::Prompt => {}
        }
        events.push(Event::Prompted);
        events
    }
}

/// What follows the line editor's last redrawing of a line, and its leaving of paste mode.
fn after_echo(printed: &[u8], rows: usize) -> &[u8] {
    let rest = printed.splitn_str(rows + 1, "\n").nth(rows).unwrap_or_default();
    rest.strip_prefix(b"\x1b[?2004l\r").unwrap_or(rest)
}
