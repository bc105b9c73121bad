//! The timeline: rows that are only ever added, and the filters that find them.

use recado_api::{TimelineRow, timestamp};
use recado_core::{Decision, ExchangeId, MachineId, MessageId, Party, Prefix, SessionId, Time};
use recado_text::secrets::mask;
use rusqlite::{Row, ToSql, named_params, params};

use super::columns::{Columns, Text, Who};
use super::{Result, Store, expected};

/// Rows in one page, and the bytes of text after which it ends early.
const PAGE_ROWS: usize = 1000;
const PAGE_BYTES: usize = 4 << 20;

pub(super) const LAST_SEQ: &str = "SELECT max(value, ifnull((SELECT max(seq) FROM timeline), 0))
                                   FROM counters WHERE name = 'seq_floor'";

/// The kind of the row which records that the collector rejected some rows.
pub const AUDIT_KIND: &str = "audit";
/// The kinds of row that are not kinds of message. Recado itself writes their text.
pub const SYSTEM_KINDS: [&str; 5] = ["class", "summary", "machine", "host", AUDIT_KIND];

/// One row.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Given by the store.
    pub seq: u64,
    pub time: Time,
    pub kind: String,
    pub decision: Decision,
    pub from: Party,
    pub from_name: String,
    pub to: Option<Party>,
    pub to_name: String,
    /// The sender's.
    pub machine: String,
    pub to_machine: Option<String>,
    pub message: Option<MessageId>,
    pub exchange: Option<ExchangeId>,
    pub reason: Option<String>,
    /// Not stored twice: a row with a message gets that message's text when it is read.
    pub text: Option<String>,
    /// Likewise from its message.
    pub snippet: Option<String>,
}

impl From<Entry> for TimelineRow {
    fn from(entry: Entry) -> Self {
        Self {
            seq: entry.seq,
            time: timestamp(entry.time),
            engine: "delegation".to_owned(),
            kind: entry.kind,
            from: entry.from_name,
            to: entry.to_name,
            machine: entry.machine,
            message_id: entry.message.map(|id| id.to_string()),
            delegation_id: entry.exchange.map(|id| id.to_string()),
            text: entry.text.unwrap_or_default(),
            reason: entry.reason,
            snippet: entry.snippet,
            decision: entry.decision.to_string(),
        }
    }
}

/// Which rows to find. All conditions must hold.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub after: u64,
    pub session: Option<SessionId>,
    pub machine: Option<String>,
    pub decision: Option<Decision>,
    pub kind: Option<String>,
    pub exchange: Option<Prefix>,
    pub since: Option<u64>,
    pub until: Option<u64>,
    /// In any letter case.
    pub text: Option<String>,
}

impl Store {
    /// A row from `from` on `machine`, with nothing else said yet.
    pub fn entry(
        &self,
        time: Time,
        kind: &str,
        decision: Decision,
        from: Party,
        machine: MachineId,
    ) -> Result<Entry> {
        Ok(Entry {
            seq: 0,
            time,
            kind: kind.to_owned(),
            decision,
            from,
            from_name: self.label(from)?,
            to: None,
            to_name: String::new(),
            machine: self.machine_name(machine).to_owned(),
            to_machine: None,
            message: None,
            exchange: None,
            reason: None,
            text: None,
            snippet: None,
        })
    }

    pub fn add_entry(&self, entry: &Entry) -> Result<()> {
        let values = params![
            self.last_seq()? + 1,
            entry.time.0,
            entry.kind,
            entry.decision.as_str(),
            Who(entry.from),
            entry.from_name,
            entry.to.map(Who),
            entry.to_name,
            entry.machine,
            entry.to_machine,
            entry.message.map(|id| id.0),
            entry.exchange.map(Text),
            entry.reason,
            entry.text,
        ];
        self.run("INSERT INTO timeline VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
    }

    /// The `seq` of the newest row that there ever was.
    pub fn last_seq(&self) -> Result<u64> {
        expected(self.one(LAST_SEQ, [], |row| row.get(0))?)
    }

    /// The first page of the rows that fit, oldest first.
    pub fn entries(&self, query: &Query) -> Result<Vec<Entry>> {
        self.page(query, PAGE_ROWS, PAGE_BYTES)
    }

    /// The same for a page of at most `rows`, which ends early after `most_bytes` of text.
    pub fn page(&self, query: &Query, rows: usize, most_bytes: usize) -> Result<Vec<Entry>> {
        let (mut page, mut bytes) = (Vec::new(), 0);
        self.scan(query, "ASC", |entry| {
            bytes += entry.text.as_ref().map_or(0, String::len);
            page.push(entry);
            page.len() < rows && bytes < most_bytes
        })?;
        Ok(page)
    }

    /// The `seq` after which just the last `count` rows that fit come.
    pub fn before_last(&self, query: &Query, count: u32) -> Result<u64> {
        let (mut after, mut left) = (query.after, count);
        self.scan(query, "DESC", |entry| {
            let Some(fewer) = left.checked_sub(1) else {
                after = entry.seq;
                return false;
            };
            left = fewer;
            true
        })?;
        Ok(after)
    }

    /// Visits the rows that fit, for as long as `visit` says.
    fn scan(&self, query: &Query, order: &str, mut visit: impl FnMut(Entry) -> bool) -> Result<()> {
        let sql = format!(
            "SELECT timeline.*, ifnull(bodies.text, timeline.text) AS whole, details ->> 'snippet' AS snippet
             FROM timeline LEFT JOIN bodies ON bodies.n = message
             WHERE seq > :after
               AND (:session IS NULL OR :session IN (sender, recipient))
               AND (:machine IS NULL OR machine = :machine OR to_machine = :machine)
               AND (:decision IS NULL OR decision = :decision)
               AND (:kind IS NULL OR kind = :kind)
               AND (:exchange IS NULL OR exchange BETWEEN :exchange AND :exchange || 'g')
               AND (:since IS NULL OR time >= :since)
               AND (:until IS NULL OR time < :until)
             ORDER BY seq {order}"
        );
        // SQLite's numbers are signed.
        let signed = |number| i64::try_from(number).unwrap_or(i64::MAX);
        let values: &[(&str, &dyn ToSql)] = named_params! {
            ":after": signed(query.after),
            ":session": query.session.map(Text),
            ":machine": query.machine,
            ":decision": query.decision.map(Text),
            ":kind": query.kind,
            ":exchange": query.exchange.map(Text),
            ":since": query.since.map(signed),
            ":until": query.until.map(signed),
        };
        // SQLite folds the case of ASCII only.
        let needle = query.text.as_deref().map(str::to_lowercase);
        let has_text = |entry: &Entry| {
            needle.as_ref().is_none_or(|needle| {
                entry.text.iter().any(|text| text.to_lowercase().contains(needle))
            })
        };
        for entry in self.db.prepare_cached(&sql)?.query_map(values, read)? {
            let entry = entry?;
            if has_text(&entry) && !visit(entry) {
                break;
            }
        }
        Ok(())
    }
}

/// Every reader of the timeline comes through here, so none sees a secret, or can search for one.
fn read(row: &Row) -> Result<Entry> {
    let masked = |column| {
        Result::<_>::Ok(row.get::<_, Option<String>>(column)?.map(|it| mask(&it).into_owned()))
    };
    Ok(Entry {
        seq: row.get("seq")?,
        time: row.time("time")?,
        kind: row.get("kind")?,
        decision: row.text("decision")?,
        from: row.party("sender")?,
        from_name: row.get("sender_name")?,
        to: row.get::<_, Option<_>>("recipient")?.map(|Who(party)| party),
        to_name: masked("recipient_name")?.unwrap_or_default(),
        machine: row.get("machine")?,
        to_machine: row.get("to_machine")?,
        message: row.get::<_, Option<u64>>("message")?.map(MessageId),
        exchange: row.maybe("exchange")?,
        reason: masked("reason")?,
        text: masked("whole")?,
        snippet: masked("snippet")?,
    })
}
