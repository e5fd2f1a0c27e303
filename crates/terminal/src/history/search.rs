//! Finds entries by scanning digests: the searchable fields of a block of entries, in one blob.
//!
//! Stepping through a million rows takes SQLite longer than a search may, and a trigram index
//! cannot look for one or two characters. A digest is only a cache. Triggers delete it when its
//! entries change, and it is made again when next wanted.

use bstr::ByteSlice;
use memchr::memmem::Finder;
use rusqlite::{Connection, OptionalExtension, Row};

use super::{Query, Result};

/// Entries in a block, as in the triggers of `schema.sql`.
const BLOCK: i64 = 512;

/// A digest has a record for each index in its block, empty where there is no entry. The fields are
/// `1` if it failed, the terminal, the last link of the route, and the command in lower case.
const END_OF_RECORD: u8 = 0;
const END_OF_FIELD: u8 = 1;

/// The indexes that match, newest first.
pub(super) fn find(db: &Connection, query: &Query) -> Result<Vec<i64>> {
    let ends = "SELECT ifnull((SELECT min(id) FROM entries), 1),
                       ifnull((SELECT max(id) FROM entries), 0)";
    let (oldest, newest): (i64, i64) = db.query_row(ends, [], |row| row.try_into())?;
    let before = query.before.and_then(|before| before.try_into().ok()).unwrap_or(i64::MAX);
    let limit = query.limit.unwrap_or(usize::MAX);
    let text = query.search.as_deref().unwrap_or_default().as_bytes().to_lowercase();
    let text = Finder::new(&text);

    // One transaction saves taking a lock for each block.
    let reading = db.unchecked_transaction()?;
    let mut found = Vec::new();
    for block in (oldest / BLOCK..=newest.min(before) / BLOCK).rev() {
        let digest = digest(db, block, block < newest / BLOCK)?;
        if text.find(&digest).is_none() {
            continue;
        }
        let (mut start, already) = (0, found.len());
        for (index, end) in (block * BLOCK..before).zip(memchr::memchr_iter(END_OF_RECORD, &digest))
        {
            if matches(&digest[start..end], query, &text) == Some(true) {
                found.push(index);
            }
            start = end + 1;
        }
        found[already..].reverse();
        if found.len() >= limit {
            break;
        }
    }
    // Failing to cache digests, as on a full disk, does not fail the search.
    let _ = reading.commit();
    found.truncate(limit);
    Ok(found)
}

/// Makes the digest of the block before `index` if that has just filled, so no search has to.
pub(super) fn entry_added(db: &Connection, index: i64) {
    if index % BLOCK == 0 {
        let _ = digest(db, index / BLOCK - 1, true);
    }
}

fn matches(record: &[u8], query: &Query, text: &Finder) -> Option<bool> {
    let mut fields = record.splitn(4, |&byte| byte == END_OF_FIELD);
    if query.failed & fields.next()?.is_empty() {
        return Some(false);
    }
    let (terminal, place, command) = (fields.next()?, fields.next()?, fields.next()?);
    let is_place = |wanted: &String| {
        let host = place.rsplit(|&byte| byte == b'@').next().unwrap_or(place);
        place == wanted.as_bytes() || host.eq_ignore_ascii_case(wanted.as_bytes())
    };
    Some(
        query.terminal.as_ref().is_none_or(|wanted| wanted.as_bytes() == terminal)
            && query.host.as_ref().is_none_or(is_place)
            && text.find(command).is_some(),
    )
}

fn digest(db: &Connection, block: i64, is_full: bool) -> Result<Vec<u8>> {
    let mut cached = db.prepare_cached("SELECT records FROM digests WHERE block = ?")?;
    if let Some(digest) = cached.query_row([block], |row| row.get(0)).optional()? {
        return Ok(digest);
    }
    let mut entries = db.prepare_cached(
        "SELECT id, iif(exit_code <> 0, '1', ''), terminal, ifnull(route ->> '$[#-1]', 'local'),
                command
         FROM entries WHERE id >= ?1 AND id < ?1 + ?2 ORDER BY id",
    )?;
    let mut rows = entries.query([block * BLOCK, BLOCK])?;
    let (mut digest, mut next) = (Vec::new(), block * BLOCK);
    while let Some(row) = rows.next()? {
        let index: i64 = row.get(0)?;
        digest.extend((next..index).map(|_| END_OF_RECORD));
        write_record(&mut digest, row)?;
        next = index + 1;
    }
    if is_full {
        let _ = db.execute("INSERT INTO digests VALUES (?, ?)", (block, &digest));
    }
    Ok(digest)
}

fn write_record(digest: &mut Vec<u8>, row: &Row) -> rusqlite::Result<()> {
    for column in 1..=3 {
        digest.extend(row.get_ref(column)?.as_bytes()?.iter().filter(|&&b| b > END_OF_FIELD));
        digest.push(END_OF_FIELD);
    }
    let command = row.get_ref(4)?.as_bytes()?.to_lowercase();
    digest.extend(command.iter().filter(|&&byte| byte != END_OF_RECORD));
    digest.push(END_OF_RECORD);
    Ok(())
}
