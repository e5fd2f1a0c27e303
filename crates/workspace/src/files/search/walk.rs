//! Walks a tree on a host without ripgrep, obeying `.gitignore` files.
//!
//! The host lists a few levels a round trip, with the rules that it meets. They are applied here,
//! and the next round goes on only in folders that are not ignored.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::pattern::BOM;
use super::take_batch;
use crate::files::script::{Running, Script};
use crate::files::{FileError, Target, path};

/// More levels a round save round trips, but list more of what turns out to be ignored.
const DEPTH: usize = 3;

/// The most that one walk reads of names and rules: room for some millions of files.
const SIZE_LIMIT: usize = 512 << 20;

pub struct Walk {
    /// The folder, by its real path, which is what the rules from above it are about.
    top: Target,
    rules: Rules,
    /// A round that has been asked for and not yet read.
    started: Option<Running>,
    /// Folders whose content is still to be listed, from the top.
    frontier: Vec<BString>,
    size: usize,
}

/// A script that can call `walk`.
pub fn script(target: &Target) -> Script<'_> {
    Script::new(target).set("depth", DEPTH.to_string()).code(include_str!("walk.sh"))
}

impl Walk {
    pub async fn new(mut running: Running) -> Result<Self, FileError> {
        let real = running.field().await?;
        if !real.starts_with(b"/") {
            return Err(running.malformed("the folder has no path"));
        }
        let top = running.target.with_path(real);
        Ok(Self {
            top,
            rules: Rules::default(),
            started: Some(running),
            frontier: Vec::new(),
            size: 0,
        })
    }

    /// The files of the next round, as paths from the top.
    pub async fn next(
        &mut self,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Vec<BString>>, FileError> {
        let (mut running, starts) = match self.started.take() {
            Some(running) => (running, vec![BString::default()]),
            None if self.frontier.is_empty() => return Ok(None),
            None => {
                let starts = take_batch(&mut self.frontier);
                let folders = starts.iter().map(|start| [b"./", start.as_slice()].concat());
                let script =
                    script(&self.top).arguments(folders).code(r#"enter "$path"; walk "$@""#);
                (script.start_search().await?, starts)
            }
        };

        while let Some(holder) = self.item(&mut running).await? {
            let text = self.item(&mut running).await?.unwrap_or_default();
            // A compiled rule is far larger than its text.
            self.size += 16 * text.len();
            self.rules.add(&self.absolute(holder.strip_prefix(b"./").unwrap_or(&holder)), &text);
        }

        // Folders that are not ignored, and how many levels of this round lie above their content.
        let mut open: HashMap<BString, usize> = starts.into_iter().map(|it| (it, 0)).collect();
        while let Some(folder) = self.item(&mut running).await? {
            match self.admit(&folder, true, &open) {
                Some((folder, DEPTH)) => self.frontier.push(folder),
                Some((folder, level)) => drop(open.insert(folder, level)),
                None => {}
            }
        }
        let mut files = Vec::new();
        while let Some(file) = self.item(&mut running).await? {
            files.extend(self.admit(&file, false, &open).map(|(file, _)| file));
        }
        running.finish_partial(warnings).await?;
        Ok(Some(files))
    }

    /// The next field of a list, or nothing at the list's end.
    async fn item(&mut self, running: &mut Running) -> Result<Option<Vec<u8>>, FileError> {
        let field = running.field().await?;
        self.size += 64 + field.len();
        if self.size > SIZE_LIMIT {
            let purpose = "to search without ripgrep; name a folder in it";
            return Err(FileError::TooLarge { path: self.top.name(), purpose });
        }
        Ok((!field.is_empty()).then_some(field))
    }

    /// The path from the top and the level of a listed entry, unless it is to be left out.
    fn admit(
        &self,
        listed: &[u8],
        is_folder: bool,
        open: &HashMap<BString, usize>,
    ) -> Option<(BString, usize)> {
        let below = listed.strip_prefix(b"./").filter(|below| path::stays_below(below))?;
        let parent = below.rsplit_once_str("/").map_or(&b""[..], |(parent, _)| parent);
        let level = open.get(parent.as_bstr())? + 1;
        (!self.rules.ignore(&self.absolute(below), is_folder)).then(|| (below.into(), level))
    }

    fn absolute(&self, path: &[u8]) -> PathBuf {
        Path::new(OsStr::from_bytes(&self.top.path)).join(OsStr::from_bytes(path))
    }
}

/// Rules by the absolute path of their folder. These paths are the host's, and are never opened.
#[derive(Default)]
struct Rules {
    gitignores: HashMap<PathBuf, Gitignore>,
    /// Each repository's `.git/info/exclude`.
    repositories: HashMap<PathBuf, Gitignore>,
}

impl Rules {
    /// `holder` is a `.gitignore` file or a `.git` entry.
    fn add(&mut self, holder: &Path, text: &[u8]) {
        let Some(folder) = holder.parent() else { return };
        let mut builder = GitignoreBuilder::new(".");
        for line in text.strip_prefix(BOM).unwrap_or(text).lines() {
            // As in git, a line that is not a valid pattern matches nothing.
            let _ = builder.add_line(None, &line.to_str_lossy());
        }
        let kind =
            if holder.ends_with(".git") { &mut self.repositories } else { &mut self.gitignores };
        kind.insert(folder.into(), builder.build().unwrap_or_else(|_| Gitignore::empty()));
    }

    /// The nearest rule decides, and none from above a repository counts.
    fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        for folder in path.ancestors().skip(1) {
            let repository = self.repositories.get(folder);
            for rules in self.gitignores.get(folder).into_iter().chain(repository) {
                let verdict = rules.matched(path.strip_prefix(folder).unwrap_or(path), is_folder);
                if !verdict.is_none() {
                    return verdict.is_ignore();
                }
            }
            if repository.is_some() {
                break;
            }
        }
        false
    }
}
