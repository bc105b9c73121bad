//! Begins, commits and rolls back transactions, with the maintenance that goes with each.

use rusqlite::Result;

use super::connection::Store;
use super::maintenance::{Maintenance, checkpoint};
use super::removal::Removal;

/// The most pages that one round of pruning returns to the file system.
const SHRINK_PAGES: u64 = 128;

impl Store {
    /// Begins a transaction. One that writes nothing is very cheap.
    pub fn begin(&self) -> Result<()> {
        self.check_in_place(false)?;
        self.with_maintenance(|it| it.reserve.refresh());
        self.run("BEGIN", [])
    }

    /// Commits the transaction durably.
    pub fn commit(&self) -> Result<()> {
        let changes = self.changes();
        if self.with_maintenance(|it| it.changes != changes || it.shrinks) != Some(true) {
            return self.run("COMMIT", []);
        }
        let seq = self.last_seq()?;
        self.with_maintenance(|it| it.reserve.release_for_write());
        self.run("COMMIT", [])?;
        self.with_maintenance(|it| {
            it.changes = changes;
            it.marker.set(seq);
            it.checkpoint_if_needed(&self.db);
        });
        self.check_in_place(true)
    }

    /// Fails if the store's files are no longer at their paths.
    fn check_in_place(&self, own_write: bool) -> Result<()> {
        let Some(Err(removal)) = self.with_maintenance(|it| it.files.check(own_write)) else {
            return Ok(());
        };
        // A checkpoint saves commits that are only in a removed WAL, and completes a moved
        // database. It also keeps the WAL from being applied to another database at this path.
        if removal != Removal::Overwritten {
            self.truncate_wal();
        }
        Err(removal.into())
    }

    /// Rolls back to the last commit, whether or not SQLite has done so already.
    pub fn roll_back(&mut self) -> Result<()> {
        if !self.db.is_autocommit() {
            self.run("ROLLBACK", [])?;
        }
        self.with_maintenance(|it| {
            it.reserve.refresh();
            it.reserve.release_for_write();
            it.checkpoint_if_needed(&self.db);
            // The next transaction reports a removal.
            _ = it.files.check(true);
        });
        self.labels.take();
        self.written.take();
        self.load_machines()
    }

    /// Whether the disk is too full to accept new messages.
    pub fn is_full(&self) -> bool {
        self.with_maintenance(|it| it.reserve.is_in_use()) == Some(true)
    }

    /// Returns some free pages to the file system if the disk is nearly full, and says how many.
    pub fn shrink(&self) -> Result<u64> {
        if self.with_maintenance(|it| it.reserve.is_disk_low()) != Some(true) {
            return Ok(0);
        }
        let sql = format!("PRAGMA incremental_vacuum({SHRINK_PAGES})");
        let pages = self.all(&sql, [], |_| Ok(()))?.len() as u64;
        self.with_maintenance(|it| it.shrinks |= pages > 0);
        Ok(pages)
    }

    /// Checkpoints and truncates the WAL, so that the database file alone is a complete backup.
    pub fn truncate_wal(&self) {
        if checkpoint(&self.db, "TRUNCATE") != Ok(true) {
            tracing::warn!("the store's log was not emptied, so a backup needs that file too");
        }
        self.with_maintenance(|it| it.files.check(true));
    }

    /// Runs `work` on the writer's state. Returns `None` on a read-only connection.
    fn with_maintenance<T>(&self, work: impl FnOnce(&mut Maintenance) -> T) -> Option<T> {
        self.maintenance.as_ref().map(|maintenance| work(&mut maintenance.borrow_mut()))
    }
}
