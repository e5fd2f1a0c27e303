//! The history's SQL.

use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use jiff::Timestamp;
use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Row};

use super::{Entry, FORMAT, HistoryError, Query, Result, Started, search};

pub(super) struct Database(Connection);

/// The state of an entry that is still being written.
pub(super) struct Progress<'a> {
    pub output: Stored<'a>,
    pub output_bytes: u64,
    pub end: Option<End>,
}

pub(super) enum Stored<'a> {
    Inline(&'a [u8]),
    Transcript { disk_usage: u64 },
    Unchanged,
}

pub(super) struct End {
    pub exit_code: Option<i32>,
    pub duration_ms: u64,
    pub output_complete: bool,
}

impl Database {
    pub fn open(dir: &Path) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        // SQLite gives its other files the mode of this one.
        let path = dir.join("history.db");
        OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?;
        let db = Connection::open(&path)?;
        let found = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if found > FORMAT {
            return Err(HistoryError::NewerFormat { path, found });
        }
        if found == 0 {
            db.execute_batch("PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL")?;
        }
        db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 128;
             PRAGMA journal_size_limit = 2097152; PRAGMA secure_delete = ON;
             PRAGMA foreign_keys = ON",
        )?;
        if found == 0 {
            let schema = include_str!("schema.sql");
            db.execute_batch(&format!("BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT"))?;
        }
        Ok(Self(db))
    }

    pub fn insert(&self, started: &Started, at: Timestamp) -> Result<i64> {
        let mut insert = self.0.prepare_cached(
            "INSERT INTO entries (terminal, command, workspace, uri, route, cwd, started_at)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
        )?;
        let Started { terminal, command, workspace, uri, route, cwd } = started;
        let route = serde_json::Value::from(route.as_slice()).to_string();
        let at = at.as_millisecond();
        let index = insert.insert((terminal, command, *workspace as i64, uri, route, cwd, at))?;
        search::entry_added(&self.0, index);
        Ok(index)
    }

    pub fn update(&self, index: i64, progress: Progress) -> Result<()> {
        let transaction = self.0.unchecked_transaction()?;
        match progress.output {
            Stored::Inline([]) | Stored::Unchanged => {}
            Stored::Inline(bytes) => {
                self.run("REPLACE INTO outputs VALUES (?, ?)", (index, bytes))?
            }
            Stored::Transcript { disk_usage } => {
                self.run("DELETE FROM outputs WHERE id = ?", [index])?;
                self.run("REPLACE INTO transcripts VALUES (?, ?)", (index, disk_usage as i64))?;
            }
        }
        let printed = progress.output_bytes as i64;
        self.run("UPDATE entries SET output_bytes = ? WHERE id = ?", (printed, index))?;
        if let Some(End { exit_code, duration_ms, output_complete }) = progress.end {
            self.run(
                "UPDATE entries SET exit_code = ?, duration_ms = ?, output_complete = ? WHERE id = ?",
                (exit_code, duration_ms as i64, output_complete, index),
            )?;
        }
        Ok(transaction.commit()?)
    }

    pub fn find(&self, query: &Query) -> Result<Vec<i64>> {
        search::find(&self.0, query)
    }

    pub fn entry(&self, index: i64) -> Result<Option<Entry>> {
        let mut select = self.0.prepare_cached("SELECT * FROM entries WHERE id = ?")?;
        Ok(select.query_row([index], read_entry).optional()?)
    }

    /// `None` if the output is in a transcript or there is none.
    pub fn inline_output(&self, index: i64) -> Result<Option<Vec<u8>>> {
        let mut select = self.0.prepare_cached("SELECT bytes FROM outputs WHERE id = ?")?;
        Ok(select.query_row([index], |row| row.get(0)).optional()?)
    }

    /// Each transcript's entry and size, oldest first.
    pub fn transcripts(&self) -> Result<Vec<(i64, u64)>> {
        let mut select = self.0.prepare("SELECT id, disk_usage FROM transcripts ORDER BY id")?;
        let rows = select.query_map([], |row| Ok((row.get(0)?, row.get::<_, i64>(1)? as u64)))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    pub fn oldest(&self, count: usize) -> Result<Vec<i64>> {
        let mut select = self.0.prepare("SELECT id FROM entries ORDER BY id LIMIT ?")?;
        Ok(select.query_map([count as i64], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    /// Bytes in use.
    pub fn size(&self) -> Result<u64> {
        let sql = "SELECT (page_count - freelist_count) * page_size
                   FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        Ok(self.0.query_row(sql, [], |row| row.get::<_, i64>(0))? as u64)
    }

    pub fn transcript_removed(&self, index: i64) -> Result<()> {
        self.run("UPDATE entries SET output_complete = 0 WHERE id = ?", [index])?;
        self.run("DELETE FROM transcripts WHERE id = ?", [index])
    }

    pub fn delete(&self, indexes: &[i64]) -> Result<()> {
        let transaction = self.0.unchecked_transaction()?;
        for index in indexes {
            self.run("DELETE FROM entries WHERE id = ?", [index])?;
        }
        Ok(transaction.commit()?)
    }

    /// Returns free pages to the disk and empties the log, which still holds what was deleted.
    pub fn shrink(&self) -> Result<()> {
        self.0.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
        Ok(self.0.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }

    fn run(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<()> {
        self.0.prepare_cached(sql)?.execute(parameters)?;
        Ok(())
    }
}

fn read_entry(row: &Row) -> rusqlite::Result<Entry> {
    let unsigned = |column| row.get::<_, i64>(column).map(|number| number as u64);
    let route = serde_json::from_str(row.get_ref("route")?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(5, Type::Text, error.into()))?;
    Ok(Entry {
        index: unsigned("id")?,
        started: Started {
            terminal: row.get("terminal")?,
            command: row.get("command")?,
            workspace: unsigned("workspace")?,
            uri: row.get("uri")?,
            route,
            cwd: row.get("cwd")?,
        },
        started_at: Timestamp::from_millisecond(row.get("started_at")?).unwrap_or_default(),
        running: false,
        exit_code: row.get("exit_code")?,
        duration_ms: row.get::<_, Option<i64>>("duration_ms")?.map(|duration| duration as u64),
        output_bytes: unsigned("output_bytes")?,
        output_complete: row.get("output_complete")?,
    })
}
