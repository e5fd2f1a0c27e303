//! `hopline status` and `hopline path`.

use hopline_route::LinkKind;
use hopline_workspace::{ByteString, Error, Status, printable};
use serde_json::json;

use super::{Cli, files, server};
use crate::ops::terminal::GetStatus;

pub async fn run(cli: &Cli) -> Result<u8, Error> {
    let status = cli.call(&GetStatus { terminal: cli.terminal.clone() }).await?;
    if !cli.json {
        server::note_other_version(cli).await;
    }
    cli.show(&status, describe)
}

pub async fn path(cli: &Cli) -> Result<u8, Error> {
    let active = cli.call(&GetStatus { terminal: cli.terminal.clone() }).await?.active;
    if let Some(reason) = &active.reason {
        return Err(Error::new(Error::UNAVAILABLE, unavailable(reason)));
    }
    if active.mount.is_none() && !active.route.is_empty() {
        let message = format!("{} is not mounted; see `hopline doctor`", active.uri);
        return Err(Error::new(Error::NOT_FOUND, message));
    }
    let path = [active.mount.unwrap_or_default().0, active.cwd.0].concat();
    match cli.json {
        true => cli.succeed(json!({"path": ByteString(path)}), ""),
        false => files::print_lines([path]),
    }
}

fn unavailable(reason: &str) -> String {
    format!("unavailable: {reason}; run `hopline reconnect` or `hopline reset`")
}

pub fn describe(Status { active, pending, foreground, .. }: &Status) -> String {
    let stops = active.route.iter().zip(&active.kinds).map(|(stop, kind)| match kind {
        LinkKind::Delegated => format!("{stop} (delegated hop)"),
        LinkKind::Switch => format!("{stop} (switch)"),
        LinkKind::InProcess | LinkKind::Local => format!("{stop} (hop)"),
    });
    let route = stops.collect::<Vec<_>>().join(" > ");
    let state = active.reason.as_deref().map_or("ready".to_owned(), unavailable);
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
