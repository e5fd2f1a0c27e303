use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const OURS: Token = Token(*b"0123456789abcdef01234567");
const THEIRS: Token = Token(*b"0123456789abcdef0123456f");

/// A marker as a hook prints it.
fn printed(token: Token, kind: &str, fields: &[&[u8]]) -> Vec<u8> {
    let mut bytes = [INTRODUCER, token.as_bytes(), kind.as_bytes()].concat();
    if fields.iter().any(|field| field.contains(&b'\n')) {
        bytes.push(b'\n');
    }
    for field in fields {
        bytes.extend([token.as_bytes(), b";", field].concat());
    }
    [&bytes, token.as_bytes(), &[BEL]].concat()
}

/// The pieces of a stream that arrives in chunks of `size`, with adjacent text joined.
fn scan(stream: &[u8], size: usize) -> Vec<Piece> {
    let mut scanner = Scanner::default();
    let mut pieces = Vec::new();
    for chunk in stream.chunks(size) {
        scanner.push(chunk);
        while let Some(piece) = scanner.next(&[OURS]) {
            match (pieces.last_mut(), piece) {
                (Some(Piece::Text(text)), Piece::Text(more)) => text.extend(more),
                (_, piece) => pieces.push(piece),
            }
        }
    }
    pieces
}

/// Bytes that are rich in the parts of markers.
fn noise() -> impl Strategy<Value = Vec<u8>> {
    let part = prop_oneof![
        vec(any::<u8>(), 0..4),
        Just(INTRODUCER.to_vec()),
        Just(b"\r\n".to_vec()),
        Just(vec![BEL]),
        Just(OURS.0[..23].iter().copied().chain(*b"x").collect()),
        Just(printed(THEIRS, "prompt", &[b"0"])),
    ];
    vec(part, 0..8).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7770),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn output_without_our_token_is_unchanged(text in noise(), size in 1..40usize) {
        let stream = [&text[..], b"."].concat();
        prop_assert_eq!(scan(&stream, size), [Piece::Text(stream)]);
    }

    #[test]
    fn any_field_survives_terminals_and_splits(
        name in noise(), value in noise(), terminals in 0..3, size in 1..40usize,
    ) {
        let mut marker = printed(OURS, "variable", &[&name, &value]);
        for _ in 0..terminals {
            marker = marker.replace("\n", "\r\n");
        }
        let expected = [
            Piece::Text(b"a".to_vec()),
            Piece::Marker(OURS, Marker::Variable { name, value }),
            Piece::Text(b"z".to_vec()),
        ];
        prop_assert_eq!(scan(&[b"a", &marker[..], b"z"].concat(), size), expected);
    }

    #[test]
    fn broken_markers_scan_alike_however_they_are_split(
        parts in vec((noise(), 0..120usize), 0..6), size in 1..40usize,
    ) {
        let marker = printed(OURS, "line", &[b"ls", b""]);
        let cut = |(noise, length): &(Vec<u8>, usize)| [noise, &marker[..marker.len().min(*length)]].concat();
        let stream: Vec<u8> = parts.iter().flat_map(cut).collect();
        prop_assert_eq!(scan(&stream, size), scan(&stream, usize::MAX));
    }
}

#[test]
fn a_marker_cut_short_ends_at_the_next() {
    let line = printed(OURS, "line", &[b"ls", b""]);
    let stream = [&line[..60], &printed(OURS, "prompt", &[b"130"])].concat();
    assert_eq!(scan(&stream, 1), [Piece::Marker(OURS, Marker::Prompt { status: 130 })]);
}

#[test]
fn an_endless_marker_is_given_up() {
    let stream = [INTRODUCER, OURS.as_bytes(), &vec![b'x'; MAX_LENGTH], b"after"].concat();
    assert_eq!(scan(&stream, 4096), [Piece::Text(b"after".to_vec())]);
}

#[test]
fn a_relative_directory_is_not_believed() {
    assert_eq!(scan(&printed(OURS, "standing", &[b"etc", b"022"]), 1), []);
}

#[test]
fn a_field_may_end_in_the_introducer() {
    let stream = printed(OURS, "variable", &[INTRODUCER, INTRODUCER]);
    let marker = Marker::Variable { name: INTRODUCER.into(), value: INTRODUCER.into() };
    assert_eq!(scan(&stream, 1), [Piece::Marker(OURS, marker)]);
}
