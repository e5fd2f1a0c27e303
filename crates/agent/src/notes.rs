//! A person's notes, for one route or for all, and the choice of those that go with a message.
//!
//! A note is keyed on its whole route, since a host can name the next stop as it likes. The file is
//! replaced in one step, and one that cannot be read is never written over.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hopline_workspace::{Error, json_file};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::scrub;

const VERSION: u32 = 1;
const MAX_CHARS: usize = 4000;
const MAX_RECALLED: usize = 3;
/// Words that say nothing of a subject.
const FILLER: &str = "an and are as at be but by can do does for from has have how if in is it me \
                      my no not of on or so that the this to was we what when why with you";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    pub id: u64,
    /// None for every route. The local machine's is empty.
    pub route: Option<Vec<String>>,
    pub text: String,
}

#[derive(Serialize, Deserialize)]
struct Book {
    version: u32,
    /// An id is never given twice.
    last_id: u64,
    notes: Vec<Note>,
}

pub struct Notes(Mutex<PathBuf>);

impl Notes {
    pub(crate) fn at(path: PathBuf) -> Self {
        Self(Mutex::new(path))
    }

    pub fn add(&self, route: Option<Vec<String>>, text: &str) -> Result<Note, Error> {
        let text = text.trim().to_owned();
        let length = text.chars().count();
        if !(1..=MAX_CHARS).contains(&length) {
            let message = format!("a note has 1 to {MAX_CHARS} characters, and this has {length}");
            return Err(Error::new(Error::INVALID, message));
        }
        self.change(|book| {
            book.last_id += 1;
            let note = Note { id: book.last_id, route, text };
            book.notes.push(note.clone());
            Ok(note)
        })
    }

    pub fn delete(&self, id: u64) -> Result<Note, Error> {
        self.change(|book| {
            let index = book.notes.iter().position(|note| note.id == id);
            let missing = || Error::new(Error::NOT_FOUND, format!("there is no note {id}"));
            Ok(book.notes.remove(index.ok_or_else(missing)?))
        })
    }

    /// Those of every route, oldest first.
    pub fn list(&self) -> Result<Vec<Note>, Error> {
        Ok(Book::read(&self.0.lock())?.notes)
    }

    /// The notes that best match a message, scrubbed, with this route's first.
    pub fn recall(&self, route: &[String], message: &str) -> Result<Vec<Note>, Error> {
        let best = best(self.list()?, route, message).into_iter();
        Ok(best.map(|note| Note { text: scrub(&note.text), ..note }).collect())
    }

    fn change(&self, edit: impl FnOnce(&mut Book) -> Result<Note, Error>) -> Result<Note, Error> {
        let path = self.0.lock();
        let mut book = Book::read(&path)?;
        let note = edit(&mut book)?;
        json_file::write(&path, &book)?;
        Ok(note)
    }
}

impl Book {
    fn read(path: &Path) -> Result<Self, Error> {
        let empty = Self { version: VERSION, last_id: 0, notes: Vec::new() };
        Ok(json_file::read(path, VERSION)?.unwrap_or(empty))
    }
}

fn words(text: &str) -> HashSet<String> {
    let text = text.to_lowercase().replace(['.', '_', ':', '\''], " ");
    let telling = |word: &&str| word.len() > 1 && !FILLER.split(' ').any(|filler| filler == *word);
    text.as_bytes().words().filter(telling).map(str::to_owned).collect()
}

/// A shared word counts for more, the fewer notes have it. A note that shares none is left out.
fn best(mut notes: Vec<Note>, route: &[String], message: &str) -> Vec<Note> {
    notes.retain(|note| note.route.as_ref().is_none_or(|own| own == route));
    let asked = words(message);
    let shared: Vec<_> = notes.iter().map(|note| &words(&note.text) & &asked).collect();
    let weight = |word| 1_000_000 / shared.iter().filter(|words| words.contains(word)).count();
    let scores = shared.iter().map(|words| words.iter().map(weight).sum::<usize>());
    let mut ranked: Vec<_> = scores.zip(notes).filter(|(score, _)| *score > 0).collect();
    ranked.sort_by_key(|(score, note)| Reverse((*score, note.route.is_some(), note.id)));
    ranked.truncate(MAX_RECALLED);
    ranked.sort_by_key(|(_, note)| note.route.is_none());
    ranked.into_iter().map(|(_, note)| note).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_three_of_a_whole_route_are_chosen_with_its_own_first() {
        let route = |stops: &str| stops.split(' ').map(str::to_owned).collect::<Vec<_>>();
        let notes = [
            (None, "Reload nginx after a change to its certificate"),
            (Some("a@gate b@app"), "nginx.conf is generated"),
            (Some("a@other b@app"), "reload the nginx certificate by hand"),
            (None, "The certificate is renewed on Mondays"),
            (None, "nginx logs are large"),
            (Some("a@gate b@app"), "How is the disk?"),
        ];
        let notes = (1..).zip(notes).map(|(id, (stops, text))| Note {
            id,
            route: stops.map(route),
            text: text.into(),
        });
        let message = "How do I reload the NGINX certificate?";
        let chosen = best(notes.collect(), &route("a@gate b@app"), message);
        assert_eq!(chosen.iter().map(|note| note.id).collect::<Vec<_>>(), [2, 1, 4]);
    }
}
