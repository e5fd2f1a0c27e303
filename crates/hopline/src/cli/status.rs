//! `hopline status`.

use hopline_route::LinkKind;
use hopline_workspace::{Error, Status, printable};

use super::{Cli, server};
use crate::ops::terminal::GetStatus;

pub async fn run(cli: &Cli) -> Result<u8, Error> {
    let status = cli.call(&GetStatus { terminal: cli.terminal.clone() }).await?;
    if !cli.json {
        server::note_other_version(cli).await;
    }
    cli.show(&status, describe)
}

pub fn describe(Status { active, pending, foreground, .. }: &Status) -> String {
    let stops = active.route.iter().zip(&active.kinds).map(|(stop, kind)| match kind {
        LinkKind::Delegated => format!("{stop} (delegated hop)"),
        LinkKind::Switch => format!("{stop} (switch)"),
        LinkKind::InProcess | LinkKind::Local => format!("{stop} (hop)"),
    });
    let route = stops.collect::<Vec<_>>().join(" > ");
    let state = match &active.reason {
        Some(reason) => {
            format!("unavailable: {reason}; run `hopline reconnect` or `hopline reset`")
        }
        None => "ready".to_owned(),
    };
    let rows = [
        ("state", Some(state)),
        ("id", Some(active.id.to_string())),
        ("route", Some(route).filter(|route| !route.is_empty())),
        ("mount", active.mount.as_ref().map(printable)),
        ("pending", pending.as_ref().map(|pending| format!("{}: {}", pending.uri, pending.reason))),
        (
            "running",
            foreground.as_ref().map(|command| format!("{} (not followed)", printable(command))),
        ),
    ];
    let rows =
        rows.into_iter().filter_map(|(name, value)| Some(format!("  {name:8} {}\n", value?)));
    format!("{}\n{}", active.uri, rows.collect::<String>())
}
