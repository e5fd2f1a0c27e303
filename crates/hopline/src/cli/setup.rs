//! The verbs for setting Hopline up: `doctor`, `completions` and `man`.

use std::path::PathBuf;

use clap::{CommandFactory, Subcommand};
use hopline_workspace::Error;
use hopline_workspace::doctor::Finding;
use serde_json::json;

use super::help::{self, examples};
use super::{Arguments, Cli, print, server};
use crate::ops::doctor::Examine;

#[derive(Subcommand)]
pub enum Verb {
    /// Show what works here and in the Active Workspace, and how to mend the rest
    #[command(after_help = examples(&["hopline doctor"]))]
    Doctor,
    /// Print a shell's completions for hopline
    #[command(after_help = examples(&[
        "hopline completions bash >~/.local/share/bash-completion/completions/hopline",
        "hopline completions fish >~/.config/fish/completions/hopline.fish",
    ]))]
    Completions {
        /// The shell that is to read them
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    #[command(after_help = examples(&["hopline man ~/.local/share/man/man1"]))]
    Man {
        /// Write it to this folder instead, with a page for each command
        folder: Option<PathBuf>,
    },
}

impl Verb {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        match self {
            Self::Doctor => doctor(cli).await,
            Self::Completions { shell } => {
                let mut text = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "hopline", &mut text);
                print(&text).map(|()| 0)
            }
            Self::Man { folder } => help::manual(folder.as_deref()).map(|()| 0),
        }
    }
}

async fn doctor(cli: &Cli) -> Result<u8, Error> {
    let shell = std::env::var_os("SHELL").unwrap_or_else(|| "/bin/sh".into()).into();
    let findings = cli.call(&Examine { terminal: cli.terminal.clone(), shell }).await?;
    server::note_other_version(cli).await;
    let row = |Finding { check, ok, detail }: &Finding| {
        format!("{:4}{check:12}{detail}\n", if *ok { "ok" } else { "no" })
    };
    cli.succeed(json!({"checks": findings}), &findings.iter().map(row).collect::<String>())
}
