//! Messages as agents see them, cut to fit a result.

use recado_core::limits::{BATCH, MESSAGE_BYTES};
use recado_core::{Address, Envelope, ExchangeId, Kind, MessageId, Party, SessionId, Standing};
use serde_json::{Value, json};

use super::{Outcome, View, merge, sparse, timestamp, width};
use crate::files::LeftOut;
use crate::store::{Details, Message, Result};

/// More than the fields that every message has can take.
const FIXED_BYTES: usize = 256;
/// What is allowed for the folder that a file lands in, which is not known beforehand.
const FOLDER_BYTES: usize = 200;
/// The least room in which a message is still worth showing the beginning of.
const LEAST_BYTES: usize = 12_000;

/// The bytes that a message takes in a result, or a little more.
pub fn size(text: &str, details: &Details) -> u32 {
    let files: usize = details.paths.iter().map(|path| FOLDER_BYTES + escaped(path)).sum();
    // What will be left out of its folders is not known yet either.
    let left_out = if details.paths.is_empty() { 0 } else { LeftOut::BYTES };
    let size = FIXED_BYTES + escaped(text) + width(&json!(details.content)) + files + left_out;
    size.try_into().unwrap_or(u32::MAX)
}

/// Whether a message is long enough to have been cut, and so to have a file with the whole of it.
pub fn may_overflow(envelope: &Envelope) -> bool {
    envelope.size as usize > LEAST_BYTES
}

fn escaped(text: &str) -> usize {
    text.chars().map(escaped_char).sum()
}

/// The bytes that a character takes in a JSON string.
fn escaped_char(c: char) -> usize {
    match c {
        '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
        '\0'..'\u{20}' => 6,
        _ => c.len_utf8(),
    }
}

/// The longest beginning of a text that takes no more than `room` in a JSON string.
fn beginning(text: &str, room: usize) -> &str {
    let mut used = 0;
    let over = text.char_indices().find(|&(_, c)| {
        used += escaped_char(c);
        used > room
    });
    &text[..over.map_or(text.len(), |(index, _)| index)]
}

impl View<'_> {
    /// A whole message.
    pub fn message(&self, message: &Message) -> Result<Value> {
        let Message { envelope, time, text, details } = message;
        let ask = if envelope.kind == Kind::Ask { Some(envelope.id) } else { envelope.ask };
        let mut fields = sparse(json!({
            "id": envelope.id.to_string(),
            "kind": envelope.kind.as_str(),
            "from": self.address(envelope.from)?,
            "text": text,
            "time": timestamp(*time),
            "delegation_id": envelope.exchange.map(|id| id.to_string()),
            "ask_id": ask.map(|id| id.to_string()),
        }));
        merge(&mut fields, json!(details.content));
        Ok(fields)
    }

    /// What to call a party so that a reply finds it. An archived session's name may be another's now.
    pub(super) fn address(&self, party: Party) -> Result<String> {
        let label = self.store.label(party)?;
        let session = party.session().and_then(|id| self.broker.session(id));
        if let Some(stand_in) = session.filter(|it| it.original.is_some()) {
            let by_id =
                || format!("@{}@{}", stand_in.id, self.store.machine_name(stand_in.machine));
            return Ok(if self.broker.has_namesake(stand_in) { by_id() } else { label });
        }
        let namesake = self.broker.exactly(Address::new(&label)).map(|session| session.id);
        Ok(match party {
            Party::Session(id) if namesake.is_some_and(|other| other != id) => format!("@{id}"),
            _ => label,
        })
    }

    /// A message for a result that has `room` bytes left. What does not fit goes into files in
    /// `inbox`, which the shim writes.
    pub(super) fn fitted(
        &self,
        id: MessageId,
        room: usize,
        inbox: &str,
        outcome: &mut Outcome,
    ) -> Result<Value> {
        let mut message = self.store.message(id)?;
        if message.envelope.standing == Standing::Unread {
            // A result has no more messages than a batch.
            let _ = outcome.unread.push(id);
        }
        let mut fields = self.message(&message)?;
        if message.envelope.size as usize <= room || width(&fields) <= room {
            return Ok(fields);
        }
        let (text, mut marks) = (std::mem::take(&mut message.text), json!({ "truncated": true }));
        let content = &mut message.details.content;
        if width(&json!([content.contract, content.scope])) > room / 2 {
            let contract = content.contract.take().unwrap_or_default();
            let scope =
                content.scope.take().map(|paths| format!("\n\nScope:\n{}\n", paths.join("\n")));
            content.contract = Some(beginning(&contract, room / 8).to_owned());
            let path = format!("{inbox}/{id}.contract.txt");
            marks["contract_file"] = json!(path);
            outcome.overflow.push((path, contract + &scope.unwrap_or_default()));
        }
        let path = format!("{inbox}/{id}.txt");
        marks["text_file"] = json!(path);
        fields = self.message(&message)?;
        merge(&mut fields, marks);
        fields["text"] = json!(beginning(&text, room.saturating_sub(width(&fields))));
        outcome.overflow.push((path, text));
        Ok(fields)
    }

    /// The latest messages to a session that fit in a result, oldest first, and whether there are more.
    pub(super) fn history(
        &self,
        to: SessionId,
        exchange: Option<ExchangeId>,
        inbox: &str,
        outcome: &mut Outcome,
    ) -> Result<(Vec<Value>, bool)> {
        let latest = self.store.history(to, exchange, BATCH + 1)?;
        let (mut shown, mut room) = (Vec::new(), MESSAGE_BYTES);
        for &id in latest.iter().take(BATCH) {
            let size = self.store.envelope(id)?.map_or(0, |envelope| envelope.size as usize);
            if size > room && room < LEAST_BYTES {
                break;
            }
            shown.push(self.fitted(id, room, inbox, outcome)?);
            room = room.saturating_sub(size);
        }
        shown.reverse();
        let more = shown.len() < latest.len();
        Ok((shown, more))
    }
}
