//! The files that the kernel knows by number, and the names that lead to them. No I/O.
//!
//! SFTP has no inode numbers. A number is derived from the name and its folder's number, so it is
//! the same each time without being remembered. A node whose number is not the derived one, as
//! after a rename, is kept for as long as it has a name.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::path::RemotePath;
use crate::sftp::Attrs;

pub type Ino = u64;
pub const ROOT: Ino = 1;
const TRAIL: usize = 16;

/// A name in a folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub folder: Ino,
    pub name: Vec<u8>,
}

pub struct Node {
    /// As the kernel was last told.
    pub attrs: Attrs,
    /// The one last looked up comes first. None once removed; several after a hard link.
    pub places: Vec<Place>,
    lookups: u64,
    children: usize,
    last_child: Option<Ino>,
}

pub struct Nodes {
    nodes: HashMap<Ino, Node>,
    named: HashMap<Place, Ino>,
}

impl Default for Nodes {
    fn default() -> Self {
        let attrs = Attrs { mode: 0o040_755, ..Attrs::default() };
        let root = Node { attrs, places: vec![], lookups: 1, children: 0, last_child: None };
        Self { nodes: HashMap::from([(ROOT, root)]), named: HashMap::new() }
    }
}

impl Nodes {
    pub fn get(&self, ino: Ino) -> Option<&Node> {
        self.nodes.get(&ino)
    }

    pub fn at(&self, place: &Place) -> Option<Ino> {
        self.named.get(place).copied()
    }

    /// `None` if the node, or a folder above it, was removed.
    pub fn path(&self, mut ino: Ino) -> Option<RemotePath> {
        let mut names = Vec::new();
        while ino != ROOT {
            let place = self.get(ino)?.places.first()?;
            names.push(&place.name);
            ino = place.folder;
        }
        Some(names.iter().rev().fold(RemotePath::root(), |path, name| path.join(name)))
    }

    pub fn path_of(&self, place: &Place) -> Option<RemotePath> {
        Some(self.path(place.folder)?.join(&place.name))
    }

    pub fn paths(&self, ino: Ino) -> Vec<RemotePath> {
        match self.get(ino) {
            Some(node) if ino != ROOT => {
                node.places.iter().filter_map(|p| self.path_of(p)).collect()
            }
            _ => self.path(ino).into_iter().collect(),
        }
    }

    /// The paths that were last looked up below `ino`, one for each level.
    pub fn trail(&self, ino: Ino) -> impl Iterator<Item = (RemotePath, Attrs)> {
        let next = |&folder: &Ino| {
            let child = self.get(folder)?.last_child?;
            (self.get(child)?.places.first()?.folder == folder).then_some(child)
        };
        std::iter::successors(next(&ino), next)
            .take(TRAIL)
            .filter_map(|ino| Some((self.path(ino)?, self.get(ino)?.attrs)))
    }

    /// The number that `place` has, or would get now.
    pub fn number(&self, place: &Place) -> Ino {
        self.at(place).unwrap_or_else(|| {
            let mut ino = derive(place);
            while self.nodes.contains_key(&ino) {
                ino += 1;
            }
            ino
        })
    }

    /// Counts one more lookup of `place`. A file of another kind than before is another node.
    pub fn found(&mut self, place: Place, attrs: Attrs) -> Ino {
        if self
            .at(&place)
            .and_then(|ino| self.get(ino))
            .is_some_and(|n| n.attrs.kind() != attrs.kind())
        {
            self.unname(&place);
        }
        let ino = self.number(&place);
        let new = Node { attrs, places: vec![], lookups: 0, children: 0, last_child: None };
        let node = self.nodes.entry(ino).or_insert(new);
        node.attrs = attrs;
        node.lookups += 1;
        self.name(ino, place);
        ino
    }

    pub fn update(&mut self, ino: Ino, attrs: Attrs) {
        self.nodes.entry(ino).and_modify(|node| node.attrs = attrs);
    }

    /// Makes `place` lead to `ino`, and to nothing else.
    pub fn name(&mut self, ino: Ino, place: Place) {
        let Some(node) = self.nodes.get_mut(&ino) else { return };
        node.places.retain(|other| *other != place);
        node.places.insert(0, place.clone());
        let before = self.named.insert(place.clone(), ino);
        if let Some(folder) = self.nodes.get_mut(&place.folder) {
            folder.children += usize::from(before.is_none());
            folder.last_child = Some(ino);
        }
        if let Some(replaced) = before.filter(|before| *before != ino) {
            self.leave(replaced, &place);
        }
    }

    pub fn unname(&mut self, place: &Place) {
        if let Some(ino) = self.named.remove(place) {
            self.nodes.entry(place.folder).and_modify(|folder| folder.children -= 1);
            self.leave(ino, place);
            self.collect(place.folder);
        }
    }

    pub fn forget(&mut self, ino: Ino, lookups: u64) {
        self.nodes
            .entry(ino)
            .and_modify(|node| node.lookups = node.lookups.saturating_sub(lookups));
        self.collect(ino);
    }

    fn leave(&mut self, ino: Ino, place: &Place) {
        self.nodes.entry(ino).and_modify(|node| node.places.retain(|other| other != place));
        self.collect(ino);
    }

    fn collect(&mut self, ino: Ino) {
        let unused = |node: &&Node| ino != ROOT && node.lookups == 0 && node.children == 0;
        match self.get(ino).filter(unused).map(|node| &node.places[..]) {
            Some([]) => drop(self.nodes.remove(&ino)),
            Some([place]) if derive(place) == ino => self.unname(&place.clone()),
            _ => {}
        }
    }
}

fn derive(place: &Place) -> Ino {
    (BuildHasherDefault::<DefaultHasher>::new().hash_one(place) >> 2) + ROOT + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: Attrs = Attrs { size: 0, uid: 0, gid: 0, mode: 0o100_644, atime: 0, mtime: 0 };
    const FOLDER: Attrs = Attrs { mode: 0o040_755, ..FILE };

    fn place(folder: Ino, name: &str) -> Place {
        Place { folder, name: name.into() }
    }

    #[test]
    fn forgotten_nodes_take_no_room_and_come_back_with_their_numbers() {
        let mut nodes = Nodes::default();
        let folder = nodes.found(place(ROOT, "d"), FOLDER);
        let file = nodes.found(place(folder, "f"), FILE);
        nodes.forget(folder, 1);
        assert_eq!(nodes.path(file), Some("/d/f".into()));
        nodes.forget(file, 1);
        assert_eq!((nodes.nodes.len(), nodes.named.len()), (1, 0));
        assert_eq!(nodes.found(place(ROOT, "d"), FOLDER), folder);
        assert_eq!(nodes.found(place(folder, "f"), FILE), file);
    }

    #[test]
    fn a_number_follows_a_rename_and_is_not_given_to_the_old_name() {
        let mut nodes = Nodes::default();
        let (moved, replaced) =
            (nodes.found(place(ROOT, "a"), FILE), nodes.found(place(ROOT, "b"), FILE));
        nodes.name(moved, place(ROOT, "b"));
        nodes.unname(&place(ROOT, "a"));
        nodes.forget(moved, 1);
        assert_eq!(nodes.path(replaced), None);
        assert_ne!(nodes.found(place(ROOT, "a"), FILE), moved);
        assert_eq!(nodes.found(place(ROOT, "b"), FILE), moved);
    }

    #[test]
    fn a_folder_that_became_a_file_is_another_node() {
        let mut nodes = Nodes::default();
        let folder = nodes.found(place(ROOT, "x"), FOLDER);
        let inside = nodes.found(place(folder, "f"), FILE);
        assert_ne!(nodes.found(place(ROOT, "x"), FILE), folder);
        assert_eq!(nodes.path(inside), None);
    }
}
