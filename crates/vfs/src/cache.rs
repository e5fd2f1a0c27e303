//! What the host has said lately, by path. No I/O; time is passed in.
//!
//! An answer takes its place when it is *asked for*, and ages from then. A change through the mount
//! is followed at once by a new question, which the server answers after the change. So a late
//! reply can never overwrite a newer one, and a name that was asked about after its folder was
//! listed overrules that listing.
//!
//! Nothing is ever renewed by comparing attributes: SFTP has whole seconds and no `ctime`, so equal
//! attributes do not mean equal content.

use std::collections::{BTreeMap, VecDeque};
use std::ops::RangeBounds;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;

use crate::SftpError;
use crate::answer::Answer;
use crate::path::RemotePath;
use crate::sftp::{Attrs, Entry};

/// How long an answer is used. The rest of the promised 2 s is for the kernel's copy to go.
pub const FRESH: Duration = Duration::from_millis(1500);
/// Files up to this size are fetched and kept whole.
pub const SMALL_FILE: u64 = 256 * 1024;
/// A folder with more entries is not listed on a mere guess.
pub const LARGE_FOLDER: usize = 2000;
const CONTENT_BUDGET: u64 = 64 << 20;
const OUTLINES: usize = 2;
const OUTLINE_LIFE: Duration = Duration::from_secs(30);

/// A folder's entries, sorted by name.
#[derive(Clone, Default)]
pub struct Listing(Arc<Vec<Entry>>);

impl Listing {
    /// Of two entries with one name, the first is kept.
    pub fn new(mut entries: Vec<Entry>) -> Self {
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        entries.dedup_by(|a, b| a.name == b.name);
        Self(Arc::new(entries))
    }

    pub fn entries(&self) -> &[Entry] {
        &self.0
    }

    pub fn get(&self, name: &[u8]) -> Option<Attrs> {
        self.around(name).1.first().filter(|entry| entry.name == name).map(|entry| entry.attrs)
    }

    /// The entries before `name`, and those from it on.
    pub fn around(&self, name: &[u8]) -> (&[Entry], &[Entry]) {
        self.0.split_at(self.0.partition_point(|entry| *entry.name < *name))
    }

    /// With these names added, changed or, for `None`, removed.
    pub fn patched(self, mut changes: BTreeMap<Vec<u8>, Option<Attrs>>) -> Self {
        changes.retain(|name, attrs| self.get(name) != *attrs);
        if changes.is_empty() {
            return self;
        }
        let kept = self.0.iter().filter(|entry| !changes.contains_key(&entry.name));
        let mut entries: Vec<_> = kept.cloned().collect();
        entries.extend(changes.into_iter().filter_map(|(name, a)| Some(Entry { name, attrs: a? })));
        Self::new(entries)
    }
}

/// A map whose values are gone [`FRESH`] after they were put in.
pub struct Recent<T>(BTreeMap<RemotePath, (Instant, T)>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Recent<T> {
    pub fn insert(&mut self, path: RemotePath, value: T, now: Instant) {
        self.0.insert(path, (now, value));
    }

    pub fn get(&self, path: &RemotePath, now: Instant) -> Option<&T> {
        self.dated(path, now).map(|(_, value)| value)
    }

    pub fn has(&self, path: &RemotePath, now: Instant) -> bool {
        self.get(path, now).is_some()
    }

    pub fn dated(&self, path: &RemotePath, now: Instant) -> Option<&(Instant, T)> {
        self.0.get(path).filter(|(since, _)| now - *since < FRESH)
    }

    pub fn range(
        &self,
        range: impl RangeBounds<RemotePath>,
        now: Instant,
    ) -> impl DoubleEndedIterator<Item = (&RemotePath, &(Instant, T))> {
        self.0.range(range).filter(move |(_, (since, _))| now - *since < FRESH)
    }

    pub fn remove(&mut self, path: &RemotePath) {
        self.0.remove(path);
    }

    fn remove_below(&mut self, path: &RemotePath) {
        let below: Vec<_> = self.0.range(path.descendants()).map(|(p, _)| p.clone()).collect();
        below.iter().for_each(|path| self.remove(path));
    }

    /// Frees what has expired, and says whether anything is left.
    pub fn sweep(&mut self, now: Instant) -> bool {
        self.0.retain(|_, (since, _)| now - *since < FRESH);
        !self.0.is_empty()
    }
}

/// A small file's bytes. They are an error unless the file still had `attrs` when they were read.
#[derive(Clone)]
pub struct Content {
    pub attrs: Attrs,
    pub asked: Instant,
    pub bytes: Answer<Bytes>,
}

#[derive(Default)]
pub struct Cache {
    pub names: Recent<Answer<Attrs>>,
    pub listings: Recent<Answer<Listing>>,
    pub links: Recent<Answer<Vec<u8>>>,
    contents: Recent<Content>,
    /// At least the size of `contents`.
    content_bytes: u64,
    /// Old listings of large folders. They are never served, but say what to ask about next.
    outlines: VecDeque<(RemotePath, Listing, Instant)>,
}

impl Cache {
    /// What `lstat` would say, if that is known or on its way.
    pub fn attrs(&self, path: &RemotePath, now: Instant) -> Option<Answer<Attrs>> {
        let listed = path.parent().filter(|_| !path.is_virtual()).and_then(|folder| {
            let (since, listing) = self.listings.dated(&folder, now)?;
            Some((*since, listing.value()?))
        });
        match (self.names.dated(path, now), listed) {
            (Some((asked, own)), _) if listed.is_none_or(|(since, _)| since <= *asked) => {
                Some(own.clone())
            }
            (_, listed) => {
                Some(Answer::known(listed?.1.get(path.name()).ok_or(SftpError::NotFound)))
            }
        }
    }

    /// The names in `folder` that overrule a listing asked for at `since`.
    pub fn newer_names(
        &self,
        folder: &RemotePath,
        since: Instant,
        now: Instant,
    ) -> Vec<(Vec<u8>, Answer<Attrs>)> {
        let depth = folder.components().count() + 1;
        (self.names.range(folder.descendants(), now))
            .filter(|(path, (asked, _))| *asked >= since && path.components().count() == depth)
            .map(|(path, (_, answer))| (path.name().to_vec(), answer.clone()))
            .collect()
    }

    pub fn content(&self, path: &RemotePath, now: Instant) -> Option<&Content> {
        self.contents.get(path, now)
    }

    pub fn keep_content(&mut self, path: RemotePath, content: Content) {
        self.content_bytes += content.attrs.size;
        self.contents.insert(path, content.clone(), content.asked);
        if self.content_bytes > CONTENT_BUDGET {
            self.keep_newest_contents(CONTENT_BUDGET / 2);
        }
    }

    fn keep_newest_contents(&mut self, budget: u64) {
        let mut contents: Vec<_> = std::mem::take(&mut self.contents.0).into_iter().collect();
        contents.sort_by_key(|(_, (asked, _))| *asked);
        self.content_bytes = 0;
        while let Some((path, (asked, content))) = contents.pop()
            && self.content_bytes + content.attrs.size <= budget
        {
            self.content_bytes += content.attrs.size;
            self.contents.insert(path, content, asked);
        }
    }

    /// A guess at what is in `folder`, good only for choosing what to fetch.
    pub fn outline(&self, folder: &RemotePath, now: Instant) -> Option<&Listing> {
        let listed = self.listings.get(folder, now).and_then(Answer::value);
        listed.or_else(|| self.outlines.iter().find(|old| old.0 == *folder).map(|old| &old.1))
    }

    pub fn keep_outline(&mut self, folder: &RemotePath, listing: &Listing, now: Instant) {
        if listing.entries().len() > LARGE_FOLDER {
            self.outlines.retain(|old| old.0 != *folder);
            self.outlines.truncate(OUTLINES - 1);
            self.outlines.push_front((folder.clone(), listing.clone(), now));
        }
    }

    /// Drops the content of a file or link. The caller asks about the name again.
    pub fn forget_content(&mut self, path: &RemotePath) {
        self.contents.remove(path);
        self.links.remove(path);
    }

    /// Drops all that was learnt through `path`. The caller asks about the name again.
    pub fn forget_tree(&mut self, path: &RemotePath) {
        self.forget_content(path);
        self.listings.remove(path);
        self.names.remove_below(path);
        self.listings.remove_below(path);
        self.links.remove_below(path);
        self.contents.remove_below(path);
    }

    pub fn clear(&mut self) {
        *self = Self { outlines: std::mem::take(&mut self.outlines), ..Self::default() };
    }

    /// Frees what has expired, and says whether anything is left.
    pub fn sweep(&mut self, now: Instant) -> bool {
        self.outlines.retain(|old| now - old.2 < OUTLINE_LIFE);
        self.names.sweep(now)
            | self.listings.sweep(now)
            | self.links.sweep(now)
            | self.contents.sweep(now)
            | !self.outlines.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: Duration = Duration::from_millis(1);

    fn sized(size: u64) -> Attrs {
        Attrs { size, ..Attrs::default() }
    }

    fn list(cache: &mut Cache, folder: &str, name: &str, size: u64, at: Instant) {
        let listing = Listing::new(vec![Entry { name: name.into(), attrs: sized(size) }]);
        cache.listings.insert(folder.into(), Answer::known(Ok(listing)), at);
    }

    /// `None` is unknown, and `Some(None)` is known to be missing.
    fn size(cache: &Cache, path: &str, now: Instant) -> Option<Option<u64>> {
        Some(cache.attrs(&path.into(), now)?.value().map(|attrs| attrs.size))
    }

    #[test]
    fn a_listing_answers_for_names_present_and_absent_until_it_is_old() {
        let (mut cache, start) = (Cache::default(), Instant::now());
        list(&mut cache, "/d", "a", 1, start);
        assert_eq!(size(&cache, "/d/a", start + FRESH - STEP), Some(Some(1)));
        assert_eq!(size(&cache, "/d/b", start), Some(None));
        assert_eq!(size(&cache, "/d/a", start + FRESH), None);
        assert!(!cache.sweep(start + FRESH));
    }

    #[test]
    fn the_later_question_wins() {
        let (mut cache, start) = (Cache::default(), Instant::now());
        list(&mut cache, "/d", "a", 1, start);
        cache.names.insert("/d/a".into(), Answer::known(Ok(sized(2))), start + STEP);
        assert_eq!(size(&cache, "/d/a", start + STEP), Some(Some(2)));
        list(&mut cache, "/d", "a", 3, start + 2 * STEP);
        assert_eq!(size(&cache, "/d/a", start + 2 * STEP), Some(Some(3)));
    }

    #[test]
    fn forgetting_a_tree_spares_names_that_only_begin_alike() {
        let (mut cache, now) = (Cache::default(), Instant::now());
        let folders = ["/d", "/d/e", "/d-", "/d0"];
        folders.iter().for_each(|folder| list(&mut cache, folder, "a", 1, now));
        cache.forget_tree(&"/d".into());
        assert_eq!(folders.map(|f| cache.listings.has(&f.into(), now)), [false, false, true, true]);
    }

    #[test]
    fn contents_stay_within_their_budget_and_the_newest_stay() {
        let (mut cache, start) = (Cache::default(), Instant::now());
        for index in 0..1000 {
            let (attrs, bytes) = (sized(SMALL_FILE), Answer::known(Ok(Bytes::new())));
            let path = RemotePath::root().join(index.to_string().as_bytes());
            cache.keep_content(path.clone(), Content { attrs, asked: start + index * STEP, bytes });
            assert!(cache.contents.0.len() as u64 * SMALL_FILE <= CONTENT_BUDGET);
            assert!(cache.content(&path, start).is_some());
        }
    }
}
