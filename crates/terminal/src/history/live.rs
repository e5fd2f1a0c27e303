//! An entry that is being recorded. Its output moves from the database to a transcript as it grows.

use std::path::PathBuf;

use super::Result;
use super::database::{Database, End, Progress, Stored};
use super::transcript::TranscriptWriter;

/// Most outputs are smaller than this, and a folder for each would waste the disk.
const LARGEST_INLINE: usize = 16 << 10;

pub(super) struct Live {
    pub index: i64,
    /// There is output that [`Self::save`] has not seen.
    pub dirty: bool,
    transcript_dir: PathBuf,
    cap: u64,
    printed: u64,
    output: Output,
}

enum Output {
    Inline(Vec<u8>),
    Transcript(Box<TranscriptWriter>),
    /// A write failed. What came before it stays readable.
    Stopped,
}

impl Live {
    pub fn new(index: i64, transcript_dir: PathBuf, cap: u64) -> Self {
        let output = Output::Inline(Vec::new());
        Self { index, dirty: false, transcript_dir, cap, printed: 0, output }
    }

    /// Adds `bytes`, after a hole of `lost` bytes.
    pub fn append(&mut self, db: &Database, lost: u64, bytes: &[u8]) {
        self.printed += lost + bytes.len() as u64;
        self.dirty = true;
        let written = self.write(db, lost, bytes);
        self.stop_on_failure(db, written);
    }

    pub fn save(&mut self, db: &Database) {
        self.dirty = false;
        let saved = self.update(db, None);
        self.stop_on_failure(db, saved);
    }

    pub fn finish(mut self, db: &Database, exit_code: Option<i32>, duration_ms: u64) -> Result<()> {
        let end = |output_complete| Some(End { exit_code, duration_ms, output_complete });
        let saved = self.update(db, end(self.is_complete()));
        if saved.is_ok() {
            return saved;
        }
        // There may still be room for the status.
        self.stop_on_failure(db, saved);
        self.update(db, end(false))
    }

    pub fn is_complete(&self) -> bool {
        match &self.output {
            Output::Inline(_) => true,
            Output::Transcript(transcript) => transcript.is_complete(),
            Output::Stopped => false,
        }
    }

    pub fn printed(&self) -> u64 {
        self.printed
    }

    pub fn disk_usage(&self) -> u64 {
        match &self.output {
            Output::Inline(bytes) => bytes.len() as u64,
            Output::Transcript(transcript) => transcript.disk_usage(),
            Output::Stopped => 0,
        }
    }

    fn write(&mut self, db: &Database, lost: u64, bytes: &[u8]) -> Result<()> {
        match &mut self.output {
            Output::Inline(all) if lost == 0 && all.len() + bytes.len() <= LARGEST_INLINE => {
                all.extend_from_slice(bytes);
            }
            Output::Inline(all) => {
                let mut transcript = TranscriptWriter::create(&self.transcript_dir, self.cap)?;
                transcript.append(all)?;
                self.output = Output::Transcript(Box::new(transcript));
                self.update(db, None)?;
                self.write(db, lost, bytes)?;
            }
            Output::Transcript(transcript) => {
                if lost > 0 {
                    transcript.skip(lost)?;
                }
                transcript.append(bytes)?;
            }
            Output::Stopped => {}
        }
        Ok(())
    }

    fn update(&mut self, db: &Database, end: Option<End>) -> Result<()> {
        let output = match &mut self.output {
            Output::Inline(bytes) => Stored::Inline(bytes),
            Output::Transcript(transcript) => {
                transcript.flush()?;
                Stored::Transcript { disk_usage: transcript.disk_usage() }
            }
            Output::Stopped if end.is_none() => return Ok(()),
            Output::Stopped => Stored::Unchanged,
        };
        db.update(self.index, Progress { output, output_bytes: self.printed, end })
    }

    fn stop_on_failure(&mut self, db: &Database, result: Result<()>) {
        let Err(error) = result else { return };
        tracing::warn!(index = self.index, %error, "stopped recording a command's output");
        if let Output::Transcript(written) = std::mem::replace(&mut self.output, Output::Stopped) {
            // So that the cap on total size counts it, if there is room to say so.
            let output = Stored::Transcript { disk_usage: written.disk_usage() };
            let _ =
                db.update(self.index, Progress { output, output_bytes: self.printed, end: None });
        }
    }
}
