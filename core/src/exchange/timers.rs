//! What time alone does to an exchange.

use crate::broker::Step;
use crate::limits::{ANSWERED_REQUESTS, DAY};
use crate::time::Alarm;
use crate::{Activity, Broker, Exchange, Note, SessionId, Stall, State, Status};

impl Broker<'_> {
    /// Whether a worker waits for an answer, for the operator, or for a worker of its own.
    fn waits_on_somebody(&self, worker: SessionId) -> bool {
        let waits = |exchange: &Exchange| {
            let mut own =
                self.mailbox(exchange.asker).filter(|envelope| envelope.from == worker.into());
            !exchange.questions.is_empty() || own.any(|envelope| envelope.standing.is_pending())
        };
        self.asked_by(worker).any(|exchange| exchange.phase.owes_delivery())
            || self.worked_by(worker).any(waits)
    }
}

impl Step<'_, '_> {
    /// Closes an asker's requests whose reply it read long ago, or many requests ago.
    pub fn lapse_requests(&mut self, asker: SessionId, alarm: &mut Alarm) {
        loop {
            let answered = self
                .broker
                .asked_by(asker)
                .filter_map(|it| Some((self.broker.answered(it)?, it.id)));
            let Some((read, oldest)) = answered.clone().min() else { return };
            if answered.count() <= ANSWERED_REQUESTS && !alarm.rings(read + DAY) {
                return;
            }
            self.finish(oldest, Status::Lapsed);
        }
    }

    /// Reminds a worker that sits idle on a delivery, and after as long again tells its asker.
    pub fn chase_deliveries(&mut self, worker: SessionId, alarm: &mut Alarm) {
        let Some(seat) = self.broker.seats.get(worker).filter(|seat| seat.is(Activity::Idle))
        else {
            return;
        };
        let (idle_since, patience) =
            (seat.active_at, self.broker.scopes(worker).renotify_after().value);
        if self.broker.state(worker) != State::Idle || self.broker.waits_on_somebody(worker) {
            return;
        }
        let mut overdue = |exchange: &&Exchange| {
            let since = match (exchange.phase, exchange.stall) {
                (Status::Working, Stall::None) => exchange.since,
                (Status::Working, Stall::Reminded(at)) => exchange.since.max(at),
                _ => return false,
            };
            alarm.rings(since.max(idle_since) + patience)
        };
        while let Some(&Exchange { id, asker, stall, .. }) =
            { self.broker.worked_by(worker).find(&mut overdue) }
        {
            let (stall, to, note) = match stall {
                Stall::None => (Stall::Reminded(self.now), worker, Note::Reminder(asker)),
                _ => (Stall::Reported, asker, Note::Stalled(worker)),
            };
            self.edit_exchange(id, |exchange| exchange.stall = stall);
            self.say(to.into(), Some(id), note);
        }
    }
}
