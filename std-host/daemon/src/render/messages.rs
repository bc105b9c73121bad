//! Messages as agents see them, cut short where they do not fit in a result.

use recado_api::timestamp;
use recado_core::limits::{BATCH, MESSAGE_BYTES};
use recado_core::{Address, Envelope, ExchangeId, Kind, MessageId, MessageState, Party, SessionId};
use recado_store::{Details, Message, Result};
use recado_transfer::LeftOut;
use serde_json::{Value, json};

use super::{Renderer, ToolResult, caution, json_len, merge, without_nulls};

/// An upper bound on the size of the fields that every message has.
const FIXED_BYTES: usize = 256;
/// The allowance for the folder that a file is received into, which is not known in advance.
const FOLDER_BYTES: usize = 200;
/// The least space in which the beginning of a message is still worth showing.
const MIN_BYTES: usize = 12_000;

/// An upper bound on the bytes that a message takes in a result.
pub fn size(text: &str, details: &Details) -> u32 {
    let files: usize = details.paths.iter().map(|path| FOLDER_BYTES + escaped_len(path)).sum();
    // Which entries of its folders will be left out is not known yet either.
    let left_out = if details.paths.is_empty() { 0 } else { LeftOut::BYTES };
    let size =
        FIXED_BYTES + escaped_len(text) + json_len(&json!(details.content)) + files + left_out;
    size.try_into().unwrap_or(u32::MAX)
}

/// Whether a message is long enough to have been cut short, and so to have its whole text in a
/// file.
pub fn may_overflow(envelope: &Envelope) -> bool {
    envelope.size as usize > MIN_BYTES
}

/// The id of the question that a message is, or answers.
pub(super) fn ask_id(envelope: &Envelope) -> Option<String> {
    let ask = if envelope.kind == Kind::Ask { Some(envelope.id) } else { envelope.ask };
    ask.map(|id| id.to_string())
}

fn escaped_len(text: &str) -> usize {
    text.chars().map(escaped_char_len).sum()
}

/// The bytes that a character takes in a JSON string.
fn escaped_char_len(c: char) -> usize {
    match c {
        '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
        '\0'..'\u{20}' => 6,
        _ => c.len_utf8(),
    }
}

/// The longest prefix of a text that takes at most `budget` bytes in a JSON string.
pub(super) fn prefix_within(text: &str, budget: usize) -> &str {
    let mut used = 0;
    let over = text.char_indices().find(|&(_, c)| {
        used += escaped_char_len(c);
        used > budget
    });
    &text[..over.map_or(text.len(), |(index, _)| index)]
}

impl Renderer<'_> {
    /// A whole message.
    pub fn message(&self, message: &Message) -> Result<Value> {
        let Message { envelope, time, text, details } = message;

        let mut fields = without_nulls(json!({
            "id": envelope.id.to_string(),
            "kind": envelope.kind.as_str(),
            "from": self.address(envelope.from)?,
            "text": text,
            "time": timestamp(*time),
            "delegation_id": envelope.exchange.map(|id| id.to_string()),
            "ask_id": ask_id(envelope),
        }));
        merge(&mut fields, json!(details.content));
        merge(&mut fields, caution::marks_of(message));
        Ok(fields)
    }

    /// The address that a reply to this party should use. That is its id if its name is ambiguous,
    /// as when another session has taken an archived one's name.
    pub(super) fn address(&self, party: Party) -> Result<String> {
        let label = self.store.label(party)?;
        let session = party.session().and_then(|id| self.broker.session(id));
        if let Some(proxy) = session.filter(|it| it.remote_id.is_some()) {
            let by_id = || format!("@{}@{}", proxy.id, self.store.machine_name(proxy.machine));
            return Ok(if self.broker.has_ambiguous_name(proxy) { by_id() } else { label });
        }
        let namesake = self.broker.find_exact(Address::new(&label)).map(|session| session.id);
        Ok(match party {
            Party::Session(id) if namesake.is_some_and(|other| other != id) => format!("@{id}"),
            _ => label,
        })
    }

    /// Renders a message for a result that has `budget` bytes left. What does not fit goes into
    /// files in `inbox`, which the shim writes.
    pub(super) fn message_within(
        &self,
        id: MessageId,
        budget: usize,
        inbox: &str,
        tool_result: &mut ToolResult,
    ) -> Result<Value> {
        let mut message = self.store.message(id)?;
        if message.envelope.state == MessageState::Unread {
            // This cannot fail, because a result has no more messages than a batch.
            let _ = tool_result.unread.push(id);
        }
        let mut fields = self.message(&message)?;
        if message.envelope.size as usize <= budget || json_len(&fields) <= budget {
            return Ok(fields);
        }
        let (text, mut markers) = (std::mem::take(&mut message.text), json!({ "truncated": true }));
        let content = &mut message.details.content;
        if json_len(&json!([content.contract, content.scope])) > budget / 2 {
            let contract = content.contract.take().unwrap_or_default();
            let scope =
                content.scope.take().map(|paths| format!("\n\nScope:\n{}\n", paths.join("\n")));
            content.contract = Some(prefix_within(&contract, budget / 8).to_owned());
            let path = format!("{inbox}/{id}.contract.txt");
            markers["contract_file"] = json!(path);
            tool_result.overflow.push((path, contract + &scope.unwrap_or_default()));
        }
        let path = format!("{inbox}/{id}.txt");
        markers["text_file"] = json!(path);
        fields = self.message(&message)?;
        merge(&mut fields, markers);
        fields["text"] = json!(prefix_within(&text, budget.saturating_sub(json_len(&fields))));
        tool_result.overflow.push((path, text));
        Ok(fields)
    }

    /// The latest messages to a session that fit in a result, oldest first, and whether there are
    /// more.
    pub(super) fn history(
        &self,
        to: SessionId,
        exchange: Option<ExchangeId>,
        inbox: &str,
        tool_result: &mut ToolResult,
    ) -> Result<(Vec<Value>, bool)> {
        let latest = self.store.history(to, exchange, BATCH + 1)?;
        let (mut shown, mut budget) = (Vec::new(), MESSAGE_BYTES);
        for &id in latest.iter().take(BATCH) {
            let size = self.store.envelope(id)?.map_or(0, |envelope| envelope.size as usize);
            if size > budget && budget < MIN_BYTES {
                break;
            }
            shown.push(self.message_within(id, budget, inbox, tool_result)?);
            budget = budget.saturating_sub(size);
        }
        shown.reverse();
        let more = shown.len() < latest.len();
        Ok((shown, more))
    }
}
