//! Timeline rows: from core's, and to the operator's.

use recado_core::{Address, Call, Cause, Decision, Hold, Party, Reason, Row, Time};
use recado_shim::secrets::preview;
use serde_json::{Value, json};

use super::{notes, refusals, sparse, timestamp};
use crate::scanner::Scanner;
use crate::store::{Entry, Result, Store};

/// How much of a refused text is kept. It was never a message, and must not fill the disk.
const REFUSED_CHARS: usize = 2000;

/// The kinds of row that are not kinds of message. Their text is Recado's own.
pub const OTHER_KINDS: [&str; 5] = ["class", "summary", "machine", "host", crate::audit::KIND];

/// The row to store for one of core's.
pub fn entry(store: &Store, scanner: &Scanner, now: Time, row: Row<'_>) -> Result<Entry> {
    Ok(match row {
        Row::Message(envelope, decision, why) => {
            let (to_name, to_machine) = store.locate(envelope.to)?;
            let passed = decision == Decision::Relayed && envelope.from != Party::Recado;
            let caveat = || passed.then(|| scanner.state().caveat()).flatten().map(str::to_owned);
            let why = match why {
                Some(Reason::Held(hold @ Hold::Secret)) => {
                    Some(format!("{hold}: {}", notes::hold_of(hold, &store.details(envelope.id)?)))
                }
                other => other.map(|why| reason(store, why)).transpose()?,
            };
            Entry {
                to: Some(envelope.to),
                to_name,
                to_machine: Some(store.machine_name(to_machine).to_owned()),
                message: Some(envelope.id),
                exchange: envelope.exchange,
                reason: why.or_else(caveat),
                ..store.entry(
                    now,
                    envelope.kind.as_str(),
                    decision,
                    envelope.from,
                    envelope.origin,
                )?
            }
        }
        Row::Refusal(from, machine, call, to, refusal) => {
            let named = match call {
                Call::SendMessage { to, .. } | Call::Request { to, .. } => {
                    format!("@{}", preview(Address::new(to).as_str(), 80))
                }
                _ => String::new(),
            };
            let kind = call.kind().map_or("call", |kind| kind.as_str());
            Entry {
                to: to.map(Party::Session),
                to_name: to.map_or(Ok(named), |to| store.label(to))?,
                reason: Some(reason(store, Reason::Cause(Cause::Refused(refusal)))?),
                text: Some(preview(call.text().1, REFUSED_CHARS)),
                ..store.entry(now, kind, Decision::Refused, from, machine)?
            }
        }
        Row::Flood(from, machine, code, count) => Entry {
            reason: Some(code.to_string()),
            text: Some(format!("{count} more sends were refused with {code}")),
            ..store.entry(now, "summary", Decision::Refused, from, machine)?
        },
        Row::Flips(id, machine, count, class) => Entry {
            to: Some(Party::Recado),
            to_name: store.label(Party::Recado)?,
            text: Some(format!("its permission class changed {count} more times, and is {class}")),
            ..store.entry(now, "class", Decision::Relayed, id.into(), machine)?
        },
        Row::Class(id, machine, before, after) => Entry {
            to: Some(Party::Recado),
            to_name: store.label(Party::Recado)?,
            text: Some(format!("its permission class changed from {before} to {after}")),
            ..store.entry(now, "class", Decision::Relayed, id.into(), machine)?
        },
    })
}

/// Whatever it quotes comes after a colon, where [`without_text`] cuts.
fn reason(store: &Store, reason: Reason<'_>) -> Result<String> {
    Ok(match reason {
        Reason::Flagged => "flagged: screening found a hit, and it was let through".into(),
        Reason::Held(hold) => notes::hold_reason(hold),
        Reason::There(host) => {
            format!("there: that is for the operator of {} to decide", store.machine_name(host))
        }
        Reason::Always => "always, for this sender and recipient".into(),
        Reason::Settings => "what held it no longer applies".into(),
        Reason::Withdrawn => "withdrawn: its exchange or its recipient ended".into(),
        Reason::Unseen => "not shown: its recipient had not seen the exchange".into(),
        Reason::Cause(Cause::Refused(refusal)) => {
            format!("{}: {}", refusal.code(), refusals::sentence(store, refusal)?)
        }
        Reason::Cause(cause) => notes::cause(store, cause)?,
    })
}

/// A row with nothing that an agent or a script wrote.
pub fn without_text(entry: &Entry) -> Entry {
    let is_own = OTHER_KINDS.contains(&entry.kind.as_str());
    Entry {
        text: entry.text.as_ref().filter(|_| is_own).cloned(),
        snippet: None,
        reason: entry.reason.as_ref().and_then(|it| it.split(':').next()).map(str::to_owned),
        // An address that fits no session is whatever its sender typed.
        to_name: entry.to.map(|_| entry.to_name.clone()).unwrap_or_default(),
        ..entry.clone()
    }
}

/// A stored row, as `recado timeline --json` prints it.
pub fn row(entry: Entry) -> Value {
    sparse(json!({
        "seq": entry.seq,
        "time": timestamp(entry.time),
        "engine": "delegation",
        "kind": entry.kind,
        "from": entry.from_name,
        "to": entry.to_name,
        "machine": entry.machine,
        "message_id": entry.message.map(|id| id.to_string()),
        "delegation_id": entry.exchange.map(|id| id.to_string()),
        "text": entry.text.unwrap_or_default(),
        "reason": entry.reason,
        "snippet": entry.snippet,
        "decision": entry.decision.as_str(),
    }))
}
