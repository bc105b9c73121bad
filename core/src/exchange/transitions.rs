//! Which messages an exchange accepts in each status, and how they change it.

use crate::broker::tables::MailboxEntry;
use crate::broker::{Broker, Step};
use crate::model::limits::DEPTH;
use crate::model::{
    Envelope, Exchange, ExchangeId, Kind, Limit, MachineId, MessageState, Note, Party, Question,
    Refusal, SessionId, Stall, Status, Time, require,
};

impl Exchange {
    /// Makes the transition for a message that has become readable.
    fn apply(&mut self, envelope: &Envelope, now: Time) {
        match envelope.kind {
            Kind::Request | Kind::Brief => self.enter(Status::Starting, now),
            // `check_transition` has checked that the list is not full.
            Kind::Ask => _ = self.questions.push(Question { id: envelope.id, asked: now }),
            Kind::Answer => {
                self.questions.retain(|question| Some(question.id) != envelope.ask);
                self.since = now;
            }
            Kind::Deliver => {
                self.questions.clear();
                self.enter(Status::Delivered, now);
            }
            // Open questions are ignored here, since two hosts may see them in a different order.
            Kind::Steer if self.phase == Status::Delivered => self.enter(Status::Working, now),
            _ => {}
        }
    }

    /// Enters a phase, and clears the state of the previous one.
    pub(crate) fn enter(&mut self, phase: Status, now: Time) {
        (self.phase, self.since) = (phase, now);
        (self.reply_read, self.stall, self.halt, self.withheld) = (None, Stall::None, None, false);
    }
}

impl Broker<'_> {
    /// Whether this message can use the capacity that its exchange reserved, and so skips the
    /// brakes. The reservation covers one message, not a second delivery or answer while the first
    /// is pending.
    pub(crate) fn has_reserved_capacity(&self, exchange: &Exchange, envelope: &Envelope) -> bool {
        let purpose = |it: &Envelope| (it.exchange, it.kind, it.ask);
        let is_duplicate =
            |it: &Envelope| it.state.is_pending() && purpose(it) == purpose(envelope);
        let free = || !envelope.to.session().is_some_and(|to| self.mailbox(to).any(is_duplicate));
        match envelope.kind {
            Kind::Answer => free(),
            Kind::Deliver => exchange.phase == Status::Working && free(),
            kind => kind.ends_exchange(),
        }
    }

    pub(crate) fn check_new_exchange(
        &self,
        asker: SessionId,
        machine: MachineId,
    ) -> Result<(), Refusal> {
        self.check_open_exchanges(asker, None)?;
        self.check_exchange_capacity(machine)
    }

    /// Checks that a finished delegation may be open again.
    pub(crate) fn check_reopening(&self, exchange: &Exchange) -> Result<(), Refusal> {
        let ends = [exchange.asker, exchange.worker].map(|id| self.machine_of(id.into()));
        let [Some(origin), Some(machine)] = ends else { return Err(Refusal::UnknownSession) };
        require(self.reaches(exchange.asker.into(), machine), Refusal::OutOfReach)?;
        self.check_new_exchange(exchange.asker, origin)?;
        let (from, to) = (exchange.asker.into(), exchange.worker.into());
        let brief = Envelope::new(exchange.opening, Kind::Brief, from, to, exchange.since);
        self.check_message_capacity(&Envelope { origin, ..brief })
    }

    /// A delegate that `is_deferred` needs its place among the running ones only when it starts.
    pub(crate) fn check_new_delegate(
        &self,
        asker: SessionId,
        is_deferred: bool,
    ) -> Result<(), Refusal> {
        require(self.session(asker).is_some_and(|asker| asker.depth < DEPTH), Limit::Depth)?;
        if is_deferred { Ok(()) } else { self.check_running_delegates() }
    }

    pub(crate) fn check_running_delegates(&self) -> Result<(), Refusal> {
        let limit = self.config().brakes.max_delegates;
        let alive = |it: &&Exchange| {
            !it.request
                && !it.is_deferred()
                && self.session(it.worker).is_some_and(|it| !it.life.is_over())
        };
        require(
            limit == 0 || self.exchanges().filter(alive).count() < limit as usize,
            Limit::Delegates(limit),
        )
    }

    /// Checks that an asker is within its limit of open exchanges, not counting one that it reopens
    /// `again`.
    fn check_open_exchanges(
        &self,
        asker: SessionId,
        again: Option<ExchangeId>,
    ) -> Result<(), Refusal> {
        let open = self
            .asked_by(asker)
            .filter(|it| self.reply_read_at(it).is_none() && Some(it.id) != again);
        let limit = self.config().brakes.open_exchanges();
        require(open.count() < limit as usize, Limit::OpenExchanges(limit))
    }

    /// Checks that an exchange accepts this message in its current status.
    pub(crate) fn check_transition(
        &self,
        exchange: &Exchange,
        envelope: &Envelope,
    ) -> Result<(), Refusal> {
        let allowed = match envelope.kind {
            _ if exchange.phase.is_final() => false,
            Kind::Ask | Kind::Report | Kind::Deliver => exchange.phase >= Status::Working,
            Kind::Steer => !exchange.phase.is_unseen(),
            // The asker's host has a delivery, perhaps one that its operator approved late.
            Kind::Close if self.is_from_peer(envelope) => true,
            Kind::Close => exchange.status() == Status::Delivered,
            _ => true,
        };
        require(allowed, Refusal::WrongState(exchange.id, exchange.status()))?;
        match envelope.kind {
            Kind::Ask => require(!exchange.questions.is_full(), Limit::Questions),
            Kind::Answer => require(
                envelope.ask.is_some_and(|ask| exchange.has_question(ask)),
                Refusal::QuestionClosed,
            ),
            Kind::Steer if exchange.request && exchange.status() == Status::Delivered => {
                self.check_open_exchanges(exchange.asker, Some(exchange.id))
            }
            Kind::Deliver => {
                // If a steer and a delivery pass each other between hosts, both ends count the
                // steer as first.
                let unread =
                    |state| matches!(state, MessageState::Unread | MessageState::Forwarding);
                require(!self.steers(exchange).any(unread), Refusal::SteerUnread)
            }
            _ => Ok(()),
        }
    }
}

impl Step<'_, '_> {
    /// Updates an exchange for a message that has become readable.
    pub fn update_exchange_on_relay(&mut self, envelope: &Envelope) {
        let Some(exchange) = envelope.exchange.and_then(|id| self.broker.exchange(id)) else {
            return;
        };
        let (&Exchange { id, asker, worker, .. }, now) = (exchange, self.now);
        self.edit_exchange(id, |exchange| exchange.apply(envelope, now));
        match (envelope.kind, envelope.ask) {
            (Kind::Brief, _) => self.launch(worker),
            (Kind::Deliver, _) => self.withdraw_questions(asker, |ask| ask.exchange == Some(id)),
            (Kind::Steer, _) if envelope.from == Party::Operator => {
                self.try_post_note(asker, Some(id), Note::Steered(envelope), true);
            }
            (Kind::Answer, Some(ask)) if envelope.from == Party::Operator => {
                self.withdraw_questions(asker, |other| other.id == ask);
                self.send_note(asker.into(), Some(id), Note::Answered { ask, answer: envelope.id });
                if let Some(host) = self.broker.host_of(asker.into()) {
                    self.resend_answered(host, ask);
                }
            }
            _ => {}
        }
    }

    /// Withdraws unread questions that can no longer be answered.
    pub fn withdraw_questions(&mut self, asker: SessionId, closed: impl Fn(&Envelope) -> bool) {
        let fits = |MailboxEntry { envelope, .. }: &MailboxEntry| {
            envelope.kind == Kind::Ask && envelope.state == MessageState::Unread && closed(envelope)
        };
        self.for_each_message(asker, fits, Self::withdraw);
    }

    /// Updates an exchange for a message that has been read.
    pub fn update_exchange_on_read(&mut self, envelope: &Envelope) {
        let (Some(id), now) = (envelope.exchange, self.now) else { return };
        if let (Kind::Steer, Some(exchange)) = (envelope.kind, self.broker.exchange(id)) {
            // An unread steer may have kept the request from lapsing.
            self.broker.mark_dirty(exchange.asker);
        }
        let newer = |it: &Envelope| it.kind == Kind::Deliver && it.exchange == Some(id);
        let latest = envelope.kind == Kind::Deliver
            && !envelope.to.session().is_some_and(|to| self.broker.unread(to).any(newer));
        self.edit_exchange(id, |exchange| match exchange.phase {
            Status::Starting if envelope.id == exchange.opening => {
                exchange.enter(Status::Working, now)
            }
            Status::Delivered if latest => exchange.reply_read = Some(now),
            _ => {}
        });
    }

    /// Updates an exchange for a message that has been held.
    pub fn update_exchange_on_hold(&mut self, envelope: &Envelope) {
        if let (Some(id), true) = (envelope.exchange, envelope.kind.opens_exchange()) {
            let now = self.now;
            self.edit_exchange(id, |exchange| exchange.enter(Status::Held, now));
        }
    }

    /// Updates an exchange for a message that will never be relayed. If the sender's call was
    /// `refused`, the sender never learned the exchange's id, so the exchange is deleted.
    pub fn update_exchange_on_rejection(&mut self, envelope: &Envelope, refused: bool) {
        let Some(id) = envelope.exchange else { return };
        match envelope.kind {
            Kind::Request | Kind::Brief if refused => self.forget_exchange(id),
            Kind::Request | Kind::Brief => self.finish_exchange(id, Status::Failed),
            Kind::Deliver if envelope.state == MessageState::Withheld => {
                self.edit_exchange(id, |exchange| exchange.withheld = true);
            }
            _ => {}
        }
    }

    /// Tells an asker that its delegate has started, if its `delegate` call returned before that.
    pub fn announce_delegate(&mut self, worker: SessionId) {
        let Some(exchange) = self.broker.worked_by(worker).find(|exchange| !exchange.request)
        else {
            return;
        };
        let Exchange { id, asker, announce, .. } = *exchange;
        if announce {
            self.edit_exchange(id, |exchange| exchange.announce = false);
            self.send_note(asker.into(), Some(id), Note::Started(worker));
        }
    }
}
