//! The brakes on a runaway sender: a rate limit, and a check for duplicates. `hops` stops loops.

use crate::broker::tables::RateLimit;
use crate::broker::{Broker, Effect, Record, Step};
use crate::model::{
    Contact, Envelope, Kind, Limit, Party, Refusal, SessionId, Span, Time, require,
};

/// Whether the brakes apply. The operator is exempt, and so is a message with reserved capacity.
fn is_braked(envelope: &Envelope) -> bool {
    !envelope.reserved && envelope.from != Party::Operator
}

/// What a withheld message is charged as: a report from the sender to itself.
/// Briefs and reserved messages skip the brakes because open work bounds their number, but a
/// withheld one opens no work, so it needs another bound.
fn as_self_report(envelope: &Envelope) -> Option<Envelope> {
    let unbraked = envelope.reserved || envelope.kind == Kind::Brief;
    let counted = Envelope { kind: Kind::Report, to: envelope.from, reserved: false, ..*envelope };
    Some(counted).filter(|_| unbraked && envelope.from.session().is_some())
}

impl Step<'_, '_> {
    pub fn check_brakes(&mut self, envelope: &Envelope, to: SessionId) -> Result<(), Refusal> {
        if !is_braked(envelope) {
            return Ok(());
        }
        let (brakes, now) = (self.broker.config().brakes, self.now);
        self.check_rate(envelope)?;
        if brakes.duplicate_window > Span::ZERO
            && !matches!(envelope.kind, Kind::Answer | Kind::Deliver)
        {
            let repeated = self.world.wrote(
                envelope.from,
                to,
                now - brakes.duplicate_window,
                Some(envelope.digest),
            );
            require(!repeated, Refusal::Duplicate)?;
        }
        if RateLimit::new(&brakes).is_some() && self.refilled_at(envelope).is_none() {
            self.check_contact_capacity(envelope.from)?;
        }
        Ok(())
    }

    fn check_rate(&self, envelope: &Envelope) -> Result<(), Refusal> {
        let Some(limit) = RateLimit::new(&self.broker.config().brakes) else { return Ok(()) };
        let wait = limit.wait(self.refilled_at(envelope), self.now);
        require(wait == Span::ZERO, Refusal::RateLimited(wait))
    }

    /// The rate limiter's state for this message's sender and recipient, if they have a contact.
    fn refilled_at(&self, envelope: &Envelope) -> Option<Time> {
        let list = self.broker.contact_list(envelope.from);
        let contact =
            self.broker.tables().contacts.get(list, envelope.from, envelope.to.session()?)?;
        Some(contact.refilled_at)
    }

    /// For a send that may be withheld: checks that the sender is within its rate of withheld
    /// messages.
    pub fn check_withheld_rate(&self, envelope: &Envelope) -> Result<(), Refusal> {
        as_self_report(envelope).map_or(Ok(()), |counted| self.check_rate(&counted))
    }

    /// Charges a withheld message to its sender's rate, unless it was charged when it was accepted.
    pub fn count_withheld(&mut self, envelope: &Envelope) {
        let live = |it: &Envelope| self.broker.caller(it.from).is_some();
        if let Some(counted) = as_self_report(envelope).filter(live) {
            self.apply_brakes(&counted);
        }
    }

    /// Checks that a sender may have another contact, after deleting the contacts that have
    /// refilled.
    fn check_contact_capacity(&mut self, from: Party) -> Result<(), Refusal> {
        let now = self.now;
        let fits =
            |broker: &Broker<'_>| broker.tables().contacts.has_capacity(broker.contact_list(from));
        self.forget_contacts(from, |contact| contact.is_refilled(now));
        if !fits(self.broker) {
            self.for_each_session(
                |_| true,
                |step, id| step.forget_contacts(id.into(), |it| it.is_refilled(now)),
            );
        }
        require(fits(self.broker), Limit::Contacts)
    }

    /// Charges an accepted message to its sender's rate.
    pub fn apply_brakes(&mut self, envelope: &Envelope) {
        let counts = is_braked(envelope) && envelope.kind != Kind::Brief;
        let Some(to) = envelope.to.session().filter(|_| counts) else { return };
        let Some(limit) = RateLimit::new(&self.broker.config().brakes) else { return };
        let refilled_at = limit.charge(self.refilled_at(envelope), self.now);
        let contact = Contact { from: envelope.from, to, refilled_at };
        if !contact.is_refilled(self.now) && self.broker.set_contact(contact) {
            self.emit(Effect::Store(Record::Contact(contact)));
        }
    }

    pub fn forget_contacts(&mut self, from: Party, should_drop: impl Fn(&Contact) -> bool) {
        while let Some(&contact) =
            { self.broker.contacts_of(from).find(|contact| should_drop(contact)) }
        {
            self.broker.remove_contact(from, contact.to);
            self.emit(Effect::ForgetContact(contact.from, contact.to));
        }
    }
}
