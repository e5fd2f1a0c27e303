//! Terminal output as plain text: what would be left on an endless, very wide screen.
//!
//! Styles are dropped, overwritten text is gone (so a progress bar leaves its last state), and
//! what a full-screen program draws on the alternate screen is left out. The text is UTF-8 with no
//! control character but tab and newline. Memory is bounded, because only recent lines can change.

use std::collections::VecDeque;

use bstr::ByteSlice;

use crate::escape::{ESC, Reassembler, sequence_len};

/// How many lines the cursor can move up.
const WINDOW: usize = 100;
/// A longer line is broken.
const LONGEST_LINE: usize = 64 << 10;
/// No terminal is wider. The cursor does not jump past this, or return to a line that is longer.
const WIDEST: usize = 2000;

#[derive(Default)]
pub struct PlainText {
    stream: Reassembler,
    lines: Lines,
}

impl PlainText {
    /// All of `output` as text.
    pub fn render(output: &[u8]) -> String {
        let mut text = Self::default();
        let settled = text.feed(output);
        settled + &text.unsettled()
    }

    /// Returns the lines that can no longer change.
    pub fn feed(&mut self, output: &[u8]) -> String {
        self.stream.push(output, |complete| self.lines.feed(complete));
        std::mem::take(&mut self.lines.settled)
    }

    /// The lines after those, as they stand. The last has a newline only if one was printed.
    pub fn unsettled(&self) -> String {
        self.lines
            .above
            .iter()
            .chain([&self.lines.current])
            .chain(self.lines.below.iter().rev())
            .map(Line::text)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

#[derive(Default)]
struct Line {
    text: String,
    /// In characters.
    len: usize,
    overwritten: bool,
}

impl Line {
    /// Programs erase by printing blanks, which are not part of what they meant to show.
    fn text(&self) -> &str {
        if self.overwritten { self.text.trim_end_matches(' ') } else { &self.text }
    }

    /// Replaces `count` characters from `column` with `text`, which has `len` of them.
    fn splice(&mut self, column: usize, count: usize, text: &str, len: usize) {
        if column >= self.len {
            if len > 0 {
                self.text.extend(std::iter::repeat_n(' ', column - self.len));
                self.text.push_str(text);
                self.len = column + len;
            }
            return;
        }
        let count = count.min(self.len - column);
        self.text.replace_range(self.byte(column)..self.byte(column + count), text);
        self.len = self.len - count + len;
        self.overwritten = true;
    }

    fn byte(&self, column: usize) -> usize {
        if self.len == self.text.len() {
            return column;
        }
        self.text.char_indices().nth(column).map_or(self.text.len(), |(at, _)| at)
    }
}

#[derive(Default)]
struct Lines {
    settled: String,
    above: VecDeque<Line>,
    current: Line,
    /// Nearest last.
    below: Vec<Line>,
    column: usize,
    on_alternate_screen: bool,
}

impl Lines {
    fn feed(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let used = match bytes {
                [ESC, ..] => {
                    let len = sequence_len(bytes).unwrap_or(bytes.len());
                    self.sequence(&bytes[1..len]);
                    len
                }
                _ if self.on_alternate_screen => memchr::memchr(ESC, bytes).unwrap_or(bytes.len()),
                [b'\n', ..] => {
                    self.newline();
                    1
                }
                [control @ (b'\r' | 0x08), ..] => {
                    self.column = if *control == b'\r' { 0 } else { self.column.saturating_sub(1) };
                    1
                }
                _ => {
                    let is_control = |byte: &u8| byte.is_ascii_control() && *byte != b'\t';
                    let len = bytes.iter().position(is_control).unwrap_or(bytes.len());
                    self.print(&bytes[..len]);
                    len.max(1)
                }
            };
            bytes = &bytes[used..];
        }
    }

    fn print(&mut self, bytes: &[u8]) {
        let mut text = bytes.to_str_lossy();
        let mut len = text.len();
        if !bytes.is_ascii() {
            text = text.replace(|c| ('\u{80}'..='\u{9f}').contains(&c), "").into();
            len = text.chars().count();
        }
        let mut rest = &*text;
        while self.column + len > LONGEST_LINE {
            let room = LONGEST_LINE.saturating_sub(self.column);
            let cut = rest.char_indices().nth(room).map_or(rest.len(), |(at, _)| at);
            self.current.splice(self.column, room, &rest[..cut], room);
            self.newline();
            (rest, len) = (&rest[cut..], len - room);
        }
        self.current.splice(self.column, len, rest, len);
        self.column += len;
    }

    fn newline(&mut self) {
        let keep = if self.current.len > WIDEST { 0 } else { WINDOW };
        self.above.push_back(std::mem::take(&mut self.current));
        while self.above.len() > keep
            && let Some(mut line) = self.above.pop_front()
        {
            self.settled.push_str(line.text());
            self.settled.push('\n');
            // Reusing the buffer saves an allocation a line.
            line.text.clear();
            line.text.shrink_to(WIDEST);
            self.current.text = line.text;
        }
        if let Some(next) = self.below.pop() {
            self.current = next;
        }
        self.column = 0;
    }

    fn up(&mut self, count: usize) {
        for _ in 0..count {
            let Some(line) = self.above.pop_back() else { break };
            self.below.push(std::mem::replace(&mut self.current, line));
        }
    }

    fn down(&mut self, count: usize) {
        let column = self.column;
        for _ in 0..count.min(self.below.len()) {
            self.newline();
        }
        self.column = column;
    }

    fn sequence(&mut self, sequence: &[u8]) {
        match sequence {
            b"[?1049h" | b"[?1047h" | b"[?47h" => self.on_alternate_screen = true,
            b"[?1049l" | b"[?1047l" | b"[?47l" | b"c" => self.on_alternate_screen = false,
            _ if self.on_alternate_screen => {}
            b"M" => self.up(1),
            [b'[', parameters @ .., action] if *action != b'm' => {
                let parameters = String::from_utf8_lossy(parameters);
                let mut numbers = parameters.split(';').map(|number| match number {
                    "" => Some(0),
                    _ => number.parse().ok().map(|number: usize| number.min(WIDEST)),
                });
                if let Some(first) = numbers.next().flatten() {
                    self.control(*action, first, numbers.next().flatten().unwrap_or(0));
                }
            }
            _ => {}
        }
    }

    fn control(&mut self, action: u8, first: usize, second: usize) {
        let (column, count) = (self.column, first.max(1));
        let blanks = |count| " ".repeat(count);
        match (action, first) {
            (b'A' | b'F', _) => self.up(count),
            (b'B' | b'E', _) => self.down(count),
            (b'C', _) => self.column = (column + count).min(WIDEST.max(column)),
            (b'D', _) => self.column = column.saturating_sub(count),
            (b'G', _) => self.column = count - 1,
            // There is no top row to count from, so text placed by row goes on a line of its own.
            (b'H' | b'f', _) => {
                self.down(WINDOW);
                if self.current.len > 0 {
                    self.newline();
                }
                self.column = second.saturating_sub(1);
            }
            (b'K', 0) => self.current.splice(column, usize::MAX, "", 0),
            (b'K', 1) => self.current.splice(0, column + 1, &blanks(column + 1), column + 1),
            (b'K', 2) => self.current = Line::default(),
            (b'J', 0) => {
                self.current.splice(column, usize::MAX, "", 0);
                self.below.clear();
            }
            (b'P', _) => self.current.splice(column, count, "", 0),
            (b'X', _) if column < self.current.len => {
                self.current.splice(column, count, &blanks(count), count);
            }
            (b'@', _) if column < self.current.len && self.current.len < WIDEST => {
                self.current.splice(column, 0, &blanks(count), count);
            }
            _ => {}
        }
        if matches!(action, b'E' | b'F') {
            self.column = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn leaves_what_a_person_would_see() {
        for (output, text) in [
            ("one \r\n\ttwo\r\n\r\nend", "one \n\ttwo\n\nend"),
            ("\x1b[1;31mred\x1b[m\x1b]0;title\x07\x07\r\n", "red\n"),
            (" 10% [#   ]\r 50% [##  ]\r100% [####]\r\n", "100% [####]\n"),
            ("working…\r        \rdone\r\n", "done\n"),
            ("a long state\r\x1b[Kok\r\n", "ok\n"),
            ("a: 1%\r\nb: 1%\r\n\x1b[2A\x1b[2Ka: done\r\x1b[2B", "a: done\nb: 1%\n"),
            ("x\r\ny\r\nz\x1b[2F\x1b[Jw\r\n", "w\n"),
            ("N\x08Na\x08ame 日本\x1b[3Gx", "Naxe 日本"),
            ("before\r\n\x1b[?1049h\x1b[Hfull\r\nscreen\x1b[?1049lafter", "before\nafter"),
            ("kept\r\n\x1b[H\x1b[2Jcleared", "kept\ncleared"),
            ("c1\u{9b}31m", "c131m"),
        ] {
            assert_eq!(PlainText::render(output.as_bytes()), text, "{output:?}");
        }
        assert_eq!(PlainText::render(b"caf\xe9\r\n"), "caf\u{fffd}\n");
    }

    #[test]
    fn an_endless_line_is_broken_and_nothing_is_lost() {
        let mut text = PlainText::default();
        let settled = text.feed("é".repeat(2 * LONGEST_LINE + 3).as_bytes());
        assert_eq!(settled, ("é".repeat(LONGEST_LINE) + "\n").repeat(2));
        assert_eq!(text.unsettled(), "ééé");
    }

    #[rustfmt::skip]
    const PIECES: &[&[u8]] = &[
        b"ab", b" ", b"\xe6\x97\xa5", b"\xe6", b"\xc2\x9b", b"\r", b"\n", b"\x08", b"\x1b", b"[", b"]",
        b"\x07", b"3", b";", b"\x1b[A", b"\x1b[B", b"\x1b[5C", b"\x1b[K", b"\x1b[1K", b"\x1b[J",
        b"\x1b[2P", b"\x1b[2X", b"\x1b[@", b"\x1b[2;3H", b"\x1b[?1049h", b"\x1b[?1049l",
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_text_is_clean_however_the_output_is_cut(
            pieces in prop::collection::vec(prop::sample::select(PIECES), 0..50),
            size in 1..9usize,
        ) {
            let output = pieces.concat();
            let mut cut = PlainText::default();
            let text = output.chunks(size).map(|c| cut.feed(c)).collect::<String>() + &cut.unsettled();
            prop_assert!(!text.contains(|c: char| c.is_control() && c != '\n'));
            prop_assert_eq!(text, PlainText::render(&output));
        }
    }
}
