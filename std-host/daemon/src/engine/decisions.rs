//! The operator's decisions on held, withheld and expired messages.

use recado_api::{Decided, request};
use recado_core::{Input, MessageId, MessageState, Prefix, Refusal};

use super::Engine;
use super::commands::CommandResult;
use crate::render;

impl Engine<'_> {
    pub(super) fn approve(&mut self, request: &request::Approve) -> CommandResult<Decided> {
        let &request::Approve { ref id, always } = request;
        let message = self.find_undecided(id)?;
        let stored = self.world.store.message(message)?;
        match stored.call().filter(|_| stored.envelope.awaits_late_decision()) {
            Some(call) => self.try_input(Input::ApproveLate { message, call: &call, always })?,
            None => self.try_input(Input::Approve { message, always })?,
        }

        let envelope = self.world.store.envelope(message)?;
        let waiting =
            envelope.filter(|it| matches!(it.state, MessageState::Spooling | MessageState::Held));
        let reason = waiting.and_then(|it| it.hold).map(render::hold_reason);
        let status = if reason.is_some() { "held" } else { "approved" };
        Ok(Decided { id: message.to_string(), status: status.to_owned(), reason })
    }

    pub(super) fn deny(&mut self, request: &request::Deny) -> CommandResult<Decided> {
        let message = self.find_undecided(&request.id)?;
        self.try_input(Input::Deny(message))?;
        Ok(Decided { id: message.to_string(), status: "denied".to_owned(), reason: None })
    }

    /// Finds the one held, withheld or expired message whose id has this prefix.
    fn find_undecided(&self, id: &str) -> CommandResult<MessageId> {
        let prefix = self.or_refuse(Some(id), Prefix::parse(id).ok_or(Refusal::NotHeld))?;
        let mut matching = self.world.store.undecided(prefix)?;
        matching.extend(self.broker.held().map(|it| it.id).filter(|it| it.starts_with(prefix)));
        let only = if let [message] = matching[..] { Ok(message) } else { Err(Refusal::NotHeld) };
        self.or_refuse(Some(id), only)
    }
}
