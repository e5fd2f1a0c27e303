//! Takes off what fish prints around a command, between the events that the hooks can see.
//!
//! Before the output come the window's title, a reset of colours and a carriage return. After it,
//! fish 4 reports the status with `OSC 133 ; D`.

use std::mem;

use bstr::ByteSlice;

use crate::escape::ESC;

const REPORT: &[u8] = b"\x1b]133;D;";
const LONGEST_REPORT: usize = REPORT.len() + "255\x1b\\".len();
const BEL: u8 = 0x07;

#[derive(Debug, Default)]
pub(super) struct Frame {
    opening: Opening,
    /// The last bytes, if they may be the closing report.
    held: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Opening {
    #[default]
    Between,
    Escape,
    Control,
    Title,
    Over,
}

impl Frame {
    /// The part of `text` that is now known to be the command's own.
    pub fn strip(&mut self, mut text: &[u8]) -> Vec<u8> {
        while let (false, [byte, rest @ ..]) = (self.opening == Opening::Over, text) {
            let between = self.opening == Opening::Between;
            self.opening = match (self.opening, *byte) {
                (_, ESC) => Opening::Escape,
                (Opening::Between, _) => Opening::Over,
                (Opening::Escape, b'[') => Opening::Control,
                (Opening::Escape, b']') => Opening::Title,
                (Opening::Escape, b'0'..) | (Opening::Control, b'@'..) | (Opening::Title, BEL) => {
                    Opening::Between
                }
                (inside, _) => inside,
            };
            if !between || matches!(*byte, ESC | b'\r') {
                text = rest;
            }
        }
        let mut output = mem::take(&mut self.held);
        output.extend(text);
        let mut starts = output.len().saturating_sub(LONGEST_REPORT)..output.len();
        if let Some(start) = starts.find(|&start| may_be_report(&output[start..])) {
            self.held = output.split_off(start);
        }
        output
    }
}

fn may_be_report(tail: &[u8]) -> bool {
    let Some(status) = tail.strip_prefix(REPORT) else { return REPORT.starts_with(tail) };
    matches!(status.trim_start_with(|c| c.is_ascii_digit()), b"" | [BEL] | [ESC] | [ESC, b'\\'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_output_is_left_however_it_is_split() {
        let output = "\x1b[31mred\r\n\x1b]133;D;1\x07nested";
        for (before, after) in [
            ("\x1b[?2004l\x1b]0;ls é\x07\x1b[30m\x1b(B\x1b[m\r", ""),
            ("\x1b]0;ls\x07\x1b[m\r", "\x1b]133;D;127\x07"),
            ("\x1b]0;ls\x1b\\\x1b[m\r", "\x1b]133;D;0\x1b\\"),
        ] {
            let printed = [before, output, after].concat().into_bytes();
            for size in 1..=printed.len() {
                let mut frame = Frame::default();
                let left: Vec<u8> =
                    printed.chunks(size).flat_map(|part| frame.strip(part)).collect();
                assert_eq!(left.as_bstr(), output);
            }
        }
    }
}
