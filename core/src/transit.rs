//! From accepted to relayed: screening, files, and each sender's order.
//!
//! ```text
//! Screening ─┬──────────────────────┬─▶ Landing ─▶ Ready ─▶ Unread
//!            └─▶ Spooling ─▶ Held ──┘
//! ```
//!
//! A message without files skips `Spooling` and `Landing`, and most go all the way in the step that
//! accepts them. The others are stored at each stage, so a restart picks them up where they stood.
//! One to another host leaves from `Ready`: see [`hosts`](crate::hosts).

use crate::broker::Step;
use crate::limits::NOTICE_PATIENCE;
use crate::mailbox::Slip;
use crate::time::Alarm;
use crate::{
    Broker, Cause, Code, Connection, Decision, Effect, Envelope, Kind, MachineId, MessageId, Note,
    Party, Progress, Reason, Refusal, Route, Screened, Screening, SessionId, Standing,
};

impl Broker<'_> {
    /// Whether this verdict stops a message outright. The operator's own words are never stopped.
    pub(crate) fn withholds(&self, envelope: &Envelope, verdict: Screened) -> bool {
        verdict.flagged
            && envelope.from != Party::Operator
            && self.scopes(envelope.to).screening().value == Screening::Withhold
    }

    pub(crate) fn is_behind_another(&self, envelope: &Envelope, to: SessionId) -> bool {
        let mut earlier = self.mailbox(to).take_while(|other| other.id < envelope.id);
        earlier.any(|other| other.from == envelope.from && other.standing.in_transit())
            || self.would_cross_a_delivery(envelope)
    }

    /// Whether this is a steer from another host that was let through late, while a delivery is on
    /// its way there. That host will take the delivery first, so this one has to as well.
    fn would_cross_a_delivery(&self, envelope: &Envelope) -> bool {
        let is_late =
            envelope.kind == Kind::Steer && (envelope.approved || envelope.hold.is_some());
        let crosses = |it: &Envelope| {
            (it.kind, it.standing, it.exchange)
                == (Kind::Deliver, Standing::Crossing, envelope.exchange)
        };
        is_late && envelope.from.session().is_some_and(|asker| self.mailbox(asker).any(crosses))
    }
}

impl Step<'_, '_> {
    pub fn on_screened(&mut self, to: SessionId, id: MessageId, verdict: Screened) {
        if let Some(envelope) =
            self.broker.envelope(to, id).filter(|it| it.standing == Standing::Screening)
        {
            self.screened(envelope, verdict);
        }
    }

    pub fn on_copied(&mut self, to: SessionId, id: MessageId) {
        match self.broker.envelope(to, id) {
            Some(envelope) if envelope.standing == Standing::Spooling => self.hold(envelope),
            Some(envelope) if envelope.standing == Standing::Landing => {
                _ = self.shift(envelope, Standing::Ready)
            }
            _ => {}
        }
    }

    pub fn on_failed(&mut self, to: SessionId, id: MessageId, code: Code) {
        let at_work = |it: &Envelope| {
            matches!(it.standing, Standing::Screening | Standing::Spooling | Standing::Landing)
        };
        if let Some(envelope) = self.broker.envelope(to, id).filter(at_work) {
            self.turn_down(envelope, Cause::Refused(Refusal::Failed(id, code)));
        }
    }

    /// Withholds a message, holds it, or sends it on.
    pub fn screened(&mut self, mut envelope: Envelope, verdict: Screened) {
        self.broker.take_verdict(&mut envelope, verdict);
        if self.broker.withholds(&envelope, verdict) {
            self.count_withheld(&envelope);
            return self.turn_down(envelope, Cause::Refused(Refusal::Withheld(envelope.id)));
        }
        envelope.hold = self.reason_to_hold(&envelope);
        self.hold_or_send_on(envelope);
    }

    /// Holds a message if its envelope gives a reason, once its files have been taken.
    pub fn hold_or_send_on(&mut self, envelope: Envelope) {
        match (envelope.hold, envelope.files) {
            (Some(_), true) => _ = self.shift(envelope, Standing::Spooling),
            (Some(_), false) => self.hold(envelope),
            (None, _) => self.send_on(envelope),
        }
    }

    /// Sends on a message that nothing holds.
    pub fn send_on(&mut self, envelope: Envelope) {
        let crosses = self.broker.host_of(envelope.to).is_some();
        let is_first = |to| !self.broker.is_behind_another(&envelope, to);
        let next = !crosses && envelope.to.session().is_some_and(is_first);
        // Files cross from the spool, where those of a held message are already.
        match (envelope.files && !(crosses && envelope.hold.is_some()), next) {
            (true, _) => _ = self.shift(envelope, Standing::Landing),
            (false, false) => _ = self.shift(envelope, Standing::Ready),
            (false, true) => self.relay(envelope),
        }
    }

    /// Moves each message to a session on, as far as it can go.
    pub fn advance_transit(&mut self, to: SessionId, alarm: &mut Alarm) {
        let waits = |slip: &Slip| slip.envelope.standing.is_pending() && !slip.dispatched;
        let crosses = self.broker.host_of(to.into()).is_some();
        self.each_slip(to, waits, |step, envelope| match envelope.standing {
            Standing::Ready | Standing::Crossing if crosses => step.cross(envelope, to, alarm),
            Standing::HeldThere => {}
            Standing::Held => step.expire_if_due(envelope, alarm),
            Standing::Ready if step.broker.is_behind_another(&envelope, to) => {}
            Standing::Ready => step.relay(envelope),
            _ => step.dispatch_work(envelope, to, alarm),
        });
    }

    /// Has the world screen or copy, once the machines that this takes are connected.
    fn dispatch_work(&mut self, envelope: Envelope, to: SessionId, alarm: &mut Alarm) {
        let source = envelope.files.then_some(envelope.origin);
        let destination = self.broker.machine_of(envelope.to);
        let (effect, machines) = match (envelope.standing, envelope.hold) {
            (Standing::Screening, _) => (Effect::Screen(envelope), [source, None]),
            (Standing::Spooling, _) => (Effect::Copy(envelope, Route::ToSpool), [source, None]),
            _ if self.broker.host_of(envelope.to).is_some() => {
                (Effect::Copy(envelope, Route::ToSpool), [source, None])
            }
            (_, Some(_)) => (Effect::Copy(envelope, Route::FromSpool), [None, destination]),
            (_, None) => (Effect::Copy(envelope, Route::Direct), [source, destination]),
        };
        let absent =
            |machine: &MachineId| self.broker.connection(*machine) != Connection::Connected;
        match machines.into_iter().flatten().find(absent) {
            Some(machine) if alarm.rings(envelope.since + NOTICE_PATIENCE) => {
                self.turn_down(envelope, Cause::Refused(Refusal::MachineOff(machine)));
            }
            Some(machine) if Some(machine) == destination => self.summon(machine, alarm),
            Some(_) => {}
            None => {
                self.broker.mark_dispatched(to, envelope.id);
                self.emit(effect);
            }
        }
    }

    /// Turns down the messages to a session that wait for its machine.
    pub fn fail_copies(&mut self, to: SessionId, cause: Cause<'_>) {
        let machine = self.broker.machine_of(to.into());
        let waits = |Slip { envelope, .. }: &Slip| match envelope.standing {
            Standing::Landing => true,
            Standing::Screening | Standing::Spooling => {
                envelope.files && Some(envelope.origin) == machine
            }
            _ => false,
        };
        self.each_slip(to, waits, |step, envelope| step.turn_down(envelope, cause));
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

    /// Checks that a message's exchange, if it has one, still takes it.
    pub fn check_still_open(&self, envelope: &Envelope) -> Result<(), Refusal> {
        // The text of a `close` or `cancel` that was held comes after its exchange has ended.
        let Some(id) = envelope.exchange.filter(|_| !envelope.kind.ends_exchange()) else {
            return Ok(());
        };
        self.broker.check_move(self.broker.exchange(id).ok_or(Refusal::UnknownExchange)?, envelope)
    }

    fn relay(&mut self, envelope: Envelope) {
        match self.recheck(&envelope) {
            Ok(()) => self.make_visible(envelope),
            Err(refusal) => self.turn_down(envelope, Cause::Refused(refusal)),
        }
    }

    pub fn make_visible(&mut self, envelope: Envelope) {
        let envelope = self.shift(envelope, Standing::Unread);
        self.record(&envelope, Decision::Relayed, envelope.flagged.then_some(Reason::Flagged));
        self.count_hops(&envelope);
        self.exchange_relayed(&envelope);
        if !self.progress(&envelope, Progress::Relayed) {
            self.tell_sender(&envelope, Note::Relayed(&envelope));
        }
    }

    /// Ends a message that was never relayed. Its sender learns why from its call, if that still
    /// waits, or else from a note.
    pub fn turn_down(&mut self, envelope: Envelope, cause: Cause<'_>) {
        let (standing, decision) = match cause {
            Cause::Refused(Refusal::Withheld(_)) => (Standing::Withheld, Decision::Withheld),
            Cause::Operator => (Standing::Denied, Decision::Denied),
            Cause::Expired | Cause::Displaced => (Standing::Expired, Decision::Expired),
            _ => (Standing::Refused, Decision::Refused),
        };
        let envelope = self.shift(envelope, standing);
        self.record(&envelope, decision, Some(Reason::Cause(cause)));
        let refusal = match cause {
            Cause::Refused(refusal) => refusal,
            _ => Refusal::Failed(envelope.id, Code::Unavailable),
        };
        let refused = self.refuse_sender(&envelope, refusal);
        if !refused {
            self.tell_sender(&envelope, Note::NotSent(&envelope, cause));
        }
        self.exchange_turned_down(&envelope, refused);
    }
}
