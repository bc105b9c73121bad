//! Messages that screening withheld or whose hold expired, and the operator's last word on them.
//!
//! Such a message is history, and takes no room in the broker. Approving it accepts it anew,
//! under its own id. What it was to open is gone by then, so it gets a new exchange and delegate.

use crate::broker::Step;
use crate::refusal::require;
use crate::send::Target;
use crate::{
    Body, Call, Cause, Decision, Envelope, Holds, Kind, Limit, MessageId, Name, Reason, Refusal,
    Standing,
};

impl Step<'_, '_> {
    fn undecided(&mut self, id: MessageId) -> Result<Envelope, Refusal> {
        self.world.message(id).filter(Envelope::awaits_late_decision).ok_or(Refusal::NotHeld)
    }

    /// Checks reach, state and room again. If one of them fails, the message stays as it is.
    pub fn overrule(
        &mut self,
        id: MessageId,
        call: &Call<'_>,
        always: bool,
    ) -> Result<(), Refusal> {
        let before = self.undecided(id)?;
        let has_expired = before.standing == Standing::Expired;
        let mut envelope = Envelope { reserved: false, ..self.broker.approved(before) };
        let given_up = envelope.kind == Kind::Request && self.broker.came_from_afar(&envelope);
        require(!given_up, Refusal::GivenUp(envelope.origin))?;
        let mut stem = None;
        let target = self.target_again(&envelope, call, &mut stem)?;
        let machine = self.check_target(&mut envelope, &target)?;
        if envelope.files || envelope.kind == Kind::Brief {
            self.broker.check_machine_on(machine)?;
        }
        (envelope.standing, envelope.since) = (Standing::Screening, self.now);
        self.broker.check_message_room(&envelope)?;
        if let Some(to) = envelope.to.session().filter(|_| envelope.kind != Kind::Brief) {
            self.broker.check_inbox(&envelope, to)?;
        }

        self.address(&mut envelope, target);
        self.world.keep(&envelope, Body::Again(call));
        self.open_exchange_for(&envelope);
        require(self.broker.file(envelope), Limit::Room)?;
        self.record(&envelope, Decision::Approved, always.then_some(Reason::Always));
        self.attend_to(&before);
        if self.broker.is_looping(&before) {
            self.restart_loop(&envelope);
        }
        // Of a withheld message the operator has judged only the text.
        let shown = if has_expired {
            before.findings.iter().chain(before.hold).collect()
        } else {
            Holds::NONE
        };
        if always {
            self.trust(&Envelope { findings: shown, ..envelope });
        }

        let unseen =
            self.findings(&envelope).iter().find(|&hold| !shown.iter().any(|it| it == hold));
        envelope.approved = unseen.is_none();
        match (has_expired, unseen) {
            (false, hold) => self.hold_or_send_on(Envelope { hold, ..envelope }),
            // Its files were taken when it was held, and have been kept.
            (true, None) => self.send_on(envelope),
            (true, hold) => self.hold(Envelope { hold, ..envelope }),
        }
        Ok(())
    }

    /// Turns a withheld or expired message down for good.
    pub fn uphold(&mut self, id: MessageId) -> Result<(), Refusal> {
        let envelope = self.undecided(id)?;
        // The room for the note to its sender was given up when it was stopped.
        self.broker.check_message_room(&Envelope { reserved: false, ..envelope })?;
        self.turn_down(envelope, Cause::Operator);
        self.attend_to(&envelope);
        Ok(())
    }

    /// Where a message was going. Names may have changed hands since, so ids decide.
    fn target_again<'a>(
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
                self.opening(from.ok_or(Refusal::NoIdentity)?, delegation, stem)
            }
            (Kind::Brief, ..) => Err(Refusal::NotHeld),
            // The text of a `close` or `cancel` comes after its exchange has ended.
            (Kind::Message | Kind::Request | Kind::Close | Kind::Cancel, ..) | (.., None) => {
                envelope.to.session().map(Target::Peer).ok_or(Refusal::UnknownSession)
            }
            (.., Some(id)) => {
                let exchange = self.open_or_finished(id).ok_or(Refusal::UnknownExchange)?;
                Ok(Target::Within(exchange, envelope.ask))
            }
        }
    }

    /// A withheld delivery needs the operator no longer.
    fn attend_to(&mut self, envelope: &Envelope) {
        if let Envelope {
            kind: Kind::Deliver,
            standing: Standing::Withheld,
            exchange: Some(id),
            ..
        } = *envelope
        {
            self.edit_exchange(id, |exchange| exchange.withheld = false);
        }
    }
}
