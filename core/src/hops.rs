//! The hop count that stops every loop, as a packet's time to live does in a network.
//!
//! A session's count is the highest among the messages that were relayed to it. What it sends
//! carries that count, and one more if it can keep a loop going. So the count rises with each round
//! of a loop, whatever its shape or pace, until a message is past `ping_pong` and is held. Only the
//! operator, or a delegation that is closed, starts it again.

use crate::broker::Step;
use crate::mailbox::Slip;
use crate::{
    Broker, Envelope, Exchange, ExchangeId, Kind, Note, Party, SessionId, Standing, Status,
};

impl Broker<'_> {
    fn hops_of(&self, party: Party) -> u32 {
        party.session().and_then(|id| self.session(id)).map_or(0, |session| session.hops)
    }

    /// Whether a message counts one more hop. Reports and repeated deliveries do so in a request,
    /// since requests can form a ring, and delegations cannot.
    fn is_hop(&self, envelope: &Envelope) -> bool {
        let in_request =
            || envelope.exchange.and_then(|id| self.exchange(id)).is_some_and(|it| it.request);
        match envelope.kind {
            Kind::Report | Kind::Deliver => !envelope.reserved && in_request(),
            kind => kind.takes_turn(),
        }
    }

    /// The hops of a new message.
    pub(crate) fn hops_for(&self, envelope: &Envelope) -> u32 {
        let is_hop = envelope.from != Party::Operator && self.is_hop(envelope);
        self.hops_of(envelope.from).saturating_add(is_hop.into())
    }

    /// The hops of a note: those of the message or the worker that it is about. An agent that
    /// answers each note with a new message is in a loop too.
    pub(crate) fn hops_of_note(&self, note: Note<'_>, exchange: Option<ExchangeId>) -> u32 {
        match note {
            Note::NotSent(about, _)
            | Note::Unread(about, _)
            | Note::Idle { message: about, .. } => about.hops,
            _ => exchange
                .and_then(|id| self.exchange(id))
                .map_or(0, |it| self.hops_of(it.worker.into())),
        }
    }

    /// Whether a message has come too many hops. Another host has judged its own senders.
    pub(crate) fn is_looping(&self, envelope: &Envelope) -> bool {
        (1..envelope.hops).contains(&self.config.brakes.ping_pong)
            && (self.is_hop(envelope) || envelope.kind == Kind::Brief)
            && !self.came_from_afar(envelope)
    }

    /// Whether this is a note about a message that was sent again after its loop was held. It wakes
    /// nobody, or its reader could send once more after each expiry, for ever.
    pub(crate) fn is_echo(&self, envelope: &Envelope) -> bool {
        let limit = self.config.brakes.ping_pong;
        envelope.kind == Kind::Note && (1..envelope.hops.saturating_sub(1)).contains(&limit)
    }
}

impl Step<'_, '_> {
    /// A message has been relayed. One that should have had a hop, and has none, is the operator's
    /// own or has been approved, perhaps on another host.
    pub fn count_hops(&mut self, envelope: &Envelope) {
        let Some(to) = envelope.to.session() else { return };
        if envelope.hops > self.broker.hops_of(envelope.to) {
            self.edit(to, |it| (it.hops, it.hops_from) = (envelope.hops, envelope.from.session()));
        } else if envelope.hops == 0 && self.broker.is_hop(envelope) {
            self.restart_hops(to);
        }
    }

    /// Starts one session's count again.
    pub fn restart_hops(&mut self, id: SessionId) {
        self.edit(id, |session| (session.hops, session.hops_from) = (0, None));
    }

    /// A delegation has ended. A verdict is progress, for the asker and for its other delegates,
    /// which would otherwise hand its old count back. Any other ending is a hop, so that an asker
    /// cannot start failing delegates for ever.
    pub fn count_ending(&mut self, asker: SessionId, status: Status) {
        if !matches!(status, Status::Accepted | Status::Rejected) {
            return self.edit(asker, |session| session.hops = session.hops.saturating_add(1));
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

    /// The operator has approved a message that was past the limit, and so lets its loop go on.
    /// Every session that handed the count on starts again, or the next round would be held too.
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
            let waits = |Slip { envelope, .. }: &Slip| {
                envelope.standing == Standing::Held && pair.contains(&envelope.from)
            };
            self.each_slip(end, waits, |step, held| step.save(Envelope { hops: 0, ..held }));
        }
        self.review_pair(approved);
    }
}
