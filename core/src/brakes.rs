//! What stops a runaway sender: a rate, and a check for duplicates. Loops are for `hops`.

use crate::broker::Step;
use crate::refusal::require;
use crate::table::{Chain, Keyed};
use crate::{
    Brakes, Broker, Effect, Envelope, Kind, Limit, Party, Record, Refusal, SessionId, Span, Time,
};

/// The brakes between one sender and one recipient. It is forgotten once it has run out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contact {
    /// The sender.
    pub from: Party,
    /// The recipient.
    pub to: SessionId,
    /// When the sender has its whole burst again. Each message puts this off by one interval.
    pub rested: Time,
}

impl Keyed for Contact {
    type Key = SessionId;

    fn key(&self) -> SessionId {
        self.to
    }
}

impl Contact {
    fn has_run_out(&self, now: Time) -> bool {
        self.rested <= now
    }
}

impl Brakes {
    /// The time in which one message is refilled, and the whole burst; unless the rate is off.
    fn refill(&self) -> Option<(Span, Span)> {
        let interval =
            60_000u64.checked_div(self.rate_per_minute.into()).filter(|_| self.burst > 0)?;
        Some((Span::millis(interval), Span::millis(interval * u64::from(self.burst))))
    }
}

/// Whether the brakes apply. They are for agents and scripts, not for the person.
fn is_braked(envelope: &Envelope) -> bool {
    !envelope.reserved && envelope.from != Party::Operator
}

/// A brief, and what has reserved room, pass the brakes because work bounds their number. It does
/// not bound those that are withheld, so each of them counts as a report to its own sender.
fn own_account(envelope: &Envelope) -> Option<Envelope> {
    let unbraked = envelope.reserved || envelope.kind == Kind::Brief;
    let counted = Envelope { kind: Kind::Report, to: envelope.from, reserved: false, ..*envelope };
    Some(counted).filter(|_| unbraked && envelope.from.session().is_some())
}

impl Broker<'_> {
    fn contacts_of(&self, from: Party) -> impl Iterator<Item = &Contact> {
        self.contacts.iter(self.desk(from).map_or(Chain::EMPTY, |desk| desk.contacts))
    }

    fn contact(&self, from: Party, to: Party) -> Option<Contact> {
        let mut own = self.contacts_of(from).filter(|contact| contact.from == from);
        own.find(|contact| to == contact.to.into()).copied()
    }

    /// Adds or replaces a contact. `false` if there is no room; one of an unknown sender is dropped.
    pub(crate) fn set_contact(&mut self, contact: Contact) -> bool {
        self.change_contacts(contact.from, contact.to, Some(contact))
    }

    fn change_contacts(&mut self, from: Party, to: SessionId, new: Option<Contact>) -> bool {
        let Some(mut chain) = self.desk(from).map(|desk| desk.contacts) else { return true };
        self.contacts.remove(&mut chain, to);
        let fits = new.is_none_or(|contact| self.contacts.insert(&mut chain, contact));
        if let Some(desk) = self.desk_mut(from) {
            desk.contacts = chain;
        }
        fits
    }

    /// When the sender would have its whole burst again, were it to send now.
    fn rested_after(&self, envelope: &Envelope, now: Time) -> Time {
        let Some((interval, burst)) = self.config.brakes.refill() else { return now };
        let rested = self.contact(envelope.from, envelope.to).map_or(now, |contact| contact.rested);
        // The clock may have gone back, or the settings been eased.
        rested.clamp(now, now + burst) + interval
    }
}

impl Step<'_, '_> {
    pub fn check_brakes(&mut self, envelope: &Envelope, to: SessionId) -> Result<(), Refusal> {
        if !is_braked(envelope) {
            return Ok(());
        }
        let (brakes, now) = (self.broker.config.brakes, self.now);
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
        if brakes.refill().is_some() && self.broker.contact(envelope.from, envelope.to).is_none() {
            self.check_contact_room(envelope.from)?;
        }
        Ok(())
    }

    fn check_rate(&self, envelope: &Envelope) -> Result<(), Refusal> {
        let Some((_, burst)) = self.broker.config.brakes.refill() else { return Ok(()) };
        let wait = self.broker.rested_after(envelope, self.now) - (self.now + burst);
        require(wait == Span::ZERO, Refusal::RateLimited(wait))
    }

    /// For a send that may be withheld: checks that not too many like it have been.
    pub fn check_withheld_rate(&self, envelope: &Envelope) -> Result<(), Refusal> {
        own_account(envelope).map_or(Ok(()), |counted| self.check_rate(&counted))
    }

    /// Counts a withheld message, unless it was counted when it was accepted.
    pub fn count_withheld(&mut self, envelope: &Envelope) {
        let live = |it: &Envelope| self.broker.desk(it.from).is_some();
        if let Some(counted) = own_account(envelope).filter(live) {
            self.apply_brakes(&counted);
        }
    }

    /// A sender may have more contacts only while it has fewer than are still free.
    fn check_contact_room(&mut self, from: Party) -> Result<(), Refusal> {
        let now = self.now;
        let fits = |broker: &Broker<'_>| broker.contacts_of(from).count() < broker.contacts.free();
        self.forget_contacts(from, |contact| contact.has_run_out(now));
        if !fits(self.broker) {
            self.each_seat(
                |_| true,
                |step, id| step.forget_contacts(id.into(), |it| it.has_run_out(now)),
            );
        }
        require(fits(self.broker), Limit::Contacts)
    }

    /// Counts an accepted message against its sender's rate.
    pub fn apply_brakes(&mut self, envelope: &Envelope) {
        let counts = is_braked(envelope) && envelope.kind != Kind::Brief;
        let Some(to) = envelope.to.session().filter(|_| counts) else { return };
        let rested = self.broker.rested_after(envelope, self.now);
        let contact = Contact { from: envelope.from, to, rested };
        if !contact.has_run_out(self.now) && self.broker.set_contact(contact) {
            self.emit(Effect::Store(Record::Contact(contact)));
        }
    }

    pub fn forget_contacts(&mut self, from: Party, gone: impl Fn(&Contact) -> bool) {
        while let Some(&contact) = { self.broker.contacts_of(from).find(|contact| gone(contact)) } {
            self.broker.change_contacts(from, contact.to, None);
            self.emit(Effect::ForgetContact(contact.from, contact.to));
        }
    }
}
