//! Supervising agents from the command line: `risk`, `approve`, `hand-back` and `audit`.

use std::ffi::OsString;

use clap::Subcommand;
use hopline_agent::audit::Record;
use hopline_workspace::{Error, printable};

use super::help::examples;
use super::{Cli, approve};
use crate::ops::agent::{Assess, Audit, HandBack};

#[derive(Subcommand)]
pub enum Verb {
    /// Print whether a script is read-only, a change or destructive, then why
    #[command(after_help = examples(&["hopline risk 'sudo find /var/log -mtime +30 -delete'"]))]
    Risk {
        /// The whole script, as one argument
        script: OsString,
    },
    /// Wait for agents' steps that need approval, and put each to you
    #[command(after_help = examples(&["hopline approve    # in a window beside your agent"]))]
    Approve,
    /// Let an agent type into the terminal again, after you have typed there
    #[command(after_help = examples(&["hopline -t live-3fa9c1 hand-back"]))]
    HandBack,
    /// Show what agents did: where, as whom, who approved, and the result
    #[command(after_help = examples(&["hopline audit", "hopline audit --limit 1000 --json"]))]
    Audit {
        /// How many of the latest actions to show
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
}

impl Verb {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        match self {
            Self::Risk { script } => {
                let verdict = cli.call(&Assess { script: script.into() }).await?;
                cli.show(&verdict, |verdict| format!("{}\n{}\n", verdict.risk, verdict.reason))
            }
            Self::HandBack => {
                cli.call(&HandBack { id: cli.terminal.clone() }).await?;
                cli.succeed((), "")
            }
            Self::Approve => approve::run(cli).await,
            Self::Audit { limit } => cli.show(&cli.call(&Audit { limit }).await?, |records| {
                records.iter().map(row).collect()
            }),
        }
    }
}

fn row(record: &Record) -> String {
    let Record { at, agent, uri, tool, action, .. } = record;
    let at = jiff::tz::TimeZone::system().to_datetime(*at).strftime("%F %T");
    let by =
        record.approved_by.as_deref().map(|by| format!(", cleared by {by}")).unwrap_or_default();
    let result = record.result.as_deref().unwrap_or("no result");
    printable(format!("{at}  {agent}  {uri}  {tool}: {action}  ({result}{by})")) + "\n"
}
