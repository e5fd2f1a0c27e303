//! Turns the model's cells back into output.

use alacritty_terminal::grid::{Cursor, Dimensions, Grid, GridCell};
use alacritty_terminal::index::Line;
use alacritty_terminal::term::TermMode;
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::vte::ansi::Color;

use super::model::Model;
use super::modes;

const SPACERS: Flags = Flags::WIDE_CHAR_SPACER.union(Flags::LEADING_WIDE_CHAR_SPACER);

const STYLES: [(Flags, &str); 11] = [
    (Flags::BOLD, ";1"),
    (Flags::DIM, ";2"),
    (Flags::ITALIC, ";3"),
    (Flags::UNDERLINE, ";4"),
    (Flags::DOUBLE_UNDERLINE, ";4:2"),
    (Flags::UNDERCURL, ";4:3"),
    (Flags::DOTTED_UNDERLINE, ";4:4"),
    (Flags::DASHED_UNDERLINE, ";4:5"),
    (Flags::INVERSE, ";7"),
    (Flags::HIDDEN, ";8"),
    (Flags::STRIKEOUT, ";9"),
];

/// Whether the row's text goes on in the next row.
pub(super) fn wraps(row: &[Cell]) -> bool {
    row.last().is_some_and(|cell| cell.flags.contains(Flags::WRAPLINE))
}

pub(super) fn plain(cells: &[Cell]) -> String {
    cells.iter().flat_map(characters).collect()
}

pub(super) fn styled(cells: &[Cell]) -> String {
    let mut painter = Painter { out: String::new(), pen: Cell::default() };
    let used = cells.iter().rposition(|cell| !matches!(cell.c, ' ' | '\t')).map_or(0, |at| at + 1);
    for cell in &cells[..used] {
        painter.style(cell);
        painter.out.extend(characters(cell));
    }
    painter.style(&Cell::default());
    painter.out
}

fn characters(cell: &Cell) -> impl Iterator<Item = char> {
    // A cell remembers the tab that skipped it.
    let base = if cell.c == '\t' { ' ' } else { cell.c };
    let base = (!cell.flags.intersects(SPACERS)).then_some(base);
    base.into_iter().chain(cell.zerowidth().unwrap_or_default().iter().copied())
}

pub(super) fn everything(model: &mut Model) -> String {
    let mut painter = Painter { out: modes::reset(model), pen: Cell::default() };
    if model.on_alternate_screen() {
        // The main grid is only reachable while it is shown, and going back clears the other.
        let alternate = model.term.grid().clone();
        model.term.swap_alt();
        painter.main_screen(model);
        painter.cursor(model.term.grid(), &model.term.grid().cursor, 0);
        model.term.swap_alt();
        *model.term.grid_mut() = alternate;

        painter.out += "\x1b[?1049h";
        painter.out += &model.extras.keyboards[1].enter();
        painter.screen(model.term.grid());
    } else {
        painter.main_screen(model);
    }

    let grid = model.term.grid();
    painter.cursor(grid, &grid.saved_cursor, 0);
    painter.out += "\x1b7";
    let mut origin = 0;
    if let Some(region) = &model.extras.region {
        painter.out += &format!("\x1b[{};{}r", region.start + 1, region.end);
    }
    if model.term.mode().contains(TermMode::ORIGIN) {
        painter.out += "\x1b[?6h";
        origin = model.extras.region.as_ref().map_or(0, |region| region.start);
    }
    painter.cursor(grid, &grid.cursor, origin);
    if let Some(title) = &model.extras.title {
        painter.out += &format!("\x1b]2;{}\x1b\\", title.replace(char::is_control, ""));
    }
    painter.out + &modes::enter(model)
}

struct Painter {
    out: String,
    /// The style that the viewer is writing in.
    pen: Cell,
}

impl Painter {
    fn main_screen(&mut self, model: &Model) {
        let grid = model.term.grid();
        // Scrolling, unlike erasing, keeps what the viewer showed in every terminal's scrollback.
        let scroll_away = format!("\r{}\x1b[H\x1b[J", "\n".repeat(grid.screen_lines()));
        self.out += &scroll_away;
        if grid.history_size() > 0 {
            self.rows(grid, grid.topmost_line(), Line(-1));
            self.out += &scroll_away;
        }
        self.rows(grid, Line(0), grid.bottommost_line());
        self.out += &model.extras.keyboards[0].enter();
    }

    fn screen(&mut self, grid: &Grid<Cell>) {
        self.style(&Cell::default());
        self.out += "\x1b[H\x1b[J";
        self.rows(grid, Line(0), grid.bottommost_line());
    }

    /// Lets wrapped rows wrap again, so that the viewer can reflow and copy them as one line.
    fn rows(&mut self, grid: &Grid<Cell>, first: Line, last: Line) {
        let mut continued = false;
        for line in (first.0..=last.0).map(Line) {
            let row = &grid[line][..];
            let is_used = |cell: &Cell| !cell.is_empty();
            // Only a character makes the wrap of the row before happen.
            let used = row.iter().rposition(is_used).map_or(usize::from(continued), |at| at + 1);
            let mut cells = row[..used].iter().peekable();
            while let Some(cell) = cells.next() {
                self.cell(cell, cells.peek().copied());
                if cell.flags.contains(Flags::WIDE_CHAR) {
                    cells.next_if(|next| next.flags.contains(Flags::WIDE_CHAR_SPACER));
                }
            }
            continued = wraps(row) && line != last;
            if !continued {
                self.style(&Cell::default());
                self.out += if line == last { "" } else { "\r\n" };
            }
        }
    }

    /// Erasing can leave half of a wide character; that is painted as a blank, to keep the columns.
    fn cell(&mut self, cell: &Cell, next: Option<&Cell>) {
        self.style(cell);
        let has_spacer = next.is_some_and(|next| next.flags.contains(Flags::WIDE_CHAR_SPACER));
        if cell.flags.intersects(SPACERS) || cell.flags.contains(Flags::WIDE_CHAR) && !has_spacer {
            self.out.push(' ');
        } else {
            self.out.extend(characters(cell));
        }
    }

    fn cursor(&mut self, grid: &Grid<Cell>, cursor: &Cursor<Cell>, origin: usize) {
        let line = cursor.point.line.min(grid.bottommost_line());
        let row = &grid[line][..];
        let mut column = cursor.point.column.min(grid.last_column()).0;
        // A cursor that waits to wrap gets there only by writing the row's last character.
        let rewrite = cursor.input_needs_wrap && column + 1 == row.len();
        if rewrite && row[column - 1].flags.contains(Flags::WIDE_CHAR) {
            column -= 1;
        }
        let y = (line.0 as usize).saturating_sub(origin);
        self.out += &format!("\x1b[{};{}H", y + 1, column + 1);
        if rewrite {
            self.cell(&row[column], row.get(column + 1));
        }
        self.style(&cursor.template);
    }

    fn style(&mut self, cell: &Cell) {
        let layout = SPACERS | Flags::WIDE_CHAR | Flags::WRAPLINE;
        let look = |cell: &Cell| (cell.fg, cell.bg, cell.flags - layout, cell.underline_color());
        if look(cell) != look(&self.pen) {
            self.out += "\x1b[0";
            let styles = STYLES.iter().filter(|(flag, _)| cell.flags.contains(*flag));
            self.out.extend(styles.map(|(_, parameter)| *parameter));
            self.color(30, cell.fg);
            self.color(40, cell.bg);
            if let Some(color) = cell.underline_color() {
                self.color(50, color);
            }
            self.out += "m";
        }
        self.pen = cell.clone();
    }

    fn color(&mut self, base: usize, color: Color) {
        self.out += &match color {
            Color::Named(name) if (name as usize) < 8 => format!(";{}", base + name as usize),
            Color::Named(name) if (name as usize) < 16 => format!(";{}", base + 52 + name as usize),
            Color::Named(_) => return,
            Color::Indexed(index) => format!(";{};5;{index}", base + 8),
            Color::Spec(rgb) => format!(";{};2;{};{};{}", base + 8, rgb.r, rgb.g, rgb.b),
        };
    }
}
