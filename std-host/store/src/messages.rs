//! The `messages` table of envelopes, which change often, and the `bodies` table, which rarely
//! changes.
//!
//! The column `standing` holds a [`MessageState`], and `stopped_there` holds `stopped_on_peer`.

use recado_core::{
    CallId, Digest, Envelope, ExchangeId, MachineId, MessageId, MessageState, Party, Prefix,
    SessionId, Time,
};
use rusqlite::{Result, Row, params};

use super::body::{Details, Message};
use super::columns::{Columns, Findings, Json, PartyText, Text, digest_bits};
use super::connection::{Store, required};

/// Selects the messages that [await a late decision](Envelope::awaits_late_decision).
const UNDECIDED: &str = "messages INDEXED BY messages_undecided
                         WHERE standing IN ('withheld', 'expired') AND NOT stopped_there";

impl Store {
    /// Inserts a message. The caller must [`put`](Self::put) its envelope before the commit.
    pub fn add_message(
        &self,
        envelope: &Envelope,
        call: Option<CallId>,
        text: &str,
        details: &Details,
    ) -> Result<()> {
        let sql = "INSERT INTO messages VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, 0, ?12, ?13,
                       0, 'screening', 0, 0, ?3, 0, NULL, 0, 0, 0, 0, '', 0, ?14, 0, 0, ?15)";
        let values = params![
            envelope.id.0,
            Text(envelope.id),
            envelope.since.0,
            Text(envelope.kind),
            PartyText(envelope.from),
            PartyText(envelope.to),
            envelope.origin.0,
            envelope.exchange.map(Text),
            envelope.ask.map(Text),
            call.map(call_text),
            digest_bits(envelope.digest),
            envelope.files,
            envelope.reserved,
            envelope.urgent,
            envelope.quiet,
        ];
        self.run(sql, values)?;
        self.run("INSERT INTO bodies VALUES (?, ?, ?)", (envelope.id.0, Json(details), text))
    }

    /// Updates the fields that can change when a withheld or expired message is approved late.
    pub fn readdress(&self, envelope: &Envelope) -> Result<()> {
        let sql = "UPDATE messages SET recipient = ?, exchange = ?, reserved = ? WHERE n = ?";
        let Envelope { id, to, exchange, reserved, .. } = *envelope;
        self.run(sql, (PartyText(to), exchange.map(Text), reserved, id.0))
    }

    /// Returns the withheld or expired messages with this id prefix. Two are enough to show
    /// ambiguity, so no more are returned.
    pub fn undecided(&self, prefix: Prefix) -> Result<Vec<MessageId>> {
        let sql = format!("SELECT n FROM {UNDECIDED} AND id GLOB ? LIMIT 2");
        self.all(&sql, [format!("{prefix}*")], id)
    }

    /// Returns the latest withheld or expired messages, newest first.
    pub fn recently_undecided(&self, count: u32) -> Result<Vec<Envelope>> {
        self.all(&format!("SELECT * FROM {UNDECIDED} ORDER BY n DESC LIMIT ?"), [count], read)
    }

    /// Counts the messages that await a late decision, as `(expired, withheld)`.
    pub fn count_undecided(&self) -> Result<(u64, u64)> {
        let sql = format!(
            "SELECT count(*) FILTER (WHERE standing = 'expired'), count(*) FILTER (WHERE standing = 'withheld')
             FROM {UNDECIDED}"
        );
        required(self.one(&sql, [], |row| row.try_into())?)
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

    /// Returns a message's envelope, live or not.
    pub fn envelope(&self, id: MessageId) -> Result<Option<Envelope>> {
        // Another host can send any `u64`, and SQLite's integers are signed.
        self.one("SELECT * FROM messages WHERE n = ?", [id.0.cast_signed()], read)
    }

    /// Whether the message ever reached its recipient's mailbox.
    pub fn was_relayed(&self, id: MessageId) -> Result<bool> {
        let relayed =
            self.one("SELECT relayed FROM messages WHERE n = ?", [id.0], |row| row.get(0));
        Ok(relayed?.unwrap_or(false))
    }

    /// Returns the excerpt that screening flagged in the last message that this call sent.
    pub fn snippet_of(&self, origin: MachineId, call: CallId) -> Result<Option<String>> {
        let sql = "SELECT n FROM messages WHERE call = ? AND origin = ? ORDER BY n DESC";
        let message = self.one(sql, (call_text(call), origin.0), id)?;
        Ok(message.map(|id| self.details(id)).transpose()?.and_then(|details| details.snippet))
    }

    /// Returns a message with its body. Fails if there is none.
    pub fn message(&self, id: MessageId) -> Result<Message> {
        let sql = "SELECT * FROM messages JOIN bodies USING (n) WHERE n = ?";
        required(self.one(sql, [id.0], |row| {
            let Json(details) = row.get("details")?;
            Ok(Message {
                envelope: read(row)?,
                time: row.time("time")?,
                text: row.get("text")?,
                details,
            })
        })?)
    }

    /// Returns a message's details, without loading its text.
    pub fn details(&self, id: MessageId) -> Result<Details> {
        let details =
            self.one("SELECT details FROM bodies WHERE n = ?", [id.0], |row| row.get(0))?;
        required(details).map(|Json(details)| details)
    }

    /// Updates a message's details.
    pub fn update_details(&self, id: MessageId, change: impl FnOnce(&mut Details)) -> Result<()> {
        let mut details = self.details(id)?;
        change(&mut details);
        self.run("UPDATE bodies SET details = ? WHERE n = ?", (Json(details), id.0))
    }

    pub(super) fn live_envelopes(&self) -> Result<Vec<Envelope>> {
        self.all("SELECT * FROM messages WHERE live ORDER BY n", [], read)
    }

    /// Returns the last message that a call sent, so that a retry of the call is not applied twice.
    pub fn receipt(&self, from: Party, call: CallId) -> Result<Option<Envelope>> {
        let sql = "SELECT * FROM messages WHERE call = ? AND sender = ? ORDER BY n DESC";
        self.one(sql, (call_text(call), PartyText(from)), read)
    }

    /// Like [`receipt`](Self::receipt), for one recipient of a group send.
    pub fn receipt_for(
        &self,
        from: Party,
        call: CallId,
        to: SessionId,
    ) -> Result<Option<Envelope>> {
        let sql = "SELECT * FROM messages WHERE call = ? AND sender = ? AND +recipient = ? ORDER BY n DESC";
        self.one(sql, (call_text(call), PartyText(from), Text(to)), read)
    }

    /// Returns the id of the call that sent a message.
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
        let values = (Text(to), PartyText(from), since.0, digest.map(digest_bits));
        Ok(self.one(sql, values, |row| row.get(0))?.unwrap_or(false))
    }

    /// Returns the latest read and unread messages to a session, newest first.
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

    /// Returns the latest relayed message of an exchange, ignoring notes.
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

/// Formats a call id so that a link's calls sort together, and inserts touch the same index page.
pub(super) fn call_text(call: CallId) -> String {
    format!("{:016x}.{:08x}", call.link, call.number)
}

pub(super) fn parse_call(text: &str) -> Option<CallId> {
    let (link, number) = text.split_once('.')?;
    let (link, number) = (u64::from_str_radix(link, 16), u32::from_str_radix(number, 16));
    Some(CallId { link: link.ok()?, number: number.ok()? })
}

fn id(row: &Row) -> Result<MessageId> {
    row.get(0).map(MessageId)
}

fn read(row: &Row) -> Result<Envelope> {
    // The indexes of the table's columns. A look-up by name would search all of them each time.
    #[rustfmt::skip]
    let [
        _n, _id, _time, kind, sender, recipient, origin, exchange, ask, _call, digest, size, files,
        reserved, watched, state, _live, _relayed, since, flagged, hold, approved, notices,
        resumes, told, findings, hops, urgent, returned, stopped_on_peer, quiet,
    ] = std::array::from_fn(|index| index);
    Ok(Envelope {
        id: id(row)?,
        kind: row.text(kind)?,
        from: row.party(sender)?,
        to: row.party(recipient)?,
        origin: MachineId(row.get(origin)?),
        exchange: row.optional_text(exchange)?,
        ask: row.optional_text(ask)?,
        digest: row.digest(digest)?.unwrap_or_default(),
        size: row.get(size)?,
        files: row.get(files)?,
        reserved: row.get(reserved)?,
        watched: row.get(watched)?,
        state: row.text(state)?,
        since: row.time(since)?,
        flagged: row.get(flagged)?,
        findings: row.get(findings).map(|Findings(it)| it)?,
        hold: row.optional_text(hold)?,
        approved: row.get(approved)?,
        notices: row.get(notices)?,
        resumes: row.get(resumes)?,
        told: row.get(told)?,
        hops: row.get(hops)?,
        urgent: row.get(urgent)?,
        quiet: row.get(quiet)?,
        returned: row.get(returned)?,
        stopped_on_peer: row.get(stopped_on_peer)?,
    })
}
