//! Reads what ripgrep and `grep` print, whatever bytes the names and lines hold.

use std::collections::BTreeMap;
use std::ops::Bound;

use bstr::{BString, ByteSlice};
use tokio::io::{AsyncBufReadExt, AsyncReadExt};

use super::Line;
use crate::files::script::Running;
use crate::files::{FileError, path};

/// The rest of a longer line is dropped.
const LINE_LIMIT: u64 = 4 << 20;

pub struct Ripgrep {
    pub running: Running,
    /// A line break, and what each name starts with.
    start: Vec<u8>,
}

impl Ripgrep {
    pub async fn new(mut running: Running) -> Result<Self, FileError> {
        Ok(Self { start: [b"\n".to_vec(), running.field().await?].concat(), running })
    }

    /// The next name, as a path from the top. Separators and notices may come before it.
    pub async fn file(&mut self) -> Result<Option<BString>, FileError> {
        let Some(field) = self.running.next_field().await? else { return Ok(None) };
        let after_notices = field.rsplit_once_str(&self.start).map(|(_, name)| name);
        match after_notices.or_else(|| field.strip_prefix(&self.start[1..])) {
            Some(name) if path::stays_below(name) => Ok(Some(name.into())),
            _ => Err(self.running.malformed("a name is outside the folder")),
        }
    }

    pub async fn line(&mut self) -> Result<Option<Line>, FileError> {
        let Some(path) = self.file().await? else { return Ok(None) };
        let mut rest = Vec::new();
        let Some(clipped) = read_line(&mut self.running, &mut rest).await? else { return Ok(None) };
        numbered(&self.running, path, &rest, clipped).map(Some)
    }
}

/// Files as arguments for `grep`, which may have no way to mark where a name ends in its output.
///
/// A name that starts with another is spelled with one more `./` than that one. No spelling then
/// starts with another, so a line of output can start with only one of them.
pub struct Operands<'a>(BTreeMap<Vec<u8>, &'a BString>);

impl<'a> Operands<'a> {
    pub fn new(files: &'a [BString]) -> Self {
        let mut sorted: Vec<_> = files.iter().collect();
        sorted.sort();
        let mut prefixes: Vec<&BString> = Vec::new();
        let spell = |file: &'a BString| {
            prefixes.retain(|prefix| file.starts_with(prefix));
            prefixes.push(file);
            ([&b"./".repeat(prefixes.len()), file.as_slice()].concat(), file)
        };
        Self(sorted.into_iter().map(spell).collect())
    }

    pub fn spellings(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.0.keys()
    }

    pub async fn line(&self, running: &mut Running) -> Result<Option<Line>, FileError> {
        let mut text = Vec::new();
        while let Some(clipped) = read_line(running, &mut text).await? {
            let before = (Bound::Unbounded, Bound::Included(text.as_slice()));
            if let Some((spelling, &file)) = self.0.range::<[u8], _>(before).next_back()
                && let Some([b':' | b'-', rest @ ..]) = text.strip_prefix(spelling.as_slice())
            {
                return numbered(running, file.clone(), rest, clipped).map(Some);
            }
            // Either a name goes on after a line break, or this is a separator or a notice.
            let after = (Bound::Included(text.as_slice()), Bound::Unbounded);
            if !self
                .0
                .range::<[u8], _>(after)
                .next()
                .is_some_and(|(next, _)| next.starts_with(&text))
            {
                text.clear();
            }
        }
        Ok(None)
    }
}

/// Appends a line, with its end. Says whether it was cut short, or nothing at the end of the output.
async fn read_line(running: &mut Running, line: &mut Vec<u8>) -> Result<Option<bool>, FileError> {
    let mut dropped = Vec::new();
    let mut clipped = false;
    loop {
        let buffer = if clipped { &mut dropped } else { &mut *line };
        let read = (&mut running.output).take(LINE_LIMIT).read_until(b'\n', buffer).await;
        match read.map_err(|error| running.broken(error))? {
            0 => return Ok(None),
            _ if buffer.ends_with(b"\n") => return Ok(Some(clipped)),
            _ => (clipped, dropped) = (true, Vec::new()),
        }
    }
}

/// Reads `12:a match` or `13-context`.
fn numbered(
    running: &Running,
    path: BString,
    rest: &[u8],
    clipped: bool,
) -> Result<Line, FileError> {
    let parsed = rest.find_byteset(":-").and_then(|mark| {
        let number = rest[..mark].to_str().ok()?.parse().ok()?;
        let text = &rest[mark + 1..];
        let text = text.strip_suffix(b"\n").unwrap_or(text).to_vec().into();
        Some(Line {
            path: Vec::from(path).into(),
            number,
            text,
            context: rest[mark] == b'-',
            clipped,
        })
    });
    parsed.ok_or_else(|| running.malformed("a line has no number"))
}
