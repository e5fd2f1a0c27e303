//! Keeping a result within what a model can take: 2,000 lines or 50 KiB.

use hopline_terminal::history::PlainText;

use crate::scrub::Context;

pub const MAX_LINES: usize = 2000;
pub const MAX_BYTES: usize = 50 << 10;
/// How a [`Tail`] starts when something is left out.
pub const CUT: &str = "[The output is cut:";

/// The whole lines at the start of `text` that fit. A first line that does not fit is cut.
pub fn head(text: &str, max_lines: usize) -> &str {
    let ends = text.split_inclusive('\n').take(max_lines.min(MAX_LINES)).scan(0, |end, line| {
        *end += line.len();
        Some(*end)
    });
    let end = ends.take_while(|end| *end <= MAX_BYTES).last();
    &text[..end.unwrap_or_else(|| text.floor_char_boundary(MAX_BYTES))]
}

/// The end of `text`, after a line that says how much is left out, if any is. `dropped` lines came
/// before it.
pub fn tail(text: &str, max_lines: usize, dropped: usize) -> String {
    let starts =
        text.split_inclusive('\n').rev().take(max_lines).scan(text.len(), |start, line| {
            *start -= line.len();
            Some(*start)
        });
    let start = starts.take_while(|start| text.len() - start <= MAX_BYTES).last();
    let start =
        start.unwrap_or_else(|| text.ceil_char_boundary(text.len().saturating_sub(MAX_BYTES)));
    if start == 0 && dropped == 0 {
        return text.to_owned();
    }
    let omitted = dropped + text[..start].matches('\n').count();
    format!("{CUT} {omitted} earlier lines are not shown.]\n{}", &text[start..])
}

/// The end of a program's output, as plain text, in bounded memory.
#[derive(Default)]
pub struct Tail {
    plain: PlainText,
    /// What was dropped or taken last.
    before: Context,
    text: String,
    /// Lines that are no longer in `text`.
    dropped: usize,
    has_news: bool,
}

impl Tail {
    pub fn push(&mut self, output: &[u8]) {
        self.has_news |= !output.is_empty();
        self.text.push_str(&self.plain.feed(output));
        if self.text.len() > 4 * MAX_BYTES {
            let cut = self.text.floor_char_boundary(self.text.len() - 2 * MAX_BYTES);
            self.before.push(&self.text[..cut]);
            self.dropped += self.text.drain(..cut).filter(|character| *character == '\n').count();
        }
    }

    /// As [`last`](Self::last), for what is new. An unfinished line is given again with its rest,
    /// since the second half of a secret does not look like one.
    pub fn take(&mut self, max_lines: usize) -> String {
        if !self.has_news {
            return String::new();
        }
        let shown = self.last(max_lines);
        let Self { plain, mut before, text, .. } = std::mem::take(self);
        let text = text + &plain.unsettled();
        let (lines, unfinished) = text.split_at(text.rfind('\n').map_or(0, |end| end + 1));
        before.push(lines);
        self.before = before;
        self.text = self.plain.feed(unfinished.as_bytes());
        shown
    }

    /// Scrubbed, with a first line that says how much is left out, if any is.
    pub fn last(&self, max_lines: usize) -> String {
        let text = self.before.scrub(&(self.text.clone() + &self.plain.unsettled()));
        tail(&text, max_lines, self.dropped)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tail_counts_what_it_leaves_out() {
        let mut tail = Tail::default();
        (1..=100_000).for_each(|number| tail.push(format!("{number}\n").as_bytes()));
        let text = tail.last(MAX_LINES);
        assert!(
            text.starts_with("[The output is cut: 98000 earlier lines are not shown.]\n98001\n")
        );
        assert!(text.ends_with("\n100000\n"));
    }

    #[test]
    fn a_secret_that_began_in_an_earlier_take_is_scrubbed() {
        let mut tail = Tail::default();
        tail.push(b"-----BEGIN PRIVATE KEY-----\none\n");
        tail.take(MAX_LINES);
        tail.push(b"two\nthree\n");
        assert_eq!(tail.take(MAX_LINES), "[redacted]\n[redacted]\n");
    }

    #[test]
    fn a_head_is_whole_lines_or_else_whole_characters() {
        assert_eq!(head("a\nb\nc", 2), "a\nb\n");
        assert_eq!(head("a\nb\nc", 9), "a\nb\nc");
        assert_eq!(head(&"日".repeat(MAX_BYTES), 9).len(), MAX_BYTES / 3 * 3);
    }
}
