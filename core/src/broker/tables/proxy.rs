//! What a peer host has reported about one of its sessions.

use crate::model::{State, Time};

/// The unstored state of a [proxy session](crate::hosts).
pub(crate) struct ProxyState {
    state: State,
    listed: bool,
    paused_until: Time,
    query_at: Time,
    missed_status: bool,
}

impl ProxyState {
    pub const NEW: Self = Self {
        state: State::Idle,
        listed: false,
        paused_until: Time(0),
        query_at: Time::NEVER,
        missed_status: false,
    };

    /// The state that the peer last reported; `Archived` once the peer no longer has the session.
    pub fn state(&self) -> State {
        self.state
    }

    /// Whether the peer has listed the session on the current link.
    pub fn is_listed(&self) -> bool {
        self.listed
    }

    pub fn list(&mut self, state: State) {
        (self.state, self.listed) = (state, true);
    }

    pub fn unlist(&mut self) {
        self.listed = false;
    }

    pub fn archive(&mut self) {
        self.state = State::Archived;
    }

    /// The time before which the peer wants no message for the session.
    pub fn paused_until(&self) -> Time {
        self.paused_until
    }

    pub fn pause_until(&mut self, time: Time) {
        self.paused_until = time;
    }

    /// When to ask the peer again for a delivery status that was dropped for lack of capacity.
    pub fn query_at(&self) -> Time {
        self.query_at
    }

    /// Whether a status was ever dropped, so that statuses may now arrive out of order.
    pub fn has_missed_status(&self) -> bool {
        self.missed_status
    }

    /// Records that a status was dropped, and schedules a query for `time` at the latest.
    pub fn query_again(&mut self, time: Time) {
        (self.query_at, self.missed_status) = (self.query_at.min(time), true);
    }

    pub fn clear_query(&mut self) {
        self.query_at = Time::NEVER;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_earliest_query_wins_and_a_missed_status_is_remembered() {
        let mut proxy = ProxyState::NEW;
        proxy.query_again(Time(5));
        proxy.query_again(Time(9));
        assert_eq!(proxy.query_at(), Time(5));
        proxy.clear_query();
        assert_eq!((proxy.query_at(), proxy.has_missed_status()), (Time::NEVER, true));
    }
}
