//! What has happened to delegated work since the operator last looked.

use recado_core::{ExchangeId, LandingId, MessageId, Time};
use rusqlite::Result;

use super::connection::Store;

/// One thing that the digest reports.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// A delegation's latest delivery.
    Delivered(ExchangeId, MessageId),
    /// A delegation has failed, with the note that told its asker why.
    Failed(ExchangeId, Option<MessageId>),
    /// A landing has landed, or has ended in a conflict or a failure.
    Landing(LandingId),
}

impl Store {
    /// Returns the time up to which the operator has read the digest.
    pub fn seen(&self) -> Result<Time> {
        self.counter("seen").map(Time)
    }

    /// Records that the operator has read the digest up to this time.
    pub fn set_seen(&self, time: Time) -> Result<()> {
        self.run("UPDATE counters SET value = ? WHERE name = 'seen'", [time.0])
    }

    /// Returns the latest outcomes at or after a time, newest first.
    pub fn outcomes(&self, since: Time, limit: u32) -> Result<Vec<(Time, Outcome)>> {
        // A delivery changes its exchange, so only the exchanges that have changed are searched.
        let sql = "WITH changed AS (SELECT * FROM exchanges WHERE since >= ?1 AND NOT request)
            SELECT max(time) AS at, 'delivered', changed.n, messages.n
                FROM changed CROSS JOIN messages ON messages.exchange = changed.id
                WHERE kind = 'deliver' AND relayed AND (time >= ?1 OR phase = 'delivered')
                GROUP BY changed.n
            UNION ALL SELECT since, 'failed', n,
                    (SELECT max(n) FROM messages WHERE exchange = changed.id AND kind = 'note')
                FROM changed WHERE phase = 'failed'
            UNION ALL SELECT since, 'landing', n, NULL FROM landings
                WHERE since >= ?1 AND NOT live AND status IN ('landed', 'conflict', 'failed')
            ORDER BY at DESC LIMIT ?2";
        self.all(sql, (i64::try_from(since.0).unwrap_or(i64::MAX), limit), |row| {
            let (n, message) = (row.get(2)?, row.get::<_, Option<u64>>(3)?.map(MessageId));
            let outcome = match (row.get_ref(1)?.as_str()?, message) {
                ("landing", _) => Outcome::Landing(LandingId(n)),
                ("delivered", Some(message)) => Outcome::Delivered(ExchangeId(n), message),
                _ => Outcome::Failed(ExchangeId(n), message),
            };
            Ok((Time(row.get(0)?), outcome))
        })
    }
}
