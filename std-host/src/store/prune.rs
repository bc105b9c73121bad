//! Pruning: what is older than `keep` goes, unless something live still rests on it.

use recado_core::{Envelope, MessageId, Time};

use super::{Result, Store};

/// The most rows that one round takes from a table, so that no message waits long behind it.
const ROUND: usize = 2000;

/// The same on a full disk, where a round has to fit the reserve.
const SMALL_ROUND: usize = 100;

/// What one round removed.
#[derive(Clone, Debug, Default)]
pub struct Pruned {
    pub rows: usize,
    pub exchanges: usize,
    pub messages: Vec<Envelope>,
}

impl Store {
    /// Removes some of what was over before `cutoff`; when a round finds nothing, all is gone. A
    /// message that `must_stay` is left for a later time.
    pub fn prune(
        &self,
        cutoff: Time,
        must_stay: impl Fn(&Envelope) -> Result<bool>,
    ) -> Result<Pruned> {
        let round = if self.is_full() { SMALL_ROUND } else { ROUND };
        // The newest ids and rows may go too, and their numbers must not come back.
        self.raise("id_floor", self.next_id()?)?;
        self.raise("seq_floor", self.last_seq()?)?;

        // Each table is in order of time, so nothing newer than the cutoff is read.
        let rows = "DELETE FROM timeline WHERE seq IN (
                        SELECT seq FROM timeline
                        WHERE seq < ifnull((SELECT seq FROM timeline WHERE time >= ?1 ORDER BY seq LIMIT 1), 1 << 62)
                          AND NOT EXISTS (SELECT 1 FROM messages WHERE n = message AND (live OR since >= ?1))
                        LIMIT ?2)";
        let rows = self.db.execute(rows, (cutoff.0, round))?;
        if rows == round {
            // Rows that are left get their text from messages.
            return Ok(Pruned { rows, ..Pruned::default() });
        }

        let sql =
            "SELECT ifnull((SELECT n FROM messages WHERE time >= ? ORDER BY n LIMIT 1), 1 << 62)";
        let newer: u64 = self.db.query_row(sql, [cutoff.0], |row| row.get(0))?;
        let exchanges = "DELETE FROM exchanges WHERE n IN (
                             SELECT n FROM exchanges
                             WHERE n < ?3 AND NOT open AND since < ?1
                               AND NOT EXISTS (SELECT 1 FROM messages WHERE exchange = exchanges.id AND live)
                             LIMIT ?2)";
        let exchanges = self.db.execute(exchanges, (cutoff.0, round, newer))?;

        let mut messages = Vec::new();
        let old = "SELECT n FROM messages
                   WHERE n < ?2 AND NOT live AND since < ?1
                     AND NOT EXISTS (SELECT 1 FROM exchanges WHERE exchanges.id = exchange)";
        for id in
            self.db.prepare(old)?.query_map((cutoff.0, newer), |row| row.get(0).map(MessageId))?
        {
            match self.envelope(id?)? {
                Some(envelope) if !must_stay(&envelope)? => messages.push(envelope),
                _ => {}
            }
            if messages.len() == round {
                break;
            }
        }
        for envelope in &messages {
            self.run("DELETE FROM messages WHERE n = ?", [envelope.id.0])?;
            self.run("DELETE FROM bodies WHERE n = ?", [envelope.id.0])?;
        }
        Ok(Pruned { rows, exchanges, messages })
    }

    pub(super) fn raise(&self, counter: &str, value: u64) -> Result<()> {
        self.run("UPDATE counters SET value = ?2 WHERE name = ?1 AND value < ?2", (counter, value))
    }
}
