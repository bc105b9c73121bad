//! The `exchanges` table: delegations and requests.

use recado_core::{Exchange, ExchangeId, Prefix, Question, SessionId, Stall, Time};
use rusqlite::types::Type;
use rusqlite::{Error, Result, Row, params};

use super::columns::{Columns, Json, Text};
use super::connection::{Store, required};

impl Store {
    pub(super) fn put_exchange(&self, exchange: &Exchange) -> Result<()> {
        let sql = "INSERT INTO exchanges VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18)
                   ON CONFLICT (n) DO UPDATE SET phase = ?7, open = ?8, known = known OR ?9, since = ?10,
                       questions = ?11, reply_read = ?12, reminded = ?13, stalled = ?14, withheld = ?15,
                       announce = ?16, halt = ?17";
        let open = !exchange.phase.is_final();
        let questions: Vec<_> =
            exchange.questions.iter().map(|it| (it.id.to_string(), it.asked)).collect();
        let reminded = if let Stall::Reminded(at) = exchange.stall { Some(at.0) } else { None };
        let values = params![
            exchange.id.0,
            Text(exchange.id),
            exchange.request,
            Text(exchange.asker),
            Text(exchange.worker),
            Text(exchange.opening),
            Text(exchange.phase),
            open,
            open && exchange.is_known_to(exchange.worker),
            exchange.since.0,
            Json(questions),
            exchange.reply_read.map(|time| time.0),
            reminded,
            exchange.stall == Stall::Reported,
            exchange.withheld,
            exchange.announce,
            exchange.halt.map(Text),
            Json(Vec::from_iter(exchange.after.iter().map(ToString::to_string))),
        ];
        self.run(sql, values)
    }

    /// Deletes an exchange.
    pub fn forget_exchange(&self, id: ExchangeId) -> Result<()> {
        self.run("DELETE FROM exchanges WHERE n = ?", [id.0])
    }

    /// Returns an exchange, open or finished. Fails if there is none.
    pub fn exchange(&self, id: ExchangeId) -> Result<Exchange> {
        required(self.one("SELECT * FROM exchanges WHERE n = ?", [id.0], read)?)
    }

    /// Returns the delegation that a delegate was started for, unless that has been pruned.
    pub fn delegation_of(&self, worker: SessionId) -> Result<Option<Exchange>> {
        self.one("SELECT * FROM exchanges WHERE worker = ? AND NOT request", [Text(worker)], read)
    }

    /// Returns the asker's latest delegation with this id prefix, open or finished.
    pub fn delegation_by(&self, asker: SessionId, id: Prefix) -> Result<Option<Exchange>> {
        let sql = "SELECT * FROM exchanges WHERE id BETWEEN ?1 AND ?1 || 'g' AND +asker = ?2 AND NOT request
                   ORDER BY +n DESC";
        self.one(sql, (Text(id), Text(asker)), read)
    }

    pub(super) fn open_exchanges(&self) -> Result<Vec<Exchange>> {
        self.all("SELECT * FROM exchanges WHERE open ORDER BY n", [], read)
    }

    /// Returns the latest finished exchange with this id prefix. With `party`, only the exchanges
    /// that this session knew of count.
    pub fn finished(&self, id: Prefix, party: Option<SessionId>) -> Result<Option<Exchange>> {
        let sql = "SELECT * FROM exchanges
                   WHERE id BETWEEN ?1 AND ?1 || 'g' AND NOT open
                     AND (?2 IS NULL OR +asker = ?2 OR (+worker = ?2 AND known))
                   ORDER BY +n DESC";
        self.one(sql, (Text(id), party.map(Text)), read)
    }

    /// Returns the latest finished exchanges, newest first: all, or those that `party` knew of.
    pub fn recently_finished(&self, party: Option<SessionId>, count: u32) -> Result<Vec<Exchange>> {
        let Some(party) = party else {
            return self.all(
                "SELECT * FROM exchanges WHERE NOT open ORDER BY n DESC LIMIT ?",
                [count],
                read,
            );
        };
        let sql = "SELECT * FROM exchanges WHERE asker = ?1 AND NOT open
                   UNION ALL SELECT * FROM exchanges WHERE worker = ?1 AND known AND NOT open
                   ORDER BY n DESC LIMIT ?2";
        self.all(sql, (Text(party), count), read)
    }
}

fn read(row: &Row) -> Result<Exchange> {
    let reminded = row.get::<_, Option<u64>>("reminded")?.map(|at| Stall::Reminded(Time(at)));
    let mut exchange = Exchange {
        id: ExchangeId(row.get("n")?),
        request: row.get("request")?,
        asker: row.text("asker")?,
        worker: row.text("worker")?,
        opening: row.text("opening")?,
        phase: row.text("phase")?,
        since: row.time("since")?,
        questions: Default::default(),
        reply_read: row.get::<_, Option<u64>>("reply_read")?.map(Time),
        stall: if row.get("stalled")? { Stall::Reported } else { reminded.unwrap_or(Stall::None) },
        halt: row.optional_text("halt")?,
        withheld: row.get("withheld")?,
        announce: row.get("announce")?,
        after: Default::default(),
    };
    let invalid = |column: &str| {
        let index = row.as_ref().column_index(column).unwrap_or_default();
        Error::InvalidColumnType(index, column.into(), Type::Text)
    };
    let Json::<Vec<(String, Time)>>(questions) = row.get("questions")?;
    for (id, asked) in questions {
        let pushed =
            id.parse().ok().and_then(|id| exchange.questions.push(Question { id, asked }).ok());
        pushed.ok_or_else(|| invalid("questions"))?;
    }
    let Json::<Vec<String>>(after) = row.get("after")?;
    for id in after {
        id.parse()
            .ok()
            .and_then(|id| exchange.after.push(id).ok())
            .ok_or_else(|| invalid("after"))?;
    }
    Ok(exchange)
}
