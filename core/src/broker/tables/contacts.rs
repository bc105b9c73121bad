//! The rate limiter, and the table of its state for each sender and recipient.

use heapless::Vec;

use super::collections::{Keyed, List, ListPool, Node};
use crate::model::{Brakes, Contact, Party, SessionId, Span, Time};

/// A token bucket, computed by the generic cell rate algorithm (GCRA).
///
/// The whole state is one time, [`Contact::refilled_at`]: when the bucket will be full again. Each
/// message moves it one interval later, and is allowed while it stays within one burst of now.
pub(crate) struct RateLimit {
    /// The time in which one token is refilled.
    interval: Span,
    /// The time in which an empty bucket is refilled.
    burst: Span,
}

impl RateLimit {
    /// Returns `None` if the settings turn the rate limit off.
    pub fn new(brakes: &Brakes) -> Option<Self> {
        let millis =
            60_000u64.checked_div(brakes.rate_per_minute.into()).filter(|_| brakes.burst > 0)?;
        Some(Self {
            interval: Span::millis(millis),
            burst: Span::millis(millis * u64::from(brakes.burst)),
        })
    }

    /// The state after a message is sent now. No state means a full bucket.
    pub fn charge(&self, refilled_at: Option<Time>, now: Time) -> Time {
        // The clock may have been set back, or the settings relaxed, since the last message.
        refilled_at.unwrap_or(now).clamp(now, now + self.burst) + self.interval
    }

    /// How long the sender has to wait for a token; zero if it has one.
    pub fn wait(&self, refilled_at: Option<Time>, now: Time) -> Span {
        self.charge(refilled_at, now) - (now + self.burst)
    }
}

impl Keyed for Contact {
    type Key = SessionId;

    fn key(&self) -> SessionId {
        self.to
    }
}

/// The head of one [`CallerState`](super::CallerState)'s list in the [`ContactTable`].
pub(crate) struct ContactList(List);

impl ContactList {
    pub const EMPTY: Self = Self(List::EMPTY);
}

pub(crate) struct ContactStorage<const N: usize>(Vec<Node<Contact>, N>);

impl<const N: usize> ContactStorage<N> {
    pub const fn new() -> Self {
        Self(Vec::new())
    }
}

/// All contacts, with at most one for each list and recipient.
pub(crate) struct ContactTable<'a>(ListPool<'a, Contact>);

impl<'a> ContactTable<'a> {
    pub fn new<const N: usize>(storage: &'a mut ContactStorage<N>) -> Self {
        Self(ListPool::new(&mut storage.0))
    }

    pub fn iter(&self, list: &ContactList) -> impl Iterator<Item = &Contact> + use<'_, 'a> {
        self.0.iter(list.0)
    }

    pub fn get(&self, list: &ContactList, from: Party, to: SessionId) -> Option<&Contact> {
        self.iter(list).find(|contact| (contact.from, contact.to) == (from, to))
    }

    /// Whether a sender may have one more contact: only while it holds fewer slots than are free.
    pub fn has_capacity(&self, list: &ContactList) -> bool {
        self.iter(list).count() < self.0.free()
    }

    /// Adds or replaces a contact. Returns `false` if the table is full.
    pub fn put(&mut self, list: &mut ContactList, contact: Contact) -> bool {
        self.remove(list, contact.to);
        self.0.insert(&mut list.0, contact)
    }

    pub fn remove(&mut self, list: &mut ContactList, to: SessionId) {
        self.0.remove(&mut list.0, to);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::broker::tables::fixtures::NOW;

    fn limit(burst: u32, rate_per_minute: u32) -> Option<RateLimit> {
        RateLimit::new(&Brakes { burst, rate_per_minute, ..Brakes::default() })
    }

    #[test]
    fn a_burst_passes_and_then_one_message_for_each_interval() {
        let (limit, mut state) = (limit(3, 30).unwrap(), None);
        for _ in 0..3 {
            assert_eq!(limit.wait(state, NOW), Span::ZERO);
            state = Some(limit.charge(state, NOW));
        }
        assert_eq!(limit.wait(state, NOW), Span::seconds(2));
        assert_eq!(limit.wait(state, NOW + Span::seconds(2)), Span::ZERO);
    }

    #[test]
    fn a_clock_that_is_set_back_costs_one_interval_at_most() {
        assert_eq!(limit(3, 30).unwrap().wait(Some(NOW), Time(0)), Span::seconds(2));
    }

    #[test]
    fn zero_turns_the_limit_off() {
        assert!(limit(0, 30).is_none() && limit(3, 0).is_none());
    }

    #[test]
    fn a_full_table_still_replaces_a_contact() {
        let storage = &mut ContactStorage::<1>::new();
        let (mut table, mut list) = (ContactTable::new(storage), ContactList::EMPTY);
        let (from, to) = (SessionId(1).into(), SessionId(2));
        let contact = Contact { from, to, refilled_at: NOW };
        assert!(table.put(&mut list, Contact { refilled_at: Time(0), ..contact }));
        assert!(!table.has_capacity(&list) && table.put(&mut list, contact));
        assert!(!table.put(&mut list, Contact { to: SessionId(3), ..contact }));
        assert_eq!(table.get(&list, from, to), Some(&contact));
    }
}
