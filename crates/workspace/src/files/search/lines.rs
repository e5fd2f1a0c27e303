//! Picks the matches and their context out of the lines that a host proposes. Pure.

use std::collections::VecDeque;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::Room;
use super::pattern::{BOM, Pattern};
use crate::ByteString;

/// The most that is given of one line: minified files have lines of megabytes.
const WIDTH: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    pub path: ByteString,
    /// From 1.
    #[serde(rename = "line")]
    pub number: u64,
    /// Without its line end.
    pub text: ByteString,
    /// It is only near a match.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub context: bool,
    /// `text` is only a part of the line.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub clipped: bool,
}

pub struct Collector<'a> {
    pub pattern: &'a Pattern,
    pub context: usize,
    room: Room,
    kept: Vec<Line>,
    /// The last lines that were not kept, in case a match follows.
    recent: VecDeque<Line>,
    last_match: Option<usize>,
}

impl<'a> Collector<'a> {
    pub fn new(pattern: &'a Pattern, context: usize, room: Room) -> Self {
        Self { pattern, context, room, kept: Vec::new(), recent: VecDeque::new(), last_match: None }
    }

    /// Takes the next line; those of one file come in order. Returns whether there was room for it.
    pub fn offer(&mut self, mut line: Line) -> bool {
        let text = line.text.strip_prefix(BOM).filter(|_| line.number == 1).unwrap_or(&line.text);
        let found = self.pattern.find(text);
        // The match may be in the part of a huge line that was dropped. Only the host saw that.
        let matched = found.is_some() || (!line.context && line.clipped);
        line.context = !matched;
        let text = text.strip_suffix(b"\r").unwrap_or(text);
        line.clipped |= text.len() > WIDTH;
        line.text = window(text, found.unwrap_or(0)).to_vec().into();

        let near = |a: &Line, b: &Line| {
            a.path == b.path && a.number.abs_diff(b.number) <= self.context as u64
        };
        if matched {
            self.recent.retain(|earlier| near(earlier, &line));
        } else if !self.last_match.is_some_and(|index| near(&self.kept[index], &line)) {
            self.recent.push_back(line);
            if self.recent.len() > self.context {
                self.recent.pop_front();
            }
            return true;
        }
        let size = self.recent.iter().chain([&line]).map(|it| 64 + it.path.len() + it.text.len());
        if !self.room.take(matched.into(), size.sum()) {
            return false;
        }
        self.kept.extend(self.recent.drain(..));
        if matched {
            self.last_match = Some(self.kept.len());
        }
        self.kept.push(line);
        true
    }

    pub fn finish(mut self) -> Vec<Line> {
        self.kept.sort_by(|a, b| (&*a.path, a.number).cmp(&(&*b.path, b.number)));
        self.kept
    }
}

/// About [`WIDTH`] bytes that include `focus`, cut between characters.
fn window(text: &[u8], focus: usize) -> &[u8] {
    let start = focus.saturating_sub(WIDTH / 4).min(text.len().saturating_sub(WIDTH));
    let boundary = |at: usize| {
        let continuations = text[at..].bytes().take(3).take_while(|byte| byte & 0xc0 == 0x80);
        if at == 0 { 0 } else { at + continuations.count() }
    };
    &text[boundary(start)..boundary(text.len().min(start + WIDTH))]
}
