//! The script of `exec` and `job start`: an argument, or standard input.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;

use bstr::ByteSlice;
use clap::Args;
use hopline_workspace::job::MAX_SCRIPT_LEN;
use hopline_workspace::{ByteString, Error};

#[derive(Args)]
pub struct Script {
    /// The whole script, as one argument; `-` reads it from standard input
    script: OsString,
}

impl Script {
    pub fn read(self) -> Result<ByteString, Error> {
        if self.script != "-" {
            return Ok(self.script.into_vec().into());
        }
        let mut file = Vec::new();
        // Enough for the daemon to see that a script is too long, even with its CRs gone.
        io::stdin().take(2 * MAX_SCRIPT_LEN as u64 + 8).read_to_end(&mut file)?;
        Ok(as_unix_text(&file).into())
    }
}

/// Undoes what a Windows editor does to a file. A stray CR in a Unix file is meant, and stays.
fn as_unix_text(file: &[u8]) -> Vec<u8> {
    let text = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    match text.find_iter("\n").count() == text.find_iter("\r\n").count() {
        true => text.replace("\r\n", "\n"),
        false => text.to_vec(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_saved_on_windows_reads_like_a_clean_one() {
        assert_eq!(as_unix_text(b"\xef\xbb\xbfcd /\r\nls\r\n"), b"cd /\nls\n");
        assert_eq!(as_unix_text(b"cat <<E\nGET /\r\nE\n"), b"cat <<E\nGET /\r\nE\n");
    }
}
