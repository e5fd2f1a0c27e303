//! `hopline history`.

use clap::builder::NonEmptyStringValueParser;
use clap::{ArgGroup, Args, Subcommand, value_parser};
use hopline_terminal::history::Query;
use hopline_workspace::{Error, printable};
use jiff::tz::TimeZone;
use serde_json::json;

use super::help::examples;
use super::{Cli, note, print, print_json};
use crate::client::Received;
use crate::ops::history::{self as ops, Entry, MOST_ENTRIES};

/// List the commands that were entered in terminals, oldest first, or show one's output
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
#[command(after_help = examples(&[
    "hopline history --host app --failed",
    "hopline history show 41",
]))]
pub struct History {
    #[command(flatten)]
    filter: Filter,
    /// Only the newest N
    #[arg(short = 'n', long, value_name = "N", default_value_t = MOST_ENTRIES)]
    limit: usize,
    /// However many there are
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(Args)]
struct Filter {
    /// Only commands that contain this text, in any case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    search: Option<String>,
    /// Only those that ran on HOST, as USER@HOST, or on `local`
    #[arg(long)]
    host: Option<String>,
    /// Only those whose status was not 0
    #[arg(long)]
    failed: bool,
    /// Only those before this index
    #[arg(long, value_name = "INDEX")]
    before: Option<u64>,
}

impl From<Filter> for Query {
    fn from(Filter { search, host, failed, before }: Filter) -> Self {
        Self { search, host, failed, before, ..Self::default() }
    }
}

#[derive(Subcommand)]
enum Verb {
    /// Print a command's output as plain text, also while it runs
    #[command(after_help = examples(&["hopline history show 41 --offset 200 --limit 50"]))]
    Show {
        /// The number in the first column of `hopline history`
        index: u64,
        /// Start at this line, counted from 1
        #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
        offset: Option<u64>,
        /// Print at most this many lines
        #[arg(long, value_name = "N")]
        limit: Option<u64>,
        /// Print the last lines
        #[arg(long, value_name = "N", conflicts_with_all = ["offset", "limit"])]
        tail: Option<u64>,
        /// Print the exact bytes instead, escape sequences and all
        #[arg(long, conflicts_with_all = ["offset", "limit", "tail"])]
        raw: bool,
    },
    /// Erase commands and their output, whichever terminal they ran in
    #[command(group = ArgGroup::new("which").required(true).multiple(true)
        .args(["indexes", "all", "search", "host", "failed", "before"]))]
    #[command(after_help = examples(&[
        "hopline history forget 41 42",
        "hopline history forget --search PGPASSWORD",
    ]))]
    Forget {
        /// Numbers from the first column of `hopline history`
        #[arg(value_name = "INDEX", conflicts_with_all = ["Filter", "all"])]
        indexes: Vec<u64>,
        #[command(flatten)]
        filter: Filter,
        /// Erase the whole history
        #[arg(long, conflicts_with = "Filter")]
        all: bool,
    },
}

impl History {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        match self.verb {
            None => {
                list(cli, self.filter.into(), if self.all { usize::MAX } else { self.limit }).await
            }
            Some(Verb::Show { index, raw: true, .. }) => show_raw(cli, index).await,
            Some(Verb::Show { index, tail: Some(count), .. }) => {
                let first = cli.call(&ops::Show { index, offset: None, limit: Some(1) }).await?;
                let offset = Some(first.total_lines.saturating_sub(count) + 1);
                show(cli, ops::Show { index, offset, limit: Some(count) }).await
            }
            Some(Verb::Show { index, offset, limit, .. }) => {
                show(cli, ops::Show { index, offset, limit }).await
            }
            Some(Verb::Forget { indexes, filter, .. }) => {
                let forget = match indexes.is_empty() {
                    true => ops::Forget::Matching(filter.into()),
                    false => ops::Forget::Indexes(indexes),
                };
                let count = cli.call(&forget).await?.forgotten;
                cli.succeed(json!({"forgotten": count}), &format!("forgot {count}\n"))
            }
        }
    }
}

async fn list(cli: &Cli, mut query: Query, limit: usize) -> Result<u8, Error> {
    query.terminal = cli.terminal_was_picked.then(|| cli.terminal.clone());
    let mut entries = Vec::new();
    while entries.len() < limit {
        query.limit = Some(limit - entries.len());
        let page = cli.call(&ops::List(query.clone())).await?;
        let is_last = page.len() < MOST_ENTRIES;
        query.before = page.first().map(|oldest| oldest.index);
        entries.extend(page.into_iter().rev());
        if is_last {
            break;
        }
    }
    if entries.len() == MOST_ENTRIES && limit == MOST_ENTRIES {
        note(&format!("these are the newest {limit}; --all lists every one"));
    }
    entries.reverse();
    cli.show(&entries, |entries| {
        let zone = TimeZone::system();
        entries.iter().map(|entry| describe(entry, &zone)).collect()
    })
}

fn describe(entry: &Entry, zone: &TimeZone) -> String {
    let when = zone.to_datetime(entry.started_at).strftime("%F %T");
    let status = entry.exit_code.map_or("-".to_owned(), |status| status.to_string());
    let took = match entry.duration_ms {
        _ if entry.running => "running".to_owned(),
        Some(milliseconds) => format!("{:.1}s", milliseconds as f64 / 1000.0),
        None => "-".to_owned(),
    };
    let host = entry.route.last().map(|stop| printable(stop) + ":").unwrap_or_default();
    let (index, cwd, command) = (entry.index, printable(&entry.cwd), printable(&entry.command));
    format!("{index:>4}  {when}  {status:>3}  {took:>7}  {host}{cwd}  {command}\n")
}

async fn show(cli: &Cli, mut show: ops::Show) -> Result<u8, Error> {
    let mut page = cli.call(&show).await?;
    if cli.json {
        return print_json(&page).map(|()| 0);
    }
    // Lines that come after this moment are left for another call.
    let end = page.total_lines;
    loop {
        print(page.text.as_bytes())?;
        let printed = page.text.lines().count() as u64;
        show.limit = show.limit.map(|limit| limit.saturating_sub(printed));
        show.offset = page.next_offset.filter(|&next| next <= end && show.limit != Some(0));
        if show.offset.is_none() {
            break;
        }
        page = cli.call(&show).await?;
    }
    note_if_incomplete(&page.entry);
    Ok(0)
}

async fn show_raw(cli: &Cli, index: u64) -> Result<u8, Error> {
    if cli.json {
        return Err(Error::new(
            "usage",
            "--raw prints bytes, not JSON; leave out one or the other",
        ));
    }
    let mut exchange = cli.client().await?.start(&ops::Output { index }).await?;
    loop {
        match exchange.next().await? {
            Received::Data(_, bytes) => print(&bytes)?,
            Received::Event(_) => {}
            Received::Reply(entry) => {
                note_if_incomplete(&entry);
                return Ok(0);
            }
        }
    }
}

fn note_if_incomplete(entry: &Entry) {
    if !entry.output_complete {
        note(&format!("not all of the output of entry {} was kept", entry.index));
    }
}
