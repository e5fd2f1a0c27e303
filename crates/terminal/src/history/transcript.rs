//! Output too large for the database: a folder of segment files, exact and as plain text.
//!
//! A segment is named for the position at which it starts, so the folder describes itself. There
//! is no index to fall out of step in a crash, a page costs one segment's read however long the
//! output is, and dropping the middle of an output is deleting files.

use std::collections::VecDeque;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use memchr::{memchr, memchr_iter};

use super::{Chunk, FORMAT, HistoryError, PlainText, Result};

const MAGIC: &str = "hopline-transcript ";
const LARGEST_SEGMENT: u64 = 1 << 20;
const LARGEST_PAGE: usize = 1 << 20;
/// What a file or folder is taken to cost beyond its contents.
const FILE_OVERHEAD: u64 = 4096;

/// Positions count bytes in the raw stream and lines in the text, both from 0.
#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Raw,
    Text,
}

impl Stream {
    fn prefix(self) -> &'static str {
        match self {
            Self::Raw => "raw-",
            Self::Text => "text-",
        }
    }

    fn path(self, dir: &Path, start: u64) -> PathBuf {
        dir.join(format!("{}{start:016}", self.prefix()))
    }

    /// Where the segments start, in order.
    fn segments(self, dir: &Path) -> Result<Vec<u64>> {
        let files = match fs::read_dir(dir) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            files => files?.collect::<io::Result<Vec<_>>>()?,
        };
        let start = |file: &fs::DirEntry| {
            file.file_name().to_str()?.strip_prefix(self.prefix())?.parse::<u64>().ok()
        };
        let mut starts: Vec<u64> = files.iter().filter_map(start).collect();
        starts.sort_unstable();
        Ok(starts)
    }

    fn read(self, dir: &Path, start: u64) -> Result<Vec<u8>> {
        let path = self.path(dir, start);
        let mut bytes = fs::read(&path)?;
        let Some(end) = memchr(b'\n', &bytes) else {
            // A crash or a full disk came before the header was whole.
            return Ok(Vec::new());
        };
        let header = String::from_utf8_lossy(&bytes[..end]);
        match header.strip_prefix(MAGIC).and_then(|format| format.parse().ok()) {
            Some(FORMAT) => Ok(bytes.split_off(end + 1)),
            Some(found) if found > FORMAT => Err(HistoryError::NewerFormat { path, found }),
            _ => Err(HistoryError::NotATranscript(path)),
        }
    }
}

pub(super) struct TranscriptWriter {
    raw: Spool,
    text: Spool,
    plain: PlainText,
}

impl TranscriptWriter {
    pub fn create(dir: &Path, cap: u64) -> io::Result<Self> {
        // A folder outlives its entry if the database is moved away.
        remove(dir)?;
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        Ok(Self {
            raw: Spool::create(dir, Stream::Raw, cap)?,
            text: Spool::create(dir, Stream::Text, cap)?,
            plain: PlainText::default(),
        })
    }

    pub fn append(&mut self, output: &[u8]) -> io::Result<()> {
        self.raw.append(output)?;
        self.text.append(self.plain.feed(output).as_bytes())
    }

    /// Leaves a hole for output that never reached us.
    pub fn skip(&mut self, bytes: u64) -> io::Result<()> {
        self.raw.position += bytes;
        self.raw.dropped = true;
        self.raw.next_segment()?;
        let mut text = std::mem::take(&mut self.plain).unsettled();
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text += &format!("[hopline: {bytes} bytes came faster than the disk took them]\n");
        self.text.append(text.as_bytes())
    }

    /// Writes the lines that may still change after the others, to be overwritten when they do.
    pub fn flush(&mut self) -> io::Result<()> {
        self.text.write_provisional(self.plain.unsettled().as_bytes())
    }

    pub fn is_complete(&self) -> bool {
        !self.raw.dropped && !self.text.dropped
    }

    pub fn disk_usage(&self) -> u64 {
        self.raw.kept + self.text.kept + 3 * FILE_OVERHEAD
    }
}

/// One stream being written, of which the head and the tail are kept.
struct Spool {
    dir: PathBuf,
    stream: Stream,
    cap: u64,
    position: u64,
    current: Segment,
    /// The start and length of each finished segment after the head.
    tail: VecDeque<(u64, u64)>,
    kept: u64,
    dropped: bool,
}

struct Segment {
    file: File,
    start: u64,
    header_len: u64,
    len: u64,
}

impl Segment {
    fn create(path: &Path, start: u64) -> io::Result<Self> {
        let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
        let header = format!("{MAGIC}{FORMAT}\n");
        file.write_all_at(header.as_bytes(), 0)?;
        Ok(Self { file, start, header_len: header.len() as u64, len: 0 })
    }

    fn end(&self) -> u64 {
        self.header_len + self.len
    }
}

impl Spool {
    fn create(dir: &Path, stream: Stream, cap: u64) -> io::Result<Self> {
        let current = Segment::create(&stream.path(dir, 0), 0)?;
        let (dir, tail) = (dir.to_owned(), VecDeque::new());
        Ok(Self { dir, stream, cap, position: 0, current, tail, kept: 0, dropped: false })
    }

    /// Text must be whole lines.
    fn append(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        let segment_size = (self.cap / 16).clamp(1, LARGEST_SEGMENT);
        while !bytes.is_empty() {
            if self.current.len >= segment_size {
                self.next_segment()?;
            }
            let mut len = bytes.len().min((segment_size - self.current.len) as usize);
            if self.stream == Stream::Text {
                len += memchr(b'\n', &bytes[len - 1..]).unwrap_or(0);
            }
            let (now, later) = bytes.split_at(len);
            self.current.file.write_all_at(now, self.current.end())?;
            self.current.len += len as u64;
            self.kept += len as u64;
            self.position += match self.stream {
                Stream::Raw => len as u64,
                Stream::Text => count_newlines(now),
            };
            self.trim()?;
            bytes = later;
        }
        Ok(())
    }

    fn write_provisional(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.current.file.write_all_at(bytes, self.current.end())?;
        self.current.file.set_len(self.current.end() + bytes.len() as u64)
    }

    fn next_segment(&mut self) -> io::Result<()> {
        self.write_provisional(&[])?;
        let next = Segment::create(&self.stream.path(&self.dir, self.position), self.position)?;
        let Segment { start, len, .. } = std::mem::replace(&mut self.current, next);
        if !self.tail.is_empty() || self.kept > self.cap / 2 {
            self.tail.push_back((start, len));
        }
        Ok(())
    }

    fn trim(&mut self) -> io::Result<()> {
        while self.kept > self.cap
            && let Some((start, len)) = self.tail.pop_front()
        {
            fs::remove_file(self.stream.path(&self.dir, start))?;
            self.kept -= len;
            self.dropped = true;
        }
        Ok(())
    }
}

pub(super) fn remove(dir: &Path) -> io::Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

/// The rest of the first segment that has bytes at or after `offset`.
pub(super) fn read_raw(dir: &Path, offset: u64) -> Result<Option<Chunk>> {
    let starts = Stream::Raw.segments(dir)?;
    for &start in from_segment_holding(&starts, offset) {
        if let Some(chunk) = chunk_of(Stream::Raw.read(dir, start)?, start, offset) {
            return Ok(Some(chunk));
        }
    }
    Ok(None)
}

/// What `bytes`, which begin at `start`, have at or after `offset`.
pub(super) fn chunk_of(mut bytes: Vec<u8>, start: u64, offset: u64) -> Option<Chunk> {
    let skip = offset.saturating_sub(start);
    let has_more = skip < bytes.len() as u64;
    has_more.then(|| Chunk { offset: start + skip, bytes: bytes.split_off(skip as usize) })
}

fn from_segment_holding(starts: &[u64], position: u64) -> &[u64] {
    &starts[starts.partition_point(|&start| start <= position).saturating_sub(1)..]
}

fn count_newlines(text: &[u8]) -> u64 {
    memchr_iter(b'\n', text).count() as u64
}

/// Gathers a page from stretches of text, offered in order.
pub(super) struct Pager {
    pub text: String,
    /// The next line wanted, from 0.
    pub line: u64,
    pub total_lines: u64,
    remaining: u64,
}

impl Pager {
    pub fn new(line: u64, limit: u64) -> Self {
        Self { text: String::new(), line, total_lines: 0, remaining: limit }
    }

    pub fn read_transcript(&mut self, dir: &Path) -> Result<()> {
        let starts = Stream::Text.segments(dir)?;
        let mut starts = from_segment_holding(&starts, self.line).iter();
        while let Some(&start) = if self.is_full() { starts.next_back() } else { starts.next() } {
            // The last segment tells how many lines there are.
            let was_full = self.is_full();
            self.offer(start, &Stream::Text.read(dir, start)?);
            if was_full {
                break;
            }
        }
        Ok(())
    }

    pub fn offer(&mut self, start: u64, text: &[u8]) {
        let unterminated = text.last().is_some_and(|&last| last != b'\n');
        self.total_lines = start + count_newlines(text) + u64::from(unterminated);
        if start > self.line && !self.is_full() {
            self.text += &format!("[hopline: lines {} to {start} were not kept]\n", self.line + 1);
            self.line = start;
            self.remaining -= 1;
        }
        if self.is_full() || self.line >= self.total_lines {
            return;
        }
        for line in text.split_inclusive(|&byte| byte == b'\n').skip((self.line - start) as usize) {
            self.text += &String::from_utf8_lossy(line);
            self.line += 1;
            self.remaining -= 1;
            if self.is_full() {
                break;
            }
        }
    }

    fn is_full(&self) -> bool {
        self.remaining == 0 || self.text.len() >= LARGEST_PAGE
    }
}
