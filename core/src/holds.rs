//! Messages that wait for the operator.

use crate::broker::Step;
use crate::limits::HELD;
use crate::refusal::require;
use crate::time::Alarm;
use crate::word::words;
use crate::{
    Broker, Cause, Class, Decision, Effect, Envelope, Inbound, Kind, MachineId, MessageId, Note,
    Party, Progress, Reason, Refusal, Screening, Session, SessionId, Standing, Time, World,
};

words! {
    /// Why a message waits for the operator.
    pub enum Hold {
        /// Screening flagged it, and the recipient's `screening` is `hold`.
        Flagged = "flagged",
        /// One of its paths leaves the sender's folder and goes through a hidden name.
        HiddenPath = "hidden_path",
        /// The two sessions have taken too many turns.
        PingPong = "ping_pong",
        /// It would start a delegate with wider permissions than its asker is known to have.
        Wider = "wider_permissions",
        /// It leaves its machine, and `isolate_machines` is on.
        Isolated = "isolate_machines",
        /// The recipient's `inbound` is `hold`.
        Inbound = "inbound",
        /// The two have different permission classes, and `inbound` is unset.
        Class = "permission_class",
    }
}

impl Broker<'_> {
    /// Every held message.
    pub fn held(&self) -> impl Iterator<Item = &Envelope> {
        self.envelopes().filter(|envelope| envelope.standing == Standing::Held)
    }

    /// When a held message expires, if it does.
    pub fn expiry(&self, envelope: &Envelope) -> Option<Time> {
        Some(envelope.since + self.scopes(envelope.to).hold_expiry().value)
            .filter(|&at| at != Time::NEVER)
    }

    pub(crate) fn check_not_refused(
        &self,
        envelope: &Envelope,
        to: SessionId,
    ) -> Result<(), Refusal> {
        require(self.inbound(envelope) != Some(Inbound::Refuse), Refusal::Refused(to))
    }

    /// The `inbound` setting as it applies to one message.
    fn inbound(&self, envelope: &Envelope) -> Option<Inbound> {
        // The recipient's own host applies it.
        let exempt = self.host_of(envelope.to).is_some()
            || !envelope.kind.is_inbound()
            || [Party::Operator, envelope.to].contains(&envelope.from);
        if exempt { Some(Inbound::Accept) } else { self.scopes(envelope.to).inbound().value }
    }

    /// A reason to hold that comes from who writes to whom, which the operator can waive for good.
    fn distrust(&self, envelope: &Envelope, world: &mut dyn World) -> Option<Hold> {
        // A message can outlast its sender, and is judged by what that was.
        let sender = envelope.from.session().and_then(|id| self.live_or_archived(id, world));
        let sender = sender.as_deref();
        let recipient = envelope.to.session().and_then(|id| self.session(id));
        let class = |session: Option<&Session>| session.map_or(Class::Prompts, |it| it.class);
        let classes = (class(sender), class(recipient));
        let leaves = !self.came_from_afar(envelope)
            && self.machine_of(envelope.to).is_some_and(|machine| machine != envelope.origin);
        // A session's class is its guest's word, which counts on that machine only. The host's
        // own guest is believed everywhere.
        let proven =
            if leaves && envelope.origin != MachineId::LOCAL { Class::Prompts } else { classes.0 };
        match self.inbound(envelope) {
            _ if envelope.kind == Kind::Brief && classes.1 > proven => Some(Hold::Wider),
            _ if leaves && self.scopes_of(sender).isolate_machines().value => Some(Hold::Isolated),
            Some(Inbound::Hold) => Some(Hold::Inbound),
            None if classes.0 != classes.1 => Some(Hold::Class),
            _ => None,
        }
    }
}

impl Step<'_, '_> {
    pub fn reason_to_hold(&mut self, envelope: &Envelope) -> Option<Hold> {
        let to = envelope.to.session().filter(|_| envelope.from != Party::Operator)?;
        // This comes first because, unlike the others, it cannot be found out again.
        if envelope.hold == Some(Hold::HiddenPath) {
            envelope.hold
        } else if envelope.flagged && self.broker.scopes(to).screening().value != Screening::Log {
            Some(Hold::Flagged)
        } else if self.broker.is_looping(envelope, self.now) {
            Some(Hold::PingPong)
        } else {
            self.distrust(envelope)
        }
    }

    /// A reason to hold that comes from who writes to whom, unless the operator has waived it.
    pub fn distrust(&mut self, envelope: &Envelope) -> Option<Hold> {
        let to = envelope.to.session()?;
        self.broker.distrust(envelope, self.world).filter(|_| !self.world.trusts(envelope.from, to))
    }

    /// Holds a message for the reason on its envelope, and tells its sender.
    pub fn hold(&mut self, envelope: Envelope) {
        let envelope = self.shelve(envelope);
        self.exchange_held(&envelope);
        if let (false, Some(hold)) = (self.progress(&envelope, Progress::Held), envelope.hold) {
            self.tell_sender(&envelope, Note::Held(&envelope, hold));
        }
    }

    /// Holds a message, in place of its recipient's oldest if there are too many.
    pub fn shelve(&mut self, envelope: Envelope) -> Envelope {
        let mailbox = envelope.to.session().into_iter().flat_map(|to| self.broker.mailbox(to));
        let held = mailbox.filter(|other| other.standing == Standing::Held);
        if let Some(&oldest) = { held.clone().next().filter(|_| held.count() >= HELD) } {
            self.turn_down(oldest, Cause::Displaced);
        }
        let envelope = self.shift(envelope, Standing::Held);
        self.record(&envelope, Decision::Held, envelope.hold.map(Reason::Held));
        envelope
    }

    pub fn expire_if_due(&mut self, envelope: Envelope, alarm: &mut Alarm) {
        if self.broker.expiry(&envelope).is_some_and(|at| alarm.rings(at)) {
            self.turn_down(envelope, Cause::Expired);
        }
    }

    fn held(&self, id: MessageId) -> Result<Envelope, Refusal> {
        self.broker.held().find(|envelope| envelope.id == id).copied().ok_or(Refusal::NotHeld)
    }

    pub fn approve(&mut self, id: MessageId, always: bool) -> Result<(), Refusal> {
        let envelope = Envelope { approved: true, ..self.held(id)? };
        self.release(envelope, always.then_some(Reason::Always))?;
        if envelope.hold == Some(Hold::PingPong) {
            self.reset_turns(&envelope);
            self.review_pair(&envelope);
        }
        if always {
            self.trust(&envelope);
        }
        Ok(())
    }

    /// From now on, lets this message's sender write to its recipient.
    pub fn trust(&mut self, envelope: &Envelope) {
        if let Some(to) = envelope.to.session() {
            self.emit(Effect::Trust(envelope.from, to));
            self.review_pair(envelope);
        }
    }

    pub fn deny(&mut self, id: MessageId) -> Result<(), Refusal> {
        match self.held(id) {
            Ok(envelope) => self.turn_down(envelope, Cause::Operator),
            Err(_) => self.uphold(id)?,
        }
        Ok(())
    }

    /// Lets through whatever the settings no longer hold.
    pub fn review_holds(&mut self) {
        self.each_seat(|_| true, |step, to| step.review(to, |_| true, false));
    }

    /// An approval also goes for what waited for the same reason between the same two.
    fn review_pair(&mut self, approved: &Envelope) {
        let pair = [approved.from, approved.to];
        for to in pair.into_iter().filter_map(Party::session) {
            self.review(to, |other| pair.contains(&other.from), true);
        }
    }

    fn review(&mut self, to: SessionId, concerned: impl Fn(&Envelope) -> bool, approved: bool) {
        self.each_slip(
            to,
            |slip| slip.envelope.standing == Standing::Held && concerned(&slip.envelope),
            |step, envelope| {
                if step.reason_to_hold(&envelope).is_none() {
                    // A refusal has been passed on to the sender, or has left the message held.
                    let _ = step.release(Envelope { approved, ..envelope }, Some(Reason::Settings));
                }
            },
        );
    }

    /// Checks reach, state and room again. With no room, the message stays held for another try.
    fn release(&mut self, envelope: Envelope, reason: Option<Reason<'_>>) -> Result<(), Refusal> {
        self.recheck(&envelope)
            .inspect_err(|&refusal| self.turn_down(envelope, Cause::Refused(refusal)))?;
        envelope.to.session().map_or(Ok(()), |to| self.broker.check_inbox(&envelope, to))?;
        self.record(&envelope, Decision::Approved, reason);
        self.send_on(envelope);
        Ok(())
    }
}
