//! Delegations and requests.
//!
//! | module | its part |
//! |---|---|
//! | this one | the record, and the tables that hold it |
//! | `find` | from an id, a prefix or nothing to an exchange or a question |
//! | `moves` | which message is allowed in which status, and what it changes |
//! | `endings` | final states, and all that follows from one |
//! | `timers` | replies that lapse, and workers that stall |
//! | `halts` | workers that stop short: telling their askers, and getting them going again |

mod endings;
mod find;
mod halts;
mod moves;
mod timers;

use heapless::Vec;

use crate::broker::Step;
use crate::limits::QUESTIONS;
use crate::table::{Chain, Keyed};
use crate::word::words;
use crate::{Broker, Effect, ExchangeId, Halt, Kind, MessageId, Record, SessionId, Standing, Time};

words! {
    /// The state of an exchange.
    pub enum Status {
        /// Its opening is being screened or copied. Callers see this as `starting`.
        Sending = "sending",
        /// Its opening waits for the operator.
        Held = "held",
        /// Its worker has yet to read the opening.
        Starting = "starting",
        /// Its worker owes a delivery.
        Working = "working",
        /// Its worker has a question open.
        Asking = "asking",
        /// Its asker has a delivery to judge.
        Delivered = "delivered",
        /// Its asker accepted the delivery.
        Accepted = "accepted",
        /// Its asker rejected the delivery.
        Rejected = "rejected",
        /// A request whose reply was read, and left at that.
        Lapsed = "lapsed",
        /// It was called off.
        Cancelled = "cancelled",
        /// Its worker will not deliver.
        Failed = "failed",
    }
}

impl Status {
    /// Whether nothing more can happen.
    pub fn is_final(self) -> bool {
        self > Self::Delivered
    }

    /// Whether the worker knows nothing of it.
    pub fn is_unseen(self) -> bool {
        self < Self::Starting
    }

    pub(crate) fn owes_delivery(self) -> bool {
        self < Self::Delivered
    }
}

/// How far an idle worker has been chased for its delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stall {
    /// Not at all.
    None,
    /// It was reminded, then.
    Reminded(Time),
    /// Its asker has been told.
    Reported,
}

/// A question that awaits its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Question {
    /// The message that asked it.
    pub id: MessageId,
    /// When that was relayed.
    pub asked: Time,
}

/// A delegation or a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exchange {
    /// Its id.
    pub id: ExchangeId,
    /// Whether an existing session was asked, and no new one started.
    pub request: bool,
    /// Who wants the work.
    pub asker: SessionId,
    /// Who does it.
    pub worker: SessionId,
    /// The message that opened it.
    pub opening: MessageId,
    /// Its status, were no question open. Never `Asking`.
    pub phase: Status,
    /// When that last changed, or a question was answered.
    pub since: Time,
    /// Its open questions, oldest first.
    pub questions: Vec<Question, QUESTIONS, u8>,
    /// When its asker read the current delivery.
    pub reply_read: Option<Time>,
    /// How far its worker has been chased in this round.
    pub stall: Stall,
    /// Why its worker has stopped short, as its asker was last told.
    pub halt: Option<Halt>,
    /// Whether its worker's last delivery was withheld.
    pub withheld: bool,
    /// Whether its asker awaits a note when its delegate has started.
    pub announce: bool,
}

impl Exchange {
    /// An exchange whose worker has yet to read the opening.
    pub fn new(
        id: ExchangeId,
        request: bool,
        asker: SessionId,
        worker: SessionId,
        opening: MessageId,
        now: Time,
    ) -> Self {
        Self {
            id,
            request,
            asker,
            worker,
            opening,
            phase: Status::Starting,
            since: now,
            questions: Vec::new(),
            reply_read: None,
            stall: Stall::None,
            halt: None,
            withheld: false,
            announce: false,
        }
    }

    /// Its status, as callers see it.
    pub fn status(&self) -> Status {
        match self.phase {
            Status::Sending => Status::Starting,
            _ if !self.questions.is_empty() => Status::Asking,
            phase => phase,
        }
    }

    /// Whether this session may know of it.
    pub fn is_known_to(&self, session: SessionId) -> bool {
        session == self.asker || (session == self.worker && !self.phase.is_unseen())
    }

    /// Whether its asker is told the branch and state of its worker's repository. A delegate works
    /// for its asker there, but a peer's repository is its own business.
    pub fn shows_checkout(&self) -> bool {
        !self.request
    }

    /// Whether its worker can know of it, and owes a delivery.
    pub(crate) fn is_under_way(&self) -> bool {
        matches!(self.phase, Status::Starting | Status::Working)
    }

    pub(crate) fn has_question(&self, id: MessageId) -> bool {
        self.questions.iter().any(|question| question.id == id)
    }
}

impl Keyed for Exchange {
    type Key = ExchangeId;

    fn key(&self) -> ExchangeId {
        self.id
    }
}

impl Keyed for ExchangeId {
    type Key = Self;

    fn key(&self) -> Self {
        *self
    }
}

impl Broker<'_> {
    /// An open exchange.
    pub fn exchange(&self, id: ExchangeId) -> Option<&Exchange> {
        self.exchanges.get(id)
    }

    /// Every open exchange, oldest first.
    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.exchanges.rows().iter()
    }

    /// The open exchanges that a session knows of: those it asked for, then those it works in.
    pub fn exchanges_of(&self, id: SessionId) -> impl Iterator<Item = &Exchange> + Clone {
        self.asked_by(id).chain(self.worked_by(id).filter(move |exchange| exchange.is_known_to(id)))
    }

    /// When a request's reply was read, if it is open only for a follow-up and none is on its way.
    pub(crate) fn answered(&self, exchange: &Exchange) -> Option<Time> {
        let delivered = exchange.request && exchange.status() == Status::Delivered;
        let steered = || self.steers(exchange).any(Standing::is_pending);
        exchange.reply_read.filter(|_| delivered && !steered())
    }

    /// Where each live steer in an exchange stands.
    pub(crate) fn steers(&self, exchange: &Exchange) -> impl Iterator<Item = Standing> {
        let own = self.mailbox(exchange.worker).filter(|it| it.exchange == Some(exchange.id));
        own.filter(|it| it.kind == Kind::Steer).map(|it| it.standing)
    }

    pub(crate) fn asked_by(&self, id: SessionId) -> impl Iterator<Item = &Exchange> + Clone {
        let chain = self.seats.get(id).map_or(Chain::EMPTY, |seat| seat.asking);
        self.asking.iter(chain).filter_map(|&id| self.exchange(id))
    }

    pub(crate) fn worked_by(&self, id: SessionId) -> impl Iterator<Item = &Exchange> + Clone {
        let chain = self.seats.get(id).map_or(Chain::EMPTY, |seat| seat.working);
        self.working.iter(chain).filter_map(|&id| self.exchange(id))
    }

    /// `false` if the table is full. The lists of each end have a place for every exchange.
    pub(crate) fn add_exchange(&mut self, exchange: Exchange) -> bool {
        let Exchange { id, asker, worker, .. } = exchange;
        let questions = exchange.questions.len();
        if !self.exchanges.insert(exchange) {
            return false;
        }
        self.load.questions += questions;
        self.seats.get_mut(asker).map(|seat| self.asking.insert(&mut seat.asking, id));
        self.seats.get_mut(worker).map(|seat| self.working.insert(&mut seat.working, id));
        true
    }

    fn remove_exchange(&mut self, id: ExchangeId) -> Option<Exchange> {
        let exchange = self.exchanges.remove(id)?;
        self.load.questions -= exchange.questions.len();
        self.seats.get_mut(exchange.asker).map(|seat| self.asking.remove(&mut seat.asking, id));
        self.seats.get_mut(exchange.worker).map(|seat| self.working.remove(&mut seat.working, id));
        Some(exchange)
    }

    /// Gives a restored session back the exchanges that stayed open while it was archived.
    pub(crate) fn relink_worker(&mut self, id: SessionId) {
        let Some(seat) = self.seats.get_mut(id) else { return };
        for exchange in self.exchanges.rows().iter().filter(|exchange| exchange.worker == id) {
            self.working.insert(&mut seat.working, exchange.id);
        }
    }
}

impl Step<'_, '_> {
    pub fn open_or_finished(&mut self, id: ExchangeId) -> Option<Exchange> {
        self.broker.exchange(id).cloned().or_else(|| self.world.finished(id.into(), None))
    }

    pub fn open_exchange(&mut self, exchange: Exchange) {
        self.broker.add_exchange(exchange.clone());
        self.store_exchange(exchange);
    }

    /// Changes an open exchange, and stores it if that made a difference.
    pub fn edit_exchange(&mut self, id: ExchangeId, change: impl FnOnce(&mut Exchange)) {
        let Some(exchange) = self.broker.exchanges.get_mut(id) else { return };
        let before = exchange.clone();
        change(exchange);
        if *exchange != before {
            let after = exchange.clone();
            self.broker.load.questions =
                self.broker.load.questions + after.questions.len() - before.questions.len();
            self.store_exchange(after);
        }
    }

    fn store_exchange(&mut self, exchange: Exchange) {
        self.broker.touch(exchange.asker);
        self.broker.touch(exchange.worker);
        self.tell_outcome(&exchange);
        self.emit(Effect::Store(Record::Exchange(exchange)));
    }
}
