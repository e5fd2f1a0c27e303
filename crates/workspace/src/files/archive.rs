//! Turns a tar archive from a host that is not trusted into one that is safe to unpack anywhere.
//!
//! No header is passed on; each is written anew. In the result every path is under `tree/`, in a
//! folder that an earlier entry made, and is named once, so nothing is written through a link.
//! Symbolic links also come last, deepest first, for file systems on which two names can be one.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;

use bstr::ByteSlice;
use tar::{Archive, Builder, EntryType, Header};

use super::{path, printable};

/// The tar reader keeps long names and extended headers in memory, so it is given only this much.
const HEADER_LIMIT: u64 = 1 << 20;
/// The most that is kept of the names of one tree: room for some millions of files.
const NAMES_LIMIT: usize = 512 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("{0}")]
    Refused(String),
    #[error("the archive holds the folder that it is unpacked in")]
    HoldsItself,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// What went into the archive.
#[derive(Debug, Default)]
pub struct Tally {
    pub files: u64,
    pub bytes: u64,
    /// Devices and FIFOs, which were left out.
    pub skipped: Vec<String>,
}

#[derive(Clone, PartialEq)]
enum Made {
    Folder,
    File,
    Symlink(Vec<u8>),
    Nothing,
}

/// Rewrites the archive of a folder, without the end mark. Modes are cut down by `umask`, and lose
/// setuid and setgid. `staging` is the name of the folder that the result is unpacked in.
pub fn rewrite(
    input: impl Read,
    output: &mut Builder<impl Write>,
    umask: u32,
    staging: &str,
    progress: impl Fn(u64),
) -> Result<Tally, ArchiveError> {
    let allowance = Cell::new(HEADER_LIMIT);
    let mut archive = Archive::new(Counted(input, |length| {
        let left = allowance.get().checked_sub(length);
        allowance.set(left.ok_or_else(|| io::Error::other("a header is too long"))?);
        Ok(())
    }));
    let mut made = HashMap::<Vec<u8>, Made>::new();
    let mut names = 0;
    let mut tally = Tally::default();

    for entry in archive.entries()? {
        let mut entry = entry?;
        let listed = entry.path_bytes().into_owned();
        let refuse = |why: &str| ArchiveError::Refused(format!("{} {why}", printable(&listed)));
        let name = staged_name(&listed).ok_or_else(|| refuse("is outside the folder"))?;
        let (folder, last) = path::split(&name);
        let folder = folder.strip_suffix(b"/");
        if folder.is_some_and(|folder| made.get(folder) != Some(&Made::Folder)) {
            return Err(refuse("is not in a folder of the archive"));
        } else if made.contains_key(&name) {
            return Err(refuse("is listed twice"));
        } else if last == staging.as_bytes() {
            return Err(ArchiveError::HoldsItself);
        }

        let mode = entry.header().mode()? & 0o777 & !umask;
        let link = entry.link_name_bytes().unwrap_or_default().into_owned();
        names += 128 + name.len() + link.len();
        let thing = match entry.header().entry_type() {
            EntryType::Directory => {
                append(output, header(EntryType::Directory, mode | 0o700), &name, io::empty())?;
                Made::Folder
            }
            _ if folder.is_none() => return Err(refuse("is not a folder")),
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let mut header = header(EntryType::Regular, mode);
                header.set_size(entry.size());
                let end = tally.bytes.saturating_add(entry.size());
                allowance.set(u64::MAX);
                let content = Counted(&mut entry, |length| {
                    tally.bytes += length;
                    progress(tally.bytes);
                    Ok(())
                });
                append(output, header, &name, content)?;
                if tally.bytes != end {
                    return Err(refuse("is cut short"));
                }
                Made::File
            }
            EntryType::Symlink if !link.is_empty() && !link.contains(&0) => Made::Symlink(link),
            EntryType::Link => {
                let first = staged_name(&link).and_then(|first| made.get_key_value(&first));
                match first {
                    None | Some((_, Made::Folder)) => {
                        return Err(refuse("links outside the folder"));
                    }
                    Some((first, Made::File)) => {
                        append_link(output, header(EntryType::Link, mode), &name, first)?;
                        Made::File
                    }
                    Some((_, other)) => other.clone(),
                }
            }
            EntryType::Fifo | EntryType::Char | EntryType::Block => Made::Nothing,
            _ => return Err(refuse("is of an unknown kind")),
        };
        match &thing {
            Made::File => tally.files += 1,
            Made::Symlink(target) => names += target.len(),
            Made::Nothing => tally.skipped.push(printable(&listed)),
            Made::Folder => {}
        }
        if names > NAMES_LIMIT {
            return Err(refuse("is one file too many for one copy"));
        }
        made.insert(name, thing);
        allowance.set(HEADER_LIMIT);
    }
    if made.is_empty() {
        return Err(ArchiveError::Refused("the archive is empty".into()));
    }

    let mut links: Vec<_> = made.iter().filter(|(_, it)| matches!(it, Made::Symlink(_))).collect();
    links.sort_by_cached_key(|(name, _)| std::cmp::Reverse(name.find_iter("/").count()));
    for (name, thing) in links {
        if let Made::Symlink(target) = thing {
            append_link(output, header(EntryType::Symlink, 0o777), name, target)?;
            tally.files += 1;
        }
    }
    Ok(tally)
}

/// Ends the archive with the mark by which unpack.sh knows that it is whole.
pub fn complete(output: &mut Builder<impl Write>) -> io::Result<()> {
    append(output, header(EntryType::Regular, 0o600), b"complete", io::empty())?;
    output.finish()
}

/// `./a/b/` becomes `tree/a/b`.
fn staged_name(listed: &[u8]) -> Option<Vec<u8>> {
    if matches!(listed, b"." | b"./") {
        return Some(b"tree".into());
    }
    let below = listed.strip_prefix(b"./").unwrap_or(listed);
    let below = below.strip_suffix(b"/").unwrap_or(below);
    path::stays_below(below).then(|| [b"tree/", below].concat())
}

fn header(kind: EntryType, mode: u32) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(0);
    header.set_uid(0);
    header.set_gid(0);
    // BusyBox sets the time even when told not to.
    header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
    header
}

fn append(
    output: &mut Builder<impl Write>,
    mut header: Header,
    name: &[u8],
    content: impl Read,
) -> io::Result<()> {
    output.append_data(&mut header, OsStr::from_bytes(name), content)
}

fn append_link(
    output: &mut Builder<impl Write>,
    mut header: Header,
    name: &[u8],
    target: &[u8],
) -> io::Result<()> {
    // The builder would tidy a short target, and a link must keep its text.
    match header.set_link_name_literal(target) {
        Ok(()) => append(output, header, name, io::empty()),
        Err(_) => {
            output.append_link(&mut header, OsStr::from_bytes(name), OsStr::from_bytes(target))
        }
    }
}

/// A reader that reports each length that it reads, and fails if the report does.
struct Counted<R, F: FnMut(u64) -> io::Result<()>>(R, F);

impl<R: Read, F: FnMut(u64) -> io::Result<()>> Read for Counted<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1(length as u64).map(|()| length)
    }
}

#[cfg(test)]
mod tests {
    use EntryType::{Char, Directory, GNULongName, Link, Regular, Symlink};

    use super::*;

    type Listed<'a> = (EntryType, &'a str, &'a str);

    /// An archive as a hostile server could send it. The third part is content or a link's target.
    fn archive(entries: &[Listed]) -> Vec<u8> {
        let mut builder = Builder::new(Vec::new());
        for &(kind, name, text) in [(Directory, "./", "")].iter().chain(entries) {
            let mut header = header(kind, 0o6777);
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            let content = if matches!(kind, Link | Symlink) {
                header.set_link_name_literal(text).unwrap();
                ""
            } else {
                text
            };
            header.set_size(content.len() as u64);
            header.set_cksum();
            builder.append(&header, content.as_bytes()).unwrap();
        }
        builder.into_inner().unwrap()
    }

    fn rewritten(input: &[u8]) -> Result<Vec<String>, ArchiveError> {
        let mut output = Builder::new(Vec::new());
        rewrite(input, &mut output, 0o022, "staging", |_| ())?;
        let output = output.into_inner()?;
        let describe = |entry: io::Result<tar::Entry<_>>| {
            let entry = entry.unwrap();
            let link = printable(entry.link_name_bytes().unwrap_or_default());
            format!("{:o} {} {link}", entry.header().mode().unwrap(), printable(entry.path_bytes()))
        };
        Ok(Archive::new(output.as_slice()).entries()?.map(describe).collect())
    }

    #[test]
    fn links_come_last_and_privileges_are_dropped() {
        let input = archive(&[
            (Symlink, "./A", "/etc//."),
            (Directory, "./a/", ""),
            (Symlink, "./a/l", "x"),
            (Regular, "./a/x", "text"),
            (Link, "./y", "./a/x"),
            (Char, "./disk", ""),
        ]);
        let expected = [
            "755 tree ",
            "755 tree/a ",
            "755 tree/a/x ",
            "755 tree/y tree/a/x",
            "777 tree/a/l x",
            "777 tree/A /etc//.",
        ];
        assert_eq!(rewritten(&input).unwrap(), expected);
    }

    #[test]
    fn no_listing_leads_outside() {
        let long = "x".repeat(2 << 20);
        let cases: [&[Listed]; 10] = [
            &[(Regular, "../x", "")],
            &[(Regular, "/etc/x", "")],
            &[(Directory, "./a/", ""), (Regular, "./a/../../x", "")],
            &[(Symlink, "./a", "/etc"), (Regular, "./a/x", "")],
            &[(Symlink, "./a", "/etc/x"), (Regular, "./a", "")],
            &[(Symlink, "./a", "/etc"), (Directory, "./a/", "")],
            &[(Link, "./a", "/etc/shadow")],
            &[(Symlink, "./a", "/etc"), (Link, "./b", "./a/shadow")],
            &[(Symlink, ".", "/etc")],
            &[(GNULongName, "././@LongLink", &long), (Regular, "./x", "")],
        ];
        for (index, entries) in cases.into_iter().enumerate() {
            assert!(rewritten(&archive(entries)).is_err(), "case {index}");
        }
    }

    #[test]
    fn a_short_file_is_refused() {
        let input = archive(&[(Regular, "./x", &"x".repeat(2000))]);
        assert_eq!(rewritten(&input[..2048]).unwrap_err().to_string(), "./x is cut short");
    }
}
