CREATE TABLE entries (
    id              INTEGER PRIMARY KEY AUTOINCREMENT,
    terminal        TEXT    NOT NULL,
    command         BLOB    NOT NULL,
    workspace       INTEGER NOT NULL,
    uri             TEXT    NOT NULL,
    route           TEXT    NOT NULL, -- a JSON array
    cwd             BLOB    NOT NULL,
    started_at      INTEGER NOT NULL, -- milliseconds since 1970
    exit_code       INTEGER,
    duration_ms     INTEGER,
    output_bytes    INTEGER NOT NULL DEFAULT 0,
    output_complete INTEGER NOT NULL DEFAULT 0
) STRICT;

-- Small outputs.
CREATE TABLE outputs (
    id    INTEGER PRIMARY KEY REFERENCES entries ON DELETE CASCADE,
    bytes BLOB NOT NULL
) STRICT;

-- Large ones, which are in transcripts/<id>/.
CREATE TABLE transcripts (
    id         INTEGER PRIMARY KEY REFERENCES entries ON DELETE CASCADE,
    disk_usage INTEGER NOT NULL
) STRICT;

-- A cache for searching, with one row for 512 entries.
CREATE TABLE digests (
    block   INTEGER PRIMARY KEY,
    records BLOB NOT NULL
) STRICT;

CREATE TRIGGER entry_finished AFTER UPDATE OF exit_code ON entries WHEN new.exit_code <> 0
BEGIN
    DELETE FROM digests WHERE block = new.id / 512;
END;

CREATE TRIGGER entry_forgotten AFTER DELETE ON entries
BEGIN
    DELETE FROM digests WHERE block = old.id / 512;
END;
