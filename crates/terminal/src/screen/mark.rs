//! A place on the screen that stays with its text while that scrolls.
//!
//! Rows are counted from the top of the scrollback, which holds still as long as the scrollback
//! can grow. Setting a mark therefore makes room in it.

use alacritty_terminal::grid::{Dimensions, Grid};
use alacritty_terminal::index::Line;
use alacritty_terminal::term::cell::Cell;

use super::SCROLLBACK;
use super::paint::{plain, wraps};

/// How many rows may scroll before a mark is lost.
const ROOM: usize = 300;

pub(super) struct Mark {
    row: usize,
    column: usize,
    /// The marked line has not been entered yet.
    pub editing: bool,
    /// The cursor has just returned from the right margin.
    pub at_margin: bool,
}

impl Mark {
    pub fn at_cursor(grid: &mut Grid<Cell>) -> Self {
        let cursor = &grid.cursor;
        let (line, column) = (cursor.point.line, cursor.point.column.0);
        let column = column + usize::from(cursor.input_needs_wrap);
        Self::at(grid, line, column)
    }

    /// Marks the cell `offset` cells into the line that the cursor is on.
    pub fn in_cursor_line(grid: &mut Grid<Cell>, offset: usize) -> Self {
        let line = first_row(grid, grid.cursor.point.line) + offset / grid.columns();
        Self::at(grid, line, offset % grid.columns())
    }

    fn at(grid: &mut Grid<Cell>, line: Line, column: usize) -> Self {
        grid.update_history(SCROLLBACK - ROOM);
        grid.update_history(SCROLLBACK);
        let row = (line - grid.topmost_line()).0.max(0) as usize;
        Self { row, column, editing: true, at_margin: false }
    }

    /// How many cells of its line come before the mark, while that line is being edited.
    pub fn offset_in_line(&self, grid: &Grid<Cell>) -> Option<usize> {
        let line = self.line(grid).filter(|_| self.editing)?;
        Some((line - first_row(grid, line)).0 as usize * grid.columns() + self.column)
    }

    pub fn text(&self, grid: &Grid<Cell>) -> Option<String> {
        let mut text = String::new();
        let mut column = self.column;
        for line in (self.line(grid)?.0..=grid.bottommost_line().0).map(Line) {
            let row = &grid[line][..];
            text.push_str(&plain(row.get(std::mem::take(&mut column)..)?));
            if !wraps(row) {
                text.truncate(text.trim_end_matches(' ').len());
                if line >= grid.cursor.point.line {
                    break;
                }
                text.push('\n');
            }
        }
        Some(text)
    }

    fn line(&self, grid: &Grid<Cell>) -> Option<Line> {
        let is_there = grid.history_size() < SCROLLBACK && self.row < grid.total_lines();
        is_there.then(|| grid.topmost_line() + self.row)
    }
}

/// The row on which the line that wraps onto `line` starts.
fn first_row(grid: &Grid<Cell>, mut line: Line) -> Line {
    while line > grid.topmost_line() && wraps(&grid[line - 1i32][..]) {
        line -= 1;
    }
    line
}
