use alacritty_terminal::term::cell::{Cell, Flags};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn showing(output: impl AsRef<[u8]>) -> Screen {
    let mut screen = Screen::new(5, 20);
    screen.feed(output.as_ref());
    screen.settle();
    screen
}

/// A viewer that was left in a mess and has then been restored.
fn viewer_of(screen: &mut Screen) -> Screen {
    let mut viewer = showing("old\x1b[?1049h\x1b[?1003h\x1b[2;3r\x1b[31m\x1b(0stale\x1b[1");
    assert_eq!(viewer.feed(&screen.restore()), b"", "restoring asked the viewer something");
    viewer.settle();
    viewer
}

fn cells(screen: &Screen) -> Vec<Cell> {
    let grid = screen.model.term.grid();
    let comparable = |cell: &Cell| Cell { flags: cell.flags - Flags::WRAPLINE, ..cell.clone() };
    (0..5).flat_map(|line| grid[Line(line)][..].iter().map(comparable)).collect()
}

#[test]
fn answers_each_query_once_and_in_order() {
    let mut screen = showing("ab");
    // What fish 4 asks at start; it waits for the last.
    let answers = screen.feed(b"\x1b[?u\x1b[>0q\x1b]11;?\x1b\\\x1bP+q696e646e\x1b\\\x1b[6n\x1b[0c");
    assert_eq!(answers, b"\x1b]11;rgb:0000/0000/0000\x1b\\\x1b[1;3R\x1b[?6c");
    assert_eq!(screen.feed(b"\x1b[?2026h\x1b[5n"), b"\x1b[0n");
    assert_eq!(screen.feed(b"\x1b]52;c;?\x07\x1b[21t"), b"");
}

#[test]
fn a_styled_row_stands_alone_and_holds_only_styles() {
    let mut screen = showing("\x1b]8;;file:///x\x07a \x1b[1;31mb\r\n日\x1b[44m\x1b[K\r\n\x1b[K");
    assert_eq!(screen.styled(), "a \x1b[0;1;31mb\x1b[0m\n\x1b[0;1;31m日\x1b[0m\n\n\n\n");
}

#[test]
fn restores_the_main_screen_under_a_full_screen_program() {
    let mut screen = showing("$ vi\r\n\x1b[?1049h\x1b[H\x1b[?1002h\x1b[>1u\x1b[1;44m日本\x1b[3;2H");
    let mut viewer = viewer_of(&mut screen);
    assert_eq!((viewer.text().as_str(), viewer.cursor()), ("日本", Cursor { x: 1, y: 2 }));
    assert_eq!(cells(&viewer), cells(&screen));
    assert_eq!(viewer.undo_modes(), screen.undo_modes());
    viewer.feed(b"\x1b[?1049l$ ");
    assert_eq!(viewer.text(), "$ vi\n$");
}

#[test]
fn restores_a_bounded_scrollback_without_gaps() {
    let mut screen = showing((1..=3000).map(|n| format!("{n}\r\n")).collect::<String>());
    let viewer = viewer_of(&mut screen);
    let row = |line| paint::plain(&viewer.model.term.grid()[Line(line)][..]).trim().to_owned();
    assert_eq!([row(-1000), row(-1), row(0)], ["1997", "2996", "2997"]);
    assert!(screen.restore().len() < 8000);
}

#[test]
fn a_viewer_can_join_in_the_middle_of_a_sequence_or_character() {
    let output = "\x1b]0;title\x1b\\\x1b[38;5;200m日本".as_bytes();
    for cut in 0..output.len() {
        let mut viewer = viewer_of(&mut showing(&output[..cut]));
        viewer.feed(&output[cut..]);
        viewer.settle();
        assert_eq!(cells(&viewer), cells(&showing(output)), "cut at {cut}");
    }
}

#[test]
fn undoes_only_the_modes_that_are_on() {
    assert_eq!(showing("plain \x1b[1mbold\x1b[m\x1b[?1000h\x1b[?1000l").undo_modes(), b"");
    assert_eq!(showing("\x1b[?2004h\x1b[?25l").undo_modes(), b"\x1b[?25h\x1b[?2004l");

    let mut screen = showing(
        "$ \x1b[=5u\x1b[?47h\x1b[>1u\x1b[>3u\x1b[>4;2m\x1b[?1003;1006;1015;1h\x1b=\x1b[2;4r\x1b[5 q\
         \x1b]4;1;#102030\x07\x1b]11;#ffffff\x07\x1b(0\x1b[7m\x1b]0;cut",
    );
    let undo = screen.undo_modes();
    screen.feed(&undo);
    assert_eq!(screen.undo_modes(), b"");
    assert_eq!((screen.text().as_str(), screen.cursor()), ("$", Cursor { x: 2, y: 0 }));
}

#[test]
fn bytes_that_are_not_utf8_take_one_cell_each() {
    assert_eq!(showing(b"caf\xe9 \xff!").text(), "caf\u{fffd} \u{fffd}!");
}

#[test]
fn floods_of_state_are_bounded() {
    let mut screen = showing("e");
    for flood in ["\u{301}", "\x1b[>1u", "\x1b[22t"] {
        screen.feed(flood.repeat(5000).as_bytes());
    }
    assert!(screen.restore().len() < 1000);
}

#[test]
fn the_marked_text_survives_wrapping_and_scrolling() {
    let mut screen = showing("line\r\n".repeat(2000) + "$ ");
    screen.mark();
    let command = "echo 日本語 ".repeat(12) + "end";
    screen.feed(command.as_bytes());
    assert_eq!(screen.text_since_mark(), command);
    screen.resize(4, 33);
    screen.feed(b"\r\nout");
    assert_eq!(screen.text_since_mark(), command + "\nout");
}

#[test]
fn a_newline_that_busybox_prints_at_the_margin_is_a_wrap() {
    let mut screen = showing("$ ");
    screen.mark();
    screen.feed(b"echo 456789012345 \r\r\nnext");
    assert_eq!(screen.text_since_mark(), "echo 456789012345 next");
    screen.feed(b"\r\n");
    assert_eq!(screen.text_since_mark(), "echo 456789012345 next\n");
}

fn output(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..60).prop_map(|pieces| pieces.concat())
}

#[rustfmt::skip]
const DRAWING: &[&str] = &[
    "a", "word ", "0123456789", "e\u{301}", "\r\n", "\r", "\n", "\x08", "\x1b[A", "\x1b[3;18H",
    "\x1b[K", "\x1b[J", "\x1b[2J", "\x1b[L", "\x1b[M", "\x1bM", "\x1b[1;31m", "\x1b[48;2;1;2;3m",
    "\x1b[4:3;95m", "\x1b[m", "\x1b[2;4r", "\x1b[r", "\x1b[?1049h", "\x1b[?1049l", "\x1b[?25l",
    "\x1b[?2004h", "\x1b[>1u", "\x1b[<u", "\x1b(0", "\x1b(B", "\x1b[6n", "\x1b[c",
];

#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "日", "\u{301}", "x", "\t", "\r\n", "\x1b", "[", "]", "?", ";", "9999", "0", "6h", "7l", "4h",
    "\x1b[@", "\x1b[99P", "\x1b[9X", "\x1b[99;99H", "\x1b[9;99r", "\x1b[2;3r", "\x1b[?6h", "\x1b7",
    "\x1b8", "\x1b[?47h", "\x1b[?47l", "\x1bc", "\x1b[3J", "\x1b[9b", "\x1b[9S", "\x1b[9T", "\x1b#8",
    "\x1b[?3h", "\x1b[4h", "\x1b[?7l", "\x1b[9Z", "\x07",
];

#[rustfmt::skip]
const FLOOD: &[&str] = &[
    "a", "0123456789", "日", "\u{301}", "\t", "\r\n", "\r", "\n", "\x08", "\x1b[1;31m", "\x1b[44m",
    "\x1b[m",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_restored_viewer_shows_the_same(before in output(DRAWING)) {
        let mut screen = showing(before);
        let mut viewer = viewer_of(&mut screen);
        prop_assert_eq!(viewer.text(), screen.text());
        prop_assert_eq!(viewer.cursor(), screen.cursor());
        prop_assert_eq!(viewer.model.term.mode(), screen.model.term.mode());
        prop_assert_eq!(viewer.undo_modes(), screen.undo_modes());
    }

    #[test]
    fn a_flood_that_nobody_watched_leaves_the_same_screen(
        before in output(DRAWING), early in output(FLOOD), line in prop::sample::select(FLOOD)
    ) {
        let flood = early + &format!("{line}\r\n").repeat(SCROLLBACK + 11);
        let (mut skipping, mut exact) = (showing(&before), showing(&before));
        skipping.feed(flood.as_bytes());
        exact.parser.advance(&mut exact.model, flood.as_bytes());
        prop_assert!(skipping.restore() == exact.restore());
    }

    #[test]
    fn no_output_or_size_leaves_the_cursor_off_the_screen(
        steps in prop::collection::vec((output(AWKWARD), 0..8u16, 0..12u16, any::<bool>()), 1..6)
    ) {
        let mut screen = Screen::new(5, 20);
        for (output, rows, cols, mark) in steps {
            screen.feed(output.as_bytes());
            if mark {
                screen.mark();
            }
            screen.resize(rows, cols);
            screen.text_since_mark();
            screen.restore();
            let (cursor, (rows, cols)) = (screen.cursor(), screen.size());
            prop_assert!(cursor.y < rows && cursor.x < cols);
        }
    }
}
