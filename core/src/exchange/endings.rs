//! Final states, and all that follows from one.

use crate::broker::Step;
use crate::dispatch::Asked;
use crate::mailbox::Slip;
use crate::{
    Body, Broker, Call, Cause, Code, Decision, Effect, Envelope, Exchange, ExchangeId, Holds, Kind,
    MessageId, Note, Party, Reason, Refusal, Reply, SessionId, Standing, Status, Verdict,
};

impl Broker<'_> {
    /// Visits each exchange that archiving a session would end: what it asked for, what it owes,
    /// and the same for its delegates. A request between two of those is visited twice.
    pub fn ended_by_archiving(&self, session: SessionId, visit: &mut impl FnMut(ExchangeId)) {
        for exchange in self.asked_by(session) {
            visit(exchange.id);
            if !exchange.request {
                self.ended_by_archiving(exchange.worker, visit);
            }
        }
        self.worked_by(session).filter(|it| it.phase.owes_delivery()).for_each(|it| visit(it.id));
    }

    /// An exchange that waits for a worker. Unless that is gone `for_good`, one is spared if the
    /// worker could not know of it yet, or if its delivery is on the way: a message can resume it.
    fn first_owed(&self, worker: SessionId, for_good: bool) -> Option<ExchangeId> {
        let spared = |exchange: &Exchange| {
            let mut own =
                self.mailbox(exchange.asker).filter(|it| it.exchange == Some(exchange.id));
            exchange.phase.is_unseen()
                || own.any(|it| it.kind == Kind::Deliver && it.standing.is_pending())
        };
        let mut owed = self.worked_by(worker).filter(|exchange| exchange.phase.owes_delivery());
        owed.find(|exchange| for_good || !spared(exchange)).map(|exchange| exchange.id)
    }
}

impl Step<'_, '_> {
    /// Applies a `close` or `cancel`, at once. A text that cannot go along at once is set aside.
    pub fn conclude(
        &mut self,
        asked: Asked<'_>,
        mut envelope: Envelope,
        exchange: &Exchange,
    ) -> Result<(), Refusal> {
        let verdict = asked.incoming.screened;
        self.broker.take_verdict(&mut envelope, verdict.unwrap_or_default());
        envelope.hold = self.reason_to_hold(&envelope);
        let withheld = verdict.is_none_or(|verdict| self.broker.withholds(&envelope, verdict));
        let separate = !asked.call.text().1.is_empty() && (withheld || envelope.hold.is_some());

        let id = MessageId(self.broker.new_id());
        let (main, body) = match separate {
            true => (
                Envelope { id, flagged: false, findings: Holds::NONE, hold: None, ..envelope },
                Body::Bare(asked.id, asked.call),
            ),
            false => (Envelope { id, hold: None, ..envelope }, Body::Call(asked.id, asked.call)),
        };
        self.tell_worker(exchange, main, body);
        let set_aside = separate.then(|| self.set_aside(asked, envelope, exchange, withheld));
        if asked.from == Party::Operator {
            self.say(exchange.asker.into(), Some(exchange.id), Note::Cancelled(Cause::Operator));
        }
        let status = match asked.call {
            Call::Close { verdict: Verdict::Accepted, .. } => Status::Accepted,
            Call::Close { verdict: Verdict::Rejected, .. } => Status::Rejected,
            _ => Status::Cancelled,
        };
        self.finish(exchange.id, status);
        self.reply(asked.from, asked.id, Reply::Concluded { exchange: exchange.id, set_aside });
        Ok(())
    }

    /// Keeps back the text of a `close` or `cancel`, as a message of its own.
    fn set_aside(
        &mut self,
        asked: Asked<'_>,
        envelope: Envelope,
        exchange: &Exchange,
        withheld: bool,
    ) -> MessageId {
        let mut envelope = Envelope { id: MessageId(self.broker.new_id()), ..envelope };
        envelope.size = self.world.keep(&envelope, Body::Call(asked.id, asked.call));
        let has_room =
            self.broker.check_message_room(&Envelope { reserved: false, ..envelope }).is_ok();
        if asked.incoming.screened.is_none() {
            let envelope = self.shift(envelope, Standing::Refused);
            let cause = Cause::Refused(Refusal::Failed(envelope.id, Code::Unavailable));
            self.record(&envelope, Decision::Refused, Some(Reason::Cause(cause)));
        } else if withheld {
            let envelope = self.shift(envelope, Standing::Withheld);
            let cause = Cause::Refused(Refusal::Withheld(envelope.id));
            self.record(&envelope, Decision::Withheld, Some(Reason::Cause(cause)));
        } else if has_room && self.has_seen(exchange) && self.broker.file(envelope) {
            self.shelve(envelope);
        } else {
            self.withdraw(envelope);
        }
        envelope.id
    }

    /// Whether the worker may have read the opening.
    fn has_seen(&self, exchange: &Exchange) -> bool {
        let crosses = self.broker.host_of(exchange.worker.into()).is_some();
        let left = |it: Standing| crosses && (it.is_abroad() || it == Standing::Unread);
        let out = |slip: &Slip| {
            slip.envelope.id == exchange.opening
                && (slip.lent.is_some() || left(slip.envelope.standing))
        };
        exchange.phase > Status::Starting || self.broker.slips_of(exchange.worker).any(out)
    }

    /// Posts the message that ends an exchange. A worker that never saw it begin is not troubled.
    fn tell_worker(&mut self, exchange: &Exchange, mut envelope: Envelope, body: Body<'_>) {
        if self.has_seen(exchange) {
            return self.post(envelope, body);
        }
        envelope.size = self.world.keep(&envelope, body);
        self.shift(envelope, Standing::Withdrawn);
        self.record(&envelope, Decision::Relayed, Some(Reason::Unseen));
    }

    /// Cancels an exchange for a reason of the host's, and tells both ends.
    pub fn call_off(&mut self, id: ExchangeId, cause: Cause<'_>) {
        let Some(exchange) = self.broker.exchange(id).cloned() else { return };
        let cancel = self.own_envelope(Kind::Cancel, exchange.worker.into(), Some(id));
        self.tell_worker(&exchange, cancel, Body::Note(Note::Cancelled(cause)));
        if cause != Cause::Archived {
            self.say(exchange.asker.into(), Some(id), Note::Cancelled(cause));
        }
        self.finish(id, Status::Cancelled);
    }

    /// Fails an exchange, and tells its asker.
    pub fn fail(&mut self, id: ExchangeId, cause: Cause<'_>) {
        let Some(&Exchange { asker, worker, .. }) = self.broker.exchange(id) else { return };
        self.say(asker.into(), Some(id), Note::Failed(worker, cause));
        self.finish(id, Status::Failed);
    }

    /// Fails the exchanges in which a session that has gone owes a delivery.
    pub fn fail_owed(&mut self, worker: SessionId, cause: Cause<'_>) {
        while let Some(id) = self.broker.first_owed(worker, cause == Cause::Archived) {
            self.fail(id, cause);
        }
    }

    /// Ends what a session that is being archived asked for, and what it owes.
    pub fn end_exchanges_of(&mut self, session: SessionId) {
        while let Some(id) = { self.broker.asked_by(session).next().map(|exchange| exchange.id) } {
            self.call_off(id, Cause::Archived);
        }
        self.fail_owed(session, Cause::Archived);
    }

    /// Puts an exchange into a final state. Archiving its delegate ends what that had delegated,
    /// so this recurses as deep as delegations nest.
    pub fn finish(&mut self, id: ExchangeId, phase: Status) {
        let Some(mut exchange) = self.broker.remove_exchange(id) else { return };
        let Exchange { asker, worker, request, .. } = exchange;
        (exchange.phase, exchange.since) = (phase, self.now);
        exchange.questions.clear();
        self.store_exchange(exchange);

        let moot = |Slip { envelope, .. }: &Slip| {
            let unread =
                envelope.standing == Standing::Unread && envelope.kind.needs_open_exchange();
            let pending = envelope.standing.is_pending() && !envelope.kind.ends_exchange();
            envelope.exchange == Some(id) && (unread || pending)
        };
        self.each_slip(asker, moot, Self::withdraw);
        self.each_slip(worker, moot, Self::withdraw);
        if !request {
            self.count_ending(asker, phase);
            // Its asker knows that it is over, and needs no word on each thing that it left unread.
            self.each_slip(worker, |slip| slip.envelope.exchange == Some(id), Self::withdraw);
            self.archive(worker);
        }
    }

    /// Undoes an exchange, with its delegate, of which nobody has heard.
    pub(super) fn forget_exchange(&mut self, id: ExchangeId) {
        let Some(exchange) = self.broker.remove_exchange(id) else { return };
        self.emit(Effect::ForgetExchange(id));
        if !exchange.request {
            self.unseat(exchange.worker);
            self.emit(Effect::ForgetSession(exchange.worker));
        }
    }
}
