//! The operator's decisions on held, withheld and expired messages, on landings, and on permission
//! prompts.

use recado_api::{Decided, Failure, request};
use recado_core::limits::PATH_BYTES;
use recado_core::{
    Code, Input, LandingId, MessageId, MessageState, PermissionPrompt, Prefix, Refusal, SessionId,
};

use super::Engine;
use super::commands::CommandResult;
use super::responder::Responder;
use crate::render;

impl Engine<'_> {
    pub(super) fn approve(
        &mut self,
        &request::Approve { ref id, always }: &request::Approve,
        responder: Responder<Decided>,
    ) -> CommandResult<()> {
        match self.find_prompt_to_answer(id) {
            Some(_) if always => {
                let message = "a permission prompt is allowed once only; to stop being asked, add a rule to the agent's own settings";
                Err(Failure::new(Code::Invalid, message).into())
            }
            Some(prompt) => self.answer_prompt(prompt, None, responder),
            None => self.approve_stored(id, always).and_then(|it| self.respond_now(responder, it)),
        }
    }

    pub(super) fn deny(
        &mut self,
        request::Deny { id, reason }: &request::Deny,
        responder: Responder<Decided>,
    ) -> CommandResult<()> {
        let reason = reason.as_deref().map(str::trim).filter(|it| !it.is_empty());
        if reason.is_some_and(|it| it.len() > PATH_BYTES) {
            let message =
                format!("a reason has at most {PATH_BYTES} bytes; send the rest as a message");
            return Err(Failure::new(Code::TooLarge, message).into());
        }
        let reason = reason.map(|it| format!(" The operator's reason: {it}"));
        if let Some(prompt) = self.find_prompt_to_answer(id) {
            let denial = format!("The operator has denied this.{}", reason.unwrap_or_default());
            return self.answer_prompt(prompt, Some(denial), responder);
        }
        self.world.denial_reason = reason;
        let denied = self.deny_stored(id);
        self.world.denial_reason = None;
        self.respond_now(responder, denied?)
    }

    /// Finds the permission prompt whose id has this prefix, unless something else's has too.
    fn find_prompt_to_answer(&self, id: &str) -> Option<(SessionId, PermissionPrompt)> {
        let is_only =
            || self.find_undecided(id).is_err() && matches!(self.find_landing(id), Ok(None));
        self.broker.find_prompt(Prefix::parse(id)?).filter(|_| is_only())
    }

    fn approve_stored(&mut self, id: &str, always: bool) -> CommandResult<Decided> {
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
        Ok(Decided { reason, ..Decided::new(message, status) })
    }

    fn deny_stored(&mut self, id: &str) -> CommandResult<Decided> {
        if let Some(landing) = self.find_landing_to_decide(id)? {
            return self.decide_landing(landing, Input::DenyLanding(landing), "denied");
        }
        let message = self.find_undecided(id)?;
        self.try_input(Input::Deny(message))?;
        Ok(Decided::new(message, "denied"))
    }

    fn decide_landing(
        &mut self,
        id: LandingId,
        decision: Input<'_>,
        status: &str,
    ) -> CommandResult<Decided> {
        self.try_input(decision)?;
        let landing = Some(self.renderer().landing(&self.world.store.landing(id)?)?);
        Ok(Decided { landing, ..Decided::new(id, status) })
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
