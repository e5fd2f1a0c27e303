//! Exact, unique replacements in bytes. Pure.
//!
//! Nothing is decoded, so every byte outside a replacement stays. The one allowance is for line
//! ends, which a reader does not see: where the old text has no CR, a line break in it also matches
//! CRLF, and those in the new text are written as the file has them at that place.

use std::ops::Range;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::ByteString;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replacement {
    #[serde(rename = "oldText")]
    pub old: ByteString,
    #[serde(rename = "newText")]
    pub new: ByteString,
}

/// Edits are numbered from 1.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplaceError {
    #[error("no edit was given")]
    Nothing,
    #[error("the old text of edit {0} is empty")]
    Empty(usize),
    #[error("the old text of edit {0} is not in the file; it must match exactly, spaces included")]
    Missing(usize),
    #[error(
        "the old text of edit {0} is not in the file, which is not UTF-8; it must match byte for byte"
    )]
    MissingInOtherEncoding(usize),
    #[error(
        "the old text of edit {edit} is at line {first} and again at line {second}; include more \
         of what surrounds it"
    )]
    Ambiguous { edit: usize, first: usize, second: usize },
    #[error("edits {0} and {1} overlap; make them one")]
    Overlap(usize, usize),
}

impl ReplaceError {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Nothing | Self::Empty(_) | Self::Overlap(..) => "invalid_edit",
            Self::Missing(_) | Self::MissingInOtherEncoding(_) => "no_match",
            Self::Ambiguous { .. } => "not_unique",
        }
    }
}

/// Each replacement is looked for in `content` as it is, not in the result of those before it.
pub fn apply(content: &[u8], replacements: &[Replacement]) -> Result<Vec<u8>, ReplaceError> {
    if replacements.is_empty() {
        return Err(ReplaceError::Nothing);
    }
    let plain = Plain::of(content);
    let mut changes = Vec::new();
    for (edit, Replacement { old, new }) in (1..).zip(replacements) {
        changes.push(if old.contains(&b'\r') {
            let found = only(content, old, edit)?;
            Change { edit, replaced: found.clone(), found, text: new.to_vec() }
        } else {
            plain.change(content, old, new, edit)?
        });
    }
    changes.sort_by_key(|change| change.found.start);
    if let Some([a, b]) = changes.windows(2).find(|pair| pair[0].found.end > pair[1].found.start) {
        return Err(ReplaceError::Overlap(a.edit.min(b.edit), a.edit.max(b.edit)));
    }

    let mut result = Vec::with_capacity(content.len());
    let mut done = 0;
    for change in changes {
        result.extend_from_slice(&content[done..change.replaced.start]);
        result.extend(change.text);
        done = change.replaced.end;
    }
    result.extend_from_slice(&content[done..]);
    Ok(result)
}

struct Change {
    edit: usize,
    found: Range<usize>,
    /// The part of `found` that `text` replaces.
    replaced: Range<usize>,
    text: Vec<u8>,
}

/// Where `old` is, if it is there once. Occurrences that overlap count: `aa` is twice in `aaa`.
fn only(content: &[u8], old: &[u8], edit: usize) -> Result<Range<usize>, ReplaceError> {
    if old.is_empty() {
        return Err(ReplaceError::Empty(edit));
    }
    let start = content.find(old).ok_or_else(|| match content.is_utf8() {
        true => ReplaceError::Missing(edit),
        false => ReplaceError::MissingInOtherEncoding(edit),
    })?;
    let line = |at: usize| 1 + content[..at].find_iter("\n").count();
    match content[start + 1..].find(old) {
        None => Ok(start..start + old.len()),
        Some(gap) => {
            Err(ReplaceError::Ambiguous { edit, first: line(start), second: line(start + 1 + gap) })
        }
    }
}

/// Content with each CRLF as LF.
struct Plain {
    text: Vec<u8>,
    /// Where in `text` the line breaks are that lost a CR.
    shortened: Vec<usize>,
}

impl Plain {
    fn of(content: &[u8]) -> Self {
        let shortened = content.find_iter("\r\n").enumerate().map(|(lost, at)| at - lost).collect();
        Self { text: content.replace("\r\n", "\n"), shortened }
    }

    fn original(&self, range: Range<usize>) -> Range<usize> {
        let offset = |at: usize| at + self.shortened.partition_point(|&lost| lost < at);
        offset(range.start)..offset(range.end)
    }

    fn change(
        &self,
        content: &[u8],
        old: &[u8],
        new: &[u8],
        edit: usize,
    ) -> Result<Change, ReplaceError> {
        let found = only(&self.text, old, edit)?;
        // What both texts start and end with is left alone, with whichever line ends it has.
        let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let ends = old[head..].iter().rev().zip(new[head..].iter().rev());
        let mut tail = ends.take_while(|(a, b)| a == b).count();
        if tail > 0 && new[..=new.len() - tail].ends_with(b"\r\n") {
            tail -= 1;
        }
        let replaced = self.original(found.start + head..found.end - tail);

        let next_break = content[replaced.start..].find_byte(b'\n').map(|at| replaced.start + at);
        let line_end = next_break.or_else(|| content.rfind_byte(b'\n'));
        let mut text = new[head..new.len() - tail].to_vec();
        if line_end.is_some_and(|at| content[..at].ends_with(b"\r")) {
            text = text.replace("\r\n", "\n").replace("\n", "\r\n");
        }
        Ok(Change { edit, found: self.original(found), replaced, text })
    }
}

#[cfg(test)]
mod tests {
    use bstr::BString;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn edit(content: &[u8], edits: &[(&str, &str)]) -> Result<BString, ReplaceError> {
        let replacements: Vec<_> = edits
            .iter()
            .map(|&(old, new)| Replacement {
                old: Vec::from(old).into(),
                new: Vec::from(new).into(),
            })
            .collect();
        apply(content, &replacements).map(BString::from)
    }

    #[test]
    fn every_other_byte_stays() {
        let content = b"\xef\xbb\xbfa=1\r\ncaf\xe9\0\nb=2";
        let edited = edit(content, &[("b=2", "a=1"), ("a=1", "b=2")]).unwrap();
        assert_eq!(edited, b"\xef\xbb\xbfb=2\r\ncaf\xe9\0\na=1".as_bstr());
    }

    #[test]
    fn line_breaks_follow_the_file() {
        for (content, old, new, expected) in [
            ("a\r\nb\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\n"),
            ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
            ("a\r\nb\r\n", "\nb", "", "a\r\n"),
            ("a\r\n", "a\n", "b\r\n", "b\r\n"),
            ("a\r\nb\nc\r\n", "a\nb\nc\n", "a\nB\nc\n", "a\r\nB\nc\r\n"),
            ("a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"),
            ("a\nb\n", "a\n", "a\r\n", "a\r\nb\n"),
        ] {
            assert_eq!(edit(content.as_bytes(), &[(old, new)]).unwrap(), expected, "{content:?}");
        }
    }

    #[test]
    fn doubt_refuses_them_all() {
        let ambiguous = |first, second| Err(ReplaceError::Ambiguous { edit: 1, first, second });
        assert_eq!(edit(b"x\ny\nx\n", &[("x", "z")]), ambiguous(1, 3));
        assert_eq!(edit(b"aaa", &[("aa", "b")]), ambiguous(1, 1));
        assert_eq!(edit(b"abc", &[("a", "x"), ("x", "y")]), Err(ReplaceError::Missing(2)));
        assert_eq!(edit(b"\xe9", &[("é", "e")]), Err(ReplaceError::MissingInOtherEncoding(1)));
        assert_eq!(edit(b"abc", &[("bc", "x"), ("ab", "y")]), Err(ReplaceError::Overlap(1, 2)));
        assert_eq!(edit(b"abc", &[("", "x")]), Err(ReplaceError::Empty(1)));
        assert_eq!(edit(b"abc", &[]), Err(ReplaceError::Nothing));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_crlf_file_is_edited_like_its_lf_twin(
            before in "[ab\n]{0,6}", old in "[ab\n]{0,3}X[ab\n]{0,3}", after in "[ab\n]{0,6}\n",
            new in "[abX\n]{0,6}",
        ) {
            for line_end in ["\n", "\r\n"] {
                let file = |middle: &str| format!("{before}{middle}{after}").replace('\n', line_end);
                prop_assert_eq!(edit(file(&old).as_bytes(), &[(&old, &new)]).unwrap(), file(&new));
            }
        }
    }
}
