//! The hop count that stops every loop, as a packet's time to live does in a network.
//!
//! A session's count is the highest among the messages that were relayed to it. What it sends
//! carries that count, plus one if the message can keep a loop going. So the count rises with each
//! round of a loop, whatever its shape or speed, until a message exceeds `ping_pong` and is held.
//! Only the operator, the closing of a delegation, or a landing resets it.

use crate::broker::tables::MailboxEntry;
use crate::broker::{Broker, Step};
use crate::model::{
    Envelope, Exchange, ExchangeId, Kind, LandingStatus, MessageState, Note, Party, SessionId,
    Status,
};

impl Broker<'_> {
    fn hops_of(&self, party: Party) -> u32 {
        party.session().and_then(|id| self.session(id)).map_or(0, |session| session.hops)
    }

    /// Whether a message adds a hop. Reports and repeated deliveries do so only in a request, since
    /// requests can form a cycle and delegations cannot.
    fn is_hop(&self, envelope: &Envelope) -> bool {
        let in_request =
            || envelope.exchange.and_then(|id| self.exchange(id)).is_some_and(|it| it.request);
        match envelope.kind {
            Kind::Report | Kind::Deliver => !envelope.reserved && in_request(),
            kind => kind.takes_turn(),
        }
    }

    /// The hop count of a new message.
    pub(crate) fn hops_for(&self, envelope: &Envelope) -> u32 {
        let is_hop = envelope.from != Party::Operator && self.is_hop(envelope);
        self.hops_of(envelope.from).saturating_add(is_hop.into())
    }

    /// The hop count of a note: that of the message or the worker that it is about. An agent that
    /// answers each note with a new message is in a loop too.
    pub(crate) fn hops_of_note(&self, note: Note<'_>, exchange: Option<ExchangeId>) -> u32 {
        match note {
            Note::NotSent(about, _)
            | Note::Unread(about, _)
            | Note::Idle { message: about, .. } => about.hops,
            // These are about no message, and a landing does its own counting.
            Note::Landing(..)
            | Note::Returned(..)
            | Note::ComingConflict { .. }
            | Note::Steered(_) => 0,
            _ => exchange
                .and_then(|id| self.exchange(id))
                .map_or(0, |it| self.hops_of(it.worker.into())),
        }
    }

    /// Whether a message exceeds the hop limit. A peer host applies its own limit to its senders.
    pub(crate) fn is_looping(&self, envelope: &Envelope) -> bool {
        (1..envelope.hops).contains(&self.config().brakes.ping_pong)
            && (self.is_hop(envelope) || envelope.kind == Kind::Brief)
            && !self.is_from_peer(envelope)
    }

    /// Whether this is a note about a message that was sent again after its loop was held. Such a
    /// note wakes nobody, or else its reader could send once more after each expiry, for ever.
    pub(crate) fn is_loop_echo(&self, envelope: &Envelope) -> bool {
        let limit = self.config().brakes.ping_pong;
        envelope.kind == Kind::Note && (1..envelope.hops.saturating_sub(1)).contains(&limit)
    }
}

impl Step<'_, '_> {
    /// Passes a relayed message's hop count to its recipient. A message that should count a hop but
    /// has none is from the operator or was approved, perhaps on a peer, and so resets the count.
    pub fn count_hops(&mut self, envelope: &Envelope) {
        let Some(to) = envelope.to.session() else { return };
        if envelope.hops > self.broker.hops_of(envelope.to) {
            self.edit_session(to, |it| {
                (it.hops, it.hops_from) = (envelope.hops, envelope.from.session())
            });
        } else if envelope.hops == 0 && self.broker.is_hop(envelope) {
            self.restart_hops(to);
        }
    }

    /// Resets one session's hop count.
    pub fn restart_hops(&mut self, id: SessionId) {
        self.edit_session(id, |session| (session.hops, session.hops_from) = (0, None));
    }

    /// Updates hop counts when a delegation ends. A verdict is progress, so it resets the asker,
    /// and also its other delegates, which would otherwise hand the old count back. Any other
    /// ending is a hop, so that an asker cannot start failing delegates for ever.
    pub fn count_ending(&mut self, asker: SessionId, status: Status) {
        if !matches!(status, Status::Accepted | Status::Rejected) {
            return self
                .edit_session(asker, |session| session.hops = session.hops.saturating_add(1));
        }
        self.restart_hops(asker);
        let has_count = |broker: &Broker<'_>, it: &Exchange| broker.hops_of(it.worker.into()) > 0;
        while let Some(delegate) = {
            let mut open = self.broker.asked_by(asker);
            open.find(|it| !it.request && has_count(self.broker, it)).map(|it| it.worker)
        } {
            self.restart_hops(delegate);
        }
    }

    /// Updates the hop count of the session that is told how a landing ended. Landing is progress,
    /// and any other ending is a hop, so that the same work cannot go back and forth for ever.
    pub fn count_landing(&mut self, listener: SessionId, status: LandingStatus) {
        let as_delegation =
            if status == LandingStatus::Landed { Status::Accepted } else { Status::Failed };
        self.count_ending(listener, as_delegation);
    }

    /// Lets a loop continue after the operator has approved a message that exceeded the limit.
    /// Every session that passed the count on is reset, or else the next round would be held too.
    pub fn restart_loop(&mut self, approved: &Envelope) {
        let pair = [approved.from, approved.to];
        for end in pair.into_iter().filter_map(Party::session) {
            let mut next = Some(end);
            while let Some(session) =
                next.and_then(|id| self.broker.session(id)).filter(|it| it.hops > 0)
            {
                next = session.hops_from;
                self.restart_hops(session.id);
            }
            let waits = |MailboxEntry { envelope, .. }: &MailboxEntry| {
                envelope.state == MessageState::Held && pair.contains(&envelope.from)
            };
            self.for_each_message(end, waits, |step, held| {
                step.save_message(Envelope { hops: 0, ..held })
            });
        }
        self.review_pair(approved);
    }
}
