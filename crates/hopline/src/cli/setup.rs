//! The verbs for setting Hopline up: `doctor`, `completions` and `man`.

use clap::{CommandFactory, Subcommand};
use hopline_workspace::Error;
use hopline_workspace::doctor::Finding;
use serde_json::json;

use super::{Arguments, Cli, print};
use crate::ops::doctor::Examine;

#[derive(Subcommand)]
pub enum Verb {
    /// Show what works here and in the Active Workspace, and how to mend the rest
    Doctor,
    /// Print a shell's completions for hopline
    #[command(
        after_help = "Example:\n  hopline completions fish >~/.config/fish/completions/hopline.fish"
    )]
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    #[command(hide = true)]
    Man,
}

impl Verb {
    pub(super) async fn run(self, cli: &Cli) -> Result<u8, Error> {
        let mut text = Vec::new();
        match self {
            Self::Doctor => return doctor(cli).await,
            Self::Completions { shell } => {
                clap_complete::generate(shell, &mut Arguments::command(), "hopline", &mut text);
            }
            Self::Man => clap_mangen::Man::new(Arguments::command()).render(&mut text)?,
        }
        print(&text).map(|()| 0)
    }
}

async fn doctor(cli: &Cli) -> Result<u8, Error> {
    let shell = std::env::var_os("SHELL").unwrap_or_else(|| "/bin/sh".into()).into();
    let findings = cli.call(&Examine { terminal: cli.terminal.clone(), shell }).await?;
    let row = |Finding { check, ok, detail }: &Finding| {
        format!("{:4}{check:12}{detail}\n", if *ok { "ok" } else { "no" })
    };
    cli.show(&json!({"ok": true, "checks": findings}), |_| findings.iter().map(row).collect())
}
