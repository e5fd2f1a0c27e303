//! A session's live terminals as a person sees them. Nothing here is scrubbed, or meant for a model.

use std::sync::Arc;
use std::time::Duration;

use futures::future::select_all;
use hopline_workspace::Error;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{Live, LiveTerminal};
use crate::Session;

/// The least time between two views, so that a flood of output costs little.
const FRAME: Duration = Duration::from_millis(50);
const ROWS: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    pub id: String,
    pub label: String,
    pub uri: String,
    /// It was started as a live terminal, and is not one of the person's own.
    pub owned: bool,
    /// The first rows of its screen that are not blank, scrolled as far as the cursor. If styles
    /// were asked for they hold SGR sequences, and no others.
    pub rows: Vec<String>,
    /// How many of those are not below the cursor.
    pub to_cursor: usize,
    pub taken_over: bool,
    /// It has exited, been closed, or gone to another host or user.
    pub ended: bool,
    pub exit_code: Option<u8>,
}

impl Session {
    /// Shows the live terminals, oldest first, and again whenever they change, until `show` fails.
    /// Those that an agent of the same name has left behind become this session's.
    pub async fn watch_live<Shown: Future<Output = Result<(), Error>>>(
        self: Arc<Self>,
        styled: bool,
        show: impl Fn(Vec<View>) -> Shown,
    ) -> Result<(), Error> {
        let registry = &self.agents.live;
        registry.adopt(&self).await;
        let mut shown = None;
        loop {
            // Each is subscribed to before it is read, so that no change falls in between.
            let (mut changes, mut views) = (vec![registry.changed.subscribe()], Vec::new());
            for live in registry.of(&self) {
                let Some(held) = &live.terminal else { continue };
                let changed = held.terminal.changes().await;
                let view = view(&live, held, styled).await;
                changes.extend(changed.ok().filter(|_| !view.ended));
                views.push(view);
            }
            if shown.as_ref() != Some(&views) {
                shown = Some(views.clone());
                show(views).await?;
            }
            let next = |changed| Box::pin(watch::Receiver::changed(changed));
            _ = select_all(changes.iter_mut().map(next)).await;
            tokio::time::sleep(FRAME).await;
        }
    }
}

async fn view(live: &Live, held: &LiveTerminal, styled: bool) -> View {
    let painted = if styled { held.terminal.styled_screen().await.ok() } else { None };
    let snapshot = held.terminal.snapshot().await.ok();
    let present = live.standing().await.is_ok();
    let snapshot = snapshot.filter(|_| present);
    let rows = snapshot.as_ref().map(|snapshot| {
        let screen = painted.as_ref().unwrap_or(&snapshot.screen);
        let (rows, is_used) = (screen.lines(), |row: &&str| !row.is_empty());
        let to_cursor = rows.clone().take(usize::from(snapshot.cursor.y) + 1).filter(is_used);
        let to_cursor = to_cursor.count();
        let shown = rows.filter(is_used).skip(to_cursor.saturating_sub(ROWS)).take(ROWS);
        (shown.map(str::to_owned).collect(), to_cursor.min(ROWS))
    });
    let (rows, to_cursor) = rows.unwrap_or_default();
    let exit_code = held.terminal.exit_status();
    View {
        id: live.id.clone(),
        label: live.label.clone(),
        uri: live.uri.clone(),
        owned: held.owned,
        rows,
        to_cursor,
        ended: snapshot.is_none() || exit_code.is_some(),
        taken_over: snapshot.is_some_and(|snapshot| snapshot.activity.taken_over),
        exit_code,
    }
}
