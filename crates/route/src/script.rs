//! The form in which a script travels to a waiting shell.
//!
//! A script travels on standard input as one line of ASCII, which the shell takes with its `read`
//! builtin. `read` never consumes past the newline, whereas dash and BusyBox read ahead when they
//! parse a script from a pipe. So whatever follows the line reaches the script intact.

use hopline_script::escaped;
pub use hopline_script::{quote, stripped};

use crate::LinkError;

/// Reads one line and runs it. It has no single quote, backslash, `!` or newline, so that it can
/// be single-quoted alike for every login shell, fish and tcsh included.
pub(crate) const RUN_LINE: &str = r#"IFS= read -r hopline && eval "$hopline""#;

/// The line that makes [`RUN_LINE`] run `script`.
pub(crate) fn line(script: &[u8]) -> Result<Vec<u8>, LinkError> {
    if script.contains(&0) {
        return Err(LinkError::NulInScript);
    }
    Ok([br#"unset hopline; eval "$(printf %b "#, &escaped(script)[..], b")\"\n"].concat())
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
