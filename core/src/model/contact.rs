//! The stored rate-limit state of one sender and one recipient.

use super::{Party, SessionId, Time};

/// The rate limiter's state for one sender and one recipient. It is deleted once the burst has
/// refilled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contact {
    /// The sender.
    pub from: Party,
    /// The recipient.
    pub to: SessionId,
    /// When the sender will have its whole burst again. Each message moves this one interval later.
    pub refilled_at: Time,
}

impl Contact {
    /// Whether the burst is full again, so that the contact no longer limits anything.
    pub(crate) fn is_refilled(&self, now: Time) -> bool {
        self.refilled_at <= now
    }
}
