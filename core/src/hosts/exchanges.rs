//! What happens to an exchange at the worker's end without a message, and how the asker's end learns it.

use super::{Mark, Outcome, Tidings};
use crate::broker::Step;
use crate::limits::QUESTIONS;
use crate::{
    Cause, Exchange, ExchangeId, Kind, MachineId, MessageId, Note, SessionId, Stall, Status,
};

impl Outcome {
    /// A request lapses at each end by itself.
    fn of(exchange: &Exchange) -> Option<Self> {
        match (exchange.phase, exchange.stall) {
            (Status::Working, Stall::Reported) if exchange.halt.is_none() => Some(Self::Stalled),
            (Status::Cancelled, _) => Some(Self::Cancelled),
            (Status::Failed, _) => Some(Self::Failed),
            _ => exchange.is_under_way().then_some(Self::Halted(exchange.halt)),
        }
    }
}

/// The asker's end.
impl Step<'_, '_> {
    pub(super) fn inquire_after_exchanges(&mut self, host: MachineId, worker: SessionId) {
        let mut last = None;
        while let Some(exchange) = { self.broker.worked_by(worker).find(|it| Some(it.id) > last) } {
            let opening = Mark { from: Some(exchange.asker), message: exchange.opening };
            let questions: heapless::Vec<_, QUESTIONS> =
                exchange.questions.iter().map(|question| question.id).collect();
            last = Some(exchange.id);
            self.tell_host(host, Tidings::AfterExchange(opening));
            for ask in questions {
                if let Some(call) = self.world.call_of(ask) {
                    self.tell_host(host, Tidings::AfterQuestion(call.crossing()));
                }
            }
        }
    }

    pub(super) fn meet_outcome(&mut self, host: MachineId, opening: MessageId, outcome: Outcome) {
        let id = self.world.message(opening).and_then(|envelope| envelope.exchange);
        let Some(&Exchange { id, asker, worker, phase, stall, .. }) = self.open_there(host, id)
        else {
            return;
        };
        // Of a delivery that is withheld here, its asker has been told here.
        let is_news = self.broker.exchange(id).is_some_and(|it| it.is_under_way() && !it.withheld);
        match outcome {
            // Its opening has yet to arrive.
            Outcome::Unknown if phase.is_unseen() => {}
            // What was delivered can be judged without that host, which may take it for withheld.
            Outcome::Unknown | Outcome::Failed if !phase.owes_delivery() => {}
            Outcome::Unknown => self.fail(id, Cause::Forgotten(host)),
            Outcome::Failed => self.fail(id, Cause::There(host)),
            Outcome::Cancelled => {
                self.say(asker.into(), Some(id), Note::Cancelled(Cause::There(host)));
                self.finish(id, Status::Cancelled);
            }
            Outcome::Stalled if phase == Status::Working && stall != Stall::Reported => {
                self.edit_exchange(id, |exchange| exchange.stall = Stall::Reported);
                self.say(asker.into(), Some(id), Note::Stalled(worker));
            }
            // With no room for the note, the next link brings this news again.
            Outcome::Halted(halt) if is_news => _ = self.set_halt(id, halt),
            Outcome::Stalled | Outcome::Halted(_) => {}
        }
    }

    pub(super) fn answered_there(&mut self, host: MachineId, mark: Mark) {
        let Some(ask) = self.arrived(host, mark) else { return };
        let open = self.open_there(host, ask.exchange).filter(|it| it.has_question(ask.id));
        let Some(&Exchange { id, asker, .. }) = open else { return };
        self.edit_exchange(id, |exchange| exchange.questions.retain(|it| it.id != ask.id));
        self.withdraw_questions(asker, |other| other.id == ask.id);
        self.say(asker.into(), Some(id), Note::AnsweredThere(ask.id, host));
    }

    /// This exchange, if it is open and its worker is on that host.
    fn open_there(&self, host: MachineId, id: Option<ExchangeId>) -> Option<&Exchange> {
        let exchange = self.broker.exchange(id?)?;
        (self.broker.host_of(exchange.worker.into()) == Some(host)).then_some(exchange)
    }
}

/// The worker's end.
impl Step<'_, '_> {
    /// Tells the host of a remote asker what has become of its exchange.
    pub(crate) fn tell_outcome(&mut self, exchange: &Exchange) {
        if let Some(outcome) = Outcome::of(exchange)
            && let Some(host) = self.broker.host_of(exchange.asker.into())
            && let Some(call) = self.world.call_of(exchange.opening)
        {
            self.tell_host(host, Tidings::Outcome(call.crossing(), outcome));
        }
    }

    pub(super) fn recount_exchange(&mut self, host: MachineId, opening: Mark) {
        let id = self.arrived(host, opening).and_then(|envelope| envelope.exchange);
        let exchange = id.and_then(|id| self.open_or_finished(id));
        if let Some(outcome) = exchange.map_or(Some(Outcome::Unknown), |it| Outcome::of(&it)) {
            self.tell_host(host, Tidings::Outcome(opening.message, outcome));
        }
    }

    /// Tells the host of a remote asker that this question to it is closed, if it is.
    pub(crate) fn recount_question(&mut self, host: MachineId, id: MessageId) {
        let Some(ask) = self.world.message(id).filter(|it| it.kind == Kind::Ask) else { return };
        let exchange = ask.exchange.and_then(|exchange| self.broker.exchange(exchange));
        if self.broker.host_of(ask.to) == Some(host)
            && ask.standing.was_relayed()
            && exchange.is_some_and(|exchange| !exchange.has_question(id))
        {
            self.tell_host(host, Tidings::Answered(Mark { from: ask.from.session(), message: id }));
        }
    }
}
