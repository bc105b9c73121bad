//! Deciding which messages wait for the operator, and releasing them.

use super::access::share_a_class;
use crate::broker::{Broker, Effect, Progress, ScreeningResult, Step, World};
use crate::model::limits::HELD;
use crate::model::{
    Cause, Decision, Envelope, Hold, HoldSet, Inbound, Kind, MessageId, MessageState, Note, Party,
    Reason, Refusal, Screening, Session, SessionId, Time, Timer, require,
};

impl Broker<'_> {
    /// Every held message.
    pub fn held(&self) -> impl Iterator<Item = &Envelope> {
        self.envelopes().filter(|envelope| envelope.state == MessageState::Held)
    }

    /// When a held message expires, if it does.
    pub fn expiry(&self, envelope: &Envelope) -> Option<Time> {
        Some(envelope.since + self.scopes(envelope.to).hold_expiry().value)
            .filter(|&at| at != Time::NEVER && envelope.state == MessageState::Held)
    }

    /// The envelope after the operator's approval. If the message was in a loop, its hop count
    /// restarts.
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
        // For a proxy, the setting is applied by the recipient's own host.
        let exempt = self.host_of(envelope.to).is_some()
            || !envelope.kind.is_inbound()
            || [Party::Operator, envelope.to].contains(&envelope.from);
        if exempt { Some(Inbound::Accept) } else { self.scopes(envelope.to).inbound().value }
    }

    /// Records a screening result on an envelope. Secrets in a message from a peer are ignored,
    /// because the peer's operator has already decided on them.
    pub(crate) fn apply_screening(&self, envelope: &mut Envelope, screening: ScreeningResult) {
        let secret = screening.secret && !self.is_from_peer(envelope);
        envelope.flagged = screening.flagged || screening.flagged_file;
        envelope.findings = envelope
            .findings
            .with(Hold::Secret, secret)
            .with(Hold::HiddenPath, screening.hidden_path);
    }

    /// Whether these two are the ends of an open delegation.
    fn share_a_delegation(&self, one: &Session, other: &Session) -> bool {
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

    /// A reason to hold that depends on who writes to whom, and so can be waived by trust.
    fn trust_hold(&self, envelope: &Envelope, world: &mut dyn World) -> Option<Hold> {
        // A message can outlive its sender, and is then judged by the sender's archived record.
        let sender = envelope.from.session().and_then(|id| self.live_or_archived(id, world));
        let sender = sender.as_deref();
        let recipient = envelope.to.session().and_then(|id| self.session(id));
        let both = sender.zip(recipient);
        let leaves = !self.is_from_peer(envelope)
            && self.machine_of(envelope.to).is_some_and(|machine| machine != envelope.origin);
        match self.inbound(envelope) {
            _ if leaves && self.scopes_of(sender).isolate_machines().value => Some(Hold::Isolated),
            Some(Inbound::Hold) => Some(Hold::Inbound),
            None if share_a_class(sender, recipient) => None,
            None if both.is_some_and(|(one, other)| self.share_a_delegation(one, other)) => None,
            None => Some(Hold::Class),
            _ => None,
        }
    }
}

impl Step<'_, '_> {
    /// The first reason to hold a message. The operator's own messages are never held.
    pub fn reason_to_hold(&mut self, envelope: &Envelope) -> Option<Hold> {
        let to = envelope.to.session().filter(|_| envelope.from != Party::Operator)?;
        if let found @ Some(_) = self.findings(envelope).iter().next() {
            found
        } else if envelope.flagged && self.broker.scopes(to).screening().value != Screening::Log {
            Some(Hold::Flagged)
        } else if self.broker.is_looping(envelope) {
            Some(Hold::PingPong)
        } else {
            self.trust_hold(envelope)
        }
    }

    /// The reasons to hold a message that neither a setting nor trust can waive.
    pub fn findings(&mut self, envelope: &Envelope) -> HoldSet {
        let is_wider = self.broker.starts_wider_delegate(envelope, self.world);
        envelope.findings.with(Hold::Wider, is_wider)
    }

    /// A reason to hold that depends on who writes to whom, unless the operator trusts the pair.
    pub fn trust_hold(&mut self, envelope: &Envelope) -> Option<Hold> {
        let to = envelope.to.session()?;
        let hold = self.broker.trust_hold(envelope, self.world);
        hold.filter(|_| !self.world.trusts(envelope.from, to))
    }

    /// Holds a message for the reason in its envelope, and tells its sender.
    pub fn hold(&mut self, envelope: Envelope) {
        let envelope = self.put_on_hold(envelope);
        self.update_exchange_on_hold(&envelope);
        if let (false, Some(hold)) =
            (self.report_progress(&envelope, Progress::Held), envelope.hold)
        {
            self.tell_sender(&envelope, Note::Held(&envelope, hold));
        }
    }

    /// Moves a message to `Held`. If its recipient has too many held, the oldest expires.
    pub fn put_on_hold(&mut self, envelope: Envelope) -> Envelope {
        let mailbox = envelope.to.session().into_iter().flat_map(|to| self.broker.mailbox(to));
        let held = mailbox.filter(|other| other.state == MessageState::Held);
        if let Some(&oldest) = { held.clone().next().filter(|_| held.count() >= HELD) } {
            self.reject(oldest, Cause::Displaced);
        }
        let envelope = self.set_state(envelope, MessageState::Held);
        self.record_decision(&envelope, Decision::Held, envelope.hold.map(Reason::Held));
        envelope
    }

    pub fn expire_if_due(&mut self, envelope: Envelope, timer: &mut Timer) {
        if self.broker.expiry(&envelope).is_some_and(|at| timer.is_due(at)) {
            self.reject(envelope, Cause::Expired);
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

    /// From now on, lets this message's sender write to its recipient, and delegate to the same
    /// place.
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
            Ok(envelope) => self.reject(envelope, Cause::Operator),
            Err(_) => self.deny_late(id)?,
        }
        Ok(())
    }

    /// Releases every message that the settings no longer hold.
    pub fn review_holds(&mut self) {
        self.for_each_session(|_| true, |step, to| step.review(to, |_| true, false));
    }

    /// After an approval, releases the messages between the same two parties that no longer have a
    /// reason to wait.
    pub fn review_pair(&mut self, approved: &Envelope) {
        let pair = [approved.from, approved.to];
        for to in pair.into_iter().filter_map(Party::session) {
            self.review(to, |other| pair.contains(&other.from), true);
        }
    }

    fn review(&mut self, to: SessionId, concerned: impl Fn(&Envelope) -> bool, approved: bool) {
        self.for_each_message(
            to,
            |entry| entry.envelope.state == MessageState::Held && concerned(&entry.envelope),
            |step, envelope| {
                if step.reason_to_hold(&envelope).is_none() {
                    // On a refusal the sender has been told, or the message is still held.
                    let _ = step.release(Envelope { approved, ..envelope }, Some(Reason::Settings));
                }
            },
        );
    }

    /// Releases a held message, after checking reach, state and capacity again. If the inbox is
    /// full, the message stays held for another try.
    fn release(&mut self, envelope: Envelope, reason: Option<Reason<'_>>) -> Result<(), Refusal> {
        self.recheck(&envelope)
            .inspect_err(|&refusal| self.reject(envelope, Cause::Refused(refusal)))?;
        envelope.to.session().map_or(Ok(()), |to| self.broker.check_inbox(&envelope, to))?;
        self.record_decision(&envelope, Decision::Approved, reason);
        self.advance(envelope);
        Ok(())
    }
}
