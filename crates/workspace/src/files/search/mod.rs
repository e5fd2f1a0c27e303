//! `find` and `grep`. They run on the host, with ripgrep if it is on the shell's `PATH` and
//! otherwise with `find` and `grep`.
//!
//! The host only proposes: globs and patterns are matched again here, so that each has one meaning
//! on every host. Both tools see regular files, hidden ones too, except those that `.gitignore`
//! files name and those in `.git`. They follow no symbolic link below the path that they are given.

mod glob;
mod lines;
mod output;
mod pattern;
mod walk;

use std::time::Duration;

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::script::Script;
use super::{FileError, Files, Found, Stop, Target, path};
use crate::ByteString;
use glob::Globs;
use lines::Collector;
pub use lines::Line;
use output::{Operands, Ripgrep};
use pattern::Pattern;
use walk::Walk;

/// How many bytes of names one command is given, well within any system's limit on arguments.
const BATCH: usize = 48 << 10;

const CONTEXT_LIMIT: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// The most results to give.
    pub limit: usize,
    pub timeout_secs: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Query {
    /// In the syntax of ripgrep and the `regex` crate, unless `literal`.
    pub pattern: String,
    pub literal: bool,
    pub ignore_case: bool,
    /// Search only files that match one of these, and none that starts with `!`.
    pub globs: Vec<String>,
    /// Lines to give before and after each match.
    pub context: usize,
}

enum Engine {
    /// For one file, without ripgrep.
    Grep,
    Ripgrep(Box<Ripgrep>),
    Walk(Box<Walk>),
}

impl Files {
    /// Results are spelled from `folder` as it was given.
    /// A glob without a slash matches a file's name at any depth; one with, its path from `folder`.
    pub async fn find(
        &self,
        glob: &str,
        folder: &[u8],
        limits: Limits,
    ) -> Result<Found<ByteString>, FileError> {
        let globs = Globs::new(&[glob.to_owned()])?;
        let target = self.locate(folder).await?;
        let (mut results, mut warnings) = (Vec::new(), Vec::new());
        let mut room = Room::new(limits);
        let mut offer = |below: &[u8]| {
            if !globs.admit(below) {
                return true;
            }
            let fits = room.take(1, folder.len() + below.len());
            results.extend(fits.then(|| ByteString::from(path::spell(folder, below))));
            fits
        };

        let search = async {
            let options = [vec!["--files".into()], globs.ripgrep_options()].concat();
            match start(&target, &options, "").await? {
                (true, _) | (_, Engine::Grep) => {
                    let (code, reason) = ("not_a_directory", "not a directory");
                    return Err(FileError::System { path: target.name(), code, reason });
                }
                (_, Engine::Ripgrep(mut ripgrep)) => {
                    while let Some(file) = ripgrep.file().await? {
                        if !offer(&file) {
                            return Ok(Some(Stop::Limit));
                        }
                    }
                    ripgrep.running.finish_partial(&mut warnings).await?;
                }
                (_, Engine::Walk(mut walk)) => {
                    while let Some(files) = walk.next(&mut warnings).await? {
                        if !files.iter().all(|file| offer(file)) {
                            return Ok(Some(Stop::Limit));
                        }
                    }
                }
            }
            Ok(None)
        };
        let stopped = within(limits, search).await?;
        results.sort_by(|a, b| a.cmp(b));
        Ok(Found { results, stopped, warnings })
    }

    /// Searches a folder's text files, or one file of any kind. Context lines do not count as results.
    pub async fn grep(
        &self,
        query: &Query,
        path: &[u8],
        limits: Limits,
    ) -> Result<Found<Line>, FileError> {
        let pattern = Pattern::new(query)?;
        let globs = Globs::new(&query.globs)?;
        let target = self.locate(path).await?;
        let context = query.context.min(CONTEXT_LIMIT);
        let mut lines = Collector::new(&pattern, context, Room::new(limits));
        let mut warnings = Vec::new();
        let mut one_file = false;

        let search = async {
            let options = [pattern.ripgrep_options(context), globs.ripgrep_options()].concat();
            let engine;
            (one_file, engine) = start(&target, &options, pattern.source()).await?;
            match engine {
                Engine::Grep => {
                    let (folder, name) = path::split(&target.path);
                    let folder = target.with_path(folder);
                    return plain_grep(&folder, &[name.into()], "-a", &mut lines, &mut warnings)
                        .await;
                }
                Engine::Ripgrep(mut ripgrep) => {
                    while let Some(line) = ripgrep.line().await? {
                        if (one_file || globs.admit(&line.path)) && !lines.offer(line) {
                            return Ok(Some(Stop::Limit));
                        }
                    }
                    ripgrep.running.finish_partial(&mut warnings).await?;
                }
                Engine::Walk(mut walk) => {
                    while let Some(mut files) = walk.next(&mut warnings).await? {
                        files.retain(|file| globs.admit(file));
                        while !files.is_empty() {
                            let batch = take_batch(&mut files);
                            let stop = plain_grep(&target, &batch, "-I", &mut lines, &mut warnings)
                                .await?;
                            if stop.is_some() {
                                return Ok(stop);
                            }
                        }
                    }
                }
            }
            Ok(None)
        };
        let stopped = within(limits, search).await?;
        let mut results = lines.finish();
        for line in &mut results {
            line.path =
                if one_file { path.to_vec().into() } else { path::spell(path, &line.path).into() };
        }
        Ok(Found { results, stopped, warnings })
    }
}

async fn within(
    limits: Limits,
    search: impl Future<Output = Result<Option<Stop>, FileError>>,
) -> Result<Option<Stop>, FileError> {
    tokio::time::timeout(Duration::from_secs(limits.timeout_secs), search)
        .await
        .unwrap_or(Ok(Some(Stop::Timeout)))
}

/// Also tells whether the target is one file.
async fn start(
    target: &Target,
    options: &[String],
    pattern: &str,
) -> Result<(bool, Engine), FileError> {
    let script = walk::script(target).set("pattern", pattern).arguments(options);
    let mut running = script.code(include_str!("start.sh")).start_search().await?;
    let one_file = running.field().await? == b"file";
    let engine = match running.field().await?.as_slice() {
        b"grep" => running.finish().await.map(|()| Engine::Grep)?,
        b"rg" => Engine::Ripgrep(Ripgrep::new(running).await?.into()),
        b"walk" => Engine::Walk(Walk::new(running).await?.into()),
        _ => return Err(running.malformed("it names no way to search")),
    };
    Ok((one_file, engine))
}

/// Searches `files`, which are under `folder`. `binary` is the option for binary files.
async fn plain_grep(
    folder: &Target,
    files: &[BString],
    binary: &str,
    lines: &mut Collector<'_>,
    warnings: &mut Vec<String>,
) -> Result<Option<Stop>, FileError> {
    let operands = Operands::new(files);
    let mut running = Script::new(folder)
        .set("pattern", lines.pattern.extended())
        .set("context", lines.context.to_string())
        .set("binary", binary)
        .arguments(operands.spellings())
        .code(include_str!("grep.sh"))
        .start_search()
        .await?;
    running.field().await?;
    while let Some(line) = operands.line(&mut running).await? {
        if !lines.offer(line) {
            return Ok(Some(Stop::Limit));
        }
    }
    running.finish_partial(warnings).await?;
    Ok(None)
}

/// Takes as many names as one command is given.
fn take_batch(names: &mut Vec<BString>) -> Vec<BString> {
    let mut size = 0;
    let fitting = names.iter().rev().take_while(|name| {
        let fits = size < BATCH;
        size += name.len() + 16;
        fits
    });
    let count = fitting.count();
    names.split_off(names.len() - count)
}

/// What is left of the caller's limit, and of the memory for results.
struct Room {
    results: usize,
    bytes: usize,
}

impl Room {
    fn new(limits: Limits) -> Self {
        Self { results: limits.limit, bytes: 128 << 20 }
    }

    fn take(&mut self, results: usize, bytes: usize) -> bool {
        let left = self.results.checked_sub(results).zip(self.bytes.checked_sub(bytes + 64));
        left.map(|(results, bytes)| *self = Self { results, bytes }).is_some()
    }
}
