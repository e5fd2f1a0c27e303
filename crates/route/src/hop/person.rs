//! The person at the terminal, as a login talks to them.

use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::BoxFuture;
use zeroize::Zeroizing;

use super::HopError;
use super::config::Config;

/// Text and prompts can hold a server's words, control characters included.
pub trait Person: Send + Sync {
    /// Shows one or more lines, separated by `\n` and with none at the end.
    fn say(&self, text: &str);

    /// Shows a prompt and reads one line. `None` cancels the login.
    fn ask<'a>(&'a self, prompt: &'a str, echo: bool) -> BoxFuture<'a, Option<Zeroizing<String>>>;
}

/// `LogLevel`, as far as it matters here.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Quiet,
    Error,
    Info,
    Debug,
}

/// A [`Person`] under the config's `LogLevel`.
pub(super) struct Dialogue<'a> {
    person: &'a dyn Person,
    level: Level,
    asked_for_secret: AtomicBool,
}

impl<'a> Dialogue<'a> {
    pub fn new(person: &'a dyn Person, config: &Config) -> Self {
        let level = match &*config.text("loglevel") {
            "QUIET" | "SILENT" | "FATAL" => Level::Quiet,
            "ERROR" => Level::Error,
            level if level.starts_with("DEBUG") => Level::Debug,
            _ => Level::Info,
        };
        Self { person, level, asked_for_secret: AtomicBool::new(false) }
    }

    pub fn say(&self, level: Level, text: &str) {
        if level <= self.level && !text.is_empty() {
            self.person.say(text.strip_suffix('\n').unwrap_or(text));
        }
    }

    pub fn is_quiet(&self) -> bool {
        self.level < Level::Info
    }

    pub fn debug(&self, text: &str) {
        self.say(Level::Debug, &format!("debug1: {text}"));
    }

    /// `preface` is shown at every level, since the question makes no sense without it.
    pub async fn confirm(&self, preface: &str, prompt: &str) -> Result<String, HopError> {
        self.say(Level::Quiet, preface);
        let answer = self.person.ask(prompt, true).await.ok_or(HopError::Cancelled)?;
        Ok(answer.trim().to_owned())
    }

    pub async fn secret(&self, prompt: &str, echo: bool) -> Result<Zeroizing<String>, HopError> {
        self.asked_for_secret.store(true, Ordering::Relaxed);
        self.person.ask(prompt, echo).await.ok_or(HopError::Cancelled)
    }

    /// If so, handing the login to `ssh` would ask for the same thing again.
    pub fn has_asked_for_secret(&self) -> bool {
        self.asked_for_secret.load(Ordering::Relaxed)
    }
}
