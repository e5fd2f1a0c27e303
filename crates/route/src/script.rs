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
/// link therefore teaches `code` to the shell that it starts next, and a later script with the same
/// `code` sends only its `settings`.
#[derive(Clone, Default)]
pub struct Script {
    pub settings: Vec<u8>,
    pub code: Code,
}

/// The part of a [`Script`] that seldom changes. It may be empty.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Code {
    /// Runs before the script, or as soon as it is taught. That shell may yet be given another
    /// script, so this only sets variables named `hopline_*`.
    pub groundwork: Vec<u8>,
    pub text: Vec<u8>,
}

impl<T: AsRef<[u8]> + ?Sized> From<&T> for Script {
    fn from(text: &T) -> Self {
        Self { settings: text.as_ref().to_vec(), code: Code::default() }
    }
}

impl Script {
    /// Refuses what no shell can be given.
    pub(crate) fn check(&self) -> Result<(), LinkError> {
        let Self { settings, code: Code { groundwork, text } } = self;
        [settings, groundwork, text].into_iter().try_for_each(|part| check(part))
    }

    /// The line that runs this in a shell that has been taught `known`.
    pub(crate) fn line(&self, known: &Code) -> Result<Vec<u8>, LinkError> {
        let Self { settings, code } = self;
        line(&match !code.is_empty() && code == known {
            true => [settings, &br#"eval "$hopline_code""#[..]].concat(),
            false => [&code.groundwork[..], settings, &code.text].concat(),
        })
    }
}

impl Code {
    pub(crate) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// What teaches this to a shell, when put in front of a line.
    pub(crate) fn lesson(&self) -> Result<Vec<u8>, LinkError> {
        if self.is_empty() {
            return Ok(Vec::new());
        }
        let (groundwork, text) = (printed(&self.groundwork)?, printed(&self.text)?);
        Ok([b"eval \"", &groundwork[..], b"\"; hopline_code=", &text, b"; "].concat())
    }
}

/// The line that makes [`RUN_LINE`] run `script`.
pub(crate) fn line(script: &[u8]) -> Result<Vec<u8>, LinkError> {
    Ok([br#"unset hopline; eval ""#, &printed(script)?[..], b"\"\n"].concat())
}

/// A command substitution, in printable ASCII, that yields `text`.
fn printed(text: &[u8]) -> Result<Vec<u8>, LinkError> {
    check(text)?;
    Ok([b"$(printf %b ", &escaped(text)[..], b")"].concat())
}

fn check(text: &[u8]) -> Result<(), LinkError> {
    if text.contains(&0) { Err(LinkError::NulInScript) } else { Ok(()) }
}

/// A name that nothing else has, for a folder or a mark.
pub(crate) fn unique_name() -> String {
    format!("hopline-{:016x}", rand::random::<u64>())
}
