//! The `job` verbs.

use clap::{Args, Subcommand};
use hopline_workspace::job::{Job, JobId, State};
use hopline_workspace::{ByteString, Error, printable};
use serde::Serialize;

use super::help::examples;
use super::script::Script;
use super::tail::Tail;
use super::{Cli, Pin, TIMED_OUT, milliseconds, note, print, print_json};
use crate::client::Received;
use crate::ops::job as ops;
use crate::wire;

/// How many characters of a job's name or script a list shows.
const LABEL_LEN: usize = 60;

/// Run scripts in the background, where they outlive this command, the daemon and the link
#[derive(Subcommand)]
#[command(after_help = examples(&[
    "hopline job start 'make world'",
    "hopline job logs -f 3fa9c1d2",
]))]
pub enum Verb {
    /// Start a script in the Active Workspace, as `exec` would, and print its id
    #[command(after_help = examples(&[
        "hopline job start 'make world'",
        "hopline job start --name backup - <backup.sh",
    ]))]
    Start {
        #[command(flatten)]
        script: Script,
        /// What to call it in lists; unlike the script, this is kept on the host
        #[arg(long, value_name = "TEXT")]
        name: Option<String>,
        #[command(flatten)]
        pin: Pin,
    },
    /// List this user's jobs on this host, and unfinished ones elsewhere
    #[command(after_help = examples(&["hopline job list"]), alias = "ls")]
    List(Pin),
    Logs(Logs),
    /// Wait for a job to end, and exit with its status
    #[command(after_help = examples(&["hopline job wait 3fa9c1d2 --timeout 600"]))]
    Wait {
        #[command(flatten)]
        job: Which,
        /// Give up after this long with status 124, and leave the job running
        #[arg(long, value_name = "SECS", value_parser = milliseconds)]
        timeout: Option<u32>,
    },
    /// End all of a job's processes: TERM, then KILL
    #[command(after_help = examples(&["hopline job kill 3fa9c1d2"]))]
    Kill(Which),
    /// Delete the log and status of a job that is over
    #[command(after_help = examples(&["hopline job remove 3fa9c1d2"]))]
    Remove(Which),
    /// Print a line for each unfinished job, then one whenever a job ends, until interrupted
    #[command(after_help = examples(&["hopline job watch --json"]))]
    Watch,
}

#[derive(Args)]
pub struct Which {
    /// As printed by `job start` or `job list`
    id: JobId,
    #[command(flatten)]
    pin: Pin,
}

impl Which {
    fn in_workspace(&self, cli: &Cli) -> ops::Which {
        ops::Which { target: cli.target(&self.pin), id: self.id }
    }
}

impl Verb {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        match self {
            Self::Start { script, name, pin } => {
                let start = ops::Start { target: cli.target(&pin), script: script.read()?, name };
                cli.show(&cli.call(&start).await?, |job| format!("{}\n", job.status.id))
            }
            Self::List(pin) => cli
                .show(&cli.call(&ops::List { target: cli.target(&pin) }).await?, |jobs| {
                    table(jobs)
                }),
            Self::Logs(logs) => logs.run(cli).await,
            Self::Wait { job, timeout } => {
                let timeout_ms = timeout.map(u64::from);
                wait(cli, ops::Wait { job: job.in_workspace(cli), timeout_ms }).await
            }
            Self::Kill(job) => {
                cli.show(&cli.call(&ops::Kill(job.in_workspace(cli))).await?, summary)
            }
            Self::Remove(job) => {
                cli.show(&cli.call(&ops::Remove(job.in_workspace(cli))).await?, |_| String::new())
            }
            Self::Watch => {
                let mut exchange = cli.client().await?.start(&ops::Watch {}).await?;
                while let Received::Event(job) = exchange.next().await? {
                    cli.show(&wire::from_json(job)?, summary)?;
                }
                Ok(0)
            }
        }
    }
}

async fn wait(cli: &Cli, wait: ops::Wait) -> Result<u8, Error> {
    let job = cli.call(&wait).await?;
    let id = job.status.id;
    if job.status.state == State::Lost {
        let message = format!(
            "job {id} is lost: its host ended it and left no status, as at a reboot or a logout; \
             see `hopline job logs {id}`"
        );
        return Err(Error::new("job_lost", message));
    }
    if cli.json {
        print_json(&job)?;
    } else if job.status.state != State::Exited {
        note(&format!("job {id} is {}", state(&job)));
    }
    Ok(job.status.exit_code.unwrap_or(TIMED_OUT))
}

/// Print a job's stdout and stderr, merged
#[derive(Args)]
#[command(after_help = examples(&[
    "hopline job logs -f 3fa9c1d2",
    "hopline job logs --tail 2000 3fa9c1d2",
]))]
pub struct Logs {
    #[command(flatten)]
    job: Which,
    /// Go on until the job ends
    #[arg(short, long)]
    follow: bool,
    /// Start at this byte of its output, counted from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: u64,
    /// Start this many bytes before the end
    #[arg(long, value_name = "N", conflicts_with = "offset")]
    tail: Option<u64>,
    /// Print at most this many bytes
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    logged: ops::Logged,
    output: ByteString,
    dropped: u64,
}

impl Logs {
    async fn run(self, cli: &Cli) -> Result<u8, Error> {
        let Self { job, follow, offset, tail, limit } = self;
        let logs = ops::Logs { job: job.in_workspace(cli), offset, tail, limit, follow };
        let mut exchange = cli.client().await?.start(&logs).await?;
        let mut output = Tail::default();
        loop {
            match exchange.next().await? {
                Received::Data(_, bytes) if cli.json => output.push(&bytes),
                Received::Data(_, bytes) => print(&bytes)?,
                Received::Event(gap) => {
                    let ops::Gap { dropped } = wire::from_json(gap)?;
                    output.dropped = output.dropped.saturating_add(dropped);
                    if !cli.json {
                        note(&format!("the log is capped, and {dropped} bytes are gone here"));
                    }
                }
                Received::Reply(logged) if cli.json => {
                    let dropped = output.dropped;
                    return print_json(&Report { logged, output: output.into(), dropped })
                        .map(|()| 0);
                }
                Received::Reply(_) => return Ok(0),
            }
        }
    }
}

fn state(Job { status, .. }: &Job) -> String {
    match (&status.signal, status.exit_code) {
        (Some(signal), _) => format!("{} (SIG{signal})", status.state),
        (None, Some(code)) => format!("{} ({code})", status.state),
        (None, None) => status.state.to_string(),
    }
}

fn label(job: &Job) -> String {
    let text = job.status.details.name.as_ref().or(job.command.as_ref());
    let text = printable(text.map_or("", |text| text.trim()));
    match text.char_indices().nth(LABEL_LEN) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

fn summary(job: &Job) -> String {
    let line = format!("{}  {}  {}  {}", job.status.id, state(job), job.place(), label(job));
    format!("{}\n", line.trim_end())
}

fn table(jobs: &[Job]) -> String {
    let zone = jiff::tz::TimeZone::system();
    let row = |job: &Job| {
        let started = zone.to_datetime(job.status.started_at).strftime("%F %T").to_string();
        [job.status.id.to_string(), state(job), started, job.place(), label(job)]
    };
    let heading = ["ID", "STATE", "STARTED", "WHERE", "JOB"].map(str::to_owned);
    let rows: Vec<_> =
        jobs.first().map(|_| heading).into_iter().chain(jobs.iter().map(row)).collect();
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; 5] = std::array::from_fn(width);
    let line = |row: &[String; 5]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}
