//! The state machine of delegations and requests.
//!
//! | module | its subject |
//! |---|---|
//! | `find` | from an id, a prefix or no argument to an exchange or a question |
//! | `transitions` | which message is allowed in which status, and what it changes |
//! | `endings` | final statuses, and everything that follows from one |
//! | `timers` | requests that lapse, and workers that stall |
//! | `waiting` | delegations that come after others |
//! | `halts` | workers that halt: telling their askers, and getting them to continue |

mod endings;
mod find;
mod halts;
mod timers;
mod transitions;
mod waiting;

use crate::broker::{Broker, Effect, Record, Step};
use crate::model::{Envelope, Exchange, ExchangeId, Kind, MessageState, SessionId, Status, Time};

impl Broker<'_> {
    /// The open exchanges that a session knows of: those it asked for, then those it works in.
    pub fn exchanges_of(&self, id: SessionId) -> impl Iterator<Item = &Exchange> + Clone {
        self.asked_by(id).chain(self.worked_by(id).filter(move |exchange| exchange.is_known_to(id)))
    }

    /// When a request's reply was read, if the request stays open only for a follow-up and none is
    /// in transit.
    pub(crate) fn reply_read_at(&self, exchange: &Exchange) -> Option<Time> {
        let delivered = exchange.request && exchange.status() == Status::Delivered;
        let steered = || self.steers(exchange).any(MessageState::is_pending);
        exchange.reply_read.filter(|_| delivered && !steered())
    }

    /// Whether this is a question that was relayed in an open exchange, and awaits no answer any more.
    pub(crate) fn is_closed_question(&self, envelope: &Envelope) -> bool {
        let exchange = envelope.exchange.and_then(|id| self.exchange(id));
        envelope.kind == Kind::Ask
            && envelope.state.was_relayed()
            && exchange.is_some_and(|it| !it.has_question(envelope.id))
    }

    /// The state of each live steer in an exchange.
    pub(crate) fn steers(&self, exchange: &Exchange) -> impl Iterator<Item = MessageState> {
        let own = self.mailbox(exchange.worker).filter(|it| it.exchange == Some(exchange.id));
        own.filter(|it| it.kind == Kind::Steer).map(|it| it.state)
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
        if let Some(changed) = self.broker.update_exchange(id, change) {
            self.store_exchange(changed);
        }
    }

    fn store_exchange(&mut self, exchange: Exchange) {
        self.broker.mark_dirty(exchange.asker);
        self.broker.mark_dirty(exchange.worker);
        self.send_exchange_update(&exchange);
        self.emit(Effect::Store(Record::Exchange(exchange)));
    }
}
