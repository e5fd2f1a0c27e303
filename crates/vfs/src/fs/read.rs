//! Reading, and reading ahead.
//!
//! The kernel reads no further ahead than 128 KiB. We go further each time that a sequential reader
//! has to wait, and less far each time that it leaves data to grow old.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use tokio::sync::OwnedSemaphorePermit;

use super::open::OpenFile;
use super::{Fs, Result};
use crate::answer::Answer;
use crate::cache::{Content, FRESH};
use crate::sftp::File;

/// The size of the kernel's reads, so that most are answered without a copy.
const BLOCK: usize = 128 * 1024;
/// The kernel has several reads under way, which need not arrive in order.
const SLACK: u64 = 512 * 1024;
const MAX_AHEAD: u64 = 32 << 20;

#[derive(Clone)]
struct Block {
    end: u64,
    /// With the time at which it arrived.
    data: Answer<(Bytes, Instant)>,
    _budget: Option<Arc<OwnedSemaphorePermit>>,
}

pub struct ReadAhead {
    content: Option<Content>,
    /// By offset. They do not overlap.
    blocks: BTreeMap<u64, Block>,
    /// The end of the present run of sequential reads, and its length.
    position: u64,
    run: u64,
    ahead: u64,
    /// Everything from the reader up to here has been asked for.
    asked: u64,
}

impl ReadAhead {
    pub fn new(content: Option<Content>) -> Self {
        Self { content, blocks: BTreeMap::new(), position: 0, run: 0, ahead: 0, asked: 0 }
    }

    pub fn clear(&mut self) {
        (self.content, self.asked) = (None, 0);
        self.blocks.clear();
    }

    /// Drops what has grown old, and says whether anything is left.
    pub fn sweep(&mut self, now: Instant) -> bool {
        self.content.take_if(|content| now - content.asked >= FRESH);
        let count = self.blocks.len();
        self.blocks.retain(|_, block| block.is_fresh(now));
        if self.blocks.len() < count {
            (self.ahead, self.asked) = (self.ahead / 2, 0);
        }
        self.content.is_some() || !self.blocks.is_empty()
    }

    /// Notes a read of `wanted`, and returns the end of what is worth asking for.
    fn advance(&mut self, wanted: &Range<u64>, size: u64) -> u64 {
        if wanted.start.abs_diff(self.position) > SLACK {
            self.clear();
            (self.position, self.run, self.ahead) = (wanted.start, 0, 0);
        }
        let must_wait = self.at(wanted.start).is_none_or(|(_, block)| block.data.is_pending());
        // A program that only looks at the start of a file costs no more than that. One that wants
        // the rest asks for much at once, and must not leave TCP idle as it gathers speed.
        let starts_big = wanted.start == 0 && wanted.end > BLOCK as u64;
        if must_wait && (self.run >= BLOCK as u64 || starts_big) {
            self.ahead = (self.ahead * 4).clamp(8 * BLOCK as u64, MAX_AHEAD);
        }
        self.run += wanted.end.saturating_sub(self.position);
        self.position = self.position.max(wanted.end);
        while let Some(first) = self.blocks.first_entry()
            && first.get().end + SLACK < wanted.start
        {
            first.remove();
        }
        (wanted.end + self.ahead).min(size)
    }

    fn at(&self, offset: u64) -> Option<(u64, &Block)> {
        let (start, block) = self.blocks.range(..=offset).next_back()?;
        (offset < block.end).then_some((*start, block))
    }

    /// The first stretch of `range`, of at most `most` bytes, that no block covers.
    fn gap(&self, mut range: Range<u64>, most: usize) -> Option<Range<u64>> {
        while let Some((_, block)) = self.at(range.start).filter(|_| !range.is_empty()) {
            range.start = block.end;
        }
        let next = self.blocks.range(range.start..).next().map_or(u64::MAX, |(start, _)| *start);
        Some(range.start..range.end.min(next).min(range.start + most as u64))
            .filter(|gap| !gap.is_empty())
    }
}

impl Block {
    fn is_fresh(&self, now: Instant) -> bool {
        self.data.is_pending()
            || self.data.value().is_some_and(|(_, arrived)| now - *arrived < FRESH)
    }
}

impl OpenFile {
    /// Asks for `wanted` and what should follow it, and returns the blocks that cover `wanted`.
    fn plan(&self, main: &File, wanted: &Range<u64>, size: u64) -> Vec<(u64, Block)> {
        let (mut reading, remote, now) = (self.reading.lock(), &self.remote, Instant::now());
        if reading.at(wanted.start).is_some_and(|(_, block)| !block.is_fresh(now)) {
            reading.sweep(now);
        }
        // The kernel's last read is of whole pages.
        let size = size.checked_next_multiple_of(BLOCK as u64).unwrap_or(size);
        let end = reading.advance(wanted, size);
        let most = BLOCK.min(remote.sftp.chunk()).min(remote.down.chunk());
        let ask = |reading: &mut ReadAhead, gap: Range<u64>, budget| {
            let length = (gap.end - gap.start) as usize;
            let sent = remote.down.track(length, remote.round_trip(), main.read(gap.start, length));
            let data = Answer::of(async move { Ok((sent.await?, Instant::now())) });
            reading.blocks.insert(gap.start, Block { end: gap.end, data, _budget: budget });
        };
        while let Some(gap) = reading.gap(wanted.clone(), most) {
            ask(&mut reading, gap, None);
        }
        while remote.down.has_room()
            && let Some(gap) = reading.gap(reading.asked.max(wanted.end)..size, most)
            && gap.start < end
            && let Ok(budget) = remote.read_ahead.clone().try_acquire_many_owned(most as u32)
        {
            reading.asked = gap.end;
            ask(&mut reading, gap, Some(Arc::new(budget)));
        }
        let first = reading.at(wanted.start).map_or(wanted.start, |(start, _)| start);
        reading
            .blocks
            .range(first..wanted.end)
            .map(|(start, block)| (*start, block.clone()))
            .collect()
    }

    /// The parts of `wanted` up to the end of the file, and the time of the oldest.
    async fn gather(
        &self,
        main: &File,
        wanted: Range<u64>,
        size: u64,
    ) -> Result<(Vec<Bytes>, Instant)> {
        let (mut parts, mut at, mut oldest) = (Vec::new(), wanted.start, Instant::now());
        for (start, block) in self.plan(main, &wanted, size) {
            let Ok((data, arrived)) = block.data.get().await else { break };
            parts.push(slice(&data, at - start..wanted.end - start));
            at = at.max(start + data.len() as u64);
            oldest = oldest.min(arrived);
            if at < block.end {
                if at >= size {
                    return Ok((parts, oldest));
                }
                break;
            }
        }
        // A server may give less than was asked, but to the kernel that means the end of the file.
        while at < wanted.end {
            let data = main.read(at, (wanted.end - at) as usize).await?;
            if data.is_empty() {
                break;
            }
            at += data.len() as u64;
            parts.push(data);
        }
        Ok((parts, oldest))
    }
}

impl Fs {
    pub async fn read(&self, handle: u64, offset: u64, length: u32) -> Result<Vec<Bytes>> {
        let wanted = offset..offset + u64::from(length);
        let file = self.with(|state, _| state.file(handle))?;
        let content = file.reading.lock().content.clone().filter(|c| c.asked.elapsed() < FRESH);
        let (parts, oldest) = if let Some(content) = content
            && let Ok(bytes) = content.bytes.get().await
        {
            (vec![slice(&bytes, wanted)], content.asked)
        } else {
            self.read_remote(&file, wanted).await?
        };
        self.with(|state, _| {
            state.open_nodes.entry(file.ino).and_modify(|node| node.holds_data_from(oldest));
            Ok(parts)
        })
    }

    async fn read_remote(
        &self,
        file: &OpenFile,
        wanted: Range<u64>,
    ) -> Result<(Vec<Bytes>, Instant)> {
        let main = file.handle.get().await?;
        if file.is_virtual {
            let data = main.read(wanted.start, (wanted.end - wanted.start) as usize).await?;
            return Ok((vec![data], Instant::now()));
        }
        self.settle(file.ino, None).await;
        let size = self.with(|state, _| {
            let size = state.nodes.get(file.ino).map_or(0, |node| node.attrs.size);
            // After a write the size is not known, so nothing is read ahead.
            Ok(Some(size).filter(|_| !state.is_written(file.ino)))
        })?;
        file.gather(&main, wanted.clone(), size.unwrap_or(wanted.end)).await
    }
}

/// The part of `range` that `data` has.
fn slice(data: &Bytes, range: Range<u64>) -> Bytes {
    let clip = |offset: u64| offset.min(data.len() as u64) as usize;
    data.slice(clip(range.start)..clip(range.end))
}
