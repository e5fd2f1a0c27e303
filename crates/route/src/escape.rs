//! `ssh`'s escape sequences, as a pure filter of keyboard input.

/// What typed input amounts to, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Typed {
    /// Bytes for the remote terminal.
    Input(Vec<u8>),
    /// `~.`: end the connection. Nothing follows it.
    Disconnect,
    /// `~?`: show this text, whose lines end in CR LF.
    Help(String),
}

/// Recognises the escape character at the start of a line. Nested hops each have their own filter,
/// outermost first, so that `~~.` ends the second hop as it does with `ssh`.
#[derive(Clone, Debug)]
pub struct Escape {
    character: Option<u8>,
    state: State,
}

#[derive(Clone, Copy, Debug)]
enum State {
    LineStart,
    InLine,
    Escaped(u8),
}

impl Escape {
    /// `None` is `EscapeChar none`.
    pub fn new(character: Option<u8>) -> Self {
        Self { character, state: State::LineStart }
    }

    pub fn feed(&mut self, keys: &[u8]) -> Vec<Typed> {
        let mut typed = Vec::new();
        for &key in keys {
            match self.state {
                State::LineStart if Some(key) == self.character => {
                    self.state = State::Escaped(key);
                    continue;
                }
                State::Escaped(_) if key == b'.' => {
                    typed.push(Typed::Disconnect);
                    self.state = State::LineStart;
                    break;
                }
                State::Escaped(escape) if key == b'?' => {
                    typed.push(Typed::Help(help(escape)));
                    self.state = State::LineStart;
                    continue;
                }
                State::Escaped(escape) if key != escape => pass(&mut typed, escape),
                _ => {}
            }
            pass(&mut typed, key);
            self.state =
                if matches!(key, b'\r' | b'\n') { State::LineStart } else { State::InLine };
        }
        typed
    }
}

fn pass(typed: &mut Vec<Typed>, key: u8) {
    match typed.last_mut() {
        Some(Typed::Input(input)) => input.push(key),
        _ => typed.push(Typed::Input(vec![key])),
    }
}

fn help(escape: u8) -> String {
    let e = match escape {
        0..32 => format!("^{}", char::from(escape + 64)),
        _ => char::from(escape).to_string(),
    };
    format!(
        "{e}?\r\nSupported escape sequences:\r\n {e}.   - terminate connection\r\n \
         {e}?   - this message\r\n {e}{e}   - send the escape character\r\n\
         (Escapes are recognized only at the start of a line.)\r\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(bytes: &[u8]) -> Typed {
        Typed::Input(bytes.to_vec())
    }

    #[test]
    fn an_escape_counts_only_at_the_start_of_a_line() {
        let mut escape = Escape::new(Some(b'~'));
        assert_eq!(escape.feed(b"a~.\r~/x\r~~.\r~\r"), [input(b"a~.\r~/x\r~.\r~\r")]);
        assert_eq!(escape.feed(b"ls\r~"), [input(b"ls\r")]);
        assert_eq!(escape.feed(b".rm x\r"), [Typed::Disconnect]);
    }

    #[test]
    fn help_leaves_the_line_at_its_start() {
        let typed = Escape::new(Some(b'%')).feed(b"%?%.");
        assert!(
            matches!(&typed[..], [Typed::Help(text), Typed::Disconnect] if text.contains("%."))
        );
    }

    #[test]
    fn without_an_escape_character_everything_passes() {
        assert_eq!(Escape::new(None).feed(b"~.\r~?"), [input(b"~.\r~?")]);
    }
}
