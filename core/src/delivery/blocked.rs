//! Answering blocked calls, which wait for mail, or for the result of a send and then its reply.

use heapless::Vec;

use crate::broker::tables::{Awaited, BlockedCall};
use crate::broker::{Broker, Effect, Mail, Progress, Reply, Step};
use crate::delivery::IdentifiedCall;
use crate::model::limits::{BLOCKED_CALLS, SEND_TIMEOUT};
use crate::model::{
    CallId, Envelope, ExchangeId, Kind, Landing, Life, Member, MessageId, MessageState, Party,
    Refusal, SessionId, Timer,
};
use crate::protocol::peer::DeliveryStatus;

impl Progress {
    /// How far a message in this state has come.
    pub fn of(state: MessageState) -> Self {
        match state {
            // If the message has since been denied or has expired, its sender has a note about that.
            MessageState::Held
            | MessageState::HeldOnPeer
            | MessageState::Denied
            | MessageState::Expired => Self::Held,
            _ if state.is_pending() => Self::Sending,
            _ => Self::Relayed,
        }
    }
}

impl BlockedCall {
    fn exchange(&self) -> Option<ExchangeId> {
        match self.on {
            Awaited::Mail(exchange) | Awaited::Sent { exchange, .. } => exchange,
            Awaited::Group { .. } => None,
        }
    }

    fn sent(&self, id: MessageId) -> bool {
        matches!(self.on, Awaited::Sent { message, .. } if message == id)
    }

    /// Whether `envelope` is the reply to this `request` or `ask`.
    fn is_answered_by(&self, envelope: &Envelope) -> bool {
        match (self.on, envelope.kind) {
            (Awaited::Sent { kind: Kind::Request, .. }, Kind::Deliver) => {
                envelope.exchange == self.exchange()
            }
            (Awaited::Sent { message, .. }, Kind::Answer) => envelope.ask == Some(message),
            _ => false,
        }
    }

    /// Whether the call's result may include this message. Even a call that is bound to one
    /// exchange takes urgent messages, and other sessions' requests and questions, so that two
    /// sessions that ask each other never deadlock.
    fn wants(&self, envelope: &Envelope) -> bool {
        self.exchange().is_none_or(|id| envelope.exchange == Some(id))
            || matches!(envelope.kind, Kind::Request | Kind::Ask)
            || envelope.urgent
    }

    /// Whether this message makes the call return.
    fn is_woken_by(&self, envelope: &Envelope) -> bool {
        let is_background = envelope.quiet || envelope.kind == Kind::Report;
        self.wants(envelope) && (self.exchange().is_none() || !is_background)
    }
}

impl Broker<'_> {
    /// The blocked call that sent this message, if it is still waiting.
    pub(crate) fn sender_waiting(&self, envelope: &Envelope) -> Option<BlockedCall> {
        self.blocked(envelope.from).find(|blocked| blocked.sent(envelope.id)).copied()
    }

    fn available(&self, id: SessionId) -> impl Iterator<Item = &Envelope> {
        self.mailbox_entries(id).filter(|entry| entry.is_available()).map(|entry| &entry.envelope)
    }

    /// Whether what a call waits for can still arrive.
    fn is_worth_waiting(&self, blocked: &BlockedCall) -> bool {
        let Some(id) = blocked.exchange() else { return true };
        let is_landing = |it: &Landing| it.work.exchange == Some(id);
        let outcome_is_due =
            matches!(blocked.on, Awaited::Mail(_)) && self.landings().any(is_landing);
        outcome_is_due
            || self.exchange(id).is_some_and(|exchange| match blocked.on {
                Awaited::Sent { kind: Kind::Ask, message, .. } => exchange.has_question(message),
                _ => true,
            })
    }
}

impl Step<'_, '_> {
    /// Blocks a call until the result of sending its message is known.
    pub fn await_send_result(&mut self, identified: IdentifiedCall<'_>, envelope: &Envelope) {
        let Envelope { id: message, kind, exchange, state, to, .. } = *envelope;
        if self.broker.is_from_peer(envelope) {
            return;
        }
        if let Some(to) = identified.member {
            let (from, call) = (identified.from, identified.id);
            return self.emit(Effect::GroupResult(from, call, Member::Session(to), Ok(message)));
        }
        let progress = Progress::of(state);
        let on = Awaited::Sent { message, kind, exchange, progress: Progress::Sending };
        if self.block(identified, on).is_err() {
            // A repeated call found no slot to block in. A refusal would wrongly say that nothing
            // was sent.
            let reply = Reply::Sent { message, progress, mail: Mail::default() };
            self.reply(identified.from, identified.id, reply);
        } else if progress != Progress::Sending {
            self.report_progress(envelope, progress);
        } else if let (MessageState::Ready | MessageState::Forwarding, Some(to)) =
            (state, to.session())
        {
            // If the message is queued for a link, settling the recipient tells the call so at
            // once.
            self.broker.mark_dirty(to);
        }
    }

    /// Tells the call that sent a message how far it has come. Returns `false` if no call is
    /// waiting.
    pub fn report_progress(&mut self, envelope: &Envelope, progress: Progress) -> bool {
        let Some(blocked) = self.broker.sender_waiting(envelope) else {
            return self.report_to_group(envelope, None);
        };
        let Envelope { id: message, kind, exchange, .. } = *envelope;
        let blocked =
            BlockedCall { on: Awaited::Sent { message, kind, exchange, progress }, ..blocked };
        if progress == Progress::Relayed && matches!(kind, Kind::Request | Kind::Ask | Kind::Brief)
        {
            self.broker.add_blocked(blocked);
        } else {
            self.answer(&blocked, Mail::default());
        }
        true
    }

    /// Refuses the call that sent a message. Returns `false` if its sender still has to be told.
    pub fn refuse_sender(&mut self, envelope: &Envelope, refusal: Refusal) -> bool {
        if self.broker.is_from_peer(envelope) {
            // Other states were already reported to the peer.
            if envelope.state == MessageState::Refused {
                self.send_status(envelope, DeliveryStatus::refused(refusal));
            }
            return true;
        }
        let Some(blocked) = self.broker.sender_waiting(envelope) else {
            // A repeat of the call reports these two as held, so their sender needs a note too.
            let was_held = matches!(envelope.state, MessageState::Denied | MessageState::Expired);
            return self.report_to_group(envelope, Some(refusal)) && !was_held;
        };
        self.broker.remove_blocked(&blocked);
        self.reply(blocked.from, blocked.call, Reply::Refused(refusal));
        true
    }

    /// Answers each of a session's blocked calls that has its result, or has timed out. Scripts and
    /// the operator get no notes, so their calls have no timeout: they wait for as long as sending
    /// takes.
    pub fn serve_blocked(&mut self, id: SessionId, timer: &mut Timer) {
        if self.broker.blocked(id.into()).next().is_none() {
            return;
        }
        let mut calls: Vec<BlockedCall, BLOCKED_CALLS> =
            self.broker.blocked(id.into()).copied().collect();
        // Serve first the calls whose reply has arrived, so that a general `wait` cannot take it.
        calls.sort_unstable_by_key(|blocked| {
            let answered =
                self.broker.available(id).any(|envelope| blocked.is_answered_by(envelope));
            (!answered, blocked.exchange().is_none(), blocked.began, blocked.call)
        });
        for blocked in &calls {
            match blocked.on {
                Awaited::Sent { progress: Progress::Sending, .. } | Awaited::Group { .. } => {
                    if blocked.orphaned || timer.is_due(blocked.began + SEND_TIMEOUT) {
                        self.answer(blocked, Mail::default());
                    }
                }
                Awaited::Sent { kind: Kind::Brief, .. } => self.serve_delegate(blocked, timer),
                _ => self.serve_mail(id, blocked, timer),
            }
        }
    }

    /// `delegate` returns once the delegate is running, so that the result can say where.
    fn serve_delegate(&mut self, blocked: &BlockedCall, timer: &mut Timer) {
        let Awaited::Sent { message, kind, exchange, .. } = blocked.on else { return };
        let open = exchange.and_then(|id| self.broker.exchange(id));
        let worker = open.and_then(|exchange| self.broker.session(exchange.worker));
        if worker.is_none_or(|worker| worker.life != Life::Starting) {
            self.answer(blocked, Mail::default());
        } else if blocked.orphaned || timer.is_due(blocked.began + SEND_TIMEOUT) {
            if let Some(id) = exchange {
                self.edit_exchange(id, |it| it.announce = true);
            }
            let on = Awaited::Sent { message, kind, exchange, progress: Progress::Sending };
            self.answer(&BlockedCall { on, ..*blocked }, Mail::default());
        }
    }

    fn serve_mail(&mut self, id: SessionId, blocked: &BlockedCall, timer: &mut Timer) {
        if !blocked.orphaned
            && self.broker.available(id).any(|envelope| blocked.is_woken_by(envelope))
        {
            let mut mail = self.broker.lease(id, blocked.call, self.now, |it| blocked.wants(it));
            let leased = self.broker.mailbox(id).filter(|it| mail.messages.contains(&it.id));
            mail.reply = leased.filter(|it| blocked.is_answered_by(it)).map(|it| it.id).next();
            self.answer(blocked, mail);
        } else if blocked.orphaned
            || !self.broker.is_worth_waiting(blocked)
            || timer.is_due(blocked.began + blocked.timeout)
        {
            self.answer(blocked, Mail::default());
        }
    }

    fn answer(&mut self, blocked: &BlockedCall, mail: Mail) {
        self.broker.remove_blocked(blocked);
        let reply = match blocked.on {
            Awaited::Mail(exchange) => Reply::Inbox(exchange, mail),
            Awaited::Group { .. } => Reply::Group,
            Awaited::Sent { message, progress, .. } => Reply::Sent { message, progress, mail },
        };
        self.reply(blocked.from, blocked.call, reply);
    }

    /// Answers all of a session's blocked calls with no mail, because its agent has stopped
    /// listening.
    pub fn release_blocked(&mut self, id: SessionId) {
        self.broker.orphan_blocked(id);
        self.serve_blocked(id, &mut Timer::new(self.now));
    }

    /// Drops calls without answering them, and ends their leases.
    pub fn drop_calls(&mut self, party: Party, should_drop: impl Fn(CallId) -> bool) {
        while let Some(&blocked) =
            { self.broker.blocked(party).find(|blocked| should_drop(blocked.call)) }
        {
            self.broker.remove_blocked(&blocked);
        }
        if let Some(id) = party.session() {
            self.broker.end_leases(id, |call, _| should_drop(call));
            self.broker.mark_dirty(id);
        }
    }
}
