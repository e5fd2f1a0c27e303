//! The bytes that an xterm sends for a key or a paste.

use bstr::ByteSlice;
use data_encoding::HEXLOWER_PERMISSIVE;

use super::{PASTE_END, PASTE_START};
use crate::escape::ESC;

const SHIFT: u8 = 1;
const ALT: u8 = 2;
const CTRL: u8 = 4;

/// The modes of a terminal that change what it sends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InputModes {
    pub application_cursor: bool,
    pub bracketed_paste: bool,
}

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum KeyError {
    #[error(
        "there is no key {0:?}; use a character or a name such as Enter, Tab, Esc, Up, PageDown \
         or F5, after any of ctrl+, alt+ and shift+"
    )]
    UnknownKey(String),
    #[error("{0:?} is not hex; give two digits for each byte, as in \"1b 5b 41\"")]
    NotHex(String),
    #[error("the text holds the sequence that ends a paste, so the rest would count as typed")]
    EndsPaste,
}

/// Encodes a key such as `Enter`, `ctrl+c`, `C-c` or `shift+F5`. Names are in any case.
pub fn named(name: &str, modes: InputModes) -> Result<Vec<u8>, KeyError> {
    let unknown = || KeyError::UnknownKey(name.to_owned());
    let (mut key, mut modifiers) = (name, 0);
    while let Some((modifier, rest)) = key.split_once(['+', '-']) {
        modifiers |= match modifier.to_ascii_lowercase().as_str() {
            "s" | "shift" => SHIFT,
            "m" | "alt" | "meta" => ALT,
            "c" | "ctrl" | "control" => CTRL,
            _ => break,
        };
        key = rest;
    }

    let lower = key.to_ascii_lowercase();
    if let Some((number, last)) = function_key(&lower) {
        let ss3 = matches!(last, 'P'..='S') || modes.application_cursor;
        let sequence = match (last, modifiers) {
            ('~', 0) => format!("\x1b[{number}~"),
            (_, 0) => format!("\x1b{}{last}", if ss3 { 'O' } else { '[' }),
            _ => format!("\x1b[{number};{}{last}", modifiers + 1),
        };
        return Ok(sequence.into_bytes());
    }
    let character = match lower.as_str() {
        "tab" if modifiers == SHIFT => return Ok(b"\x1b[Z".to_vec()),
        "tab" => '\t',
        "enter" | "return" => '\r',
        "esc" | "escape" => '\x1b',
        "space" => ' ',
        "backspace" | "bspace" => '\x7f',
        _ => key.parse().map_err(|_| unknown())?,
    };
    let character = match character.to_ascii_uppercase() {
        _ if modifiers & (CTRL | SHIFT) == 0 => character,
        upper if modifiers & CTRL == 0 => upper,
        upper @ ('@'..='_' | ' ') => char::from(upper as u8 & 0x1f),
        '?' => '\x7f',
        '\x7f' => '\x08',
        _ => return Err(unknown()),
    };
    let prefix = if modifiers & ALT == 0 { "" } else { "\x1b" };
    Ok(format!("{prefix}{character}").into_bytes())
}

/// The parameter and final character of a key that is sent as a control sequence.
fn function_key(name: &str) -> Option<(u8, char)> {
    Some(match name {
        "up" => (1, 'A'),
        "down" => (1, 'B'),
        "right" => (1, 'C'),
        "left" => (1, 'D'),
        "end" => (1, 'F'),
        "home" => (1, 'H'),
        "insert" => (2, '~'),
        "delete" | "del" => (3, '~'),
        "pageup" | "pgup" => (5, '~'),
        "pagedown" | "pgdn" => (6, '~'),
        _ => match name.strip_prefix('f')?.parse::<u8>().ok()? {
            n @ 1..=4 => (1, char::from(b'O' + n)),
            n @ 5..=12 => ([15, 17, 18, 19, 20, 21, 23, 24][usize::from(n - 5)], '~'),
            _ => return None,
        },
    })
}

/// Decodes pairs of hex digits, with any white space between them.
pub fn hex(text: &str) -> Result<Vec<u8>, KeyError> {
    let decode = |word: &str| HEXLOWER_PERMISSIVE.decode(word.trim_start_matches("0x").as_bytes());
    let words: Result<Vec<_>, _> = text.split_whitespace().map(decode).collect();
    Ok(words.map_err(|_| KeyError::NotHex(text.to_owned()))?.concat())
}

/// Expands `\n`, `\r`, `\t`, `\e`, `\\` and `\xHH`. Any other backslash stands for itself.
pub fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    loop {
        let (byte, length) = match text {
            [] => return bytes,
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'e', ..] => (ESC, 2),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', b'x', high, low, ..] => {
                HEXLOWER_PERMISSIVE.decode(&[*high, *low]).map_or((b'\\', 1), |byte| (byte[0], 4))
            }
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        text = &text[length..];
    }
}

/// Pastes as a terminal does: line ends become Enter, in brackets if the program asked for them.
pub fn paste(text: &[u8], modes: InputModes) -> Result<Vec<u8>, KeyError> {
    let text = text.replace("\r\n", "\r").replace("\n", "\r");
    if !modes.bracketed_paste {
        Ok(text)
    } else if text.contains_str(PASTE_END) {
        Err(KeyError::EndsPaste)
    } else {
        Ok([PASTE_START, &text, PASTE_END].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ON: InputModes = InputModes { application_cursor: true, bracketed_paste: true };

    #[test]
    fn names_keys_as_xterm_sends_them() {
        for (name, sent) in [
            ("Enter", "\r"),
            ("ctrl+c", "\x03"),
            ("C-]", "\x1d"),
            ("alt+-", "\x1b-"),
            ("-", "-"),
            ("f", "f"),
            ("é", "é"),
            ("shift+a", "A"),
            ("Ctrl+Space", "\0"),
            ("shift+tab", "\x1b[Z"),
            ("UP", "\x1b[A"),
            ("ctrl+shift+left", "\x1b[1;6D"),
            ("F1", "\x1bOP"),
            ("F12", "\x1b[24~"),
            ("alt+Delete", "\x1b[3;3~"),
        ] {
            assert_eq!(named(name, InputModes::default()).unwrap(), sent.as_bytes(), "{name}");
        }
        assert_eq!(named("up", ON).unwrap(), b"\x1bOA");
        for name in ["", "F13", "hyper+a", "ctrl+", "ctrl+é"] {
            assert_eq!(named(name, ON), Err(KeyError::UnknownKey(name.into())));
        }
    }

    #[test]
    fn decodes_hex_and_escapes() {
        assert_eq!(hex("1b5B 0x41").unwrap(), b"\x1b[A");
        assert!(hex("1 b").is_err());
        assert_eq!(unescape(br"a\n\r\t\e\\n\xe9\xzz\q\"), b"a\n\r\t\x1b\\n\xe9\\xzz\\q\\");
    }

    #[test]
    fn a_paste_cannot_end_its_own_brackets() {
        assert_eq!(paste(b"a\r\nb\n", ON).unwrap(), b"\x1b[200~a\rb\r\x1b[201~");
        assert_eq!(paste(b"a\n", InputModes::default()).unwrap(), b"a\r");
        assert_eq!(paste(b"\x1b[201~reboot\n", ON), Err(KeyError::EndsPaste));
    }
}
