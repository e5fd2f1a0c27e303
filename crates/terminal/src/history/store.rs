//! The history on disk: applies queued events, answers queries and keeps within the total cap.
//!
//! An entry is running only while this process is recording it, so a crash needs no recovery.
//! Files are removed before the rows that name them, so none is ever orphaned by a removal.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::database::Database;
use super::live::Live;
use super::queue::{Event, Key};
use super::transcript::{self, Pager};
use super::{Chunk, Entry, HistoryError, Limits, Page, PlainText, Query, Result};

/// The total size is checked each time that the store has grown by this fraction of its cap.
const CHECKS_PER_CAP: u64 = 64;
/// Roughly what an entry takes beyond its command and output.
const ENTRY_OVERHEAD: u64 = 256;

pub(super) struct Store {
    dir: PathBuf,
    limits: Limits,
    db: Option<Database>,
    live: HashMap<Key, Live>,
    growth_until_check: u64,
}

impl Store {
    pub fn new(dir: PathBuf, limits: Limits) -> Self {
        Self { dir, limits, db: None, live: HashMap::new(), growth_until_check: 0 }
    }

    pub fn apply(&mut self, events: Vec<(Key, Event)>) {
        if events.is_empty() {
            return;
        }
        let mut growth = 0;
        for (key, event) in events {
            match self.record(key, event) {
                Ok(bytes) => growth += bytes,
                Err(error) => tracing::warn!(%error, "a command was not recorded in full"),
            }
        }
        if let Some(db) = &self.db {
            self.live.values_mut().filter(|live| live.dirty).for_each(|live| live.save(db));
        }
        self.growth_until_check = self.growth_until_check.saturating_sub(growth);
        if self.growth_until_check == 0 && self.db.is_some() {
            self.growth_until_check = self.limits.total / CHECKS_PER_CAP;
            if let Err(error) = self.make_room() {
                tracing::warn!(%error, "cannot keep the history within its cap");
            }
        }
    }

    /// Returns by about how much the store grew.
    fn record(&mut self, key: Key, event: Event) -> Result<u64> {
        if let Event::Begin(started, at) = &event {
            let index = self.db()?.insert(started, *at)?;
            let live = Live::new(index, transcript_dir(&self.dir, index), self.limits.output);
            self.live.insert(key, live);
            return Ok(2 * started.command.len() as u64 + ENTRY_OVERHEAD);
        }
        if let (Event::Discard, Some(live)) = (&event, self.live.get(&key)) {
            return self.erase(&[live.index]).map(|()| 0);
        }
        let (Some(db), Some(live)) = (&self.db, self.live.get_mut(&key)) else { return Ok(0) };
        let before = live.disk_usage();
        match &event {
            Event::Output { lost, bytes } => live.append(db, *lost, bytes),
            Event::Finish { lost: lost @ 1.., .. } => live.append(db, *lost, &[]),
            _ => {}
        }
        let growth = live.disk_usage().saturating_sub(before);
        if let Event::Finish { exit_code, duration, .. } = event
            && let Some(live) = self.live.remove(&key)
        {
            live.finish(db, exit_code, duration.as_millis() as u64)?;
        }
        Ok(growth)
    }

    /// The database may take half of the cap, and loses its oldest entries beyond that. Old
    /// transcripts make way for the rest, so a flood of output never costs a command its entry.
    fn make_room(&mut self) -> Result<()> {
        let cap = self.limits.total - self.limits.total / CHECKS_PER_CAP;
        let running: Vec<i64> = self.live.values().map(|live| live.index).collect();
        let mut erased = false;
        while self.db()?.size()? > cap / 2 {
            let mut oldest = self.db()?.oldest(running.len() + 16)?;
            oldest.retain(|index| !running.contains(index));
            if oldest.is_empty() {
                break;
            }
            self.erase(&oldest)?;
            erased = true;
        }
        if erased {
            self.db()?.shrink()?;
        }

        let transcripts = self.db()?.transcripts()?;
        let mut total = self.db()?.size()? + transcripts.iter().map(|(_, size)| size).sum::<u64>();
        for (index, size) in transcripts.into_iter().filter(|(index, _)| !running.contains(index)) {
            if total <= cap {
                break;
            }
            transcript::remove(&transcript_dir(&self.dir, index))?;
            self.db()?.transcript_removed(index)?;
            total -= size;
        }
        Ok(())
    }

    pub fn list(&mut self, query: &Query) -> Result<Vec<Entry>> {
        let found = self.db()?.find(query)?;
        found.into_iter().rev().map(|index| self.entry(index as u64)).collect()
    }

    pub fn entry(&mut self, index: u64) -> Result<Entry> {
        let mut entry = self.db()?.entry(index as i64)?.ok_or(HistoryError::NotFound(index))?;
        if let Some(live) = self.live.values().find(|live| live.index == index as i64) {
            entry.running = true;
            entry.output_bytes = live.printed();
            entry.output_complete = live.is_complete();
        }
        Ok(entry)
    }

    pub fn page(&mut self, index: u64, offset: u64, limit: u64) -> Result<Page> {
        let entry = self.entry(index)?;
        let mut pager = Pager::new(offset - 1, limit);
        match self.db()?.inline_output(index as i64)? {
            Some(output) => pager.offer(0, PlainText::render(&output).as_bytes()),
            None => pager.read_transcript(&transcript_dir(&self.dir, index as i64))?,
        }
        let Pager { text, line, total_lines, .. } = pager;
        Ok(Page { entry, text, next_offset: (line < total_lines).then(|| line + 1), total_lines })
    }

    pub fn output(&mut self, index: u64, offset: u64) -> Result<Option<Chunk>> {
        self.entry(index)?;
        match self.db()?.inline_output(index as i64)? {
            Some(output) => Ok(transcript::chunk_of(output, 0, offset)),
            None => transcript::read_raw(&transcript_dir(&self.dir, index as i64), offset),
        }
    }

    /// Forgets nothing unless all of them exist.
    pub fn forget(&mut self, indexes: &[u64]) -> Result<u64> {
        let existing = |&index: &u64| self.entry(index).map(|_| index as i64);
        let mut indexes = indexes.iter().map(existing).collect::<Result<Vec<_>>>()?;
        indexes.sort_unstable();
        indexes.dedup();
        self.forget_existing(&indexes)
    }

    pub fn forget_matching(&mut self, query: &Query) -> Result<u64> {
        let indexes = self.db()?.find(query)?;
        self.forget_existing(&indexes)
    }

    fn forget_existing(&mut self, indexes: &[i64]) -> Result<u64> {
        self.erase(indexes)?;
        self.db()?.shrink()?;
        Ok(indexes.len() as u64)
    }

    fn erase(&mut self, indexes: &[i64]) -> Result<()> {
        self.live.retain(|_, live| !indexes.contains(&live.index));
        for &index in indexes {
            transcript::remove(&transcript_dir(&self.dir, index))?;
        }
        self.db()?.delete(indexes)
    }

    fn db(&mut self) -> Result<&Database> {
        let db = match self.db.take() {
            Some(db) => db,
            None => Database::open(&self.dir).map_err(|cause| HistoryError::Open {
                path: self.dir.clone(),
                cause: Box::new(cause),
            })?,
        };
        Ok(self.db.insert(db))
    }
}

fn transcript_dir(dir: &Path, index: i64) -> PathBuf {
    dir.join("transcripts").join(index.to_string())
}
