//! Bytes where people and JSON expect text.

use std::ffi::OsString;
use std::fmt::Write;
use std::ops::Deref;
use std::os::unix::ffi::OsStringExt;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize, Serializer};

/// Spells out what a terminal would act on or could not show: control characters, marks that
/// reorder text, and bytes that are not UTF-8. A tab stays.
pub fn printable(text: impl AsRef<[u8]>) -> String {
    let mut shown = String::new();
    for chunk in ByteSlice::utf8_chunks(text.as_ref()) {
        for c in chunk.valid().chars() {
            let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if c.is_ascii_control() && c != '\t' {
                let _ = write!(shown, "{}", (c as u8).escape_ascii());
            } else if (c.is_control() && c != '\t') || reorders {
                shown.extend(c.escape_unicode());
            } else {
                shown.push(c);
            }
        }
        let _ = write!(shown, "{}", chunk.invalid().escape_ascii());
    }
    shown
}

/// A path, a command or another run of bytes. In JSON it is a string, or an array of numbers if it
/// is not UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Spelling")]
pub struct ByteString(pub Vec<u8>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "a string or an array of bytes")]
enum Spelling {
    Text(String),
    Numbers(Vec<u8>),
}

impl From<Spelling> for ByteString {
    fn from(spelling: Spelling) -> Self {
        match spelling {
            Spelling::Text(text) => Self(text.into_bytes()),
            Spelling::Numbers(bytes) => Self(bytes),
        }
    }
}

impl Serialize for ByteString {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.to_str() {
            Ok(text) => serializer.serialize_str(text),
            Err(_) => self.0.serialize(serializer),
        }
    }
}

impl Deref for ByteString {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for ByteString {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<Vec<u8>> for ByteString {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

impl From<OsString> for ByteString {
    fn from(text: OsString) -> Self {
        Self(text.into_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_left_for_a_terminal_to_act_on() {
        assert_eq!(printable("café\t\"$x\" 日本"), "café\t\"$x\" 日本");
        assert_eq!(printable(b"a\x1b]0;x\x07\r\n\x7f"), r"a\x1b]0;x\x07\r\n\x7f");
        assert_eq!(printable("\u{9b}2J\u{202e}"), r"\u{9b}2J\u{202e}");
        assert_eq!(printable(b"caf\xe9\x9b"), r"caf\xe9\x9b");
    }
}
