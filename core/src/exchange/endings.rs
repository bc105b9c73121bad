//! Ending an exchange, and everything that follows from that.

use crate::broker::tables::MailboxEntry;
use crate::broker::{Body, Broker, Effect, Reply, Step};
use crate::delivery::IdentifiedCall;
use crate::model::{
    Call, Cause, Code, Decision, Envelope, Exchange, ExchangeId, HoldSet, Kind, MessageId,
    MessageState, Note, Party, Reason, Refusal, SessionId, Status, Verdict,
};

impl Broker<'_> {
    /// Visits each exchange that archiving a session would end: those that it asked for, those in
    /// which it owes a delivery, and the same for its delegates. A request between two such
    /// sessions is visited twice.
    pub fn ended_by_archiving(&self, session: SessionId, visit: &mut impl FnMut(ExchangeId)) {
        for exchange in self.asked_by(session) {
            visit(exchange.id);
            if !exchange.request {
                self.ended_by_archiving(exchange.worker, visit);
            }
        }
        self.worked_by(session).filter(|it| it.phase.owes_delivery()).for_each(|it| visit(it.id));
    }

    /// The first exchange in which `worker` owes a delivery. Unless the worker is gone `for_good`,
    /// this skips any that it could not know of yet, or whose delivery is in transit, since a
    /// message can still resume it.
    fn first_owed(&self, worker: SessionId, for_good: bool) -> Option<ExchangeId> {
        let spared = |exchange: &Exchange| {
            let mut own =
                self.mailbox(exchange.asker).filter(|it| it.exchange == Some(exchange.id));
            exchange.phase.is_unseen()
                || own.any(|it| it.kind == Kind::Deliver && it.state.is_pending())
        };
        let mut owed = self.worked_by(worker).filter(|exchange| exchange.phase.owes_delivery());
        owed.find(|exchange| for_good || !spared(exchange)).map(|exchange| exchange.id)
    }
}

impl Step<'_, '_> {
    /// Applies a `close` or `cancel` at once. If its text is unscreened, held or withheld, the
    /// ending goes without it.
    pub fn conclude(
        &mut self,
        identified: IdentifiedCall<'_>,
        mut envelope: Envelope,
        exchange: &Exchange,
    ) -> Result<(), Refusal> {
        let screening = identified.incoming.screened;
        self.broker.apply_screening(&mut envelope, screening.unwrap_or_default());
        envelope.hold = self.reason_to_hold(&envelope);
        let withheld =
            screening.is_none_or(|screening| self.broker.withholds(&envelope, screening));
        let separate =
            !identified.call.text().1.is_empty() && (withheld || envelope.hold.is_some());

        let id = MessageId(self.broker.new_id());
        let (main, body) = match separate {
            true => (
                Envelope { id, flagged: false, findings: HoldSet::NONE, hold: None, ..envelope },
                Body::Bare(identified.id, identified.call),
            ),
            false => (
                Envelope { id, hold: None, ..envelope },
                Body::Call(identified.id, identified.call),
            ),
        };
        self.tell_worker(exchange, main, body);
        let set_aside = separate.then(|| self.set_aside(identified, envelope, exchange, withheld));
        if identified.from == Party::Operator {
            let note = match *identified.call {
                Call::Close { verdict, .. } => Note::Closed(verdict),
                _ => Note::Cancelled(Cause::Operator),
            };
            self.send_note(exchange.asker.into(), Some(exchange.id), note);
        }
        let status = match identified.call {
            Call::Close { verdict: Verdict::Accepted, .. } => Status::Accepted,
            Call::Close { verdict: Verdict::Rejected, .. } => Status::Rejected,
            _ => Status::Cancelled,
        };
        if status != Status::Accepted {
            self.withdraw_landing(exchange, identified.from);
        }
        self.finish_exchange(exchange.id, status);
        self.reply(
            identified.from,
            identified.id,
            Reply::Concluded { exchange: exchange.id, set_aside },
        );
        Ok(())
    }

    /// Stores the text of a `close` or `cancel` as a separate message, for the operator to decide
    /// on.
    fn set_aside(
        &mut self,
        identified: IdentifiedCall<'_>,
        envelope: Envelope,
        exchange: &Exchange,
        withheld: bool,
    ) -> MessageId {
        let mut envelope = Envelope { id: MessageId(self.broker.new_id()), ..envelope };
        envelope.size =
            self.world.store_body(&envelope, Body::Call(identified.id, identified.call));
        let has_capacity =
            self.broker.check_message_capacity(&Envelope { reserved: false, ..envelope }).is_ok();
        if identified.incoming.screened.is_none() {
            let envelope = self.set_state(envelope, MessageState::Refused);
            let cause = Cause::Refused(Refusal::Failed(envelope.id, Code::Unavailable));
            self.record_decision(&envelope, Decision::Refused, Some(Reason::Cause(cause)));
        } else if withheld {
            let envelope = self.set_state(envelope, MessageState::Withheld);
            let cause = Cause::Refused(Refusal::Withheld(envelope.id));
            self.record_decision(&envelope, Decision::Withheld, Some(Reason::Cause(cause)));
        } else if has_capacity && self.has_seen(exchange) && self.broker.add_message(envelope) {
            self.put_on_hold(envelope);
        } else {
            self.withdraw(envelope);
        }
        envelope.id
    }

    /// Whether the worker may have read the exchange's opening message.
    fn has_seen(&self, exchange: &Exchange) -> bool {
        let is_remote = self.broker.host_of(exchange.worker.into()).is_some();
        let was_forwarded =
            |it: MessageState| is_remote && (it.is_on_peer() || it == MessageState::Unread);
        let may_be_seen = |entry: &MailboxEntry| {
            entry.envelope.id == exchange.opening
                && (entry.is_leased() || was_forwarded(entry.envelope.state))
        };
        exchange.phase > Status::Starting
            || self.broker.mailbox_entries(exchange.worker).any(may_be_seen)
    }

    /// Sends the message that ends an exchange, unless the worker never saw the exchange begin.
    fn tell_worker(&mut self, exchange: &Exchange, mut envelope: Envelope, body: Body<'_>) {
        if self.has_seen(exchange) {
            return self.post_unchecked(envelope, body);
        }
        envelope.size = self.world.store_body(&envelope, body);
        self.set_state(envelope, MessageState::Withdrawn);
        self.record_decision(&envelope, Decision::Relayed, Some(Reason::Unseen));
    }

    /// Cancels an exchange on the host's own initiative, and tells both ends.
    pub fn cancel_exchange(&mut self, id: ExchangeId, cause: Cause<'_>) {
        let Some(exchange) = self.broker.exchange(id).cloned() else { return };
        let cancel = self.host_envelope(Kind::Cancel, exchange.worker.into(), Some(id));
        self.tell_worker(&exchange, cancel, Body::Note(Note::Cancelled(cause)));
        if cause != Cause::Archived {
            self.send_note(exchange.asker.into(), Some(id), Note::Cancelled(cause));
        }
        self.finish_exchange(id, Status::Cancelled);
    }

    /// Fails an exchange, and tells its asker.
    pub fn fail_exchange(&mut self, id: ExchangeId, cause: Cause<'_>) {
        let Some(&Exchange { asker, worker, .. }) = self.broker.exchange(id) else { return };
        self.send_note(asker.into(), Some(id), Note::Failed(worker, cause));
        self.finish_exchange(id, Status::Failed);
    }

    /// Fails the exchanges in which a session that has exited owes a delivery.
    pub fn fail_owed(&mut self, worker: SessionId, cause: Cause<'_>) {
        while let Some(id) = self.broker.first_owed(worker, cause == Cause::Archived) {
            self.fail_exchange(id, cause);
        }
    }

    /// Ends the exchanges of a session that is being archived: those that it asked for, and those
    /// in which it owes a delivery.
    pub fn end_exchanges_of(&mut self, session: SessionId) {
        while let Some(id) = { self.broker.asked_by(session).next().map(|exchange| exchange.id) } {
            self.cancel_exchange(id, Cause::Archived);
        }
        self.fail_owed(session, Cause::Archived);
    }

    /// Puts an exchange into a final status. Archiving its delegate ends that delegate's own
    /// delegations, so this recurses as deep as delegations nest.
    pub fn finish_exchange(&mut self, id: ExchangeId, phase: Status) {
        let Some(mut exchange) = self.broker.remove_exchange(id) else { return };
        let Exchange { asker, worker, request, .. } = exchange;
        (exchange.phase, exchange.since) = (phase, self.now);
        exchange.questions.clear();
        self.store_exchange(exchange);

        let is_obsolete = |MailboxEntry { envelope, .. }: &MailboxEntry| {
            let unread =
                envelope.state == MessageState::Unread && envelope.kind.needs_open_exchange();
            let pending = envelope.state.is_pending() && !envelope.kind.ends_exchange();
            envelope.exchange == Some(id) && (unread || pending)
        };
        self.for_each_message(asker, is_obsolete, Self::withdraw);
        self.for_each_message(worker, is_obsolete, Self::withdraw);
        if !request {
            self.count_ending(asker, phase);
            self.mark_deferred_dirty();
            // The asker knows that the exchange is over, and needs no note about each unread
            // message.
            self.for_each_message(
                worker,
                |entry| entry.envelope.exchange == Some(id),
                Self::withdraw,
            );
            self.archive(worker);
        }
    }

    /// Deletes an exchange and its planned delegate, whose ids nobody has been told.
    pub(super) fn forget_exchange(&mut self, id: ExchangeId) {
        let Some(exchange) = self.broker.remove_exchange(id) else { return };
        self.emit(Effect::ForgetExchange(id));
        if !exchange.request {
            self.remove_session(exchange.worker);
            self.emit(Effect::ForgetSession(exchange.worker));
            self.mark_deferred_dirty();
        }
    }
}
