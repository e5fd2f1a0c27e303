//! A model of what a terminal shows, from which a viewer can be brought up to date.
//!
//! Output is untrusted: no byte sequence makes the model panic or grow without bound, and nothing
//! that it paints contains a query, so a viewer never types anything in reply to being painted.

mod backlog;
mod mark;
mod model;
mod modes;
mod paint;
#[cfg(test)]
mod tests;

use std::time::Duration;

use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::Line;
use alacritty_terminal::term::TermMode;
use alacritty_terminal::vte::ansi::{Processor, Timeout};

use crate::escape::Reassembler;
use crate::keys::InputModes;
use backlog::Backlog;
use model::Model;

/// Rows that are kept above the screen.
const SCROLLBACK: usize = 1000;

/// The model takes 24 bytes a cell, so larger sizes are clamped to these.
pub const MAX_ROWS: u16 = 1000;
pub const MAX_COLS: u16 = 2000;

/// A cell of the screen, counted from 0 at the top left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Cursor {
    pub x: u16,
    pub y: u16,
}

pub struct Screen {
    stream: Reassembler,
    backlog: Backlog,
    parser: Processor<Immediate>,
    /// Its modes are always current. Its cells, cursor and pen are so only after [`Self::settle`].
    model: Model,
}

impl Screen {
    pub fn new(rows: u16, cols: u16) -> Self {
        Self {
            stream: Reassembler::default(),
            backlog: Backlog::default(),
            parser: Processor::new(),
            model: Model::new(Size::clamped(rows, cols)),
        }
    }

    /// Applies output, and returns what a terminal would answer to the queries in it.
    pub fn feed(&mut self, output: &[u8]) -> Vec<u8> {
        let mut stream = std::mem::take(&mut self.stream);
        stream.push(output, |complete| self.accept(complete));
        self.stream = stream;
        self.model.take_answers()
    }

    fn accept(&mut self, output: &[u8]) {
        // Outside a scrolling region, text stays where it is put.
        if self.model.extras.region.is_some() || !self.backlog.offer(output) {
            self.settle();
            return self.parser.advance(&mut self.model, output);
        }
        if self.backlog.is_full() {
            self.settle();
        }
    }

    fn settle(&mut self) {
        // Enough to reach the last row, and then to replace every row that is kept.
        let lines = SCROLLBACK + 2 * self.model.term.screen_lines();
        self.parser.advance(&mut self.model, &self.backlog.take(lines));
    }

    pub fn resize(&mut self, rows: u16, cols: u16) {
        self.settle();
        self.model.resize(Size::clamped(rows, cols));
    }

    /// Rows and columns.
    pub fn size(&self) -> (u16, u16) {
        (self.model.term.screen_lines() as u16, self.model.term.columns() as u16)
    }

    /// Brings a terminal in any state to this one: scrollback, screen, cursor and modes. What the
    /// terminal showed before moves into its scrollback. Later output can follow directly, even if
    /// the last output stopped in the middle of a sequence.
    pub fn restore(&mut self) -> Vec<u8> {
        self.settle();
        [paint::everything(&mut self.model).as_bytes(), self.stream.held()].concat()
    }

    /// Turns off the modes that are on, leaving a terminal fit for a shell. This does not change
    /// the model: feed it the result if the program that set them is gone.
    pub fn undo_modes(&mut self) -> Vec<u8> {
        self.settle();
        let cancel = if self.stream.held().is_empty() { "" } else { "\x18" };
        [cancel, &modes::undo(&self.model)].concat().into_bytes()
    }

    /// The visible rows as plain text, without trailing blanks or blank rows.
    pub fn text(&mut self) -> String {
        self.rows(false)
    }

    /// As [`text`](Self::text), with wrapped rows joined, so that a secret is seen whole.
    pub fn unwrapped(&mut self) -> String {
        self.rows(true)
    }

    /// The visible rows with their colours, each complete in itself. It holds no sequence but SGR.
    pub fn styled(&mut self) -> String {
        self.settle();
        let grid = self.model.term.grid();
        let row = |line| paint::styled(&grid[Line::from(line)][..]) + "\n";
        (0..grid.screen_lines()).map(row).collect()
    }

    fn rows(&mut self, join: bool) -> String {
        self.settle();
        let grid = self.model.term.grid();
        let mut text = String::new();
        for line in 0..grid.screen_lines() {
            let row = &grid[Line::from(line)][..];
            text.push_str(&paint::plain(row));
            if !(join && paint::wraps(row)) {
                text.truncate(text.trim_end_matches(' ').len());
                text.push('\n');
            }
        }
        text.truncate(text.trim_end_matches('\n').len());
        text
    }

    pub fn cursor(&mut self) -> Cursor {
        self.settle();
        let point = self.model.term.grid().cursor.point;
        Cursor { x: point.column.0 as u16, y: point.line.0 as u16 }
    }

    /// Whether a full-screen program has it.
    pub fn is_alternate(&self) -> bool {
        self.model.on_alternate_screen()
    }

    /// How the foreground program wants keys and pastes encoded.
    pub fn input_modes(&self) -> InputModes {
        let mode = self.model.term.mode();
        InputModes {
            application_cursor: mode.contains(TermMode::APP_CURSOR),
            bracketed_paste: mode.contains(TermMode::BRACKETED_PASTE),
        }
    }

    /// Remembers the cursor's place, at the end of a prompt.
    pub fn mark(&mut self) {
        self.settle();
        self.model.mark = Some(mark::Mark::at_cursor(self.model.term.grid_mut()));
    }

    /// The column of the mark, while its line is being edited.
    pub fn marked_column(&mut self) -> Option<usize> {
        self.settle();
        let grid = self.model.term.grid();
        Some(self.model.mark.as_ref()?.offset_in_line(grid)? % grid.columns())
    }

    /// Marks a column of the cursor's line, where a prompt has been drawn again.
    pub fn mark_column(&mut self, column: usize) {
        self.settle();
        self.model.mark = Some(mark::Mark::in_cursor_line(self.model.term.grid_mut(), column));
    }

    /// The text from the mark to the end of the cursor's line, with wrapped rows joined. It holds a
    /// newline once the marked line has been entered. It is empty if nothing is marked, or if the
    /// mark has scrolled hundreds of rows away.
    pub fn text_since_mark(&mut self) -> String {
        self.settle();
        let text = self.model.mark.as_ref().and_then(|mark| mark.text(self.model.term.grid()));
        text.unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
struct Size {
    rows: usize,
    cols: usize,
}

impl Size {
    fn clamped(rows: u16, cols: u16) -> Self {
        // A wide character needs two columns.
        Self { rows: rows.clamp(1, MAX_ROWS).into(), cols: cols.clamp(2, MAX_COLS).into() }
    }
}

impl Dimensions for Size {
    fn total_lines(&self) -> usize {
        self.rows
    }

    fn screen_lines(&self) -> usize {
        self.rows
    }

    fn columns(&self) -> usize {
        self.cols
    }
}

/// Applies synchronized updates as they arrive: the model has no flicker to hide, and a query
/// inside one must not wait for its end.
#[derive(Default)]
struct Immediate;

impl Timeout for Immediate {
    fn set_timeout(&mut self, _: Duration) {}

    fn clear_timeout(&mut self) {}

    fn pending_timeout(&self) -> bool {
        false
    }
}
