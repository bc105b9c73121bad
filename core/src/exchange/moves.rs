//! Which message an exchange takes in which status, and what that changes.

use crate::broker::Step;
use crate::limits::{DEPTH, OPEN_EXCHANGES};
use crate::mailbox::Slip;
use crate::refusal::require;
use crate::{
    Broker, Envelope, Exchange, ExchangeId, Kind, Limit, MachineId, Note, Party, Question, Refusal,
    SessionId, Stall, Standing, Status, Time,
};

impl Exchange {
    /// Begins a new phase, in which nothing of the last one counts.
    fn enter(&mut self, phase: Status, now: Time) {
        (self.phase, self.since) = (phase, now);
        (self.reply_read, self.stall, self.halt, self.withheld) = (None, Stall::None, None, false);
    }
}

impl Broker<'_> {
    /// Whether this message has its room reserved, and passes the brakes. That room is for one: not
    /// for a second delivery or answer while the first is on its way.
    pub(crate) fn has_room_for(&self, exchange: &Exchange, envelope: &Envelope) -> bool {
        let purpose = |it: &Envelope| (it.exchange, it.kind, it.ask);
        let rival = |it: &Envelope| it.standing.is_pending() && purpose(it) == purpose(envelope);
        let free = || !envelope.to.session().is_some_and(|to| self.mailbox(to).any(rival));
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
        self.check_exchange_room(machine)
    }

    pub(crate) fn check_new_delegate(&self, asker: SessionId) -> Result<(), Refusal> {
        require(self.session(asker).is_some_and(|asker| asker.depth < DEPTH), Limit::Depth)?;
        let most = self.config.brakes.max_delegates;
        let alive = |it: &&Exchange| {
            !it.request && self.session(it.worker).is_some_and(|it| !it.life.is_over())
        };
        require(
            most == 0 || self.exchanges().filter(alive).count() < most as usize,
            Limit::Delegates(most),
        )
    }

    /// Checks that an asker may have a new exchange open, or this one again.
    fn check_open_exchanges(
        &self,
        asker: SessionId,
        again: Option<ExchangeId>,
    ) -> Result<(), Refusal> {
        let open =
            self.asked_by(asker).filter(|it| self.answered(it).is_none() && Some(it.id) != again);
        require(open.count() < OPEN_EXCHANGES, Limit::OpenExchanges)
    }

    /// Checks that an exchange takes this message now.
    pub(crate) fn check_move(
        &self,
        exchange: &Exchange,
        envelope: &Envelope,
    ) -> Result<(), Refusal> {
        let allowed = match envelope.kind {
            _ if exchange.phase.is_final() => false,
            Kind::Ask | Kind::Report | Kind::Deliver => exchange.phase >= Status::Working,
            Kind::Steer => !exchange.phase.is_unseen(),
            // The asker's host has a delivery, perhaps one that its operator let through late.
            Kind::Close if self.came_from_afar(envelope) => true,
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
                // Where the two cross between hosts, the steer counts as first at both ends.
                let unread = |standing| matches!(standing, Standing::Unread | Standing::Crossing);
                require(!self.steers(exchange).any(unread), Refusal::SteerUnread)
            }
            _ => Ok(()),
        }
    }
}

impl Step<'_, '_> {
    /// A message has become visible.
    pub fn exchange_relayed(&mut self, envelope: &Envelope) {
        let Some(exchange) = envelope.exchange.and_then(|id| self.broker.exchange(id)) else {
            return;
        };
        let (&Exchange { id, asker, worker, .. }, now) = (exchange, self.now);
        self.edit_exchange(id, |exchange| match envelope.kind {
            Kind::Request | Kind::Brief => exchange.enter(Status::Starting, now),
            // `check_move` has seen to the room.
            Kind::Ask => _ = exchange.questions.push(Question { id: envelope.id, asked: now }),
            Kind::Answer => {
                exchange.questions.retain(|question| Some(question.id) != envelope.ask);
                exchange.since = now;
            }
            Kind::Deliver => {
                exchange.questions.clear();
                exchange.enter(Status::Delivered, now);
            }
            // Open questions make no difference, since two hosts may see them in another order.
            Kind::Steer if exchange.phase == Status::Delivered => {
                exchange.enter(Status::Working, now)
            }
            _ => {}
        });
        match (envelope.kind, envelope.ask) {
            (Kind::Brief, _) => self.launch(worker),
            (Kind::Deliver, _) => self.withdraw_questions(asker, |ask| ask.exchange == Some(id)),
            (Kind::Answer, Some(ask)) if envelope.from == Party::Operator => {
                self.withdraw_questions(asker, |other| other.id == ask);
                self.say(asker.into(), Some(id), Note::Answered { ask, answer: envelope.id });
                if let Some(host) = self.broker.host_of(asker.into()) {
                    self.recount_question(host, ask);
                }
            }
            _ => {}
        }
    }

    /// Takes back unread questions that can no longer be answered.
    pub fn withdraw_questions(&mut self, asker: SessionId, closed: impl Fn(&Envelope) -> bool) {
        let fits = |Slip { envelope, .. }: &Slip| {
            envelope.kind == Kind::Ask && envelope.standing == Standing::Unread && closed(envelope)
        };
        self.each_slip(asker, fits, Self::withdraw);
    }

    /// A message has been read.
    pub fn exchange_read(&mut self, envelope: &Envelope) {
        let (Some(id), now) = (envelope.exchange, self.now) else { return };
        if let (Kind::Steer, Some(exchange)) = (envelope.kind, self.broker.exchange(id)) {
            // It may have kept a request from lapsing.
            self.broker.touch(exchange.asker);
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

    /// A message has been held.
    pub fn exchange_held(&mut self, envelope: &Envelope) {
        if let (Some(id), true) = (envelope.exchange, envelope.kind.opens_exchange()) {
            let now = self.now;
            self.edit_exchange(id, |exchange| exchange.enter(Status::Held, now));
        }
    }

    /// A message will never be relayed. If its call was `refused` for that, it opened nothing.
    pub fn exchange_turned_down(&mut self, envelope: &Envelope, refused: bool) {
        let Some(id) = envelope.exchange else { return };
        match envelope.kind {
            Kind::Request | Kind::Brief if refused => self.forget_exchange(id),
            Kind::Request | Kind::Brief => self.finish(id, Status::Failed),
            Kind::Deliver if envelope.standing == Standing::Withheld => {
                self.edit_exchange(id, |exchange| exchange.withheld = true);
            }
            _ => {}
        }
    }

    /// A delegate has begun to run.
    pub fn announce_delegate(&mut self, worker: SessionId) {
        let Some(exchange) = self.broker.worked_by(worker).find(|exchange| !exchange.request)
        else {
            return;
        };
        let Exchange { id, asker, announce, .. } = *exchange;
        if announce {
            self.edit_exchange(id, |exchange| exchange.announce = false);
            self.say(asker.into(), Some(id), Note::Started(worker));
        }
    }
}
