//! The append-only timeline, and its filters.

use recado_api::{TimelineRow, timestamp};
use recado_core::{Decision, ExchangeId, MachineId, MessageId, Party, Prefix, SessionId, Time};
use recado_text::secrets::mask;
use rusqlite::{Result, Row, ToSql, named_params, params};

use super::columns::{Columns, PartyText, Text};
use super::connection::{Store, required};
use super::integrity::LAST_SEQ;

/// The most rows in a page, and the bytes of text after which a page ends early.
const PAGE_ROWS: usize = 1000;
const PAGE_BYTES: usize = 4 << 20;

/// The kind of the row which records that the collector rejected some rows.
pub const AUDIT_KIND: &str = "audit";
/// The kind of the rows about landings.
pub const LANDING_KIND: &str = "landing";

/// The kind of the rows about the operator's answers to permission prompts.
pub const PROMPT_KIND: &str = "prompt";
/// The kinds of row that are not messages. Recado itself writes their text.
pub const SYSTEM_KINDS: [&str; 7] =
    [LANDING_KIND, PROMPT_KIND, "class", "summary", "machine", "host", AUDIT_KIND];

/// A row of the timeline.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The sequence number, which the store assigns.
    pub seq: u64,
    /// When it happened.
    pub time: Time,
    /// A kind of message, or one of [`SYSTEM_KINDS`].
    pub kind: String,
    /// What the broker decided.
    pub decision: Decision,
    /// The sender.
    pub from: Party,
    /// The sender's name at the time.
    pub from_name: String,
    /// The recipient, if there is one.
    pub to: Option<Party>,
    /// The recipient's name at the time.
    pub to_name: String,
    /// The name of the sender's machine.
    pub machine: String,
    /// The name of the recipient's machine.
    pub to_machine: Option<String>,
    /// The message that the row is about.
    pub message: Option<MessageId>,
    /// The exchange that the row belongs to.
    pub exchange: Option<ExchangeId>,
    /// The reason for the decision.
    pub reason: Option<String>,
    /// The row's own text. A row with a message stores none, and gets the message's when it is
    /// read.
    pub text: Option<String>,
    /// The excerpt that screening flagged, which is also read from the message.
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

/// A filter on the timeline. A row must meet every condition that is set.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Only rows with a higher `seq`.
    pub after: u64,
    /// The sender or the recipient.
    pub session: Option<SessionId>,
    /// The sender's or the recipient's machine.
    pub machine: Option<String>,
    /// The row's decision.
    pub decision: Option<Decision>,
    /// The row's kind.
    pub kind: Option<String>,
    /// A prefix of the exchange's id.
    pub exchange: Option<Prefix>,
    /// The earliest time, in milliseconds since the Unix epoch.
    pub since: Option<u64>,
    /// The time before which a row must be, in the same unit.
    pub until: Option<u64>,
    /// A substring of the text, in any letter case.
    pub text: Option<String>,
}

impl Store {
    /// Builds a row from `from` on `machine`, with the optional fields empty. It is not stored yet.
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

    /// Appends a row, with the next `seq`.
    pub fn add_entry(&self, entry: &Entry) -> Result<()> {
        let values = params![
            self.last_seq()? + 1,
            entry.time.0,
            entry.kind,
            entry.decision.as_str(),
            PartyText(entry.from),
            entry.from_name,
            entry.to.map(PartyText),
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

    /// Returns the highest `seq` ever assigned, even if that row was pruned.
    pub fn last_seq(&self) -> Result<u64> {
        required(self.one(LAST_SEQ, [], |row| row.get(0))?)
    }

    /// Returns the first page of matching rows, oldest first.
    pub fn entries(&self, query: &Query) -> Result<Vec<Entry>> {
        self.page(query, PAGE_ROWS, PAGE_BYTES)
    }

    /// Returns up to `rows` matching rows, oldest first, and stops early after `max_bytes` of text.
    pub fn page(&self, query: &Query, rows: usize, max_bytes: usize) -> Result<Vec<Entry>> {
        let (mut page, mut bytes) = (Vec::new(), 0);
        self.scan(query, "ASC", |entry| {
            bytes += entry.text.as_ref().map_or(0, String::len);
            page.push(entry);
            page.len() < rows && bytes < max_bytes
        })?;
        Ok(page)
    }

    /// Returns the value of [`Query::after`] that leaves only the last `count` matching rows.
    pub fn seq_before_last(&self, query: &Query, count: u32) -> Result<u64> {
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

    /// Visits the matching rows until `visit` returns false.
    fn scan(&self, query: &Query, order: &str, mut visit: impl FnMut(Entry) -> bool) -> Result<()> {
        let sql = format!(
            "SELECT timeline.*, ifnull(bodies.text, timeline.text) AS whole,
                    coalesce(details ->> 'snippet', details ->> '$.in_files.snippet', details ->> '$.in_diff.snippet') AS snippet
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
        // SQLite's integers are signed.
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

/// Reads a row and masks its secrets. All reads use this, so nobody can see or search for a secret.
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
        to: row.get::<_, Option<_>>("recipient")?.map(|PartyText(party)| party),
        to_name: masked("recipient_name")?.unwrap_or_default(),
        machine: row.get("machine")?,
        to_machine: row.get("to_machine")?,
        message: row.get::<_, Option<u64>>("message")?.map(MessageId),
        exchange: row.optional_text("exchange")?,
        reason: masked("reason")?,
        text: masked("whole")?,
        snippet: masked("snippet")?,
    })
}
