//! What stops a runaway sender: a rate, duplicates, and a count of turns.

use crate::broker::Step;
use crate::limits::{PING_PONG_PERIODS, PING_PONG_WINDOW};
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
    /// The sender's turns: messages that it sent after hearing from the recipient.
    pub turns: Turns,
    /// Whether the recipient has written since the sender's last turn.
    pub heard: bool,
}

impl Keyed for Contact {
    type Key = SessionId;

    fn key(&self) -> SessionId {
        self.to
    }
}

impl Contact {
    fn has_run_out(&self, now: Time) -> bool {
        self.rested <= now && self.turns.count(now) == 0
    }
}

/// Turns in a window that slides, so that no loop escapes by straddling its edge.
///
/// They are counted by the period. The oldest period reaches over the edge, and counts in full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Turns {
    /// When the newest period began.
    pub since: Time,
    /// The turns in each period, newest first.
    pub counts: [u16; PING_PONG_PERIODS + 1],
}

impl Turns {
    const PERIOD: u64 = PING_PONG_WINDOW.as_millis() / PING_PONG_PERIODS as u64;

    /// The same turns, with `now` in the newest period.
    fn at(self, now: Time) -> Self {
        let passed = (now - self.since).as_millis() / Self::PERIOD;
        let mut counts = [0; _];
        let aged = counts.iter_mut().skip(usize::try_from(passed).unwrap_or(usize::MAX));
        aged.zip(self.counts).for_each(|(new, old)| *new = old);
        // The clock may have gone back.
        Self { since: now.min(self.since + Span::millis(passed * Self::PERIOD)), counts }
    }

    fn count(self, now: Time) -> u32 {
        self.at(now).counts.into_iter().map(u32::from).sum()
    }

    fn add(&mut self, now: Time) {
        *self = self.at(now);
        self.counts[0] = self.counts[0].saturating_add(1);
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

    /// Whether a message comes after too many turns between its two sessions.
    pub(crate) fn is_looping(&self, envelope: &Envelope, now: Time) -> bool {
        let turns = |from, to| self.contact(from, to).map_or(0, |it| it.turns.count(now));
        let limit = self.config.brakes.ping_pong;
        limit > 0
            && envelope.kind.takes_turn()
            && turns(envelope.from, envelope.to).saturating_add(turns(envelope.to, envelope.from))
                > limit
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
        let counts = brakes.refill().is_some() || brakes.ping_pong > 0;
        if counts && self.broker.contact(envelope.from, envelope.to).is_none() {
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

    /// Counts an accepted message against its sender's rate and turns.
    pub fn apply_brakes(&mut self, envelope: &Envelope) {
        let (Envelope { from, to, kind, .. }, now) = (*envelope, self.now);
        if let Some(back) = self.broker.contact(to, from).filter(|back| !back.heard && from != to) {
            self.save_contact(Contact { heard: true, ..back });
        }
        let Some(to) = to.session().filter(|_| is_braked(envelope) && kind != Kind::Brief) else {
            return;
        };
        let fresh = Contact { from, to, rested: now, turns: Turns::default(), heard: true };
        let mut contact = self.broker.contact(from, to.into()).unwrap_or(fresh);
        if self.broker.config.brakes.refill().is_some() {
            contact.rested = self.broker.rested_after(envelope, now);
        }
        let counts = self.broker.config.brakes.ping_pong > 0 && from.session().is_some();
        if counts && kind.takes_turn() && contact.heard {
            contact.turns.add(now);
            contact.heard = false;
        }
        if !contact.has_run_out(now) {
            self.save_contact(contact);
        }
    }

    /// The operator has looked at a loop, and lets it go on.
    pub fn reset_turns(&mut self, envelope: &Envelope) {
        for (from, to) in [(envelope.from, envelope.to), (envelope.to, envelope.from)] {
            if let Some(contact) = self.broker.contact(from, to) {
                self.save_contact(Contact { turns: Turns::default(), ..contact });
            }
        }
    }

    fn save_contact(&mut self, contact: Contact) {
        if self.broker.set_contact(contact) {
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
