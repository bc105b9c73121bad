//! Manages reserved disk space, the commit marker and WAL checkpoints.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use rusqlite::{Connection, ErrorCode, Result};

use super::files::{WAL_SUFFIX, with_suffix};
use super::integrity::{self, CommitMarker};
use super::removal::OpenFiles;
use super::reserve::Reserve;
use super::schema::{self, WAL_BYTES};

/// The state that only the writing connection has.
pub struct Maintenance {
    path: PathBuf,
    pub files: OpenFiles,
    pub reserve: Reserve,
    pub marker: CommitMarker,
    /// The connection's count of changes at the last commit.
    pub changes: u64,
    /// The WAL's size when a reader last blocked its truncation.
    blocked_at: u64,
    /// Whether the open transaction shrinks the file, which takes effect only at a checkpoint.
    pub shrinks: bool,
}

impl Maintenance {
    pub fn open(path: &Path) -> anyhow::Result<(Connection, Self)> {
        let unwritable = || format!("cannot write beside the store {}", path.display());
        let mut reserve = Reserve::open(&with_suffix(path, "-reserve")).with_context(unwritable)?;
        reserve.release_for_write();
        let db = schema::open(path)?;
        let marker = CommitMarker::open(path).with_context(unwritable)?;
        // SQLite opens the WAL at the first read.
        integrity::with_advice(path, db.query_row("PRAGMA user_version", [], |_| Ok(())))?;
        let (files, path, changes) = (OpenFiles::at(path), path.to_owned(), db.total_changes());
        Ok((db, Self { path, files, reserve, marker, changes, blocked_at: 0, shrinks: false }))
    }

    /// Checkpoints the WAL: after every commit on a full disk, and otherwise when it is over its
    /// limit.
    pub fn checkpoint_if_needed(&mut self, db: &Connection) {
        if self.reserve.is_in_use() || self.shrinks {
            // After a checkpoint the next commit overwrites the WAL, and needs no new space.
            while checkpoint(db, "PASSIVE")
                .is_err_and(|error| error.sqlite_error_code() == Some(ErrorCode::DiskFull))
                && self.reserve.release_more()
            {}
            self.shrinks = false;
        }
        let size = fs::metadata(with_suffix(&self.path, WAL_SUFFIX)).map_or(0, |log| log.len());
        self.blocked_at = self.blocked_at.min(size);
        if size > self.blocked_at + WAL_BYTES && checkpoint(db, "TRUNCATE") != Ok(true) {
            tracing::warn!("the store's log has {size} bytes, and grows while a reader holds it");
            self.blocked_at = size;
        }
    }
}

/// Runs a WAL checkpoint. Returns false if a reader kept it from finishing.
pub fn checkpoint(db: &Connection, mode: &str) -> Result<bool> {
    let sql = format!("PRAGMA wal_checkpoint({mode})");
    db.query_row(&sql, [], |row| row.get(0)).map(|busy: bool| !busy)
}
