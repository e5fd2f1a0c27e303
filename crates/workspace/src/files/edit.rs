//! `edit`: read, replace, and write back if the file is still as it was read. Two round trips.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use similar::TextDiff;

use super::write::Extras;
use super::{FileError, Files, Replacement, Version, WriteOptions, blocking, replace, turn};
use crate::ByteString;

const SIZE_LIMIT: usize = 64 << 20;

/// After this the diff is still right, but may not be the shortest.
const DIFF_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edited {
    /// Absolute.
    pub path: ByteString,
    /// A unified diff; empty if the replacements changed nothing.
    pub diff: ByteString,
    pub version: Option<Version>,
}

impl Files {
    /// Makes all of the replacements or none. With `expected`, the file must have that version.
    pub async fn edit(
        &self,
        path: &[u8],
        replacements: Vec<Replacement>,
        expected: Option<&Version>,
    ) -> Result<Edited, FileError> {
        let target = self.locate(path).await?;
        let turn = turn::take(&target).await;

        let mut reading = target.read_promptly(true).await?;
        let version = reading.version.take();
        if expected.is_some() && expected != version.as_ref() {
            return Err(FileError::Changed(target.name()));
        }
        let fits = reading.size <= SIZE_LIMIT as u64;
        let old = if fits { reading.collect(SIZE_LIMIT).await? } else { None };
        let old = old.ok_or_else(|| FileError::TooLarge {
            path: target.name(),
            purpose: "to edit (over 64 MiB); use `hopline exec` with sed",
        })?;
        drop(reading);

        let label = super::printable(path);
        let work = blocking(move || {
            replace::apply(&old, &replacements).map(|new| (diff(&label, &old, &new), new))
        });
        let (diff, new) =
            work.await.map_err(|reason| FileError::Edit { path: target.name(), reason })?;
        if diff.is_empty() {
            return Ok(Edited { path: target.path.to_vec().into(), diff, version });
        }

        let content = futures::stream::iter([Ok(Bytes::from(new))]);
        let options = WriteOptions { expected: version, versioned: true };
        let extras = Extras { turn: Some(turn), ..Extras::default() };
        let written = target.write(content, &options, extras).await?;
        Ok(Edited { path: target.path.to_vec().into(), diff, version: written.version })
    }
}

fn diff(label: &str, old: &[u8], new: &[u8]) -> ByteString {
    let lines = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new);
    let mut text = Vec::new();
    // Writing to memory does not fail.
    let _ = lines.unified_diff().header(label, label).to_writer(&mut text);
    text.into()
}
