//! Names and lines from a host, made safe to show.

use std::fmt::Write;

use bstr::ByteSlice;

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
