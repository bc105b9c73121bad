//! The operator's late decision on a message that was withheld, or whose hold expired.
//!
//! Such a message has left the broker's tables, and exists only in the store. Approving it accepts
//! it again under the same id. Any exchange and delegate that it was to open are gone by then, so
//! it gets new ones.

use crate::broker::{Body, Step};
use crate::delivery::Target;
use crate::model::{
    Call, Cause, Decision, Envelope, HoldSet, Kind, Limit, MessageId, MessageState, Name, Reason,
    Refusal, require,
};

impl Step<'_, '_> {
    fn undecided(&mut self, id: MessageId) -> Result<Envelope, Refusal> {
        self.world.message(id).filter(Envelope::awaits_late_decision).ok_or(Refusal::NotHeld)
    }

    /// Approves a withheld or expired message, after checking reach, state and capacity again. If a
    /// check fails, the message stays as it is.
    pub fn approve_late(
        &mut self,
        id: MessageId,
        call: &Call<'_>,
        always: bool,
    ) -> Result<(), Refusal> {
        let before = self.undecided(id)?;
        let has_expired = before.state == MessageState::Expired;
        let mut envelope = Envelope { reserved: false, ..self.broker.approved(before) };
        let given_up = envelope.kind == Kind::Request && self.broker.is_from_peer(&envelope);
        require(!given_up, Refusal::GivenUp(envelope.origin))?;
        let mut stem = None;
        let target = self.rebuild_target(&envelope, call, &mut stem)?;
        let machine = self.check_target(&mut envelope, &target)?;
        if envelope.files || envelope.kind == Kind::Brief {
            self.broker.check_machine_on(machine)?;
        }
        (envelope.state, envelope.since) = (MessageState::Screening, self.now);
        self.broker.check_message_capacity(&envelope)?;
        if let Some(to) = envelope.to.session().filter(|_| envelope.kind != Kind::Brief) {
            self.broker.check_inbox(&envelope, to)?;
        }

        self.assign_ids(&mut envelope, &target);
        self.world.store_body(&envelope, Body::Again(call));
        self.open_exchange_for(&envelope, target);
        require(self.broker.add_message(envelope), Limit::Capacity)?;
        self.record_decision(&envelope, Decision::Approved, always.then_some(Reason::Always));
        self.clear_withheld_flag(&before);
        if self.broker.is_looping(&before) {
            self.restart_loop(&envelope);
        }
        // For a withheld message the operator saw only the text, not any reason to hold it.
        let shown = if has_expired {
            before.findings.iter().chain(before.hold).collect()
        } else {
            HoldSet::NONE
        };
        if always {
            self.trust(&Envelope { findings: shown, ..envelope });
        }

        let unseen =
            self.findings(&envelope).iter().find(|&hold| !shown.iter().any(|it| it == hold));
        envelope.approved = unseen.is_none();
        match (has_expired, unseen) {
            (false, hold) => self.hold_or_advance(Envelope { hold, ..envelope }),
            // The files were spooled when the message was held, and have been kept.
            (true, None) => self.advance(envelope),
            (true, hold) => self.hold(Envelope { hold, ..envelope }),
        }
        Ok(())
    }

    /// Denies a withheld or expired message for good.
    pub fn deny_late(&mut self, id: MessageId) -> Result<(), Refusal> {
        let envelope = self.undecided(id)?;
        // The slot for the note to the sender was released when the message was stopped.
        self.broker.check_message_capacity(&Envelope { reserved: false, ..envelope })?;
        self.reject(envelope, Cause::Operator);
        self.clear_withheld_flag(&envelope);
        Ok(())
    }

    /// Rebuilds a message's target. Names may have changed hands since it was sent, so this uses
    /// ids.
    fn rebuild_target<'a>(
        &mut self,
        envelope: &Envelope,
        call: &Call<'a>,
        stem: &'a mut Option<Name>,
    ) -> Result<Target<'a>, Refusal> {
        let from = envelope.from.session();
        if let Some(asker) = from.filter(|_| envelope.kind.opens_exchange()) {
            require(self.broker.session(asker).is_some(), Refusal::Archived(asker))?;
        }
        match (envelope.kind, call, envelope.exchange) {
            (Kind::Brief, Call::Delegate(delegation), _) => {
                self.plan_delegate(from.ok_or(Refusal::NoIdentity)?, delegation, stem)
            }
            (Kind::Brief, ..) => Err(Refusal::NotHeld),
            // The text of a `close` or `cancel` comes after its exchange has ended.
            (Kind::Message | Kind::Request | Kind::Close | Kind::Cancel, ..) | (.., None) => {
                envelope.to.session().map(Target::Session).ok_or(Refusal::UnknownSession)
            }
            (.., Some(id)) => {
                let exchange = self.open_or_finished(id).ok_or(Refusal::UnknownExchange)?;
                Ok(Target::Within(exchange, envelope.ask))
            }
        }
    }

    /// Clears an exchange's `withheld` flag once the operator has decided on the delivery.
    fn clear_withheld_flag(&mut self, envelope: &Envelope) {
        if let Envelope {
            kind: Kind::Deliver,
            state: MessageState::Withheld,
            exchange: Some(id),
            ..
        } = *envelope
        {
            self.edit_exchange(id, |exchange| exchange.withheld = false);
        }
    }
}
