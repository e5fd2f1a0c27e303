//! A line is taken for a login exactly when `ssh` would take it for one, with the same options and
//! destination, and its address loses nothing but punctuation.

#![no_main]

#[allow(dead_code, reason = "the rest serves the crate that the file belongs to")]
#[path = "../../crates/route/src/hop/command_line.rs"]
mod command_line;

use std::ffi::CStr;

use command_line::CommandLine;
use hopline_fuzz::{Options, getopt, words};

/// From the synopsis of ssh(1), and the two protocol versions that it no longer lists.
const SHORT: &CStr = c"+1246AaCfGgKkMNnqsTtVvXxYyB:b:c:D:E:e:F:I:i:J:L:l:m:O:o:P:p:Q:R:S:W:w:";

/// `ssh` reads options, the destination, and then options again unless `--` came just before that.
fn login(args: &[Vec<u8>]) -> Option<(Options, Vec<u8>)> {
    let (mut options, rest) = getopt(args, SHORT, &[])?;
    let (destination, after) = rest.split_first()?;
    let mut command = after.to_vec();
    if args[..args.len() - rest.len()].last().is_none_or(|word| word != b"--") {
        let more;
        (more, command) = getopt(after, SHORT, &[])?;
        options.extend(more);
    }
    let has_no_shell = options.iter().any(|(letter, _)| b"1fGNnOQsTVW".contains(letter));
    (command.is_empty() && !has_no_shell).then(|| (options, destination.clone()))
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let args = words(input, &["ssh://", "--", "-p"]);
    let line = CommandLine::parse(&args);
    let ours = line.as_ref().map(|line| {
        let options = line.options.iter().map(|&(letter, value)| (letter, value.to_vec()));
        (options.collect(), line.destination.to_vec())
    });
    assert_eq!(ours, login(&args), "{args:?}");

    let Some(line) = line else { return };
    let (typed, address) = (String::from_utf8_lossy(line.destination), line.address());
    assert!(!address.host.contains('@'));
    let parts = [address.user, Some(address.host), address.port].map(Option::unwrap_or_default);
    let bare = |text: &str| text.replace(['@', ':', '[', ']', '/'], "");
    assert_eq!(bare(&parts.concat()), bare(typed.strip_prefix("ssh://").unwrap_or(&typed)));
});
