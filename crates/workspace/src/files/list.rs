//! `ls` and `stat`.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::script::{Running, Script};
use super::{FileError, Files, Found, Stop, Version};
use crate::{ByteString, printable};

/// The most text that a listing holds, whatever its limit.
const MEMORY_LIMIT: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File,
    Directory,
    Symlink,
    Fifo,
    Socket,
    CharDevice,
    BlockDevice,
}

const KINDS: [(u8, Kind); 7] = [
    (b'-', Kind::File),
    (b'd', Kind::Directory),
    (b'l', Kind::Symlink),
    (b'p', Kind::Fifo),
    (b's', Kind::Socket),
    (b'c', Kind::CharDevice),
    (b'b', Kind::BlockDevice),
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub name: ByteString,
    #[serde(rename = "type")]
    pub kind: Kind,
    /// The permission bits, with setuid, setgid and sticky.
    #[serde(with = "octal")]
    pub mode: u32,
    pub size: u64,
    pub modified: Timestamp,
    pub links: u64,
    pub uid: u32,
    pub gid: u32,
    /// The owner's name on that host, or else its number.
    pub user: String,
    pub group: String,
    /// What a symbolic link holds.
    pub target: Option<ByteString>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// Absolute.
    pub path: ByteString,
    #[serde(flatten)]
    pub entry: Entry,
    /// Of the file that the path leads to, if it is a regular one and can be read.
    pub version: Option<Version>,
}

impl Files {
    /// Describes a symbolic link itself, unless told to `follow` it.
    pub async fn stat(&self, path: &[u8], follow: bool) -> Result<Status, FileError> {
        let target = self.locate(path).await?;
        let script = Script::new(&target).set("follow", if follow { "-L" } else { "" });
        let mut running = script.code(include_str!("list.sh")).code("stat_path").start().await?;
        let facts = running.field().await?;
        let mut entry = entry(&facts, &mut running).await?;
        let version = Version::parse(&running.field().await?);
        running.finish().await?;
        let mut parts = target.path.rsplit_str("/");
        entry.name =
            parts.find(|part| !matches!(*part, b"" | b".")).unwrap_or(b"/").to_vec().into();
        Ok(Status { path: target.path.to_vec().into(), entry, version })
    }

    /// Lists a folder, hidden entries included. Anything else is listed as itself.
    pub async fn list(&self, path: &[u8], limit: usize) -> Result<Found<Entry>, FileError> {
        let target = self.locate(path).await?;
        let script = Script::new(&target).code(include_str!("list.sh")).code("list_path");
        let mut running = script.start().await?;
        let (users, groups) = (names(&running.field().await?), names(&running.field().await?));

        let (mut first, mut stopped, mut held) = (BTreeMap::new(), None, 0);
        while let Some(facts) = running.next_field().await? {
            let mut entry = entry(&facts, &mut running).await?;
            entry.user = users.get(&entry.uid).cloned().unwrap_or(entry.user);
            entry.group = groups.get(&entry.gid).cloned().unwrap_or(entry.group);
            if entry.name.contains(&b'/') || !super::path::stays_below(&entry.name) {
                return Err(running.malformed(format!("it lists {}", printable(&entry.name))));
            }
            held += entry.weight();
            first.insert(entry.name.to_vec(), entry);
            if first.len() > limit {
                stopped = Some(Stop::Limit);
                held -= first.pop_last().map_or(0, |(_, entry)| entry.weight());
            }
            if held > MEMORY_LIMIT {
                let purpose = "to list whole; give a lower limit";
                return Err(FileError::TooLarge { path: target.name(), purpose });
            }
        }
        let mut warnings = Vec::new();
        running.finish_partial(&mut warnings).await?;
        Ok(Found { results: first.into_values().collect(), stopped, warnings })
    }
}

/// Reads `NAME:ID` lines.
fn names(field: &[u8]) -> BTreeMap<u32, String> {
    let named = |line: &str| {
        line.split_once(':').and_then(|(name, id)| Some((id.parse().ok()?, name.into())))
    };
    field.to_str_lossy().lines().filter_map(named).collect()
}

/// Reads the rest of the entry that starts with `facts`.
async fn entry(facts: &[u8], running: &mut Running) -> Result<Entry, FileError> {
    let (name, target) = (running.field().await?, running.field().await?);
    Entry::parse(facts, name, target).ok_or_else(|| running.malformed("an entry is garbled"))
}

impl Entry {
    fn parse(facts: &[u8], name: Vec<u8>, target: Vec<u8>) -> Option<Self> {
        let facts = facts.to_str_lossy();
        let facts: Vec<_> = facts.trim_start().split(':').collect();
        let &[mode, size, modified, links, uid, gid, user, group, ..] = facts.as_slice() else {
            return None;
        };
        let (kind, mode) = parse_mode(mode.as_bytes())?;
        let named = |name: &str, number: &str| {
            if matches!(name, "" | "UNKNOWN") { number } else { name }.into()
        };
        let seconds = modified.split('.').next()?.parse().ok()?;
        let nearest = if seconds < 0 { Timestamp::MIN } else { Timestamp::MAX };
        Some(Self {
            name: name.into(),
            kind,
            mode,
            size: size.parse().ok()?,
            modified: Timestamp::from_second(seconds).unwrap_or(nearest),
            links: links.parse().ok()?,
            uid: uid.parse().ok()?,
            gid: gid.parse().ok()?,
            user: named(user, uid),
            group: named(group, gid),
            target: (kind == Kind::Symlink).then(|| target.into()),
        })
    }

    /// As `ls -l` shows it.
    pub fn symbolic_mode(&self) -> String {
        let kind = KINDS.iter().filter(|(_, kind)| *kind == self.kind).map(|&(letter, _)| letter);
        let permissions = (0..9).map(|index| {
            let special = index % 3 == 2 && self.mode & (0o4000 >> (index / 3)) != 0;
            match (self.mode & (0o400 >> index) != 0, special) {
                (true, false) => b"rwx"[index % 3],
                (false, false) => b'-',
                (true, true) => b"sst"[index / 3],
                (false, true) => b"SST"[index / 3],
            }
        });
        kind.chain(permissions).map(char::from).collect()
    }

    fn weight(&self) -> usize {
        let target = self.target.as_ref().map_or(0, |target| target.len());
        size_of::<Self>() + 2 * self.name.len() + self.user.len() + self.group.len() + target
    }
}

/// Reads `drwxr-sr-x`, the one form of a mode that every `stat` and `find` can print.
fn parse_mode(text: &[u8]) -> Option<(Kind, u32)> {
    let &(_, kind) = KINDS.iter().find(|(letter, _)| text.first() == Some(letter))?;
    let mut mode = 0;
    for (index, letter) in text.get(1..10)?.iter().enumerate() {
        if letter.is_ascii_lowercase() {
            mode |= 0o400 >> index;
        }
        if b"sStT".contains(letter) {
            mode |= 0o4000 >> (index / 3);
        }
    }
    Some((kind, mode))
}

/// In JSON a mode is a string such as `0644`, since nobody recognises 420.
mod octal {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(mode: &u32, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{mode:04o}"))
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<u32, D::Error> {
        u32::from_str_radix(&String::deserialize(deserializer)?, 8).map_err(D::Error::custom)
    }
}
