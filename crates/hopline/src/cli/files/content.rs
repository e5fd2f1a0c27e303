//! `read`, `write`, `edit` and `cp`.

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use bstr::ByteSlice;
use clap::Args;
use hopline_workspace::Error;
use hopline_workspace::files::{Progress, Range, Replacement, Version};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Deserialize;
use serde_json::json;

use super::{examples, print_lines, readable, slips, subject, warn};
use crate::cli::{Cli, Pin, console, note, print};
use crate::client::Received;
use crate::ops::files as ops;
use crate::wire;

/// The most that `read --json` holds in memory.
const JSON_LIMIT: usize = 64 << 20;

/// Print a file, or a range of it
#[derive(Args)]
#[command(after_help = examples(&[
    "hopline read /etc/hosts",
    "hopline read app.log --offset 200 --limit 50",
    "hopline read app.log --tail 100",
]))]
pub struct Read {
    /// The file to print
    path: OsString,
    /// Start at this line, from 1
    #[arg(long, value_name = "LINE", value_parser = clap::value_parser!(u64).range(1..))]
    offset: Option<u64>,
    /// Print at most this many lines
    #[arg(long, value_name = "LINES")]
    limit: Option<u64>,
    /// Print the last lines
    #[arg(long, value_name = "LINES", conflicts_with_all = ["offset", "limit"])]
    tail: Option<u64>,
    /// Start at this byte, from 0
    #[arg(long, value_name = "BYTE", conflicts_with_all = ["offset", "limit", "tail"])]
    byte_offset: Option<u64>,
    /// Print at most this many bytes
    #[arg(long, conflicts_with_all = ["offset", "limit", "tail"])]
    bytes: Option<u64>,
    #[command(flatten)]
    pin: Pin,
}

impl Read {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        let range = match (self.tail, self.offset, self.limit) {
            (Some(count), ..) => Range::LastLines(count),
            (_, None, None) => {
                Range::Bytes { skip: self.byte_offset.unwrap_or(0), count: self.bytes }
            }
            (_, offset, count) => Range::Lines { skip: offset.map_or(0, |line| line - 1), count },
        };
        let subject = subject(cli, &self.pin, self.path);
        let read = ops::Read { subject, range: Some(range), versioned: cli.json };
        let mut exchange = cli.client().await?.start(&read).await?;
        let mut content = Vec::new();
        let file = loop {
            match exchange.next().await? {
                Received::Data(_, bytes) if !cli.json => print(&bytes)?,
                Received::Data(_, bytes) => content.extend_from_slice(&bytes),
                Received::Event(_) => {}
                Received::Reply(_) if !cli.json => return Ok(0),
                Received::Reply(file) => break file,
            }
            if content.len() > JSON_LIMIT {
                let message = "over 64 MiB is too much for JSON; read a range, or drop --json";
                return Err(Error::new("too_large", message));
            }
        };
        let (encoding, content) = match String::from_utf8(content) {
            Ok(text) => ("utf-8", text),
            Err(other) => ("base64", data_encoding::BASE64.encode(other.as_bytes())),
        };
        cli.succeed(json!({
            "content": content, "encoding": encoding, "size": file.size, "version": file.version,
        }), "")
    }
}

#[derive(Args)]
struct Held {
    /// Refuse unless the file still has this version, from `stat` or `read --json`
    #[arg(long, value_name = "VERSION")]
    if_version: Option<String>,
}

/// Replace a file's content with standard input: all of it or, on any failure, none
///
/// The file keeps its owner, mode, ACL and links. Missing folders are made.
#[derive(Args)]
#[command(after_help = examples(&["hopline write /etc/motd < motd", "date | hopline write '~/notes/today'"]))]
pub struct Write {
    /// The file to make or replace
    path: OsString,
    #[command(flatten)]
    held: Held,
    #[command(flatten)]
    pin: Pin,
}

impl Write {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        slips::check_target(cli, &self.pin, &self.path).await?;
        let subject = subject(cli, &self.pin, self.path);
        let write = ops::Write {
            subject,
            if_version: self.held.if_version.map(Version),
            versioned: cli.json,
        };
        if io::stdin().is_terminal() {
            note("type the content; Ctrl+D writes it, and Ctrl+C leaves the file as it is");
        }
        let mut exchange = cli.client().await?.start(&write).await?;
        let sender = exchange.sender();
        let sending = async {
            let mut input = console::input();
            while let Some(chunk) = input.recv().await {
                let chunk = chunk.map_err(|error| {
                    Error::new(
                        Error::IO,
                        format!("cannot read the input, so nothing is written: {error}"),
                    )
                })?;
                if !sender.data(chunk).await {
                    return Ok(());
                }
            }
            sender.end().await;
            Ok(())
        };
        let written = tokio::select! {
            Err(error) = sending => return Err(error),
            written = exchange.finish() => written?,
        };
        cli.succeed(written, "")
    }
}

/// Make exact replacements in a file, all or none, and print the diff
///
/// Each old text must be in the file exactly once. Without --old, the edits are read from standard
/// input as JSON: [{"oldText": "…", "newText": "…"}, …].
#[derive(Args)]
#[command(after_help = examples(&[
    "hopline edit nginx.conf --old 'listen 80;' --new 'listen 8080;'",
    "hopline edit app.toml < edits.json",
]))]
pub struct Edit {
    /// The file to change
    path: OsString,
    /// A text to replace; repeat it for more edits
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    old: Vec<OsString>,
    /// What replaces it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    new: Vec<OsString>,
    #[command(flatten)]
    held: Held,
    #[command(flatten)]
    pin: Pin,
}

impl Edit {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        let edits = if self.old.len() != self.new.len() {
            return Err(Error::new("usage", "give one --new for each --old; it may be ''"));
        } else if self.old.is_empty() {
            edits_from_input()?
        } else {
            let pairs = self.old.into_iter().zip(self.new);
            pairs.map(|(old, new)| Replacement { old: old.into(), new: new.into() }).collect()
        };
        let subject = subject(cli, &self.pin, self.path);
        let if_version = self.held.if_version.map(Version);
        let mut edited = cli.call(&ops::Edit { subject, edits, if_version }).await?;
        if cli.json {
            edited.diff = readable(&edited.diff);
            return cli.succeed(edited, "");
        }
        // The CR of a CRLF file is part of a patch, and only noise to a person.
        if io::stdout().is_terminal() {
            print_lines(edited.diff.lines())
        } else {
            print(&edited.diff).map(|()| 0)
        }
    }
}

fn edits_from_input() -> Result<Vec<Replacement>, Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = r#"they must be [{"oldText": "…", "newText": "…"}, …]"#)]
    enum Edits {
        List(Vec<Replacement>),
        Wrapped { edits: Vec<Replacement> },
        One(Replacement),
    }
    if io::stdin().is_terminal() {
        return Err(Error::new(
            "usage",
            "give --old and --new, or the edits as JSON on standard input",
        ));
    }
    let invalid = |error: &dyn std::error::Error| {
        Error::new("invalid_edit", format!("cannot read the edits from standard input: {error}"))
    };
    let text = io::read_to_string(io::stdin()).map_err(|error| invalid(&error))?;
    match serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| invalid(&error))?
    {
        Edits::List(edits) | Edits::Wrapped { edits } => Ok(edits),
        Edits::One(edit) => Ok(vec![edit]),
    }
}

/// Copy a file or a tree; either side may be local
///
/// If TO is a folder, or ends in a slash, the copy goes into it. FROM/. means a folder's content.
#[derive(Args)]
#[command(after_help = examples(&[
    "hopline cp file://$PWD/app.tar /tmp",
    "hopline cp -r /var/log/app file://$PWD/logs/",
]))]
pub struct Cp {
    /// What to copy
    from: OsString,
    /// The name of the copy, or a folder to put it in
    to: OsString,
    /// Copy a folder and all that is in it
    #[arg(short, short_alias = 'R', long)]
    recursive: bool,
    #[command(flatten)]
    pin: Pin,
}

impl Cp {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        slips::check_target(cli, &self.pin, &self.to).await?;
        let subject = subject(cli, &self.pin, self.from);
        let copy = ops::Cp { subject, to: self.to.into(), recursive: self.recursive };
        let mut exchange = cli.client().await?.start(&copy).await?;
        // It draws only on a terminal, and clears itself when dropped.
        let template = "{wide_bar} {bytes}/{total_bytes}  {bytes_per_sec}  {eta} left";
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::no_length().with_style(style);
        let copied = loop {
            match exchange.next().await? {
                Received::Event(event) => {
                    let Progress { bytes, total } = wire::from_json(event)?;
                    bar.set_length(total.max(bytes));
                    bar.set_position(bytes);
                }
                Received::Data(..) => {}
                Received::Reply(copied) => break copied,
            }
        };
        bar.finish_and_clear();
        if cli.json {
            return cli.succeed(copied, "");
        }
        warn(copied.warnings);
        Ok(0)
    }
}
