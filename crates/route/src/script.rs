//! The form in which a script travels to a waiting shell.
//!
//! A script travels on standard input as one line of ASCII, which the shell takes with its `read`
//! builtin. `read` never consumes past the newline, whereas dash and BusyBox read ahead when they
//! parse a script from a pipe. So whatever follows the line reaches the script intact.

use hopline_script::escaped;
pub use hopline_script::{call, quote, stripped, typed, words};

use crate::LinkError;

/// Reads one line and runs it. It has no single quote, backslash, `!` or newline, so that it can
/// be single-quoted alike for every login shell, fish and tcsh included.
pub(crate) const RUN_LINE: &str = r#"IFS= read -r hopline && eval "$hopline""#;

/// Shell text in two parts, which run one after the other.
///
/// TCP paces what follows a pause, so each kilobyte of a command costs it about a millisecond. A
/// link therefore gives `code` to the shell that it starts next, and a later script with the same
/// `code` sends only its `settings`.
#[derive(Clone, Default)]
pub struct Script {
    pub settings: Vec<u8>,
    pub code: Vec<u8>,
}

impl<T: AsRef<[u8]> + ?Sized> From<&T> for Script {
    fn from(text: &T) -> Self {
        Self { settings: text.as_ref().to_vec(), code: Vec::new() }
    }
}

impl Script {
    /// The line that runs this in a shell that has been taught `known`.
    pub(crate) fn line(&self, known: &[u8]) -> Result<Vec<u8>, LinkError> {
        let is_known = !known.is_empty() && known == self.code;
        let code = if is_known { br#"eval "$hopline_code""# } else { &self.code[..] };
        line(&[&self.settings, code].concat())
    }
}

/// The line that makes [`RUN_LINE`] run `script`.
pub(crate) fn line(script: &[u8]) -> Result<Vec<u8>, LinkError> {
    Ok([br#"unset hopline; eval ""#, &printed(script)?[..], b"\"\n"].concat())
}

/// What teaches a shell `code`, when put in front of a line.
pub(crate) fn lesson(code: &[u8]) -> Result<Vec<u8>, LinkError> {
    Ok(match code {
        [] => Vec::new(),
        _ => [b"hopline_code=", &printed(code)?[..], b"; "].concat(),
    })
}

/// A command substitution, in printable ASCII, that yields `text`.
fn printed(text: &[u8]) -> Result<Vec<u8>, LinkError> {
    if text.contains(&0) {
        return Err(LinkError::NulInScript);
    }
    Ok([b"$(printf %b ", &escaped(text)[..], b")"].concat())
}

/// A name that nothing else has, for a folder or a mark.
pub(crate) fn unique_name() -> String {
    format!("hopline-{:016x}", rand::random::<u64>())
}
