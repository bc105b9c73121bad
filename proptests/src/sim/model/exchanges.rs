//! The model's own state machine of exchanges, which follows them message by message.

use recado_core::{Envelope, Exchange, Kind, MessageId, MessageState, Status};

use super::Model;

/// An open exchange.
pub struct ModelExchange {
    /// Whether the opening has been relayed.
    pub seen: bool,
    pub phase: Status,
    pub questions: Vec<MessageId>,
}

impl ModelExchange {
    pub fn status(&self) -> Status {
        if self.questions.is_empty() { self.phase } else { Status::Asking }
    }
}

impl Model {
    /// Follows a stored exchange. The model learns from this only that it began or ended, or
    /// that its work `goes_back` to its worker.
    pub fn exchange_stored(&mut self, exchange: &Exchange, goes_back: bool) {
        if exchange.phase.is_final() {
            self.exchanges.remove(&exchange.id);
        } else {
            let new = ModelExchange { seen: false, phase: Status::Starting, questions: Vec::new() };
            // A request is first stored as `working` only when it reopens after a lapse.
            let is_new_request = exchange.request && !self.exchanges.contains_key(&exchange.id);
            let modelled = self.exchanges.entry(exchange.id).or_insert(new);
            if (goes_back || is_new_request) && exchange.phase == Status::Working {
                (modelled.seen, modelled.phase) = (true, Status::Working);
            }
        }
    }

    /// Follows a message that has entered a state for the first time.
    pub fn on_message_state(&mut self, envelope: &Envelope) {
        let Some(modelled) = envelope.exchange.and_then(|id| self.exchanges.get_mut(&id)) else {
            return;
        };
        let opens = envelope.kind.opens_exchange();
        match (envelope.state, envelope.kind) {
            (MessageState::Held | MessageState::HeldOnPeer, _) if opens => {
                modelled.phase = Status::Held
            }
            (MessageState::Ready, Kind::Brief) => modelled.phase = Status::Waiting,
            (MessageState::Unread, _) if opens => {
                (modelled.seen, modelled.phase) = (true, Status::Starting)
            }
            (MessageState::Read, _) if opens && modelled.phase == Status::Starting => {
                modelled.phase = Status::Working
            }
            (MessageState::Unread, Kind::Ask) => modelled.questions.push(envelope.id),
            (MessageState::Unread, Kind::Answer) => {
                modelled.questions.retain(|&it| Some(it) != envelope.ask)
            }
            (MessageState::Unread, Kind::Deliver) => {
                (modelled.phase, modelled.questions) = (Status::Delivered, Vec::new())
            }
            (MessageState::Unread, Kind::Steer) if modelled.phase == Status::Delivered => {
                modelled.phase = Status::Working
            }
            _ => {}
        }
    }

    /// Follows a question that was closed on the peer: by its operator's answer, or by a delivery.
    pub fn closed_there(&mut self, ask: MessageId) {
        self.exchanges.values_mut().for_each(|modelled| modelled.questions.retain(|&it| it != ask));
    }

    pub fn check_status(&self, exchange: &Exchange) {
        let status = self.exchanges[&exchange.id].status();
        assert!(
            status == exchange.status(),
            "the model has another status: {status}, {exchange:?}"
        );
    }
}
