//! How far the timeline has been forwarded.

use recado_core::Time;

use super::{Result, Store, expected};

impl Store {
    /// The `seq` up to which the collector has answered for every row.
    pub fn forwarded(&self) -> Result<u64> {
        self.counter("forwarded")
    }

    /// Moves the cursor, never back, and counts the rows that the collector dropped on the way.
    pub fn mark_forwarded(&self, seq: u64, rejected: u64) -> Result<()> {
        self.raise("forwarded", seq)?;
        self.raise("rejected", self.rows_rejected()? + rejected)
    }

    pub fn rows_rejected(&self) -> Result<u64> {
        self.counter("rejected")
    }

    pub fn rows_to_forward(&self) -> Result<u64> {
        let sql = "SELECT count(*) FROM timeline WHERE seq > ?";
        expected(self.one(sql, [self.forwarded()?], |row| row.get(0))?)
    }

    /// The time of the oldest row that is still to be forwarded.
    pub fn owed_since(&self) -> Result<Option<Time>> {
        let sql = "SELECT min(time) FROM timeline WHERE seq > ?";
        let time: Option<u64> = expected(self.one(sql, [self.forwarded()?], |row| row.get(0))?)?;
        Ok(time.map(Time))
    }

    /// The number that tells this store's rows from another's.
    pub fn instance(&self) -> Result<u64> {
        self.counter("instance")
    }

    fn counter(&self, name: &str) -> Result<u64> {
        expected(self.one("SELECT value FROM counters WHERE name = ?", [name], |row| row.get(0))?)
    }
}
