//! Messages that wait for the operator.

use crate::access::share_a_class;
use crate::broker::Step;
use crate::limits::HELD;
use crate::refusal::require;
use crate::time::Alarm;
use crate::word::words;
use crate::{
    Broker, Cause, Decision, Effect, Envelope, Inbound, Kind, MessageId, Note, Party, Progress,
    Reason, Refusal, Screened, Screening, Session, SessionId, Standing, Time, World,
};

words! {
    /// Why a message waits for the operator.
    pub enum Hold {
        /// It holds a secret, or has one attached by name.
        Secret = "secret",
        /// Screening flagged it, and the recipient's `screening` is `hold`.
        Flagged = "flagged",
        /// One of its paths leaves the sender's folder and goes through a hidden name.
        HiddenPath = "hidden_path",
        /// Too many messages have led to it, with no person in between.
        PingPong = "ping_pong",
        /// It would start a delegate with more access, or fewer restrictions, than its asker has.
        Wider = "wider_permissions",
        /// It would start a delegate on the host's own machine, for a session of another.
        OntoLocal = "onto_local",
        /// It would start a delegate outside its asker's own repository or folder.
        OtherFolder = "other_folder",
        /// It leaves its machine, and `isolate_machines` is on.
        Isolated = "isolate_machines",
        /// The recipient's `inbound` is `hold`.
        Inbound = "inbound",
        /// The two have different permission classes, and `inbound` is unset.
        Class = "permission_class",
    }
}

/// A set of reasons to hold a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Holds(u16);

impl Holds {
    /// The empty set.
    pub const NONE: Self = Self(0);

    /// Its reasons, in the order in which [`Hold`] declares them.
    pub fn iter(self) -> impl Iterator<Item = Hold> {
        Hold::ALL.iter().copied().filter(move |&hold| self.0 & 1 << hold as u8 != 0)
    }

    /// The same set, with `hold` too if that was `found`.
    #[must_use]
    pub fn with(self, hold: Hold, found: bool) -> Self {
        Self(self.0 | u16::from(found) << hold as u8)
    }
}

impl FromIterator<Hold> for Holds {
    fn from_iter<I: IntoIterator<Item = Hold>>(holds: I) -> Self {
        holds.into_iter().fold(Self::NONE, |set, hold| set.with(hold, true))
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
            .filter(|&at| at != Time::NEVER && envelope.standing == Standing::Held)
    }

    /// A message as it is once the operator has approved it. If it was in a loop, that starts again.
    pub(crate) fn approved(&self, envelope: Envelope) -> Envelope {
        let hops = if self.is_looping(&envelope) { 0 } else { envelope.hops };
        Envelope { approved: true, hops, ..envelope }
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

    /// Notes on an envelope what screening has found. Another host's operator has already judged
    /// the secrets that leave that host.
    pub(crate) fn take_verdict(&self, envelope: &mut Envelope, verdict: Screened) {
        let secret = verdict.secret && !self.came_from_afar(envelope);
        envelope.flagged = verdict.flagged;
        envelope.findings = envelope
            .findings
            .with(Hold::Secret, secret)
            .with(Hold::HiddenPath, verdict.hidden_path);
    }

    /// Whether these two are the ends of an open delegation.
    fn delegate_together(&self, one: &Session, other: &Session) -> bool {
        // A delegate that has delivered may be archived, and its delegation still be open.
        let exchanges = self.exchanges_of(one.id).chain(self.exchanges_of(other.id));
        let mut delegations =
            exchanges.filter(|it| !it.request && (it.asker == one.id || !it.phase.is_unseen()));
        delegations
            .any(|it| [(it.asker, it.worker), (it.worker, it.asker)].contains(&(one.id, other.id)))
    }

    /// Whether this is the brief of a delegate with more access than its asker can give.
    fn starts_wider_delegate(&self, envelope: &Envelope, world: &mut dyn World) -> bool {
        let asker = envelope.from.session().filter(|_| envelope.kind == Kind::Brief);
        let asker = asker.and_then(|id| self.live_or_archived(id, world));
        let delegate = envelope.to.session().and_then(|id| self.session(id));
        (asker.as_deref().zip(delegate))
            .is_some_and(|(asker, delegate)| delegate.access > asker.can_give(delegate.machine))
    }

    /// A reason to hold that comes from who writes to whom.
    fn distrust(&self, envelope: &Envelope, world: &mut dyn World) -> Option<Hold> {
        // A message can outlast its sender, and is judged by what that was.
        let sender = envelope.from.session().and_then(|id| self.live_or_archived(id, world));
        let sender = sender.as_deref();
        let recipient = envelope.to.session().and_then(|id| self.session(id));
        let both = sender.zip(recipient);
        let leaves = !self.came_from_afar(envelope)
            && self.machine_of(envelope.to).is_some_and(|machine| machine != envelope.origin);
        match self.inbound(envelope) {
            _ if leaves && self.scopes_of(sender).isolate_machines().value => Some(Hold::Isolated),
            Some(Inbound::Hold) => Some(Hold::Inbound),
            None if share_a_class(sender, recipient) => None,
            None if both.is_some_and(|(one, other)| self.delegate_together(one, other)) => None,
            None => Some(Hold::Class),
            _ => None,
        }
    }
}

impl Step<'_, '_> {
    pub fn reason_to_hold(&mut self, envelope: &Envelope) -> Option<Hold> {
        let to = envelope.to.session().filter(|_| envelope.from != Party::Operator)?;
        if let found @ Some(_) = self.findings(envelope).iter().next() {
            found
        } else if envelope.flagged && self.broker.scopes(to).screening().value != Screening::Log {
            Some(Hold::Flagged)
        } else if self.broker.is_looping(envelope) {
            Some(Hold::PingPong)
        } else {
            self.distrust(envelope)
        }
    }

    /// The reasons to hold a message that no setting and no trust waives.
    pub fn findings(&mut self, envelope: &Envelope) -> Holds {
        let is_wider = self.broker.starts_wider_delegate(envelope, self.world);
        envelope.findings.with(Hold::Wider, is_wider)
    }

    /// A reason to hold that comes from who writes to whom, unless the operator has waived it.
    pub fn distrust(&mut self, envelope: &Envelope) -> Option<Hold> {
        let to = envelope.to.session()?;
        let hold = self.broker.distrust(envelope, self.world);
        hold.filter(|_| !self.world.trusts(envelope.from, to))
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
        let held = self.held(id)?;
        let envelope = self.broker.approved(held);
        self.release(envelope, always.then_some(Reason::Always))?;
        if self.broker.is_looping(&held) {
            self.restart_loop(&envelope);
        }
        if always {
            self.trust(&envelope);
        }
        Ok(())
    }

    /// From now on, lets this message's sender write to its recipient, and delegate to its place.
    pub fn trust(&mut self, envelope: &Envelope) {
        if envelope.kind == Kind::Brief {
            envelope.findings.iter().for_each(|hold| self.emit(Effect::Allow(envelope.id, hold)));
        }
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
    pub fn review_pair(&mut self, approved: &Envelope) {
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
