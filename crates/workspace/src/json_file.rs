//! A small JSON file with a `version`, read and replaced whole.
//!
//! A file of another version is always refused, so that nothing writes over it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;

pub(crate) enum Found<T> {
    Whole(T),
    Missing,
    Damaged(serde_json::Error),
}

#[derive(Deserialize)]
struct Header {
    version: u32,
}

/// Reads a file whose `version` must be `format`. There may be no such file yet.
pub fn read<T: DeserializeOwned>(path: &Path, format: u32) -> Result<Option<T>, Error> {
    match find(path, format)? {
        Found::Whole(content) => Ok(Some(content)),
        Found::Missing => Ok(None),
        Found::Damaged(error) => Err(Error::at(path, error)),
    }
}

/// As [`read`], for a caller that can do without a damaged file.
pub(crate) fn find<T: DeserializeOwned>(path: &Path, format: u32) -> Result<Found<T>, Error> {
    let text = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Found::Missing),
        text => text.map_err(|error| Error::at(path, error))?,
    };
    if let Ok(Header { version }) = serde_json::from_slice(&text)
        && version != format
    {
        let cause = format!(
            "it has format {version}, and this Hopline reads only format {format}; upgrade Hopline"
        );
        return Err(Error::at(path, cause));
    }
    Ok(serde_json::from_slice(&text).map_or_else(Found::Damaged, Found::Whole))
}

/// Replaces the file and waits for the disk. A power cut leaves the old content or the new.
pub fn write(path: &Path, content: &impl Serialize) -> Result<(), Error> {
    replace(path, content, true).map_err(|error| Error::at(path, error))
}

/// Replaces the file at once. That outlives the daemon, but a power cut may leave the file old,
/// damaged or missing.
pub(crate) fn write_unsynced(path: &Path, content: &impl Serialize) -> Result<(), Error> {
    replace(path, content, false).map_err(|error| Error::at(path, error))
}

fn replace(path: &Path, content: &impl Serialize, synced: bool) -> io::Result<()> {
    let draft = path.with_extension("new");
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(&serde_json::to_vec(content)?)?;
    if synced {
        file.sync_all()?;
    }
    fs::rename(draft, path)?;
    match path.parent() {
        Some(folder) if synced => File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn another_version_is_refused_by_name_and_is_not_taken_for_damage() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("some.json");
        assert_eq!(read::<Value>(&path, 1), Ok(None));

        write(&path, &json!({"version": 2})).unwrap();
        assert_eq!(read(&path, 2), Ok(Some(json!({"version": 2}))));
        let refusal = find::<Value>(&path, 1).err().unwrap().message;
        assert!(refusal.contains("some.json: it has format 2"), "{refusal}");

        fs::write(&path, "").unwrap();
        assert!(matches!(find::<Value>(&path, 1), Ok(Found::Damaged(_))));
        assert!(read::<Value>(&path, 1).unwrap_err().message.contains("some.json: "));
    }
}
