//! A refusal or failure, in the form in which it reaches a caller.

use std::fmt::Display;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// `message` is one line that names the cause and the way out; `code` is for programs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: String,
    pub message: String,
}

impl Error {
    pub const BUSY: &str = "terminal_busy";
    pub const CHANGED: &str = "workspace_changed";
    pub const INVALID: &str = "invalid_request";
    pub const IO: &str = "io_error";
    pub const NOT_FOUND: &str = "not_found";
    pub const PENDING: &str = "workspace_pending";
    pub const UNAVAILABLE: &str = "workspace_unavailable";

    pub fn new(code: &str, message: impl ToString) -> Self {
        Self { code: code.to_owned(), message: message.to_string() }
    }

    /// An I/O error that names its local file.
    pub fn at(path: &Path, cause: impl Display) -> Self {
        Self::new(Self::IO, format!("{}: {cause}", path.display()))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(Self::IO, error)
    }
}
