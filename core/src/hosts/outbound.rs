//! A message to a proxy session: it is forwarded to the peer, and its state then follows the peer's
//! copy.
//!
//! ```text
//! Ready ─▶ Forwarding ─┬───────────────┬─▶ Unread ─▶ Read
//!                      └─▶ HeldOnPeer ─┘
//! ```
//!
//! Each sender has one message in flight at a time (stop-and-wait), which keeps the order through
//! any repeats.

use crate::broker::tables::{MailboxEntry, ProxyState};
use crate::broker::{Broker, Effect, Progress, Step};
use crate::model::limits::NOTICE_TIMEOUT;
use crate::model::{
    CallId, Cause, Connection, Envelope, Exchange, Files, Kind, MachineId, MessageId, MessageState,
    Refusal, SessionId, Status, Timer, Verdict,
};
use crate::protocol::peer::{MessageRef, PeerEvent, PeerMessage, Purpose};

/// Whether the peer may have a message, and has not reported its final status.
pub(super) fn awaits_status(entry: &MailboxEntry) -> bool {
    entry.envelope.state.is_on_peer() || !entry.envelope.state.is_pending()
}

/// Whether this is the `close` or `cancel` itself. A text that was separated from one comes after
/// its exchange has ended, so it is forwarded as a plain message.
pub(super) fn is_bare_ending(envelope: &Envelope) -> bool {
    envelope.kind.ends_exchange() && envelope.hold.is_none() && !envelope.approved
}

/// The sender that the peer is told. What the operator or the host does in an asker's place is
/// forwarded as the asker's.
fn sender_for_peer(envelope: &Envelope, exchange: Option<&Exchange>) -> Option<SessionId> {
    envelope.from.session().or(exchange.map(|exchange| exchange.asker))
}

impl Broker<'_> {
    /// Whether a message is being forwarded to `host`, which may then fetch its files.
    pub fn is_forwarding(&self, envelope: &Envelope, host: MachineId) -> bool {
        envelope.state == MessageState::Forwarding && self.host_of(envelope.to) == Some(host)
    }
}

impl Step<'_, '_> {
    /// Forwards a message that is `Ready` or `Forwarding`, if it is next in its sender's order.
    pub(crate) fn forward(&mut self, envelope: Envelope, to: SessionId, timer: &mut Timer) {
        let Some(entry) = self.broker.entry(to) else { return };
        let (host, paused_until) = (entry.session().machine, entry.proxy.paused_until());
        if self.broker.connection(host) != Connection::Connected {
            self.report_progress(&envelope, Progress::Queued);
            return;
        }
        // The message left on an earlier link, and the sync will show whether it has to be sent
        // again. A blind repeat could be accepted there while a refusal of the first copy is on its
        // way here.
        if envelope.state == MessageState::Forwarding {
            return;
        }
        if !is_bare_ending(&envelope) {
            if self.broker.is_behind_another(&envelope, to) || !timer.is_due(paused_until) {
                return;
            }
            if let Err(refusal) = self.recheck(&envelope) {
                return self.reject(envelope, Cause::Refused(refusal));
            }
        }
        let Some(peer_message) = self.peer_message(&envelope, to) else {
            return self.reject(envelope, Cause::Refused(Refusal::UnknownExchange));
        };
        self.set_state(envelope, MessageState::Forwarding);
        self.broker.mark_dispatched(to, envelope.id);
        self.emit(Effect::Forward(host, peer_message));
    }

    /// The message in the peer's ids, without its text and files.
    fn peer_message(&mut self, envelope: &Envelope, to: SessionId) -> Option<PeerMessage<'static>> {
        let exchange = envelope.exchange.and_then(|id| self.open_or_finished(id));
        let purpose = self.purpose(envelope, exchange.as_ref())?;
        let from = sender_for_peer(envelope, exchange.as_ref());
        let from = from.and_then(|id| self.broker.live_or_archived(id, self.world));
        Some(PeerMessage {
            message: envelope.id,
            from: from.map(|session| self.broker.summary(&session)),
            to: self.broker.session(to)?.remote_id?,
            purpose,
            text: "",
            files: Files::new(),
            hops: envelope.hops,
            urgent: envelope.urgent,
        })
    }

    fn purpose(&mut self, envelope: &Envelope, exchange: Option<&Exchange>) -> Option<Purpose> {
        // A message's id on the host where it was written.
        let mut id_on_peer = |id| self.world.call_of(id).map(CallId::peer_message);
        let opening = exchange.map(|exchange| exchange.opening);
        Some(match envelope.kind {
            Kind::Request => Purpose::Request,
            Kind::Answer => Purpose::Answer(id_on_peer(envelope.ask?)?),
            Kind::Steer => Purpose::Steer(opening?),
            Kind::Ask => Purpose::Ask(id_on_peer(opening?)?),
            Kind::Report => Purpose::Report(id_on_peer(opening?)?),
            Kind::Deliver => Purpose::Deliver(id_on_peer(opening?)?),
            _ if is_bare_ending(envelope) => match exchange?.phase {
                Status::Accepted => Purpose::Close(opening?, Verdict::Accepted),
                Status::Rejected => Purpose::Close(opening?, Verdict::Rejected),
                _ => Purpose::Cancel(opening?),
            },
            _ => Purpose::Message(envelope.watched),
        })
    }

    pub(super) fn query_messages(&mut self, host: MachineId, to: SessionId) {
        let query = |step: &mut Self, envelope: Envelope| {
            let exchange = envelope.exchange.and_then(|id| step.open_or_finished(id));
            let reference = MessageRef {
                from: sender_for_peer(&envelope, exchange.as_ref()),
                message: envelope.id,
            };
            step.tell_peer(host, PeerEvent::QueryMessage(reference));
        };
        let mut last = MessageId(0);
        while let Some(envelope) = self.world.stopped_on_peer(to, last) {
            last = envelope.id;
            query(self, envelope);
        }
        self.for_each_message(to, awaits_status, query);
        self.query_questions(host, to);
    }

    /// Asks the peer again for any status that was dropped for lack of capacity.
    pub(crate) fn query_again_if_due(&mut self, to: SessionId, timer: &mut Timer) {
        let is_due = self.broker.entry(to).is_some_and(|it| timer.is_due(it.proxy.query_at()));
        if let Some(host) = self.broker.host_of(to.into()).filter(|_| is_due) {
            self.update_proxy(to, ProxyState::clear_query);
            self.query_messages(host, to);
        }
    }

    /// Tells the senders whose messages have waited too long for a link.
    pub(crate) fn report_lost_link(&mut self, to: SessionId, timer: &mut Timer) {
        let Some(host) = self.broker.host_of(to.into()) else { return };
        let Some(lost) = self.broker.disconnected_since(host) else { return };
        let waits = |entry: &MailboxEntry| {
            let Envelope { state, told, kind, .. } = entry.envelope;
            (state.is_on_peer() || matches!(state, MessageState::Ready | MessageState::Unread))
                && !told
                && !kind.ends_exchange()
        };
        self.for_each_message(to, waits, |step, envelope| {
            if timer.is_due(lost.max(envelope.since) + NOTICE_TIMEOUT) {
                step.tell_sender_unread(envelope, Cause::LinkDown(host));
            }
        });
    }
}
