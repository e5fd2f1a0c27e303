//! Markers: how a shell's hooks speak to the daemon, inside the terminal's output.
//!
//! ```text
//! ESC ] 7770 ; TOKEN kind [newline] { TOKEN ; field } TOKEN BEL
//! ```
//!
//! The token is a secret of one shell. It opens the marker, parts its fields and ends it, so a
//! field may hold any bytes and a hook needs no encoder. A terminal rewrites newlines on output, so
//! a marker whose fields hold one puts a sample after its kind, and the rewriting is undone.
//!
//! Invariants of the [`Scanner`]: bytes outside markers with a known token come out unchanged and in
//! order; the result does not depend on how the stream is split; memory is bounded.

use std::fmt;

use bstr::ByteSlice;
use data_encoding::HEXLOWER;

const INTRODUCER: &[u8] = b"\x1b]7770;";
const BEL: u8 = 0x07;
const TOKEN_LENGTH: usize = 24;
const HEAD_LENGTH: usize = INTRODUCER.len() + TOKEN_LENGTH;

/// A marker that has not ended by this length is dropped, and what follows is output again.
const MAX_LENGTH: usize = 4 << 20;

/// 96 random bits in hex: a shell's secret, or the nonce against which it announces that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Token([u8; TOKEN_LENGTH]);

impl Token {
    pub fn random() -> Self {
        let mut text = [0; TOKEN_LENGTH];
        HEXLOWER.encode_mut(&rand::random::<[u8; TOKEN_LENGTH / 2]>(), &mut text);
        Self(text)
    }

    pub fn parse(text: &[u8]) -> Option<Self> {
        let text: [u8; TOKEN_LENGTH] = text.try_into().ok()?;
        text.iter().all(u8::is_ascii_hexdigit).then_some(Self(text))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token")
    }
}

/// What a bootstrap or a hook reports. `docs/shells.md` gives the order in which they come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Marker {
    /// The environment that the login shell was given, each entry ended by NUL.
    Origin {
        environ: Vec<u8>,
    },
    /// The stub is waiting for its script.
    Hello {
        shell: Vec<u8>,
    },
    /// Whom the bootstrap runs as, what the sidecar's script printed, and the shell's process.
    Account {
        uid: u32,
        user: String,
        sidecar: Vec<u8>,
        pid: u32,
    },
    /// The shell's own token, which replaces the nonce.
    Secret(Token),
    /// A shell starts with no hooks.
    Unfollowed {
        reason: String,
    },
    /// One exported variable. After a change, all are sent ahead of the next `Standing`.
    Variable {
        name: Vec<u8>,
        value: Vec<u8>,
    },
    /// All of them, as `export -p` lists them.
    Exports {
        listing: Vec<u8>,
    },
    Standing {
        cwd: Vec<u8>,
        umask: u32,
    },
    /// The line editor accepted this text. A hidden line is one that the shell's history omits.
    Line {
        text: Vec<u8>,
        hidden: bool,
    },
    /// The shell wants another line for the same command.
    More,
    /// The command's output begins.
    Started,
    /// The command's output has ended.
    Done,
    Prompt {
        status: u8,
    },
    /// The line editor has the terminal and has drawn the prompt. Repeated at each redrawing.
    Ready,
    /// The line editor is empty and waits for the daemon to fill it.
    Fetch,
    /// The line editor holds something that a person typed.
    Occupied,
    /// `ssh` is being called, and this is what `stty -a` says of its terminal.
    Modes {
        report: Vec<u8>,
    },
    /// `ssh`, `sudo`, `su`, `doas` or `exec` was called, and waits to be told what to run.
    Follow {
        program: Vec<u8>,
        args: Vec<Vec<u8>>,
    },
    /// Type-ahead that was read while waiting, for the daemon to type again in the right place.
    Ahead {
        input: Vec<u8>,
    },
    /// The wait is over and the terminal's modes are restored.
    Resumed,
    /// A program that shared the shell's terminal has returned. The shell waits for an answer.
    Back {
        status: u8,
    },
    /// What was run in answer to `Follow` has returned.
    Left {
        status: u8,
    },
}

impl Marker {
    /// Parses what lies between the opening token and the closing one.
    fn parse(token: Token, body: &[u8]) -> Option<Self> {
        let separator = [token.as_bytes(), b";"].concat();
        let mut parts = body.split_str(&separator);
        let head = parts.next()?;
        let (kind, newline) = head.split_at(head.find_byteset("\r\n").unwrap_or(head.len()));
        let mut fields = parts.map(|field| match newline {
            b"" => field.to_vec(),
            _ => field.replace(newline, "\n"),
        });
        let mut field = || fields.next();
        let text = |field: Vec<u8>| field.to_str_lossy().into_owned();
        Some(match kind {
            // SUDO_COMMAND holds the stub, and with it the token, which parts this field.
            b"origin" => Self::Origin { environ: fields.flatten().collect() },
            b"hello" => Self::Hello { shell: field()? },
            b"account" => Self::Account {
                uid: text(field()?).parse().ok()?,
                user: text(field()?),
                sidecar: field()?,
                pid: text(field()?).parse().ok()?,
            },
            b"secret" => Self::Secret(Token::parse(&field()?)?),
            b"unfollowed" => Self::Unfollowed { reason: text(field()?) },
            b"variable" => Self::Variable { name: field()?, value: field()? },
            b"exports" => Self::Exports { listing: field()? },
            b"standing" => Self::Standing {
                cwd: field().filter(|cwd| cwd.starts_with(b"/"))?,
                umask: u32::from_str_radix(&text(field()?), 8).ok()? & 0o777,
            },
            b"line" => Self::Line { text: field()?, hidden: !field()?.is_empty() },
            b"more" => Self::More,
            b"started" => Self::Started,
            b"done" => Self::Done,
            // zsh and fish let a function return more than 255.
            b"prompt" => Self::Prompt { status: text(field()?).parse::<i64>().ok()? as u8 },
            b"ready" => Self::Ready,
            b"fetch" => Self::Fetch,
            b"occupied" => Self::Occupied,
            b"modes" => Self::Modes { report: field()? },
            b"follow" => Self::Follow { program: field()?, args: fields.collect() },
            b"ahead" => Self::Ahead { input: field()? },
            b"resumed" => Self::Resumed,
            b"back" => Self::Back { status: text(field()?).parse().ok()? },
            b"left" => Self::Left { status: text(field()?).parse().ok()? },
            _ => return None,
        })
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Piece {
    Text(Vec<u8>),
    Marker(Token, Marker),
}

/// Separates the markers from the rest of one channel's output.
#[derive(Default)]
pub struct Scanner {
    buffer: Vec<u8>,
    /// Where the unread part of `buffer` starts.
    read: usize,
    /// Inside a marker: its token, and how much of the unread part is known not to end it.
    open: Option<(Token, usize)>,
}

impl Scanner {
    pub fn push(&mut self, output: &[u8]) {
        self.buffer.drain(..self.read);
        self.read = 0;
        self.buffer.extend_from_slice(output);
    }

    /// The next piece, or `None` until more is pushed. The tokens are passed each time because a
    /// marker can change them.
    pub fn next(&mut self, tokens: &[Token]) -> Option<Piece> {
        loop {
            if let Some((token, searched)) = self.open {
                match self.close(token, searched, tokens)? {
                    Some(marker) => return Some(Piece::Marker(token, marker)),
                    None => continue,
                }
            }
            let unread = &self.buffer[self.read..];
            let (at, head) = find_head(unread, tokens);
            if at > 0 {
                self.read += at;
                return Some(Piece::Text(unread[..at].to_vec()));
            }
            self.open = Some((head?, 0));
            self.read += HEAD_LENGTH;
        }
    }

    /// Looks for the end of the open marker. The inner `None` is a marker that was dropped.
    fn close(&mut self, token: Token, searched: usize, tokens: &[Token]) -> Option<Option<Marker>> {
        let unread = &self.buffer[self.read..];
        let window = &unread[searched..unread.len().min(MAX_LENGTH)];
        let end = window.find([token.as_bytes(), &[BEL]].concat());
        // Ctrl+C flushes a terminal's output, which can cut a marker short. The next one ends it.
        let (at, head) = find_head(&window[..end.unwrap_or(window.len())], tokens);
        let (length, marker) = match (head, end) {
            (Some(_), _) => (searched + at, None),
            (None, Some(end)) => {
                (searched + end + TOKEN_LENGTH + 1, Marker::parse(token, &unread[..searched + end]))
            }
            (None, None) if unread.len() >= MAX_LENGTH => (MAX_LENGTH, None),
            (None, None) => {
                self.open = Some((token, unread.len().saturating_sub(HEAD_LENGTH)));
                return None;
            }
        };
        self.read += length;
        self.open = None;
        Some(marker)
    }
}

/// Where the first marker starts or might yet start, with its token if all of that has come. The
/// first letter of the kind tells it from a field that ends in the introducer.
fn find_head(bytes: &[u8], tokens: &[Token]) -> (usize, Option<Token>) {
    for at in memchr::memchr_iter(INTRODUCER[0], bytes) {
        let head = &bytes[at..bytes.len().min(at + HEAD_LENGTH)];
        let (introducer, token) = head.split_at(head.len().min(INTRODUCER.len()));
        let kind = bytes.get(at + HEAD_LENGTH);
        if INTRODUCER.starts_with(introducer)
            && kind.is_none_or(u8::is_ascii_lowercase)
            && let Some(known) = tokens.iter().find(|known| known.0.starts_with(token))
        {
            return (at, kind.map(|_| *known));
        }
    }
    (bytes.len(), None)
}

#[cfg(test)]
mod tests;
