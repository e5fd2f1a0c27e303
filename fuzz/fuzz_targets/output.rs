//! No output makes the screen model panic or paint a query, or puts a control character in text.

#![no_main]

use hopline_terminal::history::PlainText;
use hopline_terminal::screen::Screen;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut screen = Screen::new(4, 10);
    // 0xff is no part of UTF-8, so it is free to mean: mark, and resize by the next byte.
    for piece in input.split(|&byte| byte == 0xff) {
        let Some((&size, output)) = piece.split_first() else { continue };
        screen.mark();
        screen.resize(u16::from(size >> 5), u16::from(size & 31));
        screen.feed(output);
        screen.text_since_mark();
    }
    let undo = screen.undo_modes();
    screen.feed(&undo);
    let (rows, cols) = screen.size();
    assert_eq!(Screen::new(rows, cols).feed(&screen.restore()), b"");

    for text in [screen.text(), PlainText::render(input)] {
        assert!(!text.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
    }
});
