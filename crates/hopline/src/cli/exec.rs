//! The `exec` verb, and what `job` shares with it.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;

use bstr::ByteSlice;
use clap::Args;
use hopline_workspace::job::MAX_SCRIPT_LEN;
use hopline_workspace::{ByteString, Error};
use serde::Serialize;

use super::help::examples;
use super::{Cli, Pin, TIMED_OUT, milliseconds, note, print, print_json};
use crate::client::Received;
use crate::ops::job as ops;
use crate::wire::Stream;

/// How much of each stream a JSON result holds.
const KEPT_LEN: usize = 16 << 20;

/// Run a script in the Active Workspace, print its stdout and stderr and exit with its status
///
/// It runs under bash, in the terminal's directory and with its exported variables, but apart from
/// its shell: with no terminal, no input and no entry in history.
#[derive(Args)]
#[command(after_help = examples(&[
    "hopline exec 'df -h .'",
    "hopline exec --timeout 60 - <check.sh",
]))]
pub struct Exec {
    #[command(flatten)]
    script: Script,
    /// End all of its processes after this long, and exit with status 124
    #[arg(long, value_name = "SECS", value_parser = time_limit)]
    timeout: Option<u32>,
    #[command(flatten)]
    pin: Pin,
}

#[derive(Serialize)]
struct Report {
    ok: bool,
    #[serde(flatten)]
    ran: ops::Ran,
    stdout: ByteString,
    stderr: ByteString,
    dropped: u64,
}

impl Exec {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        let exec = ops::Exec {
            target: cli.target(&self.pin),
            script: self.script.read()?,
            timeout_ms: self.timeout.map(u64::from),
        };
        let mut exchange = cli.client().await?.start(&exec).await?;
        let (mut stdout, mut stderr) = (Tail::default(), Tail::default());
        let ran = loop {
            match exchange.next().await? {
                Received::Data(Stream::Stderr, bytes) if cli.json => stderr.push(&bytes),
                Received::Data(_, bytes) if cli.json => stdout.push(&bytes),
                Received::Data(Stream::Stderr, bytes) => io::stderr().write_all(&bytes)?,
                Received::Data(_, bytes) => print(&bytes)?,
                Received::Event(_) => {}
                Received::Reply(ran) => break ran,
            }
        };
        let status = ran.exit_code.unwrap_or(TIMED_OUT);
        if cli.json {
            let (ok, dropped) = (!ran.timed_out, stdout.dropped + stderr.dropped);
            print_json(&Report { ok, ran, stdout: stdout.into(), stderr: stderr.into(), dropped })?;
        } else if let Some(text) = ran.note {
            note(&text);
        }
        Ok(status)
    }
}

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

/// The end of a stream that may have none.
#[derive(Default)]
pub struct Tail {
    bytes: VecDeque<u8>,
    pub dropped: u64,
}

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        self.dropped += self.bytes.drain(..self.bytes.len().saturating_sub(KEPT_LEN)).len() as u64;
    }
}

impl From<Tail> for ByteString {
    fn from(tail: Tail) -> Self {
        Self(tail.bytes.into())
    }
}

/// Zero means no limit to some programs and no time to others, so it is not guessed at.
fn time_limit(seconds: &str) -> Result<u32, &'static str> {
    match milliseconds(seconds)? {
        0 => Err("give more than zero seconds, or leave it out for no limit"),
        limit => Ok(limit),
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
