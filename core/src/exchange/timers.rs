//! The timeouts of an exchange: requests that lapse, and workers that stall.

use crate::broker::{Broker, Step};
use crate::model::limits::{ANSWERED_REQUESTS, DAY};
use crate::model::{
    Activity, Cause, Envelope, Exchange, Kind, Note, Refusal, SessionId, Stall, Status, Timer,
};

impl Broker<'_> {
    /// A message in the exchange that is still pending, or a steer that is unread.
    fn unfinished_message(&self, exchange: &Exchange) -> Option<Envelope> {
        let both = self.mailbox(exchange.asker).chain(self.mailbox(exchange.worker));
        let is_unfinished = |it: &&Envelope| it.state.is_pending() || it.kind == Kind::Steer;
        both.filter(|it| it.exchange == Some(exchange.id)).find(is_unfinished).copied()
    }

    /// Whether a worker waits for an answer, for the operator, for a landing, or for a worker of its own.
    fn is_waiting_for_others(&self, worker: SessionId) -> bool {
        let waits = |exchange: &Exchange| {
            let mut own =
                self.mailbox(exchange.asker).filter(|envelope| envelope.from == worker.into());
            !exchange.questions.is_empty() || own.any(|envelope| envelope.state.is_pending())
        };
        self.asked_by(worker).any(|exchange| exchange.phase.owes_delivery())
            || self.worked_by(worker).any(waits)
            || self.landings().any(|landing| landing.requester == worker.into())
    }
}

impl Step<'_, '_> {
    /// Closes the requests whose reply an asker read a day ago, or too many requests ago. Nobody is
    /// told of a lapse, so it waits for any unfinished message. If it cannot wait, that message's
    /// sender gets a note.
    pub fn lapse_requests(&mut self, asker: SessionId, timer: &mut Timer) {
        loop {
            let broker = &*self.broker;
            let answered =
                broker.asked_by(asker).filter_map(|it| Some((broker.reply_read_at(it)?, it)));
            let too_many = answered.clone().count() > ANSWERED_REQUESTS;
            let can_lapse =
                answered.filter(|(_, it)| too_many || broker.unfinished_message(it).is_none());
            let Some((read, oldest)) = can_lapse.min_by_key(|&(read, it)| (read, it.id)) else {
                return;
            };
            if !too_many && !timer.is_due(read + DAY) {
                return;
            }
            let cause = Cause::Refused(Refusal::Withdrawn);
            match broker.unfinished_message(oldest) {
                Some(envelope) if envelope.state.is_pending() => self.reject(envelope, cause),
                Some(envelope) => {
                    self.withdraw(envelope);
                    self.tell_sender(&envelope, Note::NotSent(&envelope, cause));
                }
                None => self.finish_exchange(oldest.id, Status::Lapsed),
            }
        }
    }

    /// Reminds a worker that is idle without having delivered, and after the same time again tells
    /// its asker. A worker that has halted is left to `halts`.
    pub fn remind_idle_worker(&mut self, worker: SessionId, timer: &mut Timer) {
        let Some(entry) = self.broker.entry(worker).filter(|entry| entry.agent.is(Activity::Idle))
        else {
            return;
        };
        let (idle_since, timeout) =
            (entry.agent.active_at(), self.broker.scopes(worker).renotify_after().value);
        let is_blocked = self.broker.blocked(worker.into()).next().is_some();
        if is_blocked || entry.agent.halt().is_some() || self.broker.is_waiting_for_others(worker) {
            return;
        }
        let mut overdue = |exchange: &&Exchange| {
            let since = match (exchange.phase, exchange.stall) {
                (Status::Working, Stall::None) => exchange.since,
                (Status::Working, Stall::Reminded(at)) => exchange.since.max(at),
                _ => return false,
            };
            timer.is_due(since.max(idle_since) + timeout)
        };
        while let Some(&Exchange { id, asker, stall, .. }) =
            { self.broker.worked_by(worker).find(&mut overdue) }
        {
            let (stall, to, note) = match stall {
                Stall::None => (Stall::Reminded(self.now), worker, Note::Reminder(asker)),
                _ => (Stall::Reported, asker, Note::Stalled(worker)),
            };
            self.edit_exchange(id, |exchange| exchange.stall = stall);
            self.send_note(to.into(), Some(id), note);
        }
    }
}
