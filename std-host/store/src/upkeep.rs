//! What the writing connection does around a commit: it minds the reserve, the mark and the log.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use rusqlite::{Connection, ErrorCode};

use super::damage::{self, Mark};
use super::removal::{OpenFiles, Removal};
use super::reserve::Reserve;
use super::{LOG, Result, Store, beside, schema};

/// The log is folded in at half of this. It only outgrows it while readers keep it from rewinding.
pub const LOG_BYTES: u64 = 8 << 20;
/// How long the engine waits for those readers, or for another program that writes.
pub const PATIENCE: Duration = Duration::from_millis(250);
/// The most pages that one round of pruning gives back to the disk.
const SHRINK_PAGES: u64 = 128;

pub struct Upkeep {
    path: PathBuf,
    files: OpenFiles,
    reserve: Reserve,
    mark: Mark,
    /// The connection's count of changes at the last commit.
    changes: u64,
    /// The size of the log when readers last kept it from being emptied.
    starved_at: u64,
    /// Whether the open transaction makes the file shorter, which takes a checkpoint.
    shrinks: bool,
}

impl Upkeep {
    pub fn open(path: &Path) -> anyhow::Result<(Connection, Self)> {
        let unwritable = || format!("cannot write beside the store {}", path.display());
        let mut reserve = Reserve::open(&beside(path, "-reserve")).with_context(unwritable)?;
        reserve.make_room();
        let db = schema::open(path)?;
        let mark = Mark::open(path).with_context(unwritable)?;
        // SQLite opens the log at the first read.
        damage::explained(path, db.query_row("PRAGMA user_version", [], |_| Ok(())))?;
        let (files, path, changes) = (OpenFiles::at(path), path.to_owned(), db.total_changes());
        Ok((db, Self { path, files, reserve, mark, changes, starved_at: 0, shrinks: false }))
    }

    /// Keeps the log from growing: on a full disk at all, and otherwise without bound.
    fn tidy(&mut self, db: &Connection) {
        if self.reserve.is_needed() || self.shrinks {
            // Once it is folded in, the next commit writes over it, and needs no new room.
            while checkpoint(db, "PASSIVE")
                .is_err_and(|error| error.sqlite_error_code() == Some(ErrorCode::DiskFull))
                && self.reserve.give_more()
            {}
            self.shrinks = false;
        }
        let size = fs::metadata(beside(&self.path, LOG)).map_or(0, |log| log.len());
        self.starved_at = self.starved_at.min(size);
        if size > self.starved_at + LOG_BYTES && checkpoint(db, "TRUNCATE") != Ok(true) {
            tracing::warn!("the store's log has {size} bytes, and grows while a reader holds it");
            self.starved_at = size;
        }
    }
}

impl Store {
    /// Opens a transaction. One that writes nothing costs next to nothing.
    pub fn begin(&self) -> Result<()> {
        self.check_in_place(false)?;
        self.with_upkeep(|it| it.reserve.survey());
        self.run("BEGIN", [])
    }

    /// Makes the transaction durable.
    pub fn commit(&self) -> Result<()> {
        let changes = self.changes();
        if self.with_upkeep(|it| it.changes != changes || it.shrinks) != Some(true) {
            return self.run("COMMIT", []);
        }
        let seq = self.last_seq()?;
        self.with_upkeep(|it| it.reserve.make_room());
        self.run("COMMIT", [])?;
        self.with_upkeep(|it| {
            it.changes = changes;
            it.mark.set(seq);
            it.tidy(&self.db);
        });
        self.check_in_place(true)
    }

    /// Fails if the store's files are no longer at their paths.
    fn check_in_place(&self, own_write: bool) -> Result<()> {
        let Some(Err(removal)) = self.with_upkeep(|it| it.files.check(own_write)) else {
            return Ok(());
        };
        // This saves what is only in a removed log, and makes a moved database whole. It also keeps
        // the log from being applied to another database that has taken this one's place.
        if removal != Removal::Overwritten {
            self.fold_log();
        }
        Err(removal.into())
    }

    /// Goes back to the last commit, whether or not SQLite has done so already.
    pub fn roll_back(&mut self) -> Result<()> {
        if !self.db.is_autocommit() {
            self.run("ROLLBACK", [])?;
        }
        self.with_upkeep(|it| {
            it.reserve.survey();
            it.reserve.make_room();
            it.tidy(&self.db);
            // The next transaction reports a removal.
            _ = it.files.check(true);
        });
        self.labels.take();
        self.load_machines()
    }

    /// Whether its disk is too full to take new messages.
    pub fn is_full(&self) -> bool {
        self.with_upkeep(|it| it.reserve.is_needed()) == Some(true)
    }

    /// Gives some free pages back, if the disk is nearly full, and tells how many.
    pub fn shrink(&self) -> Result<u64> {
        if self.with_upkeep(|it| it.reserve.is_tight()) != Some(true) {
            return Ok(0);
        }
        let sql = format!("PRAGMA incremental_vacuum({SHRINK_PAGES})");
        let pages = self.all(&sql, [], |_| Ok(()))?.len() as u64;
        self.with_upkeep(|it| it.shrinks |= pages > 0);
        Ok(pages)
    }

    /// Moves all that the log holds into the database, so that a copy of that one file is whole.
    pub fn fold_log(&self) {
        if checkpoint(&self.db, "TRUNCATE") != Ok(true) {
            tracing::warn!("the store's log was not emptied, so a backup needs that file too");
        }
    }

    /// A reader has none.
    fn with_upkeep<T>(&self, work: impl FnOnce(&mut Upkeep) -> T) -> Option<T> {
        self.upkeep.as_ref().map(|upkeep| work(&mut upkeep.borrow_mut()))
    }
}

/// Tells whether it got past every reader.
fn checkpoint(db: &Connection, mode: &str) -> Result<bool> {
    let sql = format!("PRAGMA wal_checkpoint({mode})");
    db.query_row(&sql, [], |row| row.get(0)).map(|busy: bool| !busy)
}
