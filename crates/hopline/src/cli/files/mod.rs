//! The verbs of the file tools.
//!
//! Names and lines from a host reach a terminal only spelled out, and a pipe only as they are.

mod content;
mod listing;
mod slips;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};

use bstr::ByteSlice;
use clap::Subcommand;
use hopline_workspace::{ByteString, Error, printable};

use super::{Cli, Pin, console, help, print};
use crate::ops::files::Subject;

const PATHS: &str = "A path is in the Active Workspace, a quoted '~' too; file:///PATH is local.";

#[derive(Subcommand)]
pub enum Verb {
    #[command(alias = "cat")]
    Read(content::Read),
    Write(content::Write),
    Edit(content::Edit),
    Ls(listing::Ls),
    Stat(listing::Stat),
    Find(listing::Find),
    Grep(listing::Grep),
    Cp(content::Cp),
}

impl Verb {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        match self {
            Self::Read(verb) => verb.run(cli).await,
            Self::Write(verb) => verb.run(cli).await,
            Self::Edit(verb) => verb.run(cli).await,
            Self::Ls(verb) => verb.run(cli).await,
            Self::Stat(verb) => verb.run(cli).await,
            Self::Find(verb) => verb.run(cli).await,
            Self::Grep(verb) => verb.run(cli).await,
            Self::Cp(verb) => verb.run(cli).await,
        }
    }
}

fn examples(lines: &[&str]) -> String {
    format!("{PATHS}\n\n{}", help::examples(lines))
}

fn subject(cli: &Cli, pin: &Pin, path: OsString) -> Subject {
    Subject { target: cli.target(pin), path: path.into(), umask: console::umask() }
}

/// Text that is there to be read stays a string in JSON, even if it is not UTF-8.
fn readable(text: &[u8]) -> ByteString {
    text.to_str_lossy().into_owned().into_bytes().into()
}

/// Prints lines that hold a host's text, each with a line break.
pub(super) fn print_lines(lines: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<u8, Error> {
    let terminal = io::stdout().is_terminal();
    let mut text = Vec::new();
    for line in lines {
        match line.as_ref() {
            line if terminal => text.extend(printable(line).into_bytes()),
            line => text.extend_from_slice(line),
        }
        text.push(b'\n');
    }
    print(&text).map(|()| 0)
}

fn warn(warnings: impl IntoIterator<Item = impl AsRef<[u8]>>) {
    for warning in warnings {
        _ = writeln!(io::stderr(), "hopline: {}", printable(warning));
    }
}
