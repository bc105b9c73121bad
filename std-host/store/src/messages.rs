//! Messages: their envelopes, which change, and their bodies, which hardly do.

use recado_core::{
    CallId, Digest, Envelope, ExchangeId, MachineId, MessageId, MessageState, Party, Prefix,
    SessionId, Time,
};
use rusqlite::{Row, params};

use super::columns::{Columns, Findings, Json, Text, Who, bits};
use super::{Details, Message, Result, Store, expected};

/// The messages that [await a late decision](Envelope::awaits_late_decision).
const UNDECIDED: &str = "messages INDEXED BY messages_undecided
                         WHERE standing IN ('withheld', 'expired') AND NOT stopped_there";

impl Store {
    /// Adds a message. Its envelope is stored again before the transaction ends.
    pub fn add_message(
        &self,
        envelope: &Envelope,
        call: Option<CallId>,
        text: &str,
        details: &Details,
    ) -> Result<()> {
        let sql = "INSERT INTO messages VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, 0, ?12, ?13,
                       0, 'screening', 0, 0, ?3, 0, NULL, 0, 0, 0, 0, '', 0, ?14, 0, 0)";
        let values = params![
            envelope.id.0,
            Text(envelope.id),
            envelope.since.0,
            Text(envelope.kind),
            Who(envelope.from),
            Who(envelope.to),
            envelope.origin.0,
            envelope.exchange.map(Text),
            envelope.ask.map(Text),
            call.map(call_text),
            bits(envelope.digest),
            envelope.files,
            envelope.reserved,
            envelope.urgent,
        ];
        self.run(sql, values)?;
        self.run("INSERT INTO bodies VALUES (?, ?, ?)", (envelope.id.0, Json(details), text))
    }

    /// Stores what may be new about a withheld or expired message that has been approved.
    pub fn readdress(&self, envelope: &Envelope) -> Result<()> {
        let sql = "UPDATE messages SET recipient = ?, exchange = ?, reserved = ? WHERE n = ?";
        let Envelope { id, to, exchange, reserved, .. } = *envelope;
        self.run(sql, (Who(to), exchange.map(Text), reserved, id.0))
    }

    /// Up to two withheld or expired messages whose ids begin so.
    pub fn undecided(&self, prefix: Prefix) -> Result<Vec<MessageId>> {
        let sql = format!("SELECT n FROM {UNDECIDED} AND id GLOB ? LIMIT 2");
        self.all(&sql, [format!("{prefix}*")], id)
    }

    /// The latest withheld or expired messages, newest first.
    pub fn lately_undecided(&self, count: u32) -> Result<Vec<Envelope>> {
        self.all(&format!("SELECT * FROM {UNDECIDED} ORDER BY n DESC LIMIT ?"), [count], read)
    }

    /// How many expired and how many withheld messages there are.
    pub fn count_undecided(&self) -> Result<(u64, u64)> {
        let sql = format!(
            "SELECT count(*) FILTER (WHERE standing = 'expired'), count(*) FILTER (WHERE standing = 'withheld')
             FROM {UNDECIDED}"
        );
        expected(self.one(&sql, [], |row| row.try_into())?)
    }

    /// The expired messages whose files are kept for a late approval.
    pub fn expired_with_files(&self) -> Result<Vec<MessageId>> {
        self.all(&format!("SELECT n FROM {UNDECIDED} AND standing = 'expired' AND files"), [], id)
    }

    /// See [`World::stopped_on_peer`](recado_core::World::stopped_on_peer).
    pub fn stopped_on_peer(&self, to: SessionId, after: MessageId) -> Result<Option<Envelope>> {
        let sql = "SELECT * FROM messages INDEXED BY messages_stopped_there
                   WHERE stopped_there AND recipient = ? AND n > ?
                     AND standing IN ('refused', 'expired') AND kind <> 'request'
                   ORDER BY n";
        self.one(sql, (Text(to), after.0), read)
    }

    pub(super) fn put_envelope(&self, envelope: &Envelope) -> Result<()> {
        let sql = "UPDATE messages SET size = ?, watched = ?, standing = ?, live = ?, relayed = relayed OR ?,
                       since = ?, flagged = ?, hold = ?, approved = ?, notices = ?, resumes = ?, told = ?,
                       findings = ?, hops = ?, returned = ?, stopped_there = ?
                   WHERE n = ?";
        let values = params![
            envelope.size,
            envelope.watched,
            envelope.state.as_str(),
            envelope.is_live(),
            envelope.state == MessageState::Unread,
            envelope.since.0,
            envelope.flagged,
            envelope.hold.map(Text),
            envelope.approved,
            envelope.notices,
            envelope.resumes,
            envelope.told,
            Findings(envelope.findings),
            envelope.hops,
            envelope.returned,
            envelope.stopped_on_peer,
            envelope.id.0,
        ];
        self.run(sql, values)
    }

    pub fn envelope(&self, id: MessageId) -> Result<Option<Envelope>> {
        // Another host can name any number, and SQLite's are signed.
        self.one("SELECT * FROM messages WHERE n = ?", [id.0.cast_signed()], read)
    }

    /// Whether a message's recipient could ever read it.
    pub fn was_relayed(&self, id: MessageId) -> Result<bool> {
        let relayed =
            self.one("SELECT relayed FROM messages WHERE n = ?", [id.0], |row| row.get(0));
        Ok(relayed?.unwrap_or(false))
    }

    /// Where screening found a hit in the last message that this call from a machine made.
    pub fn snippet_of(&self, origin: MachineId, call: CallId) -> Result<Option<String>> {
        let sql = "SELECT n FROM messages WHERE call = ? AND origin = ? ORDER BY n DESC";
        let message = self.one(sql, (call_text(call), origin.0), id)?;
        Ok(message.map(|id| self.details(id)).transpose()?.and_then(|details| details.snippet))
    }

    pub fn message(&self, id: MessageId) -> Result<Message> {
        let sql = "SELECT * FROM messages JOIN bodies USING (n) WHERE n = ?";
        expected(self.one(sql, [id.0], |row| {
            let Json(details) = row.get("details")?;
            Ok(Message {
                envelope: read(row)?,
                time: row.time("time")?,
                text: row.get("text")?,
                details,
            })
        })?)
    }

    pub fn details(&self, id: MessageId) -> Result<Details> {
        let details =
            self.one("SELECT details FROM bodies WHERE n = ?", [id.0], |row| row.get(0))?;
        expected(details).map(|Json(details)| details)
    }

    pub fn update_details(&self, id: MessageId, change: impl FnOnce(&mut Details)) -> Result<()> {
        let mut details = self.details(id)?;
        change(&mut details);
        self.run("UPDATE bodies SET details = ? WHERE n = ?", (Json(details), id.0))
    }

    pub(super) fn live_envelopes(&self) -> Result<Vec<Envelope>> {
        self.all("SELECT * FROM messages WHERE live ORDER BY n", [], read)
    }

    /// The last message that a call made.
    pub fn receipt(&self, from: Party, call: CallId) -> Result<Option<Envelope>> {
        let sql = "SELECT * FROM messages WHERE call = ? AND sender = ? ORDER BY n DESC";
        self.one(sql, (call_text(call), Who(from)), read)
    }

    /// The call that made a message.
    pub fn call_of(&self, id: MessageId) -> Result<Option<CallId>> {
        let sql = "SELECT call FROM messages WHERE n = ? AND call IS NOT NULL";
        let text: Option<String> = self.one(sql, [id.0.cast_signed()], |row| row.get(0))?;
        Ok(text.as_deref().and_then(parse_call))
    }

    /// See [`World::wrote`](recado_core::World::wrote). It reads no further back than `since`.
    pub fn wrote(
        &self,
        from: Party,
        to: SessionId,
        since: Time,
        digest: Option<Digest>,
    ) -> Result<bool> {
        let sql = "SELECT time > ?3 FROM messages
                   WHERE recipient = ?1
                     AND (time <= ?3 OR sender = ?2
                          AND iif(?4 IS NULL, relayed, digest = ?4 AND standing NOT IN ('refused', 'withheld')))
                   ORDER BY n DESC LIMIT 1";
        let values = (Text(to), Who(from), since.0, digest.map(bits));
        Ok(self.one(sql, values, |row| row.get(0))?.unwrap_or(false))
    }

    /// The latest messages that a session has read or can, newest first.
    pub fn history(
        &self,
        to: SessionId,
        exchange: Option<ExchangeId>,
        count: usize,
    ) -> Result<Vec<MessageId>> {
        let sql = "SELECT n FROM messages
                   WHERE recipient = ?1 AND standing IN ('unread', 'read') AND (?2 IS NULL OR exchange = ?2)
                   ORDER BY n DESC LIMIT ?3";
        self.all(sql, (Text(to), exchange.map(Text), count), id)
    }

    /// The latest thing that one end of an exchange has said to the other.
    pub fn last_message(&self, exchange: ExchangeId) -> Result<Option<MessageId>> {
        let sql = "SELECT n FROM messages WHERE exchange = ? AND relayed AND kind <> 'note' ORDER BY n DESC";
        self.one(sql, [Text(exchange)], id)
    }

    /// Every message of an exchange, oldest first.
    pub fn messages_in(&self, exchange: ExchangeId) -> Result<Vec<MessageId>> {
        self.all("SELECT n FROM messages WHERE exchange = ? ORDER BY n", [Text(exchange)], id)
    }

    /// The latest messages from or to a session, oldest first.
    pub fn messages_of(&self, session: SessionId, count: u32) -> Result<Vec<MessageId>> {
        let sql = "SELECT n FROM (SELECT n FROM messages WHERE ?1 IN (sender, recipient) ORDER BY n DESC LIMIT ?2)
                   ORDER BY n";
        self.all(sql, (Text(session), count), id)
    }
}

/// Sorts a link's calls together, so that each new one lands on the same page of the index.
fn call_text(call: CallId) -> String {
    format!("{:016x}.{:08x}", call.link, call.number)
}

fn parse_call(text: &str) -> Option<CallId> {
    let (link, number) = text.split_once('.')?;
    let (link, number) = (u64::from_str_radix(link, 16), u32::from_str_radix(number, 16));
    Some(CallId { link: link.ok()?, number: number.ok()? })
}

fn id(row: &Row) -> Result<MessageId> {
    row.get(0).map(MessageId)
}

fn read(row: &Row) -> Result<Envelope> {
    // The table's columns in their order. By name, each would be a search of them all.
    #[rustfmt::skip]
    let [
        _n, _id, _time, kind, sender, recipient, origin, exchange, ask, _call, digest, size, files,
        reserved, watched, standing, _live, _relayed, since, flagged, hold, approved, notices,
        resumes, told, findings, hops, urgent, returned, stopped_on_peer,
    ] = std::array::from_fn(|index| index);
    Ok(Envelope {
        id: id(row)?,
        kind: row.text(kind)?,
        from: row.party(sender)?,
        to: row.party(recipient)?,
        origin: MachineId(row.get(origin)?),
        exchange: row.maybe(exchange)?,
        ask: row.maybe(ask)?,
        digest: row.digest(digest)?.unwrap_or_default(),
        size: row.get(size)?,
        files: row.get(files)?,
        reserved: row.get(reserved)?,
        watched: row.get(watched)?,
        state: row.text(standing)?,
        since: row.time(since)?,
        flagged: row.get(flagged)?,
        findings: row.get(findings).map(|Findings(it)| it)?,
        hold: row.maybe(hold)?,
        approved: row.get(approved)?,
        notices: row.get(notices)?,
        resumes: row.get(resumes)?,
        told: row.get(told)?,
        hops: row.get(hops)?,
        urgent: row.get(urgent)?,
        returned: row.get(returned)?,
        stopped_on_peer: row.get(stopped_on_peer)?,
    })
}
