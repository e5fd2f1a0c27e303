//! Shell text: quoting, and the form in which a script travels to a waiting shell.
//!
//! A script travels on standard input as one line of ASCII, which the shell takes with its `read`
//! builtin. `read` never consumes past the newline, whereas dash and BusyBox read ahead when they
//! parse a script from a pipe. So whatever follows the line reaches the script intact.

use crate::LinkError;

/// Reads one line and runs it. It has no single quote, backslash, `!` or newline, so that it can
/// be single-quoted alike for every login shell, fish and tcsh included.
pub(crate) const RUN_LINE: &str = r#"IFS= read -r hopline && eval "$hopline""#;

/// Quotes bytes as one word of a POSIX shell.
pub fn quote(word: &[u8]) -> Vec<u8> {
    let mut quoted = Vec::with_capacity(word.len() + 2);
    quoted.push(b'\'');
    for &byte in word {
        match byte {
            b'\'' => quoted.extend_from_slice(br"'\''"),
            _ => quoted.push(byte),
        }
    }
    quoted.push(b'\'');
    quoted
}

/// The line that makes [`RUN_LINE`] run `script`.
pub(crate) fn line(script: &[u8]) -> Result<Vec<u8>, LinkError> {
    let mut line = br#"unset hopline; eval "$(printf %b '"#.to_vec();
    for &byte in script {
        match byte {
            0 => return Err(LinkError::NulInScript),
            b'\n' => line.extend_from_slice(br"\n"),
            b'\\' => line.extend_from_slice(br"\\"),
            b' '..=b'~' if byte != b'\'' => line.push(byte),
            _ => line.extend_from_slice(format!("\\0{byte:03o}").as_bytes()),
        }
    }
    line.extend_from_slice(b"')\"\n");
    Ok(line)
}

/// An embedded script without its comment lines and indentation, which need not travel.
pub fn stripped(source: &str) -> Vec<u8> {
    let lines = source.lines().map(str::trim_start);
    let code = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    code.flat_map(|line| line.bytes().chain([b'\n'])).collect()
}

/// Each word quoted, with spaces between.
pub(crate) fn words(words: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(&b' ')
}

/// An embedded script, given its arguments by `set`, so that no process shows them.
pub(crate) fn call(source: &str, arguments: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    [b"set -- ", &words(arguments)[..], b"\n", &stripped(source)].concat()
}

/// A name that nothing else has, for a folder or a mark.
pub(crate) fn unique_name() -> String {
    format!("hopline-{:016x}", rand::random::<u64>())
}
