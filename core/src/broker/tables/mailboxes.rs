//! The table of live messages: one mailbox for each session, with leases.
//!
//! Delivery is at least once, by a lease like the visibility timeout of a message queue. A message
//! that goes into a call's result stays unread, but is hidden from other calls until the shim
//! confirms that the agent saw it, the call is dropped, or the lease expires.

use heapless::Vec;

use super::collections::{Keyed, List, ListPool, Node};
use crate::broker::Mail;
use crate::model::limits::{LEASE, MESSAGE_BYTES};
use crate::model::{CallId, Envelope, Kind, MessageId, MessageState, Party, Time};

/// The slots that a session's message reserves: its own, and one for each of the three notes that
/// its sender may get meanwhile (held, relayed, still unread). A later note reuses the message's slot.
pub(crate) const SLOTS_PER_MESSAGE: usize = 4;

/// The slots that a message takes or reserves now. It gives up one for each note that is written
/// about it, so a note never uses capacity that was reserved for something else.
pub(crate) fn weight(envelope: &Envelope) -> usize {
    let causes_notes = matches!(
        (envelope.from, envelope.kind),
        (Party::Session(_), _) | (Party::Operator, Kind::Answer)
    );
    let slots = match envelope.state {
        _ if !causes_notes => return 1,
        MessageState::Screening | MessageState::Spooling => SLOTS_PER_MESSAGE,
        // A peer host may still hold it.
        state if state.in_transit() && envelope.hold.is_none() => SLOTS_PER_MESSAGE,
        state if state.is_pending() => SLOTS_PER_MESSAGE - 1,
        _ => SLOTS_PER_MESSAGE - 2,
    };
    slots - usize::from(envelope.told)
}

/// A live message, and the state that exists for it only while the broker runs.
#[derive(Clone, Copy)]
pub(crate) struct MailboxEntry {
    pub envelope: Envelope,
    /// The call whose result contains the message, and when that lease expires.
    lease: Option<(CallId, Time)>,
    dispatched: bool,
    turn_end: Option<bool>,
}

impl MailboxEntry {
    /// Whether a call could lease the message now.
    pub fn is_available(&self) -> bool {
        self.envelope.state == MessageState::Unread && !self.is_leased()
    }

    pub fn is_leased(&self) -> bool {
        self.lease.is_some()
    }

    /// Whether the work for the message's current state has been started: the world was asked to
    /// screen or copy it, or it was forwarded on the current link to its recipient's host.
    pub fn is_dispatched(&self) -> bool {
        self.dispatched
    }

    /// `Some` if the recipient went idle (`false`) or ended (`true`) since the message was last
    /// leased. The guest reports that, so it can arrive before the shim's confirmation does.
    pub fn turn_end(&self) -> Option<bool> {
        self.turn_end
    }
}

impl Keyed for MailboxEntry {
    type Key = MessageId;

    fn key(&self) -> MessageId {
        self.envelope.id
    }
}

/// The head of one session's list in the [`MailboxTable`].
#[derive(PartialEq)]
pub(crate) struct Mailbox(List);

impl Mailbox {
    pub const EMPTY: Self = Self(List::EMPTY);
}

pub(crate) struct MailboxStorage<const N: usize>(Vec<Node<MailboxEntry>, N>);

impl<const N: usize> MailboxStorage<N> {
    pub const fn new() -> Self {
        Self(Vec::new())
    }
}

/// All mailboxes, each sorted by message id, and so by age.
pub(crate) struct MailboxTable<'a> {
    pool: ListPool<'a, MailboxEntry>,
    load: usize,
}

impl<'a> MailboxTable<'a> {
    pub fn new<const N: usize>(storage: &'a mut MailboxStorage<N>) -> Self {
        Self { pool: ListPool::new(&mut storage.0), load: 0 }
    }

    pub fn capacity(&self) -> usize {
        self.pool.capacity()
    }

    pub fn len(&self) -> usize {
        self.pool.capacity() - self.pool.free()
    }

    /// The total [`weight`] of all messages.
    pub fn load(&self) -> usize {
        self.load
    }

    pub fn iter(
        &self,
        mailbox: &Mailbox,
    ) -> impl Iterator<Item = &MailboxEntry> + Clone + use<'_, 'a> {
        self.pool.iter(mailbox.0)
    }

    /// Returns `false` if the table is full.
    pub fn insert(&mut self, mailbox: &mut Mailbox, envelope: Envelope) -> bool {
        let entry = MailboxEntry { envelope, lease: None, dispatched: false, turn_end: None };
        let inserted = self.pool.insert(&mut mailbox.0, entry);
        if inserted {
            self.load += weight(&envelope);
        }
        inserted
    }

    /// Replaces a message's envelope, and returns the old one. A new state has its own work to start.
    pub fn replace(&mut self, mailbox: &Mailbox, envelope: Envelope) -> Option<Envelope> {
        let entry = self.pool.get_mut(mailbox.0, envelope.id)?;
        entry.dispatched &= entry.envelope.state == envelope.state;
        let before = core::mem::replace(&mut entry.envelope, envelope);
        self.load = self.load + weight(&envelope) - weight(&before);
        Some(before)
    }

    pub fn remove(&mut self, mailbox: &mut Mailbox, id: MessageId) -> Option<Envelope> {
        let envelope = self.pool.remove(&mut mailbox.0, id)?.envelope;
        self.load -= weight(&envelope);
        Some(envelope)
    }

    /// Leases to a call the oldest available messages that it wants, as many as fit in one result.
    /// The first is leased even if it is too large, since the host cuts it to fit.
    pub fn lease(
        &mut self,
        mailbox: &Mailbox,
        call: CallId,
        now: Time,
        wants: impl Fn(&Envelope) -> bool,
    ) -> Mail {
        let mut mail = Mail::default();
        let mut size = 0;
        self.pool.for_each_mut(mailbox.0, |entry| {
            if mail.more || !entry.is_available() || !wants(&entry.envelope) {
                return;
            }
            size += entry.envelope.size as usize;
            let fits = size <= MESSAGE_BYTES || mail.messages.is_empty();
            if fits && mail.messages.push(entry.envelope.id).is_ok() {
                (entry.lease, entry.turn_end) = (Some((call, now + LEASE)), None);
            } else {
                mail.more = true;
            }
        });
        mail
    }

    pub fn end_lease(&mut self, mailbox: &Mailbox, id: MessageId) -> Option<Envelope> {
        let entry = self.pool.get_mut(mailbox.0, id)?;
        entry.lease = None;
        Some(entry.envelope)
    }

    pub fn end_leases(&mut self, mailbox: &Mailbox, mut is_over: impl FnMut(CallId, Time) -> bool) {
        self.pool.for_each_mut(mailbox.0, |entry| {
            entry.lease.take_if(|&mut (call, expiry)| is_over(call, expiry));
        });
    }

    pub fn note_turn_end(&mut self, mailbox: &Mailbox, ended: bool) {
        self.pool.for_each_mut(mailbox.0, |entry| entry.turn_end = Some(ended));
    }

    pub fn mark_dispatched(&mut self, mailbox: &Mailbox, id: MessageId) {
        if let Some(entry) = self.pool.get_mut(mailbox.0, id) {
            entry.dispatched = true;
        }
    }

    pub fn clear_dispatched(&mut self, mailbox: &Mailbox, is_lost: impl Fn(&Envelope) -> bool) {
        self.pool.for_each_mut(mailbox.0, |entry| entry.dispatched &= !is_lost(&entry.envelope));
    }

    /// Bypasses the load, so that a test can break an invariant.
    #[cfg(test)]
    pub fn unchecked_mut(&mut self, mailbox: &Mailbox, id: MessageId) -> &mut Envelope {
        &mut self.pool.get_mut(mailbox.0, id).unwrap().envelope
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::broker::tables::fixtures::NOW;
    use crate::model::SessionId;

    const CALL: CallId = CallId { link: 1, number: 1 };

    fn unread(id: u64, size: usize) -> Envelope {
        let new = Envelope::new(
            MessageId(id),
            Kind::Message,
            SessionId(1).into(),
            SessionId(2).into(),
            NOW,
        );
        Envelope { state: MessageState::Unread, size: size as u32, ..new }
    }

    #[test]
    fn a_lease_takes_the_oldest_messages_that_fit_and_at_least_one() {
        let storage = &mut MailboxStorage::<3>::new();
        let (mut table, mut mailbox) = (MailboxTable::new(storage), Mailbox::EMPTY);
        for (id, size) in [(3, 1), (1, MESSAGE_BYTES + 1), (2, MESSAGE_BYTES - 1)] {
            assert!(table.insert(&mut mailbox, unread(id, size)));
        }
        let [first, second] = [(); 2].map(|()| table.lease(&mailbox, CALL, NOW, |_| true));
        assert_eq!((&first.messages[..], first.more), (&[MessageId(1)][..], true));
        assert_eq!((&second.messages[..], second.more), (&[MessageId(2), MessageId(3)][..], false));
    }

    #[test]
    fn a_message_is_available_again_when_its_lease_ends() {
        let storage = &mut MailboxStorage::<1>::new();
        let (mut table, mut mailbox) = (MailboxTable::new(storage), Mailbox::EMPTY);
        table.insert(&mut mailbox, unread(1, 1));
        table.lease(&mailbox, CALL, NOW, |_| true);
        for (now, available) in [(NOW, false), (NOW + LEASE, true)] {
            table.end_leases(&mailbox, |_, expiry| expiry <= now);
            assert_eq!(table.iter(&mailbox).all(MailboxEntry::is_available), available);
        }
    }

    #[test]
    fn a_new_state_changes_the_load_and_needs_new_work() {
        let storage = &mut MailboxStorage::<1>::new();
        let (mut table, mut mailbox) = (MailboxTable::new(storage), Mailbox::EMPTY);
        table.insert(&mut mailbox, Envelope { state: MessageState::Screening, ..unread(1, 1) });
        assert!(!table.insert(&mut mailbox, unread(2, 1)));
        table.mark_dispatched(&mailbox, MessageId(1));
        assert_eq!(table.load(), SLOTS_PER_MESSAGE);
        table.replace(&mailbox, unread(1, 1));
        assert!(table.load() == 2 && !table.iter(&mailbox).any(MailboxEntry::is_dispatched));
        table.remove(&mut mailbox, MessageId(1));
        assert!(table.load() == 0 && mailbox == Mailbox::EMPTY);
    }
}
