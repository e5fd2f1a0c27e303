//! The `exec` verb.

use std::io::{self, Write};

use clap::Args;
use hopline_workspace::{ByteString, Error};
use serde::Serialize;

use super::help::examples;
use super::script::Script;
use super::tail::Tail;
use super::{Cli, Pin, TIMED_OUT, milliseconds, note, print, print_json};
use crate::client::Received;
use crate::ops::job as ops;
use crate::wire::Stream;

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

/// Zero means no limit to some programs and no time to others, so it is not guessed at.
fn time_limit(seconds: &str) -> Result<u32, &'static str> {
    match milliseconds(seconds)? {
        0 => Err("give more than zero seconds, or leave it out for no limit"),
        limit => Ok(limit),
    }
}
