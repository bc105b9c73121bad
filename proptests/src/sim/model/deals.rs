//! The table of exchanges, followed message by message.

use recado_core::{Envelope, Exchange, Kind, MessageId, Standing, Status};

use super::Model;

/// An open exchange.
pub struct Deal {
    /// Whether its opening has been relayed.
    pub seen: bool,
    pub phase: Status,
    pub questions: Vec<MessageId>,
}

impl Deal {
    pub fn status(&self) -> Status {
        if self.questions.is_empty() { self.phase } else { Status::Asking }
    }
}

impl Model {
    /// An exchange was stored. The model takes only that it began or ended.
    pub fn exchange_stored(&mut self, exchange: &Exchange) {
        if exchange.phase.is_final() {
            self.deals.remove(&exchange.id);
        } else {
            let new = Deal { seen: false, phase: Status::Starting, questions: Vec::new() };
            self.deals.entry(exchange.id).or_insert(new);
        }
    }

    /// A message has come to stand somewhere for the first time.
    pub fn message_moved(&mut self, envelope: &Envelope) {
        let Some(deal) = envelope.exchange.and_then(|id| self.deals.get_mut(&id)) else { return };
        let opens = envelope.kind.opens_exchange();
        match (envelope.standing, envelope.kind) {
            (Standing::Held | Standing::HeldThere, _) if opens => deal.phase = Status::Held,
            (Standing::Unread, _) if opens => (deal.seen, deal.phase) = (true, Status::Starting),
            (Standing::Read, _) if opens && deal.phase == Status::Starting => {
                deal.phase = Status::Working
            }
            (Standing::Unread, Kind::Ask) => deal.questions.push(envelope.id),
            (Standing::Unread, Kind::Answer) => {
                deal.questions.retain(|&it| Some(it) != envelope.ask)
            }
            (Standing::Unread, Kind::Deliver) => {
                (deal.phase, deal.questions) = (Status::Delivered, Vec::new())
            }
            (Standing::Unread, Kind::Steer) if deal.phase == Status::Delivered => {
                deal.phase = Status::Working
            }
            _ => {}
        }
    }

    /// The other host's operator has answered a question.
    pub fn answered_there(&mut self, ask: MessageId) {
        self.deals.values_mut().for_each(|deal| deal.questions.retain(|&it| it != ask));
    }

    pub fn check_status(&self, exchange: &Exchange) {
        let status = self.deals[&exchange.id].status();
        assert!(
            status == exchange.status(),
            "the model has another status: {status}, {exchange:?}"
        );
    }
}
