//! Waiting on a live terminal, and reading it.

use hopline_workspace::{Error, Until};
use schemars::JsonSchema;
use serde::Deserialize;

use super::find;
use crate::call::{Action, Call, Reply};
use crate::tools::{Nature, Tool, seconds};

const DEFAULT_WAIT: f64 = 30.0;

/// Read one of your terminals, after waiting for any of regex, exit and quiet that you give. Secrets
/// are redacted.
#[derive(Deserialize, JsonSchema)]
pub struct Read {
    id: String,
    /// Return the output since your last look, not the screen
    new_output: Option<bool>,
    /// Wait until the output since your last input matches this
    regex: Option<String>,
    /// Wait until the program has exited or the terminal has been closed
    exit: Option<bool>,
    /// Wait until nothing has been printed for this many seconds
    quiet: Option<f64>,
    /// The most seconds to wait (default 30)
    timeout: Option<f64>,
}

impl Tool for Read {
    const NAME: &str = "terminal_read";
    const NATURE: Nature = Nature::ReadOnly;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let live = find(call, &self.id)?;
        let until = Until {
            pattern: self.regex.map(|pattern| Until::compile(&pattern, false)).transpose()?,
            exit: self.exit.unwrap_or_default(),
            quiet: self.quiet.map(seconds).transpose()?,
        };
        let timeout = seconds(self.timeout.unwrap_or(DEFAULT_WAIT))?;
        live.clear(call, Action::reading(format!("read {} ({})", live.id, live.label))).await?;
        let waits = until.pattern.is_some() || until.exit || until.quiet.is_some();
        let terminal = &live.terminal()?.terminal;
        let timed_out = waits && live.while_held(terminal.wait(until, timeout)).await?.timed_out;
        let mut reply = live.show(self.new_output.unwrap_or_default()).await?;
        if timed_out {
            reply.note("[The wait timed out.]");
        }
        Ok(reply)
    }
}
