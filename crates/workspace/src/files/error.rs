//! How a file tool fails. Every text in an error is already safe to print.

use hopline_route::{LinkError, Loss};

use super::path::PathError;
use super::replace::ReplaceError;
use crate::Error;

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Path(#[from] PathError),
    /// An error of the host's kernel.
    #[error("{path}: {reason}")]
    System { path: String, code: &'static str, reason: &'static str },
    #[error("{0} is a folder")]
    IsAFolder(String),
    #[error("{0} is a folder; copy it with -r")]
    NotRecursive(String),
    #[error("{0} is a FIFO, a socket or a device, not a file; use `hopline exec` for it")]
    NotAFile(String),
    #[error("{0} waits for data and has no end; use `hopline exec --timeout` for it")]
    Blocks(String),
    #[error("{0} has changed since it was read; read it again")]
    Changed(String),
    #[error("{0} is unchanged, because its new content did not all arrive")]
    Incomplete(String),
    #[error(
        "{0} is in the way: a copy follows no symbolic link that it was not given, and does not \
         swap a file and a folder; nothing was copied"
    )]
    Conflict(String),
    #[error("{path} has either its old content or the new, because {loss}")]
    Unconfirmed { path: String, loss: Loss },
    #[error(
        "a copy within one host needs two sessions, and the server's MaxSessions leaves no second \
         one now; use `hopline exec` with cp"
    )]
    NoSecondSession,
    #[error("{0} cannot be copied into itself")]
    IntoItself(String),
    #[error("{path} could be neither written nor restored; its old content is in {backup}")]
    Damaged { path: String, backup: String },
    #[error("{path} is too large {purpose}")]
    TooLarge { path: String, purpose: &'static str },
    #[error("{path} is unchanged: {reason}")]
    Edit { path: String, reason: ReplaceError },
    #[error("{0}")]
    Pattern(String),
    #[error("{path}: the host's answer is not valid: {reason}")]
    Malformed { path: String, reason: String },
    #[error("{path}: {detail}")]
    Failed { path: String, detail: String },
    #[error(transparent)]
    Link(#[from] LinkError),
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        Self::new(error.code(), error)
    }
}

impl FileError {
    /// The name by which programs know this kind of error.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Path(PathError::Elsewhere { .. }) => Error::CHANGED,
            Self::Path(_) => "invalid_path",
            Self::System { code, .. } => code,
            Self::IsAFolder(_) | Self::NotRecursive(_) => "is_a_directory",
            Self::NotAFile(_) | Self::Blocks(_) => "not_a_file",
            Self::Changed(_) => "file_changed",
            Self::Incomplete(_) => "incomplete",
            Self::Conflict(_) | Self::IntoItself(_) => "conflict",
            Self::NoSecondSession => "busy",
            Self::Damaged { .. } => "damaged",
            Self::TooLarge { .. } => "too_large",
            Self::Edit { reason, .. } => reason.code(),
            Self::Pattern(_) => "invalid_pattern",
            Self::Malformed { .. } => "bad_reply",
            Self::Link(LinkError::Lost(_)) | Self::Unconfirmed { .. } => Error::UNAVAILABLE,
            Self::Failed { .. } | Self::Link(_) => Error::IO,
        }
    }
}

/// How glibc, musl, the BSDs and the shells word an error number in the C locale.
const SYSTEM_ERRORS: &[(&str, &[&str])] = &[
    ("not_found", &["no such file or directory", "no such file", "directory nonexistent"]),
    ("permission_denied", &["permission denied"]),
    ("permission_denied", &["operation not permitted"]),
    ("is_a_directory", &["is a directory"]),
    ("not_a_directory", &["not a directory"]),
    ("no_space", &["no space left on device"]),
    ("no_space", &["disk quota exceeded", "quota exceeded"]),
    ("read_only", &["read-only file system"]),
    ("too_large", &["file too large"]),
    ("busy", &["text file busy"]),
    ("busy", &["device or resource busy", "resource busy"]),
    ("invalid_path", &["too many levels of symbolic links", "symbolic link loop"]),
    ("invalid_path", &["file name too long", "filename too long"]),
    ("io_error", &["input/output error", "i/o error"]),
    ("io_error", &["invalid argument"]),
];

/// The code and the usual wording of the system error that ends a utility's complaint. Only the
/// end counts, since the rest may be a file's name.
pub(super) fn system_error(line: &str) -> Option<(&'static str, &'static str)> {
    // When a disk fills in the middle of a block, GNU tar asks no further.
    let short_write = line.contains(": Wrote only ") && line.ends_with(" bytes");
    let line =
        if short_write { "no space left on device".into() } else { line.to_ascii_lowercase() };
    let (code, wordings) =
        SYSTEM_ERRORS.iter().find(|(_, wordings)| wordings.iter().any(|it| line.ends_with(it)))?;
    Some((code, wordings[0]))
}
