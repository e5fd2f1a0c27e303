//! The marker scanner never panics, gives the same pieces however its input is split, and changes
//! nothing in a stream that lacks the token.

#![no_main]

use hopline_terminal::marker::{Piece, Scanner, Token};

const TOKEN: &[u8] = b"0123456789abcdef01234567";

/// A fuzzer would not guess a token, so four byte values stand for the parts of a marker.
fn expand(input: &[u8]) -> Vec<u8> {
    let part = |byte: &u8| match byte {
        0xfc => [b"\x1b]7770;", TOKEN].concat(),
        0xfd => [TOKEN, b";"].concat(),
        0xfe => [TOKEN, b"\x07"].concat(),
        0xff => TOKEN.to_vec(),
        _ => vec![*byte],
    };
    input.iter().flat_map(part).collect()
}

fn scan(stream: &[u8], size: usize, token: Token) -> Vec<Piece> {
    let mut scanner = Scanner::default();
    let mut pieces = Vec::new();
    for chunk in stream.chunks(size) {
        scanner.push(chunk);
        while let Some(piece) = scanner.next(&[token]) {
            match (pieces.last_mut(), piece) {
                (Some(Piece::Text(text)), Piece::Text(more)) => text.extend(more),
                (_, piece) => pieces.push(piece),
            }
        }
    }
    pieces
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&size, input)) = input.split_first() else { return };
    let size = usize::from(size) + 1;
    // The full stop settles anything that might still have become a marker.
    let stream = [&expand(input)[..], b"."].concat();

    let ours = Token::parse(TOKEN).expect("a token");
    assert_eq!(scan(&stream, size, ours), scan(&stream, usize::MAX, ours));
    assert_eq!(scan(&stream, size, Token::random()), [Piece::Text(stream)]);
});
