//! A live terminal's screen or new output, as a model is shown it.

use std::time::Duration;

use hopline_terminal::history::PlainText;
use hopline_workspace::{Error, Until};
use serde_json::json;

use super::Live;
use crate::bound::MAX_LINES;
use crate::call::{self, Reply};
use crate::scrub::Context;

/// After input, the screen is shown once output has paused this long, or at the limit.
const SETTLED: Duration = Duration::from_millis(300);
const SETTLE_LIMIT: Duration = Duration::from_secs(3);
/// More output than fills a screen.
const LOOK_BACK: usize = 64 << 10;

impl Live {
    pub async fn settled_screen(&self) -> Result<Reply, Error> {
        let until = Until { pattern: None, exit: false, quiet: Some(SETTLED) };
        self.while_held(self.terminal()?.terminal.wait(until, SETTLE_LIMIT)).await?;
        self.show(false).await
    }

    pub async fn show(&self, new_output: bool) -> Result<Reply, Error> {
        let held = self.terminal()?;
        let mut tail = held.tail.lock().await;
        tail.push(&held.unread.lock().await.take().await?);
        let unread = tail.take(MAX_LINES);
        let snapshot = held.terminal.snapshot().await?;
        let mut reply = Reply::text(match new_output {
            true => unread,
            false => {
                scrub_screen(&snapshot.unwrapped, &held.terminal.feed(true).await?.take().await?)
            }
        });
        let state = match snapshot.activity.exit_code {
            Some(status) => format!("has exited with code {status}"),
            None if snapshot.activity.taken_over => "has been taken over by the user".to_owned(),
            None => "is running".to_owned(),
        };
        reply.note(format!("[Terminal {} {state}.]", self.id));
        reply.details = json!({"terminal": self.id, "exited": snapshot.activity.exited});
        // This also refuses what was read after the terminal had moved, or been taken away.
        reply.place = Some(call::place(&self.standing().await?.place));
        Ok(reply)
    }
}

/// The start of a secret may have scrolled away, so the screen's first line is looked up in `output`.
fn scrub_screen(screen: &str, output: &[u8]) -> String {
    let text = PlainText::render(&output[output.len().saturating_sub(LOOK_BACK)..]);
    let first = screen.lines().next().unwrap_or_default().trim_end();
    let ends_line = |rest: &str| rest.lines().next().is_none_or(|rest| rest.trim().is_empty());
    let mut starts = text.rmatch_indices(first).map(|(start, _)| start);
    let start = starts.find(|start| ends_line(&text[start + first.len()..]));
    Context::of(&text[..start.unwrap_or_default()]).scrub(screen)
}
