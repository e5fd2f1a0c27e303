//! What git, and the search tools that obey its ignore files, are about to do.
//!
//! They find their way into `.git` one name at a time, which looks like no walk and would cost a
//! round trip for each name.

use std::time::Instant;

use super::Fetch;
use super::files::may_fetch;
use crate::cache::Cache;
use crate::path::RemotePath;
use crate::sftp::Attrs;

const FOLDERS: [&str; 7] =
    ["", "info", "refs", "refs/heads", "refs/tags", "objects/info", "objects/pack"];
const FILES: [&str; 5] = ["HEAD", "config", "index", "packed-refs", "info/exclude"];

/// Follows a lookup that found `path`.
pub fn layout(cache: &Cache, path: &RemotePath, now: Instant) -> Vec<Fetch> {
    if path.name() != b".git" || path.is_virtual() || cache.listings.has(path, now) {
        return vec![];
    }
    // Attributes take one round trip, and listings two.
    let names = FOLDERS.iter().chain(&FILES).chain(&["objects"]).map(|name| within(path, name));
    let attrs = names.filter(|path| cache.attrs(path, now).is_none()).map(Fetch::Attrs);
    attrs.chain(FOLDERS.map(|name| Fetch::Listing(within(path, name)))).collect()
}

/// Follows an open of `path`. git reads `HEAD` first, and then the other files.
pub fn files(cache: &Cache, path: &RemotePath, head: &Attrs, now: Instant) -> Vec<Fetch> {
    let Some(git) = path.parent().filter(|_| path.ends_with(b"/.git/HEAD")) else { return vec![] };
    let paths = FILES[1..].iter().map(|name| within(&git, name));
    let unfetched = paths.filter(|path| cache.content(path, now).is_none());
    unfetched
        .filter_map(|path| {
            let attrs = *cache.attrs(&path, now)?.value()?;
            may_fetch(&path, &attrs, head).then_some(Fetch::Content(path, attrs))
        })
        .collect()
}

/// The work tree that a program is about to go through, if that is what opening `path` means.
pub fn work_tree(path: &RemotePath) -> Option<RemotePath> {
    let strip = |suffix: &str| path.strip_suffix(suffix.as_bytes());
    let tree = strip("/.git/index").or_else(|| strip("/.git/info/exclude"))?;
    Some(RemotePath::normalize(tree)).filter(|tree| !tree.is_root())
}

fn within(folder: &RemotePath, path: &str) -> RemotePath {
    RemotePath::normalize(&[folder, &b"/"[..], path.as_bytes()].concat())
}
