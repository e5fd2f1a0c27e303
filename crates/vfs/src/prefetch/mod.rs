//! What to ask for before a program does. No I/O: events in, fetches out, time passed in.
//!
//! A program *enters* a folder by listing it or by finding two names in it. Entering a folder and
//! then one inside it is a walk, and the folders around are listed. Opening a file on a walk, or two
//! in a row, is a read of many, and the small files around are fetched. Both reach further as the program keeps
//! up, and stop when it does. Every fetch is only a guess: none can change an answer.

mod files;
mod git;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Instant;

use rustix::fs::FileType;

use crate::answer::Answer;
use crate::cache::{Cache, LARGE_FOLDER, Listing, Recent};
use crate::path::RemotePath;
use crate::sftp::{Attrs, Entry};

/// Folders that may be listed when a walk begins, for each one entered, and at most.
const FIRST_CREDIT: usize = 64;
const CREDIT_PER_FOLDER: usize = 16;
const MAX_CREDIT: usize = 256;
/// Subfolders taken from one folder at a time, so that a wide one does not use up the credit.
const BREADTH: usize = 48;
const MAX_FRONTIER: usize = 4096;
/// Lookups that make a large folder worth listing.
const LARGE_FOLDER_MISSES: usize = 16;
/// Names asked about at once in a large folder.
const MAX_NAMES: usize = 2048;
const LINKS: usize = 128;

#[derive(Debug, PartialEq)]
pub enum Fetch {
    Attrs(RemotePath),
    /// Given up if the folder turns out to be large.
    Listing(RemotePath),
    LargeListing(RemotePath),
    Content(RemotePath, Attrs),
    Link(RemotePath),
    /// The paths of the folders below this one, to save going down level by level.
    Survey(RemotePath),
}

#[derive(Default)]
pub struct Prefetch {
    /// The first name looked up in each folder, and the first that was there.
    first_sought: Recent<Vec<u8>>,
    first_found: Recent<Vec<u8>>,
    entered: Recent<()>,
    /// Folders whose subfolders belong to the walk.
    walked: Recent<()>,
    /// Folders to list. A walk goes by name, depth first, so those just past `position` come first.
    frontier: BTreeSet<RemotePath>,
    position: Option<RemotePath>,
    credit: usize,
    /// Lookups in each folder that a guess could not list.
    unlisted: Recent<usize>,
    /// How many names were last asked for ahead in a large folder.
    stride: Recent<usize>,
    read: HashMap<RemotePath, Instant>,
    opens: VecDeque<Instant>,
    last_open: Option<(RemotePath, Attrs)>,
}

impl Prefetch {
    pub fn looking_up(&mut self, cache: &Cache, path: &RemotePath, now: Instant) -> Vec<Fetch> {
        let Some(folder) = path.parent().filter(|_| !path.is_virtual()) else { return vec![] };
        if let Some(outline) = cache.outline(&folder, now)
            && outline.entries().len() > LARGE_FOLDER
        {
            return self.names_ahead(cache, outline, &folder, path, now);
        }
        if cache.listings.get(&folder, now).is_some_and(Answer::is_failed) {
            let misses = self.unlisted.get(&folder, now).map_or(1, |misses| misses + 1);
            self.unlisted.insert(folder.clone(), misses, now);
            return (misses == LARGE_FOLDER_MISSES)
                .then_some(Fetch::LargeListing(folder))
                .into_iter()
                .collect();
        }
        let is_second = is_another(&mut self.first_sought, &folder, path.name(), now);
        let is_due = is_second && !cache.listings.has(&folder, now);
        is_due.then_some(Fetch::Listing(folder)).into_iter().collect()
    }

    pub fn found(&mut self, cache: &Cache, path: &RemotePath, now: Instant) -> Vec<Fetch> {
        let mut fetches = git::layout(cache, path, now);
        // git looks at a few things in its own folder, and goes through none of it.
        if let Some(folder) = path.parent().filter(|folder| folder.name() != b".git")
            && is_another(&mut self.first_found, &folder, path.name(), now)
            && !self.entered.has(&folder, now)
        {
            fetches.extend(self.listed(cache, &folder, now));
        }
        fetches
    }

    /// A program that tries a hidden name which it has not seen is after its settings, and will try
    /// several in every folder on its way. `below` are the folders of that way past this one.
    pub fn trying(
        cache: &Cache,
        path: &RemotePath,
        below: impl Iterator<Item = RemotePath>,
        now: Instant,
    ) -> Vec<Fetch> {
        if !path.name().starts_with(b".") || cache.attrs(path, now).is_some() {
            return vec![];
        }
        let way = std::iter::successors(path.parent(), RemotePath::parent).chain(below);
        way.filter(|folder| is_unlisted(cache, folder, now)).map(Fetch::Listing).collect()
    }

    /// The program opened `folder`, most likely to list it.
    pub fn opened_folder(&mut self, cache: &Cache, folder: RemotePath, now: Instant) -> Vec<Fetch> {
        let around = self.listed(cache, &folder, now);
        is_unlisted(cache, &folder, now)
            .then_some(Fetch::Listing(folder))
            .into_iter()
            .chain(around)
            .collect()
    }

    /// A large folder takes longer to go through than its listing stays fresh.
    fn names_ahead(
        &mut self,
        cache: &Cache,
        outline: &Listing,
        folder: &RemotePath,
        path: &RemotePath,
        now: Instant,
    ) -> Vec<Fetch> {
        if cache.attrs(path, now).is_some() || outline.get(path.name()).is_none() {
            return vec![];
        }
        let stride = self.stride.get(folder, now).map_or(1, |last| (last * 4).min(MAX_NAMES));
        self.stride.insert(folder.clone(), stride, now);
        let next = outline.around(path.name()).1.iter().take(stride);
        let paths = next.map(|entry| folder.join(&entry.name));
        paths.filter(|path| !cache.names.has(path, now)).map(Fetch::Attrs).collect()
    }

    /// The program entered `folder`, whose listing is there or on its way.
    fn listed(&mut self, cache: &Cache, folder: &RemotePath, now: Instant) -> Vec<Fetch> {
        // The root's subfolders have nothing in common, and some are slow to touch.
        if folder.is_root() || folder.is_virtual() {
            return vec![];
        }
        self.entered.insert(folder.clone(), (), now);
        let Some(parent) = folder.parent().filter(|parent| self.entered.has(parent, now)) else {
            return vec![];
        };
        self.credit = (self.credit + CREDIT_PER_FOLDER).min(MAX_CREDIT);
        self.walked.insert(folder.clone(), (), now);
        // The walk will come back to the folders above, however long it stays below.
        for above in std::iter::successors(parent.parent(), RemotePath::parent) {
            if !self.walked.has(&above, now) {
                break;
            }
            self.entered.insert(above.clone(), (), now);
            self.walked.insert(above, (), now);
        }
        let own = cache.outline(folder, now).map_or(&[][..], Listing::entries);
        let near = subfolders(folder, own).collect();
        self.walk(cache, parent, folder.name(), near, now)
    }

    /// Goes on with the walk of `top`: with `near`, and with the subfolders around `name`.
    fn walk(
        &mut self,
        cache: &Cache,
        top: RemotePath,
        name: &[u8],
        mut near: Vec<RemotePath>,
        now: Instant,
    ) -> Vec<Fetch> {
        let begins = !self.walked.has(&top, now);
        self.entered.insert(top.clone(), (), now);
        self.walked.insert(top.clone(), (), now);
        match cache.outline(&top, now).map(|listing| listing.around(name)) {
            Some((before, after)) => {
                near.extend(subfolders(&top, after));
                near.extend(subfolders(&top, before.iter().rev()));
            }
            None => near.push(top.clone()),
        }
        self.frontier.extend(near);
        self.position = Some(top.join(name));
        if begins {
            self.credit = self.credit.max(FIRST_CREDIT);
        }
        let mut fetches = self.advance(cache, now);
        fetches.extend(begins.then_some(Fetch::Survey(top)));
        fetches
    }

    /// The listing of `folder` is now in the cache.
    pub fn arrived(&mut self, cache: &Cache, folder: &RemotePath, now: Instant) -> Vec<Fetch> {
        let mut fetches = Vec::new();
        if let Some(listing) = cache.outline(folder, now).filter(|_| self.walked.has(folder, now)) {
            self.frontier.extend(subfolders(folder, listing.entries()));
            fetches = self.advance(cache, now);
        }
        fetches.extend(self.files_around(cache, now));
        fetches
    }

    /// The host says that these folders are below `top`.
    pub fn surveyed(
        &mut self,
        cache: &Cache,
        top: &RemotePath,
        mut folders: Vec<RemotePath>,
        now: Instant,
    ) -> Vec<Fetch> {
        folders.retain(|folder| top.descendants().contains(folder));
        self.frontier.extend(folders);
        self.advance(cache, now)
    }

    fn advance(&mut self, cache: &Cache, now: Instant) -> Vec<Fetch> {
        let mut fetches = Vec::new();
        while self.credit > 0
            && let Some(folder) = self.nearest()
        {
            match cache.listings.get(&folder, now) {
                Some(_) if self.walked.has(&folder, now) => continue,
                Some(listing) => {
                    let entries = listing.value().map_or(&[][..], Listing::entries);
                    self.frontier.extend(subfolders(&folder, entries));
                }
                None if fetches.contains(&Fetch::Listing(folder.clone())) => continue,
                None => {
                    self.credit -= 1;
                    fetches.push(Fetch::Listing(folder.clone()));
                }
            }
            self.walked.insert(folder, (), now);
        }
        while self.frontier.len() > MAX_FRONTIER {
            self.frontier.pop_last();
        }
        fetches
    }

    /// Takes the next folder ahead or, as some walkers go backwards, the nearest behind.
    fn nearest(&mut self) -> Option<RemotePath> {
        let position = self.position.as_ref()?;
        let nearest = self.frontier.range(position..).next().or(self.frontier.last())?.clone();
        self.frontier.take(&nearest)
    }

    /// The program wants a link's target that is not in the cache.
    pub fn missed_link(cache: &Cache, path: &RemotePath, now: Instant) -> Vec<Fetch> {
        let Some(folder) = path.parent().filter(|_| !path.is_virtual()) else { return vec![] };
        let next = cache.outline(&folder, now).map_or(&[][..], |own| own.around(path.name()).1);
        let links = next.iter().filter(|entry| entry.attrs.kind() == FileType::Symlink).take(LINKS);
        let paths = links.map(|entry| folder.join(&entry.name));
        paths.filter(|path| !cache.links.has(path, now)).map(Fetch::Link).collect()
    }

    /// Forgets a walk that has stopped, and says whether anything is left.
    pub fn sweep(&mut self, now: Instant) -> bool {
        let is_active = self.first_sought.sweep(now)
            | self.first_found.sweep(now)
            | self.entered.sweep(now)
            | self.walked.sweep(now)
            | self.unlisted.sweep(now)
            | self.stride.sweep(now);
        if !is_active {
            *self = Self::default();
        }
        is_active
    }
}

fn is_unlisted(cache: &Cache, folder: &RemotePath, now: Instant) -> bool {
    !folder.is_virtual() && !cache.listings.has(folder, now) && cache.outline(folder, now).is_none()
}

/// Whether `name` is not the first that `firsts` was told of in `folder`.
fn is_another(
    firsts: &mut Recent<Vec<u8>>,
    folder: &RemotePath,
    name: &[u8],
    now: Instant,
) -> bool {
    firsts.get(folder, now).map(|first| first != name).unwrap_or_else(|| {
        firsts.insert(folder.clone(), name.to_vec(), now);
        false
    })
}

/// Hidden folders are left until a program goes in: many walkers never do.
fn subfolders<'a>(
    folder: &RemotePath,
    entries: impl IntoIterator<Item = &'a Entry>,
) -> impl Iterator<Item = RemotePath> {
    let visible = entries.into_iter().filter(|e| e.attrs.is_dir() && !e.name.starts_with(b"."));
    visible.take(BREADTH).map(|entry| folder.join(&entry.name))
}
