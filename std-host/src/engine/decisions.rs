//! The operator's word on held, withheld and expired messages.

use recado_core::{Input, MessageId, Prefix, Refusal, Standing};
use serde_json::{Value, json};

use super::Engine;
use super::commands::Met;
use crate::wording;

impl Engine<'_> {
    pub(super) fn approve(&mut self, id: &str, always: bool) -> Met<Value> {
        let message = self.undecided(id)?;
        let stored = self.ledger.store.message(message)?;
        match stored.call().filter(|_| stored.envelope.awaits_late_decision()) {
            Some(call) => self.demand(Input::Overrule { message, call: &call, always })?,
            None => self.demand(Input::Approve { message, always })?,
        }
        let mut result = json!({ "id": message.to_string(), "status": "approved" });
        let now = self.ledger.store.envelope(message)?;
        let waits = now.filter(|it| matches!(it.standing, Standing::Spooling | Standing::Held));
        if let Some(hold) = waits.and_then(|it| it.hold) {
            result["status"] = "held".into();
            result["reason"] = wording::hold_reason(hold).into();
        }
        Ok(result)
    }

    pub(super) fn deny(&mut self, id: &str) -> Met<Value> {
        let message = self.undecided(id)?;
        self.demand(Input::Deny(message))?;
        Ok(json!({ "id": message.to_string(), "status": "denied" }))
    }

    /// The one held, withheld or expired message with this id or prefix.
    fn undecided(&self, id: &str) -> Met<MessageId> {
        let prefix = self.granted(Some(id), Prefix::parse(id).ok_or(Refusal::NotHeld))?;
        let mut fitting = self.ledger.store.undecided(prefix)?;
        fitting.extend(self.broker.held().map(|it| it.id).filter(|it| it.starts_with(prefix)));
        let only = if let [message] = fitting[..] { Ok(message) } else { Err(Refusal::NotHeld) };
        self.granted(Some(id), only)
    }
}
