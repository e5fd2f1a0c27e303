//! The modes that a program can leave a terminal in, and the sequences that set and undo them.

use alacritty_terminal::term::TermMode;
use alacritty_terminal::term::cell::Cell;
use alacritty_terminal::vte::ansi::{
    CharsetIndex, CursorShape, KeyboardModes, KeyboardModesApplyBehavior, NamedColor,
    StandardCharset,
};

use super::model::Model;

/// Private modes that matter to a viewer and that Alacritty ignores: reverse video, the X10 mouse,
/// the urxvt and pixel mouse encodings, and colour scheme reports.
pub(super) const UNMODELLED: [u16; 5] = [5, 9, 1015, 1016, 2031];

/// Each mode, with the sequence that leaves its default and the one that returns to it.
const SWITCHES: [(TermMode, &str, &str); 13] = [
    (TermMode::SHOW_CURSOR, "\x1b[?25l", "\x1b[?25h"),
    (TermMode::LINE_WRAP, "\x1b[?7l", "\x1b[?7h"),
    (TermMode::APP_CURSOR, "\x1b[?1h", "\x1b[?1l"),
    (TermMode::APP_KEYPAD, "\x1b=", "\x1b>"),
    (TermMode::INSERT, "\x1b[4h", "\x1b[4l"),
    (TermMode::LINE_FEED_NEW_LINE, "\x1b[20h", "\x1b[20l"),
    (TermMode::MOUSE_REPORT_CLICK, "\x1b[?1000h", "\x1b[?1000l"),
    (TermMode::MOUSE_DRAG, "\x1b[?1002h", "\x1b[?1002l"),
    (TermMode::MOUSE_MOTION, "\x1b[?1003h", "\x1b[?1003l"),
    (TermMode::FOCUS_IN_OUT, "\x1b[?1004h", "\x1b[?1004l"),
    (TermMode::UTF8_MOUSE, "\x1b[?1005h", "\x1b[?1005l"),
    (TermMode::SGR_MOUSE, "\x1b[?1006h", "\x1b[?1006l"),
    (TermMode::BRACKETED_PASTE, "\x1b[?2004h", "\x1b[?2004l"),
];

/// Setting the region homes the cursor, hence the save and restore.
const FULL_REGION: &str = "\x1b7\x1b[r\x1b8";
/// This homes it too, and a restore would undo it; the bottom row overwrites least.
const ABSOLUTE_ORIGIN: &str = "\x1b[?6l\x1b[9999H";
const PLAIN_PEN: &str = "\x1b[m";
const ASCII: &str = "\x1b(B\x1b)B\x0f";
const NO_LINK: &str = "\x1b]8;;\x1b\\";

/// The kitty keyboard protocol's flags, and the stack of those that they replaced.
#[derive(Default)]
pub(super) struct Keyboard {
    flags: KeyboardModes,
    below: Vec<KeyboardModes>,
}

impl Keyboard {
    const DEEPEST: usize = 16;

    pub fn push(&mut self, flags: KeyboardModes) {
        if self.below.len() == Self::DEEPEST {
            self.below.remove(0);
        }
        self.below.push(std::mem::replace(&mut self.flags, flags));
    }

    pub fn pop(&mut self, count: usize) {
        for _ in 0..count.min(Self::DEEPEST + 1) {
            self.flags = self.below.pop().unwrap_or_default();
        }
    }

    pub fn set(&mut self, flags: KeyboardModes, how: KeyboardModesApplyBehavior) {
        self.flags = match how {
            KeyboardModesApplyBehavior::Replace => flags,
            KeyboardModesApplyBehavior::Union => self.flags | flags,
            KeyboardModesApplyBehavior::Difference => self.flags - flags,
        };
    }

    pub fn enter(&self) -> String {
        let sequence = |(depth, flags): (usize, &KeyboardModes)| match (depth, flags.bits()) {
            (0, 0) => String::new(),
            (0, bits) => format!("\x1b[={bits}u"),
            (_, bits) => format!("\x1b[>{bits}u"),
        };
        self.below.iter().chain([&self.flags]).enumerate().map(sequence).collect()
    }

    fn undo(&self) -> String {
        let mut out = String::new();
        if !self.below.is_empty() {
            out += &format!("\x1b[<{}u", self.below.len());
        }
        if !self.below.first().unwrap_or(&self.flags).is_empty() {
            out += "\x1b[=0u";
        }
        out
    }
}

/// Returns a terminal in an unknown state to the defaults, without moving its cursor.
pub(super) fn reset(model: &Model) -> String {
    let keyboard = if model.keyboard_was_changed { "\x1b[<99u\x1b[=0u\x1b[>4m" } else { "" };
    // Leaving the alternate screen restores a cursor, so enter it first to have one saved.
    let mut out = format!("\x18\x1b[?1049h{keyboard}\x1b[?1049l{keyboard}{FULL_REGION}");
    out.extend(SWITCHES.iter().map(|(_, _, undo)| *undo));
    out.extend(UNMODELLED.iter().map(|number| format!("\x1b[?{number}l")));
    out + PLAIN_PEN + ASCII
}

/// Takes a terminal from the defaults to the model's modes, but for those that painting deals with.
pub(super) fn enter(model: &Model) -> String {
    let extras = &model.extras;
    let mut out: String = changed_switches(model).map(|(_, enter, _)| *enter).collect();
    out.extend(unmodelled(model).map(|number| format!("\x1b[?{number}h")));
    if extras.modify_other_keys != 0 {
        out += &format!("\x1b[>4;{}m", extras.modify_other_keys);
    }
    if let Some(style) = extras.cursor_style {
        let steady = match style.shape {
            CursorShape::Underline => 4,
            CursorShape::Beam => 6,
            _ => 2,
        };
        out += &format!("\x1b[{} q", steady - u8::from(style.blinking));
    }
    for (index, designator) in [(CharsetIndex::G0, "\x1b(0"), (CharsetIndex::G1, "\x1b)0")] {
        if draws_lines(model, index) {
            out += designator;
        }
    }
    if extras.shifted_out {
        out += "\x0e";
    }
    for (index, name) in changed_colors(model) {
        if let Some(color) = model.term.colors()[index] {
            out += &format!("\x1b]{name};{color}\x1b\\");
        }
    }
    out
}

/// Takes a terminal from the model's modes to the defaults.
pub(super) fn undo(model: &Model) -> String {
    let extras = &model.extras;
    let pen = &model.term.grid().cursor.template;
    let alternate = model.on_alternate_screen();
    let mut out = String::new();
    let mut when = |on: bool, undo: &str| out += if on { undo } else { "" };

    when(model.term.mode().contains(TermMode::ORIGIN), ABSOLUTE_ORIGIN);
    when(extras.region.is_some(), FULL_REGION);
    when(alternate, &(extras.keyboards[1].undo() + "\x1b[?1049l"));
    when(true, &extras.keyboards[0].undo());
    when(extras.modify_other_keys != 0, "\x1b[>4m");
    when(extras.cursor_style.is_some(), "\x1b[0 q");
    when(extras.in_link, NO_LINK);
    // Leaving the alternate screen brings back the pen that entered it.
    when(alternate || *pen != Cell::default(), PLAIN_PEN);
    let shifted = draws_lines(model, CharsetIndex::G0) || extras.shifted_out;
    when(shifted, ASCII);

    out.extend(changed_switches(model).map(|(_, _, undo)| *undo));
    out.extend(unmodelled(model).map(|number| format!("\x1b[?{number}l")));
    // OSC 104, 110, 111 and 112 reset what OSC 4, 10, 11 and 12 set.
    out.extend(changed_colors(model).map(|(_, name)| {
        let prefix = if name.starts_with('4') { "10" } else { "1" };
        format!("\x1b]{prefix}{name}\x1b\\")
    }));
    out
}

fn changed_switches(model: &Model) -> impl Iterator<Item = &(TermMode, &str, &str)> {
    let changed = *model.term.mode() ^ TermMode::default();
    SWITCHES.iter().filter(move |(mode, ..)| changed.contains(*mode))
}

fn unmodelled(model: &Model) -> impl Iterator<Item = u16> {
    UNMODELLED.into_iter().zip(model.extras.unmodelled).filter_map(|(mode, on)| on.then_some(mode))
}

fn draws_lines(model: &Model, index: CharsetIndex) -> bool {
    model.term.grid().cursor.charsets[index] != StandardCharset::Ascii
}

/// The colours that were redefined, each with the OSC parameters that name it.
fn changed_colors(model: &Model) -> impl Iterator<Item = (usize, String)> {
    let name = |index: usize| match index.checked_sub(NamedColor::Foreground as usize) {
        Some(dynamic) => (10 + dynamic).to_string(),
        None => format!("4;{index}"),
    };
    (0..=NamedColor::Cursor as usize)
        .filter(|&index| model.term.colors()[index].is_some())
        .map(move |index| (index, name(index)))
}
