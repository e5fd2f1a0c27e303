//! `ls`, `stat`, `find` and `grep`.

use std::ffi::OsString;

use clap::Args;
use hopline_workspace::files::{Entry, Kind, Limits, Line, Query, Stop};
use hopline_workspace::{ByteString, Error};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{examples, print_lines, readable, subject, warn};
use crate::cli::{Cli, Pin, TIMED_OUT};
use crate::client::Received;
use crate::ops::Operation;
use crate::ops::files::{self as ops, Listed};
use crate::wire;

async fn collect<T: DeserializeOwned>(
    cli: &Cli,
    operation: &impl Operation<Reply = Listed>,
) -> Result<(Vec<T>, Listed), Error> {
    let mut exchange = cli.client().await?.start(operation).await?;
    let mut results = Vec::new();
    loop {
        match exchange.next().await? {
            Received::Event(page) => results.extend(wire::from_json::<Vec<T>>(page)?),
            Received::Data(..) => {}
            Received::Reply(listed) => return Ok((results, listed)),
        }
    }
}

/// Prints results, under `key` in JSON and otherwise a `line` each, and says what is missing.
fn show<T: Serialize>(
    cli: &Cli,
    key: &str,
    (results, listed): (Vec<T>, Listed),
    line: impl Fn(&T) -> Vec<u8>,
) -> Result<u8, Error> {
    #[derive(Serialize)]
    struct Answer<'a, T> {
        #[serde(flatten)]
        results: std::collections::BTreeMap<&'a str, Vec<T>>,
        #[serde(flatten)]
        listed: &'a Listed,
    }
    if cli.json {
        cli.succeed(Answer { results: [(key, results)].into(), listed: &listed }, "")?;
    } else {
        print_lines(results.iter().map(line))?;
        warn(&listed.warnings);
        warn(listed.stopped.map(|stop| match stop {
            Stop::Limit => "there is more than this; raise --limit to see it",
            Stop::Timeout => "the search ran out of time; narrow it, or raise --timeout",
        }));
    }
    Ok(if listed.stopped == Some(Stop::Timeout) { TIMED_OUT } else { 0 })
}

/// List a folder, hidden entries included
#[derive(Args)]
#[command(after_help = examples(&["hopline ls", "hopline ls -l /var/log"]))]
pub struct Ls {
    /// The folder to list
    #[arg(default_value = ".")]
    path: OsString,
    /// Show mode, owner, size, time (UTC) and where a link leads
    #[arg(short, long)]
    long: bool,
    /// Changes nothing, and is here for the habit of `ls -la`
    #[arg(short, hide = true)]
    all: bool,
    /// List at most this many entries, the first by name
    #[arg(long, value_name = "N", default_value_t = 500_000)]
    limit: usize,
    #[command(flatten)]
    pin: Pin,
}

impl Ls {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        let list = ops::List { subject: subject(cli, &self.pin, self.path), limit: self.limit };
        let found = collect::<Entry>(cli, &list).await?;
        let widest = |width: fn(&Entry) -> usize| found.0.iter().map(width).max().unwrap_or(0);
        let (users, groups) =
            (widest(|it| it.user.len()).min(32), widest(|it| it.group.len()).min(32));
        let sizes = widest(|it| it.size.to_string().len());
        show(cli, "entries", found, |entry| {
            let slash: &[u8] = if entry.kind == Kind::Directory { b"/" } else { b"" };
            if !self.long {
                return [&entry.name, slash].concat();
            }
            let Entry { user, group, size, .. } = entry;
            let (mode, time) = (entry.symbolic_mode(), entry.modified.strftime("%F %R"));
            let facts = format!("{mode} {user:users$} {group:groups$} {size:sizes$} {time} ");
            let target = entry.target.as_ref().map(|target| [b" -> ", &target[..]].concat());
            [facts.as_bytes(), &entry.name, slash, &target.unwrap_or_default()].concat()
        })
    }
}

/// Describe a path: its type, size, mode, owner, time and version
#[derive(Args)]
#[command(after_help = examples(&["hopline stat /etc/hosts", "hopline stat -L --json current"]))]
pub struct Stat {
    /// The file, folder or link to describe
    path: OsString,
    /// Describe what a symbolic link leads to
    #[arg(short = 'L', long)]
    follow: bool,
    #[command(flatten)]
    pin: Pin,
}

impl Stat {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        let stat = ops::Stat { subject: subject(cli, &self.pin, self.path), follow: self.follow };
        let status = cli.call(&stat).await?;
        if cli.json {
            return cli.succeed(status, "");
        }
        let entry = &status.entry;
        let Entry { user, uid, group, gid, .. } = entry;
        let text = |text: String| Some(text.into_bytes());
        let rows = [
            ("path", Some(status.path.to_vec())),
            ("type", wire::to_json(&entry.kind)?.as_str().map(Vec::from)),
            ("target", entry.target.as_ref().map(|target| target.to_vec())),
            ("size", text(entry.size.to_string())),
            ("mode", text(format!("{:04o} {}", entry.mode, entry.symbolic_mode()))),
            ("owner", text(format!("{user} ({uid}), group {group} ({gid})"))),
            ("links", text(entry.links.to_string())),
            ("modified", text(entry.modified.to_string())),
            ("version", status.version.map(|version| version.0.into())),
        ];
        let row = |(label, value): (_, Option<Vec<u8>>)| {
            Some([format!("{label:10}").into(), value?].concat())
        };
        print_lines(rows.into_iter().filter_map(row))
    }
}

#[derive(Args)]
struct Scope {
    /// Where to search
    #[arg(default_value = ".")]
    path: OsString,
    /// Stop at this many results
    #[arg(long, value_name = "N", default_value_t = 1000)]
    limit: usize,
    /// Stop after this long, with status 124
    #[arg(long, value_name = "SECS", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
    #[command(flatten)]
    pin: Pin,
}

impl Scope {
    fn into_parts(self, cli: &Cli) -> (ops::Subject, Limits) {
        (
            subject(cli, &self.pin, self.path),
            Limits { limit: self.limit, timeout_secs: self.timeout },
        )
    }
}

/// Find files by name, on the host, respecting .gitignore
#[derive(Args)]
#[command(after_help = examples(&["hopline find '*.conf' /etc", "hopline find 'src/**/*.{c,h}'"]))]
pub struct Find {
    /// Without a slash it matches a name at any depth; with one, a path from PATH
    glob: String,
    #[command(flatten)]
    scope: Scope,
}

impl Find {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        let (subject, limits) = self.scope.into_parts(cli);
        let found =
            collect::<ByteString>(cli, &ops::Find { subject, glob: self.glob, limits }).await?;
        show(cli, "paths", found, |path| path.to_vec())
    }
}

/// Search the content of files, on the host, respecting .gitignore
///
/// Exits with 1 if nothing matches, except under --json.
#[derive(Args)]
#[command(after_help = examples(&[
    "hopline grep 'listen\\s+80' /etc/nginx",
    "hopline grep -i -C2 -g '*.py' timeout",
    "hopline grep -F -- '--force' deploy.sh",
]))]
pub struct Grep {
    /// A regular expression, in ripgrep's syntax on every host
    pattern: String,
    /// Match upper and lower case alike
    #[arg(short, long)]
    ignore_case: bool,
    /// Take the pattern as plain text
    #[arg(short = 'F', long)]
    fixed_strings: bool,
    /// Show this many lines around each match
    #[arg(short = 'C', long, value_name = "LINES", default_value_t = 0)]
    context: usize,
    /// Search only files that match; with a leading !, leave them out
    #[arg(short, long)]
    glob: Vec<String>,
    /// Change nothing, and are here for the habit of `grep -rnE`
    #[arg(short = 'r', short_aliases = ['n', 'E'], hide = true, action = clap::ArgAction::Count)]
    habits: u8,
    #[command(flatten)]
    scope: Scope,
}

impl Grep {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        let Self { pattern, ignore_case, fixed_strings: literal, context, glob: globs, .. } = self;
        let query = Query { pattern, literal, ignore_case, globs, context };
        let (subject, limits) = self.scope.into_parts(cli);
        let (mut lines, listed) =
            collect::<Line>(cli, &ops::Grep { subject, query, limits }).await?;
        let nothing = lines.is_empty() && listed.stopped.is_none() && !cli.json;
        if cli.json {
            lines.iter_mut().for_each(|line| line.text = readable(&line.text));
        }
        let status = show(cli, "matches", (lines, listed), |line| {
            let mark = if line.context { '-' } else { ':' };
            let (number, more) =
                (format!("{mark}{}{mark}", line.number), if line.clipped { " […]" } else { "" });
            [&line.path, number.as_bytes(), &line.text, more.as_bytes()].concat()
        })?;
        Ok(if nothing { 1 } else { status })
    }
}
