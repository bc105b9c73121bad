//! Calls that wait: for mail, or for the outcome of what they sent and then for its reply.

use heapless::Vec;

use crate::broker::Step;
use crate::dispatch::Asked;
use crate::hosts::Fate;
use crate::limits::{BLOCKED_CALLS, SENDING};
use crate::table::{Chain, Keyed};
use crate::time::Alarm;
use crate::{
    Broker, CallId, Envelope, ExchangeId, Kind, Life, Mail, MessageId, Party, Progress, Refusal,
    Reply, SessionId, Span, Standing, Time,
};

/// A call that has not been answered yet.
#[derive(Clone, Copy)]
pub(crate) struct Blocked {
    pub from: Party,
    pub call: CallId,
    pub on: Awaited,
    pub began: Time,
    pub timeout: Span,
    /// Its turn has ended, so it is to be answered at once, and take nothing.
    pub orphaned: bool,
}

/// What a call waits for.
#[derive(Clone, Copy)]
pub(crate) enum Awaited {
    /// Unread messages: those of one exchange, or any.
    Mail(Option<ExchangeId>),
    /// What becomes of a message that it sent.
    Sent { message: MessageId, kind: Kind, exchange: Option<ExchangeId>, progress: Progress },
}

impl Keyed for Blocked {
    type Key = (Party, CallId);

    fn key(&self) -> Self::Key {
        (self.from, self.call)
    }
}

impl Blocked {
    fn exchange(&self) -> Option<ExchangeId> {
        let (Awaited::Mail(exchange) | Awaited::Sent { exchange, .. }) = self.on;
        exchange
    }

    fn sent(&self, id: MessageId) -> bool {
        matches!(self.on, Awaited::Sent { message, .. } if message == id)
    }

    /// Whether this is the reply to its `request` or `ask`.
    fn is_answered_by(&self, envelope: &Envelope) -> bool {
        match (self.on, envelope.kind) {
            (Awaited::Sent { kind: Kind::Request, .. }, Kind::Deliver) => {
                envelope.exchange == self.exchange()
            }
            (Awaited::Sent { message, .. }, Kind::Answer) => envelope.ask == Some(message),
            _ => false,
        }
    }

    /// Whether it takes this message along. Even a call that is bound to one exchange takes other
    /// sessions' requests and questions, so that two who ask each other never deadlock, and what is
    /// urgent.
    fn wants(&self, envelope: &Envelope) -> bool {
        self.exchange().is_none_or(|id| envelope.exchange == Some(id))
            || matches!(envelope.kind, Kind::Request | Kind::Ask)
            || envelope.urgent
    }

    /// Whether it returns for this message.
    fn is_woken_by(&self, envelope: &Envelope) -> bool {
        self.wants(envelope) && (self.exchange().is_none() || envelope.kind != Kind::Report)
    }
}

impl Broker<'_> {
    pub(crate) fn blocked(&self, party: Party) -> impl Iterator<Item = &Blocked> {
        let calls = self.desk(party).map_or(Chain::EMPTY, |desk| desk.calls);
        self.calls.iter(calls).filter(move |blocked| blocked.from == party)
    }

    /// The call that still waits to hear what became of this message.
    pub(crate) fn sender_waiting(&self, envelope: &Envelope) -> Option<Blocked> {
        self.blocked(envelope.from).find(|blocked| blocked.sent(envelope.id)).copied()
    }

    /// Adds a call, or replaces it with its new state.
    pub(crate) fn add_blocked(&mut self, blocked: Blocked) {
        self.change_calls(blocked.from, |broker, calls| {
            broker.calls.remove(calls, blocked.key());
            broker.calls.insert(calls, blocked);
        });
    }

    fn remove_blocked(&mut self, blocked: &Blocked) {
        self.change_calls(blocked.from, |broker, calls| {
            broker.calls.remove(calls, blocked.key());
        });
    }

    fn change_calls(&mut self, party: Party, change: impl FnOnce(&mut Self, &mut Chain)) {
        let Some(mut calls) = self.desk(party).map(|desk| desk.calls) else { return };
        change(self, &mut calls);
        if let Some(desk) = self.desk_mut(party) {
            desk.calls = calls;
        }
        if let Some(id) = party.session() {
            self.touch(id);
        }
    }

    fn available(&self, id: SessionId) -> impl Iterator<Item = &Envelope> {
        self.slips_of(id).filter(|slip| slip.is_available()).map(|slip| &slip.envelope)
    }

    /// Whether what a call waits for can still come.
    fn is_worth_waiting(&self, blocked: &Blocked) -> bool {
        let Some(id) = blocked.exchange() else { return true };
        self.exchange(id).is_some_and(|exchange| match blocked.on {
            Awaited::Sent { kind: Kind::Ask, message, .. } => exchange.has_question(message),
            _ => true,
        })
    }
}

impl Step<'_, '_> {
    /// Has a call wait for what becomes of its message.
    pub fn await_outcome(&mut self, asked: Asked<'_>, envelope: &Envelope) {
        let Envelope { id: message, kind, exchange, standing, to, .. } = *envelope;
        if self.broker.came_from_afar(envelope) {
            return;
        }
        let progress = match standing {
            // If it has been turned down since, its sender has a note about that.
            Standing::Held | Standing::HeldThere | Standing::Denied | Standing::Expired => {
                Progress::Held
            }
            _ if standing.is_pending() => Progress::Sending,
            _ => Progress::Relayed,
        };
        let on = Awaited::Sent { message, kind, exchange, progress: Progress::Sending };
        if self.block(asked, on).is_err() {
            // A repeat has found no room to wait. A refusal would say that nothing was sent.
            let reply = Reply::Sent { message, progress, mail: Mail::default() };
            self.reply(asked.from, asked.id, reply);
        } else if progress != Progress::Sending {
            self.progress(envelope, progress);
        } else if let (Standing::Ready | Standing::Crossing, Some(to)) = (standing, to.session()) {
            // If it waits for a link, its call is to hear so at once.
            self.broker.touch(to);
        }
    }

    /// Tells the call that sent a message how far that has come. `false` if it waits no longer.
    pub fn progress(&mut self, envelope: &Envelope, progress: Progress) -> bool {
        let Some(blocked) = self.broker.sender_waiting(envelope) else { return false };
        let Envelope { id: message, kind, exchange, .. } = *envelope;
        let blocked =
            Blocked { on: Awaited::Sent { message, kind, exchange, progress }, ..blocked };
        if progress == Progress::Relayed && matches!(kind, Kind::Request | Kind::Ask | Kind::Brief)
        {
            self.broker.add_blocked(blocked);
        } else {
            self.answer(&blocked, Mail::default());
        }
        true
    }

    /// Refuses the call that sent a message. `false` if it waits no longer.
    pub fn refuse_sender(&mut self, envelope: &Envelope, refusal: Refusal) -> bool {
        if self.broker.came_from_afar(envelope) {
            // Any other standing has told its own tale.
            if envelope.standing == Standing::Refused {
                self.tell_fate(envelope, Fate::refused(refusal));
            }
            return true;
        }
        let Some(blocked) = self.broker.sender_waiting(envelope) else { return false };
        self.broker.remove_blocked(&blocked);
        self.reply(blocked.from, blocked.call, Reply::Refused(refusal));
        true
    }

    /// Answers those of a session's calls that have what they waited for, or have waited enough.
    /// Scripts and the operator get no notes, so their calls wait for as long as sending takes.
    pub fn serve_blocked(&mut self, id: SessionId, alarm: &mut Alarm) {
        if self.broker.blocked(id.into()).next().is_none() {
            return;
        }
        let mut calls: Vec<Blocked, BLOCKED_CALLS> =
            self.broker.blocked(id.into()).copied().collect();
        // A reply goes to the call that asked for it, before a wider one can take it.
        calls.sort_unstable_by_key(|blocked| {
            let answered =
                self.broker.available(id).any(|envelope| blocked.is_answered_by(envelope));
            (!answered, blocked.exchange().is_none(), blocked.began, blocked.call)
        });
        for blocked in &calls {
            match blocked.on {
                Awaited::Sent { progress: Progress::Sending, .. } => {
                    if blocked.orphaned || alarm.rings(blocked.began + SENDING) {
                        self.answer(blocked, Mail::default());
                    }
                }
                Awaited::Sent { kind: Kind::Brief, .. } => self.serve_delegate(blocked, alarm),
                _ => self.serve_mail(id, blocked, alarm),
            }
        }
    }

    /// `delegate` returns once its delegate runs, so that it can say where.
    fn serve_delegate(&mut self, blocked: &Blocked, alarm: &mut Alarm) {
        let Awaited::Sent { message, kind, exchange, .. } = blocked.on else { return };
        let open = exchange.and_then(|id| self.broker.exchange(id));
        let worker = open.and_then(|exchange| self.broker.session(exchange.worker));
        if worker.is_none_or(|worker| worker.life != Life::Starting) {
            self.answer(blocked, Mail::default());
        } else if blocked.orphaned || alarm.rings(blocked.began + SENDING) {
            if let Some(id) = exchange {
                self.edit_exchange(id, |it| it.announce = true);
            }
            let on = Awaited::Sent { message, kind, exchange, progress: Progress::Sending };
            self.answer(&Blocked { on, ..*blocked }, Mail::default());
        }
    }

    fn serve_mail(&mut self, id: SessionId, blocked: &Blocked, alarm: &mut Alarm) {
        if !blocked.orphaned
            && self.broker.available(id).any(|envelope| blocked.is_woken_by(envelope))
        {
            let mut mail = self.broker.lend(id, blocked.call, self.now, |it| blocked.wants(it));
            let lent = self.broker.mailbox(id).filter(|it| mail.messages.contains(&it.id));
            mail.reply = lent.filter(|it| blocked.is_answered_by(it)).map(|it| it.id).next();
            self.answer(blocked, mail);
        } else if blocked.orphaned
            || !self.broker.is_worth_waiting(blocked)
            || alarm.rings(blocked.began + blocked.timeout)
        {
            self.answer(blocked, Mail::default());
        }
    }

    fn answer(&mut self, blocked: &Blocked, mail: Mail) {
        self.broker.remove_blocked(blocked);
        let reply = match blocked.on {
            Awaited::Mail(exchange) => Reply::Inbox(exchange, mail),
            Awaited::Sent { message, progress, .. } => Reply::Sent { message, progress, mail },
        };
        self.reply(blocked.from, blocked.call, reply);
    }

    /// Answers a session's calls, empty: its agent is no longer listening for them.
    pub fn release_blocked(&mut self, id: SessionId) {
        let calls = self.broker.desk(id.into()).map_or(Chain::EMPTY, |desk| desk.calls);
        self.broker.calls.for_each_mut(calls, |blocked| blocked.orphaned = true);
        self.serve_blocked(id, &mut Alarm::new(self.now));
    }

    /// Forgets calls without an answer. What they were lent is unread as before.
    pub fn drop_calls(&mut self, party: Party, gone: impl Fn(CallId) -> bool) {
        while let Some(&blocked) = { self.broker.blocked(party).find(|blocked| gone(blocked.call)) }
        {
            self.broker.remove_blocked(&blocked);
        }
        if let Some(id) = party.session() {
            self.broker.end_loans(id, |call, _| gone(call));
            self.broker.touch(id);
        }
    }
}
