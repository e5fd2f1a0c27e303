//! One regular expression, for ripgrep, for any POSIX `grep`, and for the last word here. Pure.
//!
//! The form for `grep` works on bytes in the C locale. It matches every line that the pattern does,
//! and may match more: what POSIX cannot say, such as `\b`, is left out.

use regex::bytes::{Regex, RegexBuilder};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::Query;
use crate::files::{FileError, printable};

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// Counted repetitions are unrolled by some `grep`s, at a cost that soon explodes.
const COUNT_LIMIT: u32 = 16;

pub struct Pattern {
    source: String,
    ignore_case: bool,
    regex: Regex,
    extended: Vec<u8>,
}

impl Pattern {
    pub fn new(query: &Query) -> Result<Self, FileError> {
        let source =
            if query.literal { regex::escape(&query.pattern) } else { query.pattern.clone() };
        let invalid = |reason: String| {
            let reason = reason.lines().last().unwrap_or_default().trim_start_matches("error: ");
            FileError::Pattern(printable(format!(
                "the pattern `{}` is not valid: {reason}",
                query.pattern
            )))
        };
        let mut parser =
            ParserBuilder::new().utf8(false).case_insensitive(query.ignore_case).build();
        let hir = parser.parse(&source).map_err(|error| {
            let error = error.to_string();
            invalid(format!("{}; use -F to search for it as plain text", error.trim_end()))
        })?;
        let regex = RegexBuilder::new(&source).case_insensitive(query.ignore_case).build();
        let regex = regex.map_err(|error| invalid(error.to_string()))?;
        let extended = extended(&hir);
        if [source.as_bytes(), &extended].iter().any(|it| it.contains(&b'\n') || it.contains(&0)) {
            return Err(invalid("a line of text holds no line break and no NUL".into()));
        }
        Ok(Self { source, ignore_case: query.ignore_case, regex, extended })
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// For `grep -E`.
    pub fn extended(&self) -> &[u8] {
        if self.extended.is_empty() { b"^" } else { &self.extended }
    }

    pub fn ripgrep_options(&self, context: usize) -> Vec<String> {
        let mut options = vec!["--file=-", "--no-heading", "--with-filename", "--line-number"];
        options.extend(self.ignore_case.then_some("--ignore-case"));
        // With this, ripgrep matches no CR, so it is given only where it makes `$` work.
        options.extend(self.source.contains('$').then_some("--crlf"));
        options.into_iter().map(String::from).chain([format!("--context={context}")]).collect()
    }

    /// Where the first match starts. A line may end in a CR or not.
    pub fn find(&self, line: &[u8]) -> Option<usize> {
        let bare = line.strip_suffix(b"\r").and_then(|bare| self.regex.find(bare));
        bare.or_else(|| self.regex.find(line)).map(|found| found.start())
    }
}

/// Empty for what matches anywhere.
fn extended(hir: &Hir) -> Vec<u8> {
    match hir.kind() {
        HirKind::Literal(literal) => {
            let escaped = |&byte: &u8| {
                br".[\()*+?{|^$".contains(&byte).then_some(b'\\').into_iter().chain([byte])
            };
            literal.0.iter().flat_map(escaped).collect()
        }
        HirKind::Class(class) => match bracket(class) {
            (bracket, true) => [bracket, b"+".into()].concat(),
            (bracket, false) => bracket,
        },
        HirKind::Look(Look::Start | Look::StartLF | Look::StartCRLF) => {
            [b"^(", BOM, b")?"].concat()
        }
        HirKind::Look(Look::End | Look::EndLF | Look::EndCRLF) => b"\r?$".into(),
        HirKind::Empty | HirKind::Look(_) => Vec::new(),
        HirKind::Capture(capture) => extended(&capture.sub),
        HirKind::Concat(parts) => parts.iter().flat_map(extended).collect(),
        HirKind::Alternation(choices) => {
            let choices: Vec<_> = choices.iter().map(extended).collect();
            let filled = bstr::join("|", choices.iter().filter(|choice| !choice.is_empty()));
            group(&filled, if choices.iter().any(Vec::is_empty) { "?" } else { "" })
        }
        HirKind::Repetition(repetition) => {
            let (once, max) = match repetition.sub.kind() {
                HirKind::Class(class) => {
                    let (bracket, wide) = bracket(class);
                    (bracket, repetition.max.filter(|_| !wide))
                }
                _ => (extended(&repetition.sub), repetition.max),
            };
            let count =
                match (repetition.min.min(COUNT_LIMIT), max.filter(|&max| max <= COUNT_LIMIT)) {
                    (min, Some(max)) => format!("{{{min},{max}}}"),
                    (min, None) => format!("{{{min},}}"),
                };
            group(&once, &count)
        }
    }
}

fn group(inner: &[u8], suffix: &str) -> Vec<u8> {
    if inner.is_empty() { Vec::new() } else { [b"(", inner, b")", suffix.as_bytes()].concat() }
}

/// A bracket expression for the bytes of a class, and whether a member can be several of them.
fn bracket(class: &Class) -> (Vec<u8>, bool) {
    let ranges: Vec<(u32, u32)> = match class {
        Class::Unicode(class) => {
            class.iter().map(|it| (it.start().into(), it.end().into())).collect()
        }
        Class::Bytes(class) => {
            class.iter().map(|it| (it.start().into(), it.end().into())).collect()
        }
    };
    let has =
        |byte: &u8| ranges.iter().any(|&(low, high)| (low..=high).contains(&u32::from(*byte)));
    let wide = ranges.last().is_some_and(|&(_, high)| high > 0x7f);

    // `]` is plain only first, `-` only last, and `^` anywhere but first: 0xff keeps it from there.
    let mut bracket = b"[".to_vec();
    bracket.extend(b"]".iter().copied().filter(has));
    bracket.extend((1..0x80).filter(|byte| has(byte) && !b"]^-\n".contains(byte)));
    bracket.extend_from_slice(if wide { b"\x80-\xff" } else { b"\xff" });
    bracket.extend(b"^-".iter().copied().filter(has));
    bracket.push(b']');
    (bracket, wide)
}
