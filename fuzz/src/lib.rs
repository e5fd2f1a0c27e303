//! Command lines from a fuzzer's bytes, and the C library's reading of them to compare ours with.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{null, null_mut};

unsafe extern "C" {
    static mut optarg: *const c_char;
    static mut optind: c_int;
    static mut opterr: c_int;
}

/// NUL parts the words, as no word can hold one. The highest bytes stand for the `known` texts,
/// which a fuzzer would be slow to guess.
pub fn words(input: &[u8], known: &[&str]) -> Vec<Vec<u8>> {
    let expand = |byte: &u8| known.get(usize::from(!byte)).map_or(vec![*byte], |&text| text.into());
    input.split(|byte| *byte == 0).map(|word| word.iter().flat_map(expand).collect()).collect()
}

/// Each option's letter and value. A flag's value is empty.
pub type Options = Vec<(u8, Vec<u8>)>;

/// The options and the remaining words, as `getopt_long` reads them. `None` if it finds a mistake.
/// Each `long` name is another spelling of a letter in `short`.
pub fn getopt(
    words: &[Vec<u8>],
    short: &CStr,
    long: &[(&CStr, u8)],
) -> Option<(Options, Vec<Vec<u8>>)> {
    let words: Vec<_> = words.iter().map(|word| CString::new(&**word).expect("no NUL")).collect();
    let pointers = words.iter().map(|word| word.as_ptr());
    let mut argv: Vec<_> = [c"program".as_ptr()].into_iter().chain(pointers).collect();
    let argc = argv.len();
    argv.push(null());

    let takes_value = |letter| short.to_bytes().windows(2).any(|pair| pair == [letter, b':']);
    let long = long.iter().map(|&(name, letter)| (name.as_ptr(), letter)).chain([(null(), 0)]);
    let long = Vec::from_iter(long.map(|(name, letter)| libc::option {
        name,
        has_arg: takes_value(letter).into(),
        flag: null_mut(),
        val: letter.into(),
    }));

    let mut options = Vec::new();
    // SAFETY: both arrays end in a null entry and outlive the calls, `argv` may be reordered, and a
    // fuzz target has one thread.
    unsafe {
        let text = |pointer| CStr::from_ptr(pointer).to_bytes().to_vec();
        (optind, opterr) = (0, 0);
        loop {
            let (argc, argv) = (argc as c_int, argv.as_mut_ptr().cast());
            match libc::getopt_long(argc, argv, short.as_ptr(), long.as_ptr(), null_mut()) {
                -1 => break,
                letter if letter == b'?'.into() => return None,
                letter if takes_value(letter as u8) => options.push((letter as u8, text(optarg))),
                letter => options.push((letter as u8, Vec::new())),
            }
        }
        Some((options, argv[optind as usize..argc].iter().map(|&word| text(word)).collect()))
    }
}
