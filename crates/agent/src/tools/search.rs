//! Listing and searching, on the workspace's own host.

use bstr::ByteSlice;
use hopline_workspace::files::{Found, Kind, Limits, Query, Stop};
use hopline_workspace::{Error, printable};
use schemars::JsonSchema;
use serde::Deserialize;

use super::files::open;
use super::{Nature, Tool};
use crate::bound::{self, MAX_LINES};
use crate::call::{Action, Call, Reply};

const TIMEOUT_SECS: u64 = 60;
const MAX_LINE_CHARS: usize = 500;
const MAX_WARNINGS: usize = 5;

fn limits(asked: Option<usize>, default: usize) -> Limits {
    Limits { limit: asked.unwrap_or(default).clamp(1, MAX_LINES), timeout_secs: TIMEOUT_SECS }
}

fn here(path: Option<String>) -> String {
    path.filter(|path| !path.is_empty()).unwrap_or_else(|| ".".into())
}

fn listing<T>(found: Found<T>, nothing: &str, line: impl Fn(&T) -> String) -> Reply {
    let text: String = found.results.iter().map(|result| line(result) + "\n").collect();
    let mut reply =
        Reply::text(if text.is_empty() { nothing } else { bound::head(&text, MAX_LINES) });
    match found.stopped {
        _ if reply.text.len() < text.len() => reply.note("[The list is cut at 50 KB. Narrow it.]"),
        Some(Stop::Limit) => reply.note("[The limit was reached. Raise it, or narrow the list.]"),
        Some(Stop::Timeout) => reply.note("[The search ran out of time. Narrow it.]"),
        None => {}
    }
    for warning in found.warnings.iter().take(MAX_WARNINGS) {
        reply.note(format!("[{warning}]"));
    }
    reply
}

/// List a folder in the workspace, dotfiles included. Folders end in /.
#[derive(Deserialize, JsonSchema)]
pub struct Ls {
    /// The folder (default: the current one)
    path: Option<String>,
    /// The most entries to return (default 500)
    limit: Option<usize>,
}

impl Tool for Ls {
    const NAME: &str = "ls";
    const NATURE: Nature = Nature::ReadOnly;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let path = here(self.path);
        let (files, _) = open(call, &path, Action::reading(format!("ls {path}"))).await?;
        let found = files.list(path.as_bytes(), limits(self.limit, 500).limit).await?;
        Ok(listing(found, "(empty directory)", |entry| {
            printable(&entry.name) + if entry.kind == Kind::Directory { "/" } else { "" }
        }))
    }
}

/// Find files in the workspace by glob. Respects .gitignore.
#[derive(Deserialize, JsonSchema)]
pub struct Find {
    /// Such as *.ts or src/**/*.json
    pattern: String,
    /// The folder to search (default: the current one)
    path: Option<String>,
    /// The most paths to return (default 1000)
    limit: Option<usize>,
}

impl Tool for Find {
    const NAME: &str = "find";
    const NATURE: Nature = Nature::ReadOnly;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let path = here(self.path);
        let (files, _) =
            open(call, &path, Action::reading(format!("find {} in {path}", self.pattern))).await?;
        let found = files.find(&self.pattern, path.as_bytes(), limits(self.limit, 1000)).await?;
        Ok(listing(found, "No files found matching pattern", |path| printable(path)))
    }
}

/// Search the content of files in the workspace. Returns path:line: text. Respects .gitignore.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Grep {
    /// A regular expression, unless literal
    pattern: String,
    /// The folder or file to search (default: the current folder)
    path: Option<String>,
    /// Search only files that match, such as *.ts
    glob: Option<String>,
    ignore_case: Option<bool>,
    /// Take the pattern as plain text
    literal: Option<bool>,
    /// Lines to show before and after each match
    context: Option<usize>,
    /// The most matches to return (default 100)
    limit: Option<usize>,
}

impl Tool for Grep {
    const NAME: &str = "grep";
    const NATURE: Nature = Nature::ReadOnly;

    async fn run(self, call: &Call) -> Result<Reply, Error> {
        let path = here(self.path);
        let (files, _) =
            open(call, &path, Action::reading(format!("grep {} in {path}", self.pattern))).await?;
        let query = Query {
            pattern: self.pattern,
            literal: self.literal.unwrap_or_default(),
            ignore_case: self.ignore_case.unwrap_or_default(),
            globs: self.glob.into_iter().filter(|glob| !glob.is_empty()).collect(),
            context: self.context.unwrap_or_default(),
        };
        let found = files.grep(&query, path.as_bytes(), limits(self.limit, 100)).await?;
        Ok(listing(found, "No matches found", |line| {
            let text: String = line.text.chars().take(MAX_LINE_CHARS).collect();
            let cut = line.clipped || line.text.chars().nth(MAX_LINE_CHARS).is_some();
            let (mark, more) =
                (if line.context { '-' } else { ':' }, if cut { "... [truncated]" } else { "" });
            format!("{}{mark}{}{mark} {text}{more}", printable(&line.path), line.number)
        }))
    }
}
