//! What time alone does to an exchange.

use crate::broker::Step;
use crate::limits::{ANSWERED_REQUESTS, DAY};
use crate::time::Alarm;
use crate::{
    Activity, Broker, Cause, Envelope, Exchange, Kind, Note, Refusal, SessionId, Stall, Status,
};

impl Broker<'_> {
    /// A message in an exchange that is still on its way, or a steer that is unread.
    fn loose_end(&self, exchange: &Exchange) -> Option<Envelope> {
        let both = self.mailbox(exchange.asker).chain(self.mailbox(exchange.worker));
        let loose = |it: &&Envelope| it.standing.is_pending() || it.kind == Kind::Steer;
        both.filter(|it| it.exchange == Some(exchange.id)).find(loose).copied()
    }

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
    /// Closes an asker's requests whose reply it read long ago, or many requests ago. Nobody is told
    /// of that, so a message that it would withdraw is waited for, or else its sender gets a note.
    pub fn lapse_requests(&mut self, asker: SessionId, alarm: &mut Alarm) {
        loop {
            let broker = &*self.broker;
            let answered = broker.asked_by(asker).filter_map(|it| Some((broker.answered(it)?, it)));
            let crowded = answered.clone().count() > ANSWERED_REQUESTS;
            let ripe = answered.filter(|(_, it)| crowded || broker.loose_end(it).is_none());
            let Some((read, oldest)) = ripe.min_by_key(|&(read, it)| (read, it.id)) else { return };
            if !crowded && !alarm.rings(read + DAY) {
                return;
            }
            let cause = Cause::Refused(Refusal::Withdrawn);
            match broker.loose_end(oldest) {
                Some(envelope) if envelope.standing.is_pending() => self.turn_down(envelope, cause),
                Some(envelope) => {
                    self.withdraw(envelope);
                    self.tell_sender(&envelope, Note::NotSent(&envelope, cause));
                }
                None => self.finish(oldest.id, Status::Lapsed),
            }
        }
    }

    /// Reminds a worker that sits idle on a delivery, and after as long again tells its asker.
    /// One that has stopped short is left alone: `halts` sees to that.
    pub fn chase_deliveries(&mut self, worker: SessionId, alarm: &mut Alarm) {
        let Some(seat) = self.broker.seats.get(worker).filter(|seat| seat.is(Activity::Idle))
        else {
            return;
        };
        let (idle_since, patience) =
            (seat.active_at, self.broker.scopes(worker).renotify_after().value);
        let is_blocked = self.broker.blocked(worker.into()).next().is_some();
        if is_blocked || seat.halt().is_some() || self.broker.waits_on_somebody(worker) {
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
