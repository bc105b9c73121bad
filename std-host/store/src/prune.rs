//! Pruning: what is older than `keep` goes, unless something live still rests on it.

use recado_core::{Envelope, MessageId, Time};

use super::{Result, Store};

/// The most rows that one round takes from a table, so that no message waits long behind it.
const ROUND: usize = 2000;

/// The same on a full disk, where a round has to fit the reserve.
const SMALL_ROUND: usize = 100;

/// The timeline rows that may go at the cutoff `?1`. Each table is in order of time, so nothing
/// newer is read.
const OLD_ROWS: &str = "FROM timeline
    WHERE seq < ifnull((SELECT seq FROM timeline WHERE time >= ?1 ORDER BY seq LIMIT 1), 1 << 62)
      AND NOT EXISTS (SELECT 1 FROM messages WHERE n = message AND (live OR since >= ?1))";
/// The same for exchanges, where `?2` is the first message since the cutoff.
const OLD_EXCHANGES: &str = "FROM exchanges
    WHERE n < ?2 AND NOT open AND since < ?1
      AND NOT EXISTS (SELECT 1 FROM messages WHERE exchange = exchanges.id AND live)";
/// The same for messages. Each of them goes once its exchange has.
const OLD_MESSAGES: &str = "FROM messages AS message WHERE n < ?2 AND NOT live AND since < ?1";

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

        let rows = format!("DELETE FROM timeline WHERE seq IN (SELECT seq {OLD_ROWS} LIMIT ?2)");
        let rows = self.db.execute(&rows, (cutoff.0, round))?;
        if rows == round {
            // Rows that are left get their text from messages.
            return Ok(Pruned { rows, ..Pruned::default() });
        }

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

    /// How many rows and exchanges [`prune`](Self::prune) would remove in all.
    pub fn count_prunable(&self, cutoff: Time) -> Result<(u64, u64)> {
        let sql = format!("SELECT (SELECT count(*) {OLD_ROWS}), (SELECT count(*) {OLD_EXCHANGES})");
        let values = (cutoff.0, self.first_message_since(cutoff)?);
        self.db.query_row(&sql, values, |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// One page of the messages that it would remove, oldest first, and the `after` of the next page.
    pub fn prunable_messages(
        &self,
        cutoff: Time,
        after: Option<MessageId>,
    ) -> Result<(Vec<Envelope>, Option<MessageId>)> {
        let sql = format!(
            "SELECT n {OLD_MESSAGES} AND n > ?3
               AND (NOT EXISTS (SELECT 1 FROM exchanges WHERE id = message.exchange)
                    OR EXISTS (SELECT 1 {OLD_EXCHANGES} AND id = message.exchange))
             ORDER BY n LIMIT {ROUND}"
        );
        let after = after.map_or(-1, |id| id.0.cast_signed());
        let values = (cutoff.0, self.first_message_since(cutoff)?, after);
        let ids = self.all(&sql, values, |row| row.get(0).map(MessageId))?;
        let envelopes = ids.iter().filter_map(|&id| self.envelope(id).transpose());
        Ok((envelopes.collect::<Result<_>>()?, ids.get(ROUND - 1).copied()))
    }

    fn first_message_since(&self, cutoff: Time) -> Result<u64> {
        let sql =
            "SELECT ifnull((SELECT n FROM messages WHERE time >= ? ORDER BY n LIMIT 1), 1 << 62)";
        self.db.query_row(sql, [cutoff.0], |row| row.get(0))
    }

    pub(super) fn raise(&self, counter: &str, value: u64) -> Result<()> {
        self.run("UPDATE counters SET value = ?2 WHERE name = ?1 AND value < ?2", (counter, value))
    }
}
