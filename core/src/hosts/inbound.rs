//! A message from a peer host, which is applied as an ordinary send by its sender's proxy. No call
//! waits for it and no note is written about it: the peer gets a delivery status instead.

use core::fmt::{Display, Write};

use heapless::String;

use crate::broker::{Broker, Incoming, ScreeningResult, Step};
use crate::delivery::IdentifiedCall;
use crate::model::{
    Call, CallId, Cause, Code, Envelope, ExchangeId, MachineId, MachineRole, MessageId,
    MessageState, Party, Refusal, Span, State, Status, require,
};
use crate::protocol::peer::{
    DeliveryStatus, MessageRef, PeerEvent, PeerMessage, Purpose, SessionSummary, UnreadReason,
};
use crate::protocol::wire::{Caller, Request};

/// The text of an id, as a caller would write it.
type IdText = String<12>;

fn id_text(id: impl Display) -> IdText {
    let mut text = IdText::new();
    // Every id has exactly this length, so the write cannot fail.
    let _ = write!(text, "{id}");
    text
}

impl DeliveryStatus {
    /// The status to report for a message's state. `Refused` has none here, because a refusal is
    /// reported once, with its cause.
    fn of(envelope: &Envelope) -> Option<Self> {
        Some(match envelope.state {
            MessageState::Held => Self::Held,
            MessageState::Unread => Self::Unread,
            MessageState::Read => Self::Read(envelope.watched),
            MessageState::Withdrawn => Self::Withdrawn,
            MessageState::Withheld => Self::Refused(Code::Withheld),
            MessageState::Denied => Self::Denied,
            MessageState::Expired => Self::Expired,
            _ => return None,
        })
    }

    pub(crate) fn refused(refusal: Refusal) -> Self {
        match refusal {
            Refusal::RateLimited(wait) => Self::RateLimited(wait),
            _ => Self::Refused(refusal.code()),
        }
    }

    pub(crate) fn overdue(cause: Cause<'_>) -> Self {
        Self::StillUnread(UnreadReason::of(cause))
    }
}

impl Broker<'_> {
    /// Whether a message was written on a peer host.
    pub fn is_from_peer(&self, envelope: &Envelope) -> bool {
        envelope.from != Party::Recado && self.is_host(envelope.origin)
    }
}

impl Step<'_, '_> {
    pub(super) fn receive_from_peer(
        &mut self,
        host: MachineId,
        message: &PeerMessage<'_>,
        screened: Option<ScreeningResult>,
    ) {
        let reference =
            MessageRef { from: message.from.as_ref().map(|it| it.id), message: message.message };
        let applied =
            self.local_copy(host, reference).filter(|it| it.state != MessageState::Refused);
        let status = match applied {
            Some(_) => return self.resend_status(host, reference),
            None => match self.send_as_proxy(host, message, screened) {
                Err(refusal) => DeliveryStatus::refused(refusal),
                // The ending has taken effect, whatever happens to its text.
                Ok(()) if message.purpose.kind().ends_exchange() => DeliveryStatus::Read(false),
                Ok(()) => return,
            },
        };
        self.tell_peer(host, PeerEvent::DeliveryStatus(message.message, status));
    }

    fn send_as_proxy(
        &mut self,
        host: MachineId,
        message: &PeerMessage<'_>,
        screened: Option<ScreeningResult>,
    ) -> Result<(), Refusal> {
        let from = match &message.from {
            Some(summary) => self.sender_proxy(host, summary)?,
            None => Party::Script(host),
        };
        let about = match message.purpose {
            Purpose::Message(_) | Purpose::Request => id_text(message.to),
            Purpose::Answer(ask) => id_text(ask),
            Purpose::Ask(opening) | Purpose::Report(opening) | Purpose::Deliver(opening) => {
                id_text(self.exchange_opened_by(from, opening).ok_or(Refusal::UnknownExchange)?)
            }
            Purpose::Steer(opening) | Purpose::Close(opening, _) | Purpose::Cancel(opening) => {
                let opened = self.world.receipt(from, CallId::for_peer_message(opening));
                id_text(opened.and_then(|it| it.exchange).ok_or(Refusal::UnknownExchange)?)
            }
        };
        let id = CallId::for_peer_message(message.message);
        let call = to_call(message, &about);
        let request = Request { number: id.number, again: false, waited: Span::ZERO, call };
        let incoming = Incoming {
            machine: host,
            caller: from.session().map_or(Caller::Script, Caller::Session),
            link: id.link,
            orphaned: false,
            request: &request,
            screened,
        };
        let identified = IdentifiedCall {
            from,
            id,
            call: &request.call,
            incoming,
            hops: Some(message.hops),
            member: None,
        };
        self.send(identified).inspect_err(|&refusal| self.record_refusal(identified, refusal))
    }

    /// The proxy for a message's sender. A mirrored host can only reply, so its sender must already
    /// be known.
    fn sender_proxy(
        &mut self,
        host: MachineId,
        summary: &SessionSummary,
    ) -> Result<Party, Refusal> {
        if self.broker.role(host) == MachineRole::Near {
            let (id, now) = (self.upsert_proxy(host, summary)?, self.now);
            self.edit_session(id, |session| session.since = now);
            return Ok(id.into());
        }
        if let Some(session) = self.broker.proxy_of(host, summary.id) {
            return Ok(session.id.into());
        }
        require(self.find_proxy(host, summary.id).is_some(), Refusal::OutOfReach)?;
        self.upsert_proxy(host, &SessionSummary { state: State::Archived, ..summary.clone() })
            .map(Party::from)
    }

    /// The exchange that this host's message `opening` opened, if `worker` is its worker.
    fn exchange_opened_by(&mut self, worker: Party, opening: MessageId) -> Option<ExchangeId> {
        let envelope = self.world.message(opening).filter(|it| it.to == worker)?;
        let id = envelope.exchange?;
        // The worker has read the opening, even if a cancelled call made it unread again on the
        // peer.
        if self.broker.exchange(id).is_some_and(|exchange| exchange.phase == Status::Starting) {
            self.mark_read(worker.session()?, &[opening]);
        }
        Some(id)
    }

    /// The latest local copy of a peer's message.
    pub(super) fn local_copy(
        &mut self,
        host: MachineId,
        reference: MessageRef,
    ) -> Option<Envelope> {
        let from = match reference.from {
            Some(remote_id) => self.find_proxy(host, remote_id)?.id.into(),
            None => Party::Script(host),
        };
        self.world.receipt(from, CallId::for_peer_message(reference.message))
    }

    /// Sends a peer the current status of one of its messages.
    pub(super) fn resend_status(&mut self, host: MachineId, reference: MessageRef) {
        let copy = self.local_copy(host, reference);
        let status = match copy {
            Some(envelope) if envelope.kind.ends_exchange() => Some(DeliveryStatus::Read(false)),
            Some(Envelope { state: MessageState::Unread, told: true, .. }) => {
                Some(DeliveryStatus::StillUnread(UnreadReason::Unspecified))
            }
            None | Some(Envelope { state: MessageState::Refused, .. }) => {
                Some(DeliveryStatus::Unknown)
            }
            Some(envelope) => DeliveryStatus::of(&envelope),
        };
        // A closed question gets a second status, because its sender must still learn that it was read.
        let closed = copy.filter(|it| self.broker.is_closed_question(it));
        let withdrawn = closed.map(|_| DeliveryStatus::Withdrawn).filter(|&it| Some(it) != status);
        for status in status.into_iter().chain(withdrawn) {
            self.tell_peer(host, PeerEvent::DeliveryStatus(reference.message, status));
        }
    }

    /// Reports the new state of a peer's message to that peer.
    pub(crate) fn send_state(&mut self, envelope: &Envelope) {
        if let Some(status) = DeliveryStatus::of(envelope) {
            self.send_status(envelope, status);
        }
    }

    pub(crate) fn send_status(&mut self, envelope: &Envelope, status: DeliveryStatus) {
        if let Some(call) = self.world.call_of(envelope.id) {
            self.tell_peer(envelope.origin, PeerEvent::DeliveryStatus(call.peer_message(), status));
        }
    }
}

/// The local call that is equivalent to a peer's message. `about` is the id of its recipient,
/// exchange or question.
fn to_call<'a>(message: &PeerMessage<'a>, about: &'a str) -> Call<'a> {
    let (text, files, timeout) = (message.text, message.files.clone(), Span::ZERO);
    let exchange = Some(about);
    match message.purpose {
        Purpose::Message(notify_when_idle) => {
            Call::SendMessage { to: about, text, files, notify_when_idle, urgent: message.urgent }
        }
        Purpose::Request => Call::Request { to: about, text, files, timeout },
        Purpose::Ask(_) => Call::Ask { question: text, exchange, timeout },
        Purpose::Report(_) => Call::Report { text, exchange },
        Purpose::Deliver(_) => {
            Call::Deliver { summary: text, files, exchange, checkout: None, commit: None }
        }
        Purpose::Answer(_) => Call::Answer { ask: about, text },
        Purpose::Steer(_) => Call::Steer { exchange: about, text, files },
        Purpose::Close(_, verdict) => Call::Close { exchange: about, verdict, note: Some(text) },
        Purpose::Cancel(_) => Call::Cancel { exchange: about, reason: Some(text) },
    }
}
