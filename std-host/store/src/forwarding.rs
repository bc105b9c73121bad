//! The cursor that records how much of the timeline was forwarded to the audit collector.

use recado_core::Time;
use rusqlite::Result;

use super::connection::{Store, required};

impl Store {
    /// Returns the `seq` up to which the collector has acknowledged every row.
    pub fn forwarded(&self) -> Result<u64> {
        self.counter("forwarded")
    }

    /// Advances the cursor to `seq`, never backwards, and adds to the count of rejected rows.
    pub fn mark_forwarded(&self, seq: u64, rejected: u64) -> Result<()> {
        self.raise_counter("forwarded", seq)?;
        self.raise_counter("rejected", self.rows_rejected()? + rejected)
    }

    /// Returns how many rows the collector has rejected in all.
    pub fn rows_rejected(&self) -> Result<u64> {
        self.counter("rejected")
    }

    /// Counts the rows that have not been forwarded.
    pub fn rows_to_forward(&self) -> Result<u64> {
        let sql = "SELECT count(*) FROM timeline WHERE seq > ?";
        required(self.one(sql, [self.forwarded()?], |row| row.get(0))?)
    }

    /// Returns the time of the oldest row that has not been forwarded.
    pub fn oldest_unforwarded_time(&self) -> Result<Option<Time>> {
        let sql = "SELECT min(time) FROM timeline WHERE seq > ?";
        let time: Option<u64> = required(self.one(sql, [self.forwarded()?], |row| row.get(0))?)?;
        Ok(time.map(Time))
    }

    /// Returns the random number by which a collector tells this store's rows from another's.
    pub fn instance(&self) -> Result<u64> {
        self.counter("instance")
    }

    pub(super) fn counter(&self, name: &str) -> Result<u64> {
        required(self.one("SELECT value FROM counters WHERE name = ?", [name], |row| row.get(0))?)
    }
}
