//! Removes history older than `keep`, unless a live record still depends on it.

use recado_core::{Envelope, MessageId, Time};
use rusqlite::Result;

use super::connection::Store;

/// The most rows that one round deletes from a table, so that pruning never delays messages for
/// long.
const ROUND_ROWS: usize = 2000;

/// The limit on a full disk, where a round must fit in the reserved space.
const FULL_DISK_ROUND_ROWS: usize = 100;

/// Selects the timeline rows that can be pruned at the cutoff `?1`. Tables are in order of time, so
/// no newer row is read.
const OLD_ROWS: &str = "FROM timeline
    WHERE seq < ifnull((SELECT seq FROM timeline WHERE time >= ?1 ORDER BY seq LIMIT 1), 1 << 62)
      AND NOT EXISTS (SELECT 1 FROM messages WHERE n = message AND (live OR since >= ?1))";
/// Selects the exchanges that can be pruned. `?2` is the first message since the cutoff.
const OLD_EXCHANGES: &str = "FROM exchanges
    WHERE n < ?2 AND NOT open AND since < ?1
      AND NOT EXISTS (SELECT 1 FROM messages WHERE exchange = exchanges.id AND live)
    AND NOT EXISTS (SELECT 1 FROM landings WHERE author = worker AND live)";
/// Selects the messages that can be pruned once their exchange has been.
const OLD_MESSAGES: &str = "FROM messages AS message WHERE n < ?2 AND NOT live AND since < ?1";

/// What one round removed.
#[derive(Clone, Debug, Default)]
pub struct Pruned {
    /// The number of timeline rows.
    pub rows: usize,
    /// The number of exchanges.
    pub exchanges: usize,
    /// The envelopes of the messages.
    pub messages: Vec<Envelope>,
}

impl Store {
    /// Removes one round of the history that ended before `cutoff`. Call it until it removes
    /// nothing. Messages for which `must_stay` returns true are skipped.
    pub fn prune(
        &self,
        cutoff: Time,
        must_stay: impl Fn(&Envelope) -> Result<bool>,
    ) -> Result<Pruned> {
        let round = if self.is_full() { FULL_DISK_ROUND_ROWS } else { ROUND_ROWS };
        // The newest rows may be deleted too, and their ids and `seq`s must not be reused.
        self.reserve_ids(self.next_id()?)?;
        self.raise_counter("seq_floor", self.last_seq()?)?;

        let rows = format!("DELETE FROM timeline WHERE seq IN (SELECT seq {OLD_ROWS} LIMIT ?2)");
        let rows = self.db.execute(&rows, (cutoff.0, round))?;
        if rows == round {
            // Timeline rows get their text from messages, so those stay until the rows are gone.
            return Ok(Pruned { rows, ..Pruned::default() });
        }

        let old_landings = "SELECT n FROM landings WHERE NOT live AND since < ? LIMIT ?";
        self.run(&format!("DELETE FROM landings WHERE n IN ({old_landings})"), (cutoff.0, round))?;
        let newer = self.first_message_since(cutoff)?;
        let exchanges =
            format!("DELETE FROM exchanges WHERE n IN (SELECT n {OLD_EXCHANGES} LIMIT ?3)");
        let exchanges = self.db.execute(&exchanges, (cutoff.0, newer, round))?;

        let mut messages = Vec::new();
        let old = format!(
            "SELECT n {OLD_MESSAGES} AND NOT EXISTS (SELECT 1 FROM exchanges WHERE id = message.exchange)"
        );
        for id in
            self.db.prepare(&old)?.query_map((cutoff.0, newer), |row| row.get(0).map(MessageId))?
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

    /// Counts the timeline rows and the exchanges that [`prune`](Self::prune) would remove in all.
    pub fn count_prunable(&self, cutoff: Time) -> Result<(u64, u64)> {
        let sql = format!("SELECT (SELECT count(*) {OLD_ROWS}), (SELECT count(*) {OLD_EXCHANGES})");
        let values = (cutoff.0, self.first_message_since(cutoff)?);
        self.db.query_row(&sql, values, |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// Returns one page of the messages that pruning would remove, oldest first, and the `after`
    /// for the next page.
    pub fn prunable_messages(
        &self,
        cutoff: Time,
        after: Option<MessageId>,
    ) -> Result<(Vec<Envelope>, Option<MessageId>)> {
        let sql = format!(
            "SELECT n {OLD_MESSAGES} AND n > ?3
               AND (NOT EXISTS (SELECT 1 FROM exchanges WHERE id = message.exchange)
                    OR EXISTS (SELECT 1 {OLD_EXCHANGES} AND id = message.exchange))
             ORDER BY n LIMIT {ROUND_ROWS}"
        );
        let after = after.map_or(-1, |id| id.0.cast_signed());
        let values = (cutoff.0, self.first_message_since(cutoff)?, after);
        let ids = self.all(&sql, values, |row| row.get(0).map(MessageId))?;
        let envelopes = ids.iter().filter_map(|&id| self.envelope(id).transpose());
        Ok((envelopes.collect::<Result<_>>()?, ids.get(ROUND_ROWS - 1).copied()))
    }

    fn first_message_since(&self, cutoff: Time) -> Result<u64> {
        let sql =
            "SELECT ifnull((SELECT n FROM messages WHERE time >= ? ORDER BY n LIMIT 1), 1 << 62)";
        self.db.query_row(sql, [cutoff.0], |row| row.get(0))
    }

    pub(super) fn raise_counter(&self, counter: &str, value: u64) -> Result<()> {
        self.run("UPDATE counters SET value = ?2 WHERE name = ?1 AND value < ?2", (counter, value))
    }
}
