//! The whole output of commands whose results were cut, for a model to page through.
//!
//! It is kept as it was printed, in files that have no name, so it goes with its session or with the
//! daemon, however that ends. It is scrubbed as a whole, so that no page can start inside a secret.

use std::collections::VecDeque;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use hopline_terminal::history::PlainText;
use tempfile::SpooledTempFile;

use crate::bound::MAX_BYTES;
use crate::scrub;

const MAX_MEBIBYTES: usize = 32;
const MAX_KEPT: usize = 16;

pub(crate) struct Transcript {
    file: SpooledTempFile,
    bytes: usize,
    /// Why it stops short of the output's end.
    pub gap: Option<String>,
}

impl Transcript {
    pub fn new(folder: &Path) -> Self {
        Self { file: SpooledTempFile::new_in(MAX_BYTES, folder), bytes: 0, gap: None }
    }

    pub fn push(&mut self, output: &[u8]) {
        if self.gap.is_some() {
            return;
        }
        self.bytes += output.len();
        self.gap = if self.bytes > MAX_MEBIBYTES << 20 {
            Some(format!("only the first {MAX_MEBIBYTES} MiB are kept"))
        } else {
            self.file.write_all(output).err().map(|error| format!("the rest is lost: {error}"))
        };
    }

    /// As plain text, scrubbed. Blocks.
    pub fn text(&mut self) -> io::Result<String> {
        let mut output = Vec::new();
        self.file.rewind()?;
        self.file.read_to_end(&mut output)?;
        let mut text = PlainText::render(&output);
        if self.gap.is_some() {
            // Half of a secret has lost the shape by which it is found.
            text.truncate(text.rfind('\n').map_or(0, |end| end + 1));
        }
        Ok(scrub(&text))
    }
}

/// A session's latest transcripts, by number.
#[derive(Default)]
pub(crate) struct Transcripts(VecDeque<(u64, Transcript)>);

impl Transcripts {
    pub fn keep(&mut self, transcript: Transcript) -> u64 {
        // Not a count, since a resumed conversation holds the numbers of an earlier session.
        let id = u64::from(rand::random::<u32>() >> 8);
        self.0.truncate(MAX_KEPT - 1);
        self.0.push_front((id, transcript));
        id
    }

    pub fn get(&mut self, id: u64) -> Option<&mut Transcript> {
        self.0.iter_mut().find(|(kept, _)| *kept == id).map(|(_, transcript)| transcript)
    }
}
