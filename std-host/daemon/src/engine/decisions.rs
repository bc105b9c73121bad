//! The operator's decisions on held, withheld and expired messages, and on landings.

use recado_api::{Decided, Failure, request};
use recado_core::{Code, Input, LandingId, MessageId, MessageState, Prefix, Refusal};

use super::Engine;
use super::commands::CommandResult;
use crate::render;

impl Engine<'_> {
    pub(super) fn approve(&mut self, request: &request::Approve) -> CommandResult<Decided> {
        let &request::Approve { ref id, always } = request;
        if let Some(landing) = self.find_landing_to_decide(id)? {
            if always {
                let message = "a landing is approved for one commit only; to stop being asked, set `landing = \"auto\"`";
                return Err(Failure::new(Code::Invalid, message).into());
            }
            return self.decide_landing(landing, Input::ApproveLanding(landing), "approved");
        }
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
        Ok(Decided { id: message.to_string(), status: status.to_owned(), reason, landing: None })
    }

    pub(super) fn deny(&mut self, request: &request::Deny) -> CommandResult<Decided> {
        if let Some(landing) = self.find_landing_to_decide(&request.id)? {
            return self.decide_landing(landing, Input::DenyLanding(landing), "denied");
        }
        let message = self.find_undecided(&request.id)?;
        self.try_input(Input::Deny(message))?;
        Ok(Decided {
            id: message.to_string(),
            status: "denied".to_owned(),
            reason: None,
            landing: None,
        })
    }

    fn decide_landing(
        &mut self,
        id: LandingId,
        decision: Input<'_>,
        status: &str,
    ) -> CommandResult<Decided> {
        self.try_input(decision)?;
        let landing = Some(self.renderer().landing(&self.world.store.landing(id)?)?);
        Ok(Decided { id: id.to_string(), status: status.to_owned(), reason: None, landing })
    }

    /// Finds the landing whose id has this prefix, unless a message's has too. Fails if it is over.
    fn find_landing_to_decide(&self, id: &str) -> CommandResult<Option<LandingId>> {
        match self
            .find_landing(id)?
            .map(|it| it.landing)
            .filter(|_| self.find_undecided(id).is_err())
        {
            Some(it) if it.status.is_final() => {
                self.or_refuse(None, Err(Refusal::LandingState(it.id, it.status)))
            }
            found => Ok(found.map(|it| it.id)),
        }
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
