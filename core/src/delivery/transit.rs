//! From accepted to relayed: screening, file copies, and each sender's order.
//!
//! ```text
//! Screening ─┬──────────────────────┬─▶ Copying ─▶ Ready ─▶ Unread
//!            └─▶ Spooling ─▶ Held ──┘
//! ```
//!
//! A message without files skips `Spooling` and `Copying`, and most go all the way in the step that
//! accepts them. The others are stored at each stage, so a restart continues from there. A message
//! to a peer leaves from `Ready`: see [`hosts`](crate::hosts).

use crate::broker::tables::MailboxEntry;
use crate::broker::{Broker, Effect, Progress, Route, ScreeningResult, Step};
use crate::model::limits::NOTICE_TIMEOUT;
use crate::model::{
    Cause, Code, Connection, Decision, Envelope, Kind, MachineId, MessageId, MessageState, Note,
    Party, Reason, Refusal, Screening, SessionId, Status, Timer,
};

impl Broker<'_> {
    /// Whether this screening result stops a message outright. The operator's own messages are
    /// never stopped.
    pub(crate) fn withholds(&self, envelope: &Envelope, screening: ScreeningResult) -> bool {
        screening.flagged
            && envelope.from != Party::Operator
            && self.scopes(envelope.to).screening().value == Screening::Withhold
    }

    /// Whether a message has to wait for an earlier one, to keep its sender's order.
    pub(crate) fn is_behind_another(&self, envelope: &Envelope, to: SessionId) -> bool {
        let mut earlier = self.mailbox(to).take_while(|other| other.id < envelope.id);
        earlier.any(|other| other.from == envelope.from && other.state.in_transit())
            || self.races_a_delivery(envelope)
    }

    /// Whether this is a peer's steer that was approved late, while a delivery is being forwarded
    /// to that peer. The peer will apply the delivery first, so this host has to as well.
    fn races_a_delivery(&self, envelope: &Envelope) -> bool {
        let is_late =
            envelope.kind == Kind::Steer && (envelope.approved || envelope.hold.is_some());
        let is_delivery = |it: &Envelope| {
            (it.kind, it.state, it.exchange)
                == (Kind::Deliver, MessageState::Forwarding, envelope.exchange)
        };
        is_late && envelope.from.session().is_some_and(|asker| self.mailbox(asker).any(is_delivery))
    }
}

impl Step<'_, '_> {
    pub fn on_screened(&mut self, to: SessionId, id: MessageId, screening: ScreeningResult) {
        if let Some(envelope) =
            self.broker.envelope(to, id).filter(|it| it.state == MessageState::Screening)
        {
            self.finish_screening(envelope, screening);
        }
    }

    pub fn on_copied(&mut self, to: SessionId, id: MessageId) {
        match self.broker.envelope(to, id) {
            Some(envelope) if envelope.state == MessageState::Spooling => self.hold(envelope),
            Some(envelope) if envelope.state == MessageState::Copying => {
                _ = self.set_state(envelope, MessageState::Ready)
            }
            _ => {}
        }
    }

    pub fn on_failed(&mut self, to: SessionId, id: MessageId, code: Code) {
        let is_in_progress = |it: &Envelope| {
            matches!(
                it.state,
                MessageState::Screening | MessageState::Spooling | MessageState::Copying
            )
        };
        if let Some(envelope) = self.broker.envelope(to, id).filter(is_in_progress) {
            self.reject(envelope, Cause::Refused(Refusal::Failed(id, code)));
        }
    }

    /// Applies a screening result: withholds the message, holds it, or sends it on.
    pub fn finish_screening(&mut self, mut envelope: Envelope, screening: ScreeningResult) {
        self.broker.apply_screening(&mut envelope, screening);
        if self.broker.withholds(&envelope, screening) {
            self.count_withheld(&envelope);
            return self.reject(envelope, Cause::Refused(Refusal::Withheld(envelope.id)));
        }
        envelope.hold = self.reason_to_hold(&envelope);
        self.hold_or_advance(envelope);
    }

    /// Holds a message if its envelope gives a reason, after spooling any files. Otherwise sends it
    /// on.
    pub fn hold_or_advance(&mut self, envelope: Envelope) {
        match (envelope.hold, envelope.files) {
            (Some(_), true) => _ = self.set_state(envelope, MessageState::Spooling),
            (Some(_), false) => self.hold(envelope),
            (None, _) => self.advance(envelope),
        }
    }

    /// Moves on a message that has no reason to be held.
    pub fn advance(&mut self, envelope: Envelope) {
        let is_remote = self.broker.host_of(envelope.to).is_some();
        let is_first = |to| !self.broker.is_behind_another(&envelope, to);
        let next = !is_remote && envelope.to.session().is_some_and(is_first);
        // A peer fetches files from the spool, which already has those of a held message.
        match (envelope.files && !(is_remote && envelope.hold.is_some()), next) {
            (true, _) => _ = self.set_state(envelope, MessageState::Copying),
            (false, false) => _ = self.set_state(envelope, MessageState::Ready),
            (false, true) => self.relay(envelope),
        }
    }

    /// Advances each pending message to a session as far as it can go.
    pub fn advance_transit(&mut self, to: SessionId, timer: &mut Timer) {
        let waits =
            |entry: &MailboxEntry| entry.envelope.state.is_pending() && !entry.is_dispatched();
        let is_remote = self.broker.host_of(to.into()).is_some();
        self.for_each_message(to, waits, |step, envelope| match envelope.state {
            MessageState::Ready | MessageState::Forwarding if is_remote => {
                step.forward(envelope, to, timer)
            }
            MessageState::HeldOnPeer => {}
            MessageState::Held => step.expire_if_due(envelope, timer),
            MessageState::Ready if step.broker.is_behind_another(&envelope, to) => {}
            MessageState::Ready => step.relay(envelope),
            _ => step.dispatch_work(envelope, to, timer),
        });
    }

    /// Asks the world to screen or copy, once the machines involved are connected.
    fn dispatch_work(&mut self, envelope: Envelope, to: SessionId, timer: &mut Timer) {
        let source = envelope.files.then_some(envelope.origin);
        let destination = self.broker.machine_of(envelope.to);
        let (effect, machines) = match (envelope.state, envelope.hold) {
            (MessageState::Screening, _) => (Effect::Screen(envelope), [source, None]),
            (MessageState::Spooling, _) => (Effect::Copy(envelope, Route::ToSpool), [source, None]),
            _ if self.broker.host_of(envelope.to).is_some() => {
                (Effect::Copy(envelope, Route::ToSpool), [source, None])
            }
            (_, Some(_)) => (Effect::Copy(envelope, Route::FromSpool), [None, destination]),
            (_, None) => (Effect::Copy(envelope, Route::Direct), [source, destination]),
        };
        let absent =
            |machine: &MachineId| self.broker.connection(*machine) != Connection::Connected;
        match machines.into_iter().flatten().find(absent) {
            Some(machine) if timer.is_due(envelope.since + NOTICE_TIMEOUT) => {
                self.reject(envelope, Cause::Refused(Refusal::MachineOff(machine)));
            }
            Some(machine) if Some(machine) == destination => {
                self.start_machine_if_off(machine, timer)
            }
            Some(_) => {}
            None => {
                self.broker.mark_dispatched(to, envelope.id);
                self.emit(effect);
            }
        }
    }

    /// Rejects the messages to a session whose files need its machine, which has failed to start.
    pub fn fail_copies(&mut self, to: SessionId, cause: Cause<'_>) {
        let machine = self.broker.machine_of(to.into());
        let waits = |MailboxEntry { envelope, .. }: &MailboxEntry| match envelope.state {
            MessageState::Copying => true,
            MessageState::Screening | MessageState::Spooling => {
                envelope.files && Some(envelope.origin) == machine
            }
            _ => false,
        };
        self.for_each_message(to, waits, |step, envelope| step.reject(envelope, cause));
    }

    /// Checks again what may have changed since a message was accepted.
    pub fn recheck(&mut self, envelope: &Envelope) -> Result<(), Refusal> {
        let to = envelope.to.session().ok_or(Refusal::UnknownSession)?;
        let machine = self.broker.machine_of(envelope.to).ok_or(Refusal::Archived(to))?;
        self.check_reach(envelope.kind, (envelope.from, envelope.origin), (to, machine))?;
        self.check_still_open(envelope)?;
        if !envelope.approved {
            self.broker.check_not_refused(envelope, to)?;
        }
        Ok(())
    }

    /// Checks that a message's exchange, if it has one, still accepts it.
    pub fn check_still_open(&self, envelope: &Envelope) -> Result<(), Refusal> {
        // The held text of a `close` or `cancel` comes after its exchange has ended.
        let Some(id) = envelope.exchange.filter(|_| !envelope.kind.ends_exchange()) else {
            return Ok(());
        };
        self.broker
            .check_transition(self.broker.exchange(id).ok_or(Refusal::UnknownExchange)?, envelope)
    }

    fn relay(&mut self, envelope: Envelope) {
        match self.recheck(&envelope) {
            Ok(()) if self.defer(envelope) => {}
            Ok(()) => self.make_visible(envelope),
            Err(refusal) => self.reject(envelope, Cause::Refused(refusal)),
        }
    }

    pub fn make_visible(&mut self, envelope: Envelope) {
        let envelope = self.set_state(envelope, MessageState::Unread);
        self.record_decision(
            &envelope,
            Decision::Relayed,
            envelope.flagged.then_some(Reason::Flagged),
        );
        self.count_hops(&envelope);
        self.count_as_prompt(&envelope);
        // The asker of a delegation that has waited is told when its delegate runs.
        let exchange = envelope.exchange.and_then(|id| self.broker.exchange(id));
        let has_waited = exchange.is_some_and(|it| it.phase == Status::Waiting);
        self.update_exchange_on_relay(&envelope);
        if !self.report_progress(&envelope, Progress::Relayed) && !has_waited {
            self.tell_sender(&envelope, Note::Relayed(&envelope));
        }
    }

    /// Ends a message that was never relayed. Its sender learns why from its call, if that is still
    /// blocked, or else from a note.
    pub fn reject(&mut self, envelope: Envelope, cause: Cause<'_>) {
        let (state, decision) = match cause {
            Cause::Refused(Refusal::Withheld(_)) => (MessageState::Withheld, Decision::Withheld),
            Cause::Operator => (MessageState::Denied, Decision::Denied),
            Cause::Expired | Cause::Displaced => (MessageState::Expired, Decision::Expired),
            _ => (MessageState::Refused, Decision::Refused),
        };
        let envelope = self.set_state(envelope, state);
        self.record_decision(&envelope, decision, Some(Reason::Cause(cause)));
        let refusal = match cause {
            Cause::Refused(refusal) => refusal,
            _ => Refusal::Failed(envelope.id, Code::Unavailable),
        };
        let refused = self.refuse_sender(&envelope, refusal);
        if !refused {
            self.tell_sender(&envelope, Note::NotSent(&envelope, cause));
        }
        self.update_exchange_on_rejection(&envelope, refused);
    }
}
