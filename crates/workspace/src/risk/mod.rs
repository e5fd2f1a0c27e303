//! How much a script could change, judged from its text alone.
//!
//! Read-only is an allowlist, of syntax ([`syntax`]) and of programs with their flags and operands
//! ([`table`]). Whatever is not understood is a change. Destructive is a list of known kinds, so it
//! can miss one; read-only must never be wrong.

mod destructive;
mod dialect;
mod embedded;
mod program;
mod syntax;
mod table;
mod word;

use std::fmt;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

pub(crate) use self::syntax::parse;
use crate::printable;

/// How deep `sh -c`, `sudo` and the like are looked through.
const MAX_NESTING: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Risk {
    ReadOnly,
    Change,
    Destructive,
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ReadOnly => "read-only",
            Self::Change => "change",
            Self::Destructive => "destructive",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub risk: Risk,
    /// One line, safe to print.
    pub reason: String,
}

impl Verdict {
    pub fn new(risk: Risk, reason: impl AsRef<[u8]>) -> Self {
        Self { risk, reason: printable(reason) }
    }

    fn read_only() -> Self {
        Self::new(Risk::ReadOnly, "every command in it only reads")
    }

    fn change(reason: impl AsRef<[u8]>) -> Self {
        Self::new(Risk::Change, reason)
    }

    /// Of two with the same risk, the first.
    fn or_worse(self, other: Self) -> Self {
        if other.risk > self.risk { other } else { self }
    }
}

/// Judges a script for bash, sh, zsh or fish.
pub fn assess(script: &[u8]) -> Verdict {
    let text = script.to_str_lossy();
    let mut verdict = syntax::assess(&text, 0);
    if !script.is_utf8() {
        verdict = Verdict::change("it is not UTF-8").or_worse(verdict);
    }
    if verdict.risk != Risk::Change {
        return verdict;
    }
    let loss = |reading: String| destructive::if_destructive(syntax::assess(&reading, 0));
    dialect::other_readings(&text).find_map(loss).unwrap_or(verdict)
}

#[cfg(test)]
mod tests;
