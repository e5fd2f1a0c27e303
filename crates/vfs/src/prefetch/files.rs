//! Which small files to fetch, around those that a program opens.

use std::ops::Bound::{Excluded, Included};
use std::time::Instant;

use super::{Fetch, Prefetch, git};
use crate::cache::{Cache, FRESH, SMALL_FILE};
use crate::path::RemotePath;
use crate::sftp::{Attrs, Entry};

/// Files fetched to either side for each one opened lately, and at most.
const FILES_PER_OPEN: usize = 32;
const MAX_FILES: usize = 256;
const BYTES_PER_FILE: u64 = 32 * 1024;
const MAX_READ_FILES: usize = 16 * 1024;

impl Prefetch {
    /// The program opened a regular file for reading.
    pub fn opened(
        &mut self,
        cache: &Cache,
        path: &RemotePath,
        attrs: Attrs,
        now: Instant,
    ) -> Vec<Fetch> {
        let last_read = self.read.get(path).copied();
        if path.is_virtual() || last_read.is_some_and(|at| now - at < FRESH) {
            return vec![];
        }
        // A file that is read again marks another pass, which will want the others again too.
        if last_read.is_some() || self.read.len() == MAX_READ_FILES {
            self.read.clear();
        }
        self.read.insert(path.clone(), now);
        self.opens.push_front(now);
        self.opens.truncate(MAX_FILES / FILES_PER_OPEN);
        self.last_open = Some((path.clone(), attrs));
        // Looking around costs more than an open does, so hits take turns.
        let is_due = cache.content(path, now).is_none() || self.read.len().is_multiple_of(16);
        let mut fetches = git::files(cache, path, &attrs, now);
        if let Some(tree) = git::work_tree(path) {
            fetches.extend(self.walk(cache, tree, b"", vec![], now));
        }
        if is_due {
            fetches.extend(self.files_around(cache, now));
        }
        fetches
    }

    /// The unread files nearest to the last one opened. Both ways, as some walkers go backwards.
    pub(super) fn files_around(&self, cache: &Cache, now: Instant) -> Vec<Fetch> {
        let pace = self.opens.iter().filter(|at| now - **at < FRESH).count();
        let Some((last, like)) = &self.last_open else { return vec![] };
        let is_evident =
            |folder: &RemotePath| pace + usize::from(self.walked.has(folder, now)) >= 2;
        let Some(folder) = last.parent().filter(is_evident) else { return vec![] };
        let Some(own) = cache.outline(&folder, now) else { return vec![] };
        let (before, after) = own.around(last.name());
        let mut top = folder.clone();
        while let Some(up) = top.parent().filter(|up| self.walked.has(up, now)) {
            top = up;
        }
        let walked = |range| {
            let listings = cache.listings.range(range, now);
            let listings = listings.filter(|(path, _)| self.walked.has(path, now));
            listings.filter_map(|(path, (_, listing))| Some((path, listing.value()?.entries())))
        };
        let end = top.descendants().end;
        let later =
            [(&folder, after)].into_iter().chain(walked((Excluded(&folder), Excluded(&end))));
        let earlier = walked((Included(&top), Excluded(&folder))).chain([(&folder, before)]);

        let mut fetches = Vec::new();
        let mut take = |entries: &mut dyn Iterator<Item = (&RemotePath, &Entry)>| {
            let count = pace.max(4) * FILES_PER_OPEN;
            let mut bytes = 0;
            for (folder, Entry { name, attrs }) in entries.take(count) {
                let path = folder.join(name);
                if may_fetch(&path, attrs, like) && !self.read.contains_key(&path) {
                    bytes += attrs.size;
                    if bytes > count as u64 * BYTES_PER_FILE {
                        break;
                    }
                    if cache.content(&path, now).is_none() {
                        fetches.push(Fetch::Content(path, *attrs));
                    }
                }
            }
        };
        take(&mut later.flat_map(|(path, entries)| entries.iter().map(move |entry| (path, entry))));
        take(&mut earlier.flat_map(|(path, entries)| entries.iter().map(move |e| (path, e))).rev());
        fetches
    }
}

/// Keys and other secrets leave their host only when a program asks for them. So a guess takes
/// only what all may read, or what a group shares on the same terms as the file just opened.
pub(super) fn may_fetch(path: &RemotePath, attrs: &Attrs, opened: &Attrs) -> bool {
    let terms = |attrs: &Attrs| (attrs.mode, attrs.uid, attrs.gid);
    let is_shared =
        attrs.mode & 0o004 != 0 || attrs.mode & 0o040 != 0 && terms(attrs) == terms(opened);
    attrs.is_file()
        && (1..=SMALL_FILE).contains(&attrs.size)
        && is_shared
        && !path.components().any(|name| name == b".ssh")
}
