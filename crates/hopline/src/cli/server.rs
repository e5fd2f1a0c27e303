//! `hopline server`.

use std::path::PathBuf;

use clap::Subcommand;
use hopline_workspace::{Error, printable};
use serde_json::json;

use super::help::examples;
use super::{Cli, note};
use crate::client::Client;
use crate::ops::server::{Describe, Stop};
use crate::wire;

/// Start, stop or inspect the daemon
#[derive(Subcommand)]
#[command(after_help = examples(&["hopline server status", "hopline server stop"]))]
pub enum Verb {
    /// Start the daemon. Every other command does that when it needs to
    #[command(after_help = examples(&["hopline server start --json | jq -r .socket"]))]
    Start,
    /// Stop the daemon, and every terminal, hop and mount with it
    #[command(after_help = examples(&[
        "hopline server stop    # after an upgrade, once its terminals can be closed",
    ]))]
    Stop,
    /// Show whether the daemon is running. Exits 1 if not
    #[command(after_help = examples(&["hopline server status"]))]
    Status,
    #[command(hide = true)]
    Serve { run: PathBuf, data: PathBuf, config: PathBuf },
}

impl Verb {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        let client = match self {
            Self::Start => Some(cli.client().await?),
            _ => Client::running(&cli.home).await,
        };
        let stopped = json!({"running": false, "pid": null});
        match (self, client) {
            (Self::Stop, client) => {
                if let Some(client) = client {
                    // The only answer is the end of the connection.
                    _ = client.call(&Stop {}).await;
                }
                cli.succeed(stopped, "")
            }
            (_, None) => {
                cli.succeed(stopped, "stopped\n").map(|_| u8::from(!super::term::is_our_name()))
            }
            (_, Some(client)) => {
                let daemon = client.call(&Describe {}).await?;
                daemon.difference().inspect(|text| note(text));
                let mut answer = wire::to_json(&daemon)?;
                answer["running"] = true.into();
                let (pid, version, log) = (daemon.pid, daemon.version, printable(daemon.log));
                cli.succeed(answer, &format!("running: version {version}, pid {pid}, log {log}\n"))
            }
        }
    }
}

/// For the commands that a person reads. The rest spare themselves the extra call.
pub(super) async fn note_other_version(cli: &Cli) {
    if let Some(client) = Client::running(&cli.home).await
        && let Ok(daemon) = client.call(&Describe {}).await
        && let Some(text) = daemon.difference()
    {
        note(&text);
    }
}
