//! Keeping the two ends of an exchange in step when one end changes without a message.

use crate::broker::Step;
use crate::model::limits::QUESTIONS;
use crate::model::{
    Cause, Exchange, ExchangeId, MachineId, MessageId, Note, SessionId, Stall, Status,
};
use crate::protocol::peer::{ExchangeUpdate, MessageRef, PeerEvent};

impl ExchangeUpdate {
    /// The update to send for an exchange's state. A lapse needs none, because each end has its own
    /// timer.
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
    pub(super) fn query_exchanges(&mut self, host: MachineId, worker: SessionId) {
        let mut last = None;
        while let Some(exchange) = { self.broker.worked_by(worker).find(|it| Some(it.id) > last) } {
            let opening = MessageRef { from: Some(exchange.asker), message: exchange.opening };
            let questions: heapless::Vec<_, QUESTIONS> =
                exchange.questions.iter().map(|question| question.id).collect();
            last = Some(exchange.id);
            self.tell_peer(host, PeerEvent::QueryExchange(opening));
            for ask in questions {
                if let Some(call) = self.world.call_of(ask) {
                    self.tell_peer(host, PeerEvent::QueryQuestion(call.peer_message()));
                }
            }
        }
    }

    pub(super) fn on_exchange_update(
        &mut self,
        host: MachineId,
        opening: MessageId,
        update: ExchangeUpdate,
    ) {
        let id = self.world.message(opening).and_then(|envelope| envelope.exchange);
        let Some(&Exchange { id, asker, worker, phase, stall, .. }) =
            self.open_exchange_on(host, id)
        else {
            return;
        };
        // If the delivery was withheld on this host, the asker has already been told.
        let applies = self.broker.exchange(id).is_some_and(|it| it.is_under_way() && !it.withheld);
        match update {
            // The opening has yet to reach the peer.
            ExchangeUpdate::Unknown if phase.is_unseen() => {}
            // The asker can close a delivered exchange without the peer, which may believe that the
            // delivery was withheld.
            ExchangeUpdate::Unknown | ExchangeUpdate::Failed if !phase.owes_delivery() => {}
            ExchangeUpdate::Unknown => self.fail_exchange(id, Cause::Forgotten(host)),
            ExchangeUpdate::Failed => self.fail_exchange(id, Cause::OnPeer(host)),
            ExchangeUpdate::Cancelled => {
                self.send_note(asker.into(), Some(id), Note::Cancelled(Cause::OnPeer(host)));
                self.finish_exchange(id, Status::Cancelled);
            }
            ExchangeUpdate::Stalled if phase == Status::Working && stall != Stall::Reported => {
                self.edit_exchange(id, |exchange| exchange.stall = Stall::Reported);
                self.send_note(asker.into(), Some(id), Note::Stalled(worker));
            }
            // If there is no capacity for the note, the next link's sync repeats this update.
            ExchangeUpdate::Halted(halt) if applies => _ = self.set_halt(id, halt),
            ExchangeUpdate::Stalled | ExchangeUpdate::Halted(_) => {}
        }
    }

    pub(super) fn on_answered_by_peer(&mut self, host: MachineId, reference: MessageRef) {
        let Some(ask) = self.local_copy(host, reference) else { return };
        let open = self.open_exchange_on(host, ask.exchange).filter(|it| it.has_question(ask.id));
        let Some(&Exchange { id, asker, .. }) = open else { return };
        self.edit_exchange(id, |exchange| exchange.questions.retain(|it| it.id != ask.id));
        self.withdraw_questions(asker, |other| other.id == ask.id);
        self.send_note(asker.into(), Some(id), Note::AnsweredOnPeer(ask.id, host));
    }

    /// Reopens a request that lapsed here while its worker's host was approving a steer in it.
    pub(super) fn reopen_lapsed(&mut self, host: MachineId, id: Option<ExchangeId>) {
        let lapsed = id
            .and_then(|id| self.open_or_finished(id))
            .filter(|it| it.phase == Status::Lapsed && self.broker.check_reopening(it).is_ok());
        let Some(mut exchange) = lapsed else { return };
        let opening = MessageRef { from: Some(exchange.asker), message: exchange.opening };
        exchange.enter(Status::Working, self.now);
        self.open_exchange(exchange);
        // Any update that came while it was closed has been ignored.
        self.tell_peer(host, PeerEvent::QueryExchange(opening));
    }

    /// The exchange, if it is open and its worker is on `host`.
    fn open_exchange_on(&self, host: MachineId, id: Option<ExchangeId>) -> Option<&Exchange> {
        let exchange = self.broker.exchange(id?)?;
        (self.broker.host_of(exchange.worker.into()) == Some(host)).then_some(exchange)
    }
}

/// The worker's end.
impl Step<'_, '_> {
    /// Reports an exchange's state to its asker's host, if that is a peer.
    pub(crate) fn send_exchange_update(&mut self, exchange: &Exchange) {
        if let Some(update) = ExchangeUpdate::of(exchange)
            && let Some(host) = self.broker.host_of(exchange.asker.into())
            && let Some(call) = self.world.call_of(exchange.opening)
        {
            self.tell_peer(host, PeerEvent::ExchangeUpdate(call.peer_message(), update));
        }
    }

    pub(super) fn resend_exchange_update(&mut self, host: MachineId, opening: MessageRef) {
        let id = self.local_copy(host, opening).and_then(|envelope| envelope.exchange);
        let exchange = id.and_then(|id| self.open_or_finished(id));
        if let Some(update) =
            exchange.map_or(Some(ExchangeUpdate::Unknown), |it| ExchangeUpdate::of(&it))
        {
            self.tell_peer(host, PeerEvent::ExchangeUpdate(opening.message, update));
        }
    }

    /// Tells the asker's host that this question is closed, if it is.
    pub(crate) fn resend_answered(&mut self, host: MachineId, id: MessageId) {
        let Some(ask) = self.world.message(id) else { return };
        if self.broker.host_of(ask.to) == Some(host) && self.broker.is_closed_question(&ask) {
            self.tell_peer(
                host,
                PeerEvent::Answered(MessageRef { from: ask.from.session(), message: id }),
            );
        }
    }

    /// Queries the status of each question that is open to an asker on `host`. A delivery that was
    /// approved late closes questions there, and this host may hear of it out of order, or too late.
    pub(super) fn query_questions(&mut self, host: MachineId, asker: SessionId) {
        let mut last = None;
        while let Some(Exchange { id, worker, questions, .. }) =
            { self.broker.asked_by(asker).find(|it| Some(it.id) > last).cloned() }
        {
            last = Some(id);
            for question in questions {
                let ask = MessageRef { from: Some(worker), message: question.id };
                self.tell_peer(host, PeerEvent::QueryMessage(ask));
            }
        }
    }

    /// Closes a question that the asker's host has closed.
    pub(super) fn on_withdrawn_by_peer(&mut self, host: MachineId, id: MessageId) {
        let message = self.world.message(id).filter(|it| self.broker.host_of(it.to) == Some(host));
        if let Some(exchange) = message.and_then(|it| it.exchange) {
            self.edit_exchange(exchange, |it| it.questions.retain(|question| question.id != id));
        }
    }
}
