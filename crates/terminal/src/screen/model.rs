//! Alacritty's terminal, with the state that it hides or ignores kept alongside, and with a bound
//! on everything that output could otherwise grow for ever.

use std::ops::Range;
use std::sync::mpsc;

use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::term::cell::Flags;
use alacritty_terminal::term::{Config, Osc52, Term, TermMode};
use alacritty_terminal::vte::ansi::{
    Attr, CharsetIndex, ClearMode, CursorShape, CursorStyle, Handler, Hyperlink, KeyboardModes,
    KeyboardModesApplyBehavior, LineClearMode, Mode, ModifyOtherKeys, NamedColor, NamedPrivateMode,
    PrivateMode, Rgb, StandardCharset, TabulationClearMode,
};

use super::mark::Mark;
use super::modes::{Keyboard, UNMODELLED};
use super::{SCROLLBACK, Size};

const MOST_COMBINING_MARKS: usize = 8;
const LONGEST_TITLE: usize = 256;
const MOST_SAVED_TITLES: usize = 10;

pub(super) struct Events(mpsc::Sender<Event>);

impl EventListener for Events {
    fn send_event(&self, event: Event) {
        if matches!(event, Event::PtyWrite(_) | Event::ColorRequest(..)) {
            // The receiver lives as long as the terminal does.
            let _ = self.0.send(event);
        }
    }
}

/// What a full reset clears, beyond the terminal's own state.
#[derive(Default)]
pub(super) struct Extras {
    pub region: Option<Range<usize>>,
    pub cursor_style: Option<CursorStyle>,
    pub shifted_out: bool,
    pub in_link: bool,
    /// Which of [`UNMODELLED`] are on.
    pub unmodelled: [bool; UNMODELLED.len()],
    /// The main and the alternate screen each have their own.
    pub keyboards: [Keyboard; 2],
    pub modify_other_keys: u8,
    pub title: Option<String>,
    saved_titles: Vec<Option<String>>,
}

pub(super) struct Model {
    pub term: Term<Events>,
    pub extras: Extras,
    pub mark: Option<Mark>,
    /// Whether a viewer that fell behind could have a keyboard protocol switched on.
    pub keyboard_was_changed: bool,
    queries: mpsc::Receiver<Event>,
}

impl Model {
    pub fn new(size: Size) -> Self {
        // Alacritty's kitty keyboard support stays off. A later viewer may lack the protocol, so
        // the query for it is best left unanswered.
        let config =
            Config { scrolling_history: SCROLLBACK, osc52: Osc52::Disabled, ..Config::default() };
        let (events, queries) = mpsc::channel();
        let term = Term::new(config, &size, Events(events));
        Self { term, extras: Extras::default(), mark: None, keyboard_was_changed: false, queries }
    }

    pub fn on_alternate_screen(&self) -> bool {
        self.term.mode().contains(TermMode::ALT_SCREEN)
    }

    pub fn resize(&mut self, size: Size) {
        if (size.rows, size.cols) == (self.term.screen_lines(), self.term.columns()) {
            return;
        }
        let offset = self.mark.take().and_then(|mark| mark.offset_in_line(self.term.grid()));
        self.term.resize(size);
        self.extras.region = None;
        self.mark = offset.map(|offset| Mark::in_cursor_line(self.term.grid_mut(), offset));
    }

    pub fn take_answers(&mut self) -> Vec<u8> {
        let answer = |query| match query {
            Event::PtyWrite(answer) => Some(answer),
            Event::ColorRequest(index, format) => self.color(index).map(|color| format(color)),
            _ => None,
        };
        self.queries.try_iter().filter_map(answer).collect::<String>().into_bytes()
    }

    /// Light on dark, unless the program chose otherwise.
    fn color(&self, index: usize) -> Option<Rgb> {
        let grey = |level| Rgb { r: level, g: level, b: level };
        let default = if index == NamedColor::Background as usize { grey(0) } else { grey(0xe5) };
        self.term.colors()[index].or((index >= NamedColor::Foreground as usize).then_some(default))
    }

    fn keyboard(&mut self) -> &mut Keyboard {
        self.keyboard_was_changed = true;
        &mut self.extras.keyboards[usize::from(self.on_alternate_screen())]
    }

    /// Notes a mode that Alacritty does not know, and returns the one to hand to it.
    fn note_private_mode(&mut self, mode: PrivateMode, on: bool) -> PrivateMode {
        if let Some(at) = UNMODELLED.iter().position(|&number| number == mode.raw()) {
            self.extras.unmodelled[at] = on;
        }
        match mode.raw() {
            47 | 1047 => NamedPrivateMode::SwapScreenAndSetRestoreCursor.into(),
            _ => mode,
        }
    }

    /// Drops the combining marks of the cell before the cursor once there are too many.
    #[cold]
    fn limit_combining_marks(&mut self) {
        let grid = self.term.grid_mut();
        let point = grid.cursor.point;
        let cells = &mut grid[point.line][..];
        for cell in &mut cells[point.column.saturating_sub(2)..=point.column.0] {
            if cell.zerowidth().is_some_and(|marks| marks.len() > MOST_COMBINING_MARKS) {
                cell.extra = None;
            }
        }
    }
}

macro_rules! delegate {
    ($($method:ident($($argument:ident: $type:ty),*);)*) => {
        $(fn $method(&mut self, $($argument: $type),*) {
            self.term.$method($($argument),*);
        })*
    };
}

impl Handler for Model {
    delegate! {
        goto(line: i32, column: usize);
        goto_line(line: i32);
        goto_col(column: usize);
        move_up(count: usize);
        move_down(count: usize);
        move_forward(count: usize);
        move_backward(count: usize);
        move_down_and_cr(count: usize);
        move_up_and_cr(count: usize);
        backspace();
        reverse_index();
        save_cursor_position();
        restore_cursor_position();
        put_tab(count: u16);
        move_backward_tabs(count: u16);
        move_forward_tabs(count: u16);
        set_horizontal_tabstop();
        clear_tabs(mode: TabulationClearMode);
        scroll_up(count: usize);
        scroll_down(count: usize);
        insert_blank(count: usize);
        insert_blank_lines(count: usize);
        delete_lines(count: usize);
        erase_chars(count: usize);
        delete_chars(count: usize);
        clear_line(mode: LineClearMode);
        clear_screen(mode: ClearMode);
        decaln();
        terminal_attribute(attribute: Attr);
        configure_charset(index: CharsetIndex, charset: StandardCharset);
        set_color(index: usize, color: Rgb);
        reset_color(index: usize);
        set_mode(mode: Mode);
        unset_mode(mode: Mode);
        set_keypad_application_mode();
        unset_keypad_application_mode();
        identify_terminal(intermediate: Option<char>);
        device_status(kind: usize);
        report_mode(mode: Mode);
        report_private_mode(mode: PrivateMode);
        dynamic_color_sequence(prefix: String, index: usize, terminator: &str);
        text_area_size_chars();
    }

    #[inline]
    fn input(&mut self, c: char) {
        self.term.input(c);
        if !c.is_ascii() {
            self.limit_combining_marks();
        }
    }

    fn carriage_return(&mut self) {
        if let Some(mark) = &mut self.mark {
            mark.at_margin |= self.term.grid().cursor.input_needs_wrap;
        }
        self.term.carriage_return();
    }

    fn linefeed(&mut self) {
        // BusyBox's line editor wraps by printing a newline of its own at the right margin.
        if let Some(mark) = self.mark.as_mut().filter(|mark| mark.editing) {
            mark.editing = std::mem::take(&mut mark.at_margin);
            let grid = self.term.grid_mut();
            let (line, column) = (grid.cursor.point.line, grid.last_column());
            grid[line][column].flags.set(Flags::WRAPLINE, mark.editing);
        }
        self.term.linefeed();
    }

    fn set_private_mode(&mut self, mode: PrivateMode) {
        let mode = self.note_private_mode(mode, true);
        self.term.set_private_mode(mode);
    }

    fn unset_private_mode(&mut self, mode: PrivateMode) {
        let mode = self.note_private_mode(mode, false);
        self.term.unset_private_mode(mode);
    }

    fn set_scrolling_region(&mut self, top: usize, bottom: Option<usize>) {
        let rows = self.term.screen_lines();
        let bottom = bottom.unwrap_or(rows).min(rows);
        if top < bottom {
            self.extras.region = Some(top - 1..bottom).filter(|region| *region != (0..rows));
            self.term.set_scrolling_region(top, Some(bottom));
        }
    }

    fn set_active_charset(&mut self, index: CharsetIndex) {
        self.extras.shifted_out = index == CharsetIndex::G1;
        self.term.set_active_charset(index);
    }

    fn set_cursor_style(&mut self, style: Option<CursorStyle>) {
        self.extras.cursor_style = style;
    }

    fn set_cursor_shape(&mut self, shape: CursorShape) {
        self.extras.cursor_style.get_or_insert_default().shape = shape;
    }

    /// Links are not kept in cells, where each could hold kilobytes.
    fn set_hyperlink(&mut self, link: Option<Hyperlink>) {
        self.extras.in_link = link.is_some();
    }

    fn set_title(&mut self, title: Option<String>) {
        self.extras.title = title.map(|title| title.chars().take(LONGEST_TITLE).collect());
    }

    fn push_title(&mut self) {
        if self.extras.saved_titles.len() < MOST_SAVED_TITLES {
            self.extras.saved_titles.push(self.extras.title.clone());
        }
    }

    fn pop_title(&mut self) {
        if let Some(title) = self.extras.saved_titles.pop() {
            self.extras.title = title;
        }
    }

    fn push_keyboard_mode(&mut self, flags: KeyboardModes) {
        self.keyboard().push(flags);
    }

    fn pop_keyboard_modes(&mut self, count: u16) {
        self.keyboard().pop(count.into());
    }

    fn set_keyboard_mode(&mut self, flags: KeyboardModes, how: KeyboardModesApplyBehavior) {
        self.keyboard().set(flags, how);
    }

    fn set_modify_other_keys(&mut self, level: ModifyOtherKeys) {
        self.keyboard_was_changed = true;
        self.extras.modify_other_keys = level as u8;
    }

    fn reset_state(&mut self) {
        self.extras = Extras::default();
        self.mark = None;
        self.term.reset_state();
    }
}
