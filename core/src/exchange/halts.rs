//! Workers that halt before delivering: telling their askers why, and getting them to continue.

use crate::broker::tables::SessionEntry;
use crate::broker::{Broker, Step};
use crate::model::limits::{MACHINE_TIMEOUT, NOTE_RETRY_DELAY, RECONNECT_GRACE, RECOVERY};
use crate::model::{
    Activity, Connection, Exchange, ExchangeId, Halt, Life, Note, SessionId, Status, Timer,
};

impl Broker<'_> {
    /// Whether an asker is running and connected. After a reboot it is not, and its workers are not
    /// resumed until it is.
    fn is_present(&self, asker: SessionId) -> bool {
        match self.host_of(asker.into()) {
            Some(host) => self.connection(host) == Connection::Connected,
            None => self.presence(asker).is_some(),
        }
    }

    /// Why a worker has halted in an exchange. If that cannot be known now, this is what its asker
    /// was last told.
    fn halt_in(
        &self,
        exchange: &Exchange,
        worker: &SessionEntry,
        timer: &mut Timer,
    ) -> Option<Halt> {
        let (life, machine) = (worker.session().life, worker.session().machine);
        // Before `Working` the opening is unread, and the asker gets a note about that instead.
        let is_awaited = exchange.phase == Status::Working && self.is_present(exchange.asker);
        match worker.agent.presence() {
            _ if exchange.withheld => Some(Halt::Withheld),
            // A proxy's own host reports the other halts.
            _ if worker.session().remote_id.is_some() => exchange.halt,
            // Keep the error for a while, so that an agent that fails again at once causes no
            // second note.
            Some(presence) if presence.activity == Activity::Busy => exchange
                .halt
                .filter(|it| it.is_error() && !timer.is_due(worker.agent.active_at() + RECOVERY)),
            Some(presence) => presence.halt,
            None if is_awaited && life == Life::NoCredentials => Some(Halt::NoCredentials),
            None if is_awaited && life == Life::Running => {
                let is_gone = self.connection(machine) == Connection::Off
                    && self
                        .disconnected_since(machine)
                        .is_some_and(|at| timer.is_due(at + MACHINE_TIMEOUT));
                is_gone.then_some(Halt::Unreachable).or(exchange.halt)
            }
            None => exchange.halt,
        }
    }
}

impl Step<'_, '_> {
    /// Tells each of a worker's askers when it has halted, and why.
    pub fn report_halts(&mut self, worker: SessionId, timer: &mut Timer) {
        let mut last = None;
        while let Some(entry) = self.broker.entry(worker)
            && let Some(exchange) =
                { self.broker.worked_by(worker).find(|it| Some(it.id) > last && it.is_under_way()) }
        {
            let (id, halt) = (exchange.id, self.broker.halt_in(exchange, entry, timer));
            last = Some(id);
            if !self.set_halt(id, halt) {
                timer.wake_at(self.now + NOTE_RETRY_DELAY);
            }
        }
    }

    /// Records why a worker has halted, and tells its asker of a new cause. Returns `false` if
    /// there is no capacity for that note yet.
    pub fn set_halt(&mut self, id: ExchangeId, halt: Option<Halt>) -> bool {
        let changed = self.broker.exchange(id).filter(|exchange| exchange.halt != halt);
        let Some(&Exchange { asker, worker, .. }) = changed else { return true };
        let resets = self.broker.presence(worker).and_then(|presence| presence.resets);
        let is_told =
            halt.is_none_or(|it| self.try_send_note(asker, id, Note::Halted(worker, it, resets)));
        if is_told {
            self.edit_exchange(id, |exchange| exchange.halt = halt);
        }
        is_told
    }

    /// Sends a note that gets a session to continue: one whose usage limit has reset, or a worker
    /// that was lost while its asker waits. The note wakes or resumes the session as any message
    /// would.
    pub fn continue_work(&mut self, id: SessionId, timer: &mut Timer) {
        let broker = &*self.broker;
        let Some(entry) = broker.entry(id) else { return };
        let resets = entry.agent.unannounced_reset();
        let (due, exchange, note) = if entry.session().life == Life::Lost {
            let is_awaited = |it: &&Exchange| {
                let is_paused = it.halt == Some(Halt::Interrupted);
                it.phase == Status::Working && !is_paused && broker.is_present(it.asker)
            };
            let Some(exchange) = broker.worked_by(id).find(is_awaited) else { return };
            // The asker may have been lost too, and that report may be a moment behind.
            (entry.session().since + RECONNECT_GRACE, exchange.id, Note::Resumed(exchange.asker))
        } else if let Some(at) = resets
            && let Some(exchange) =
                broker.exchanges_of(id).find(|it| broker.reply_read_at(it).is_none())
        {
            (at, exchange.id, Note::Reset)
        } else {
            return;
        };
        if !timer.is_due(due) {
            return;
        }
        if !self.try_send_note(id, exchange, note) {
            timer.wake_at(self.now + NOTE_RETRY_DELAY);
        } else if let Some(agent) = self.broker.agent_mut(id) {
            agent.set_reset_announced(note == Note::Reset);
        }
    }

    /// Has an asker's workers settled, because their halts matter again now that the asker is back.
    pub fn mark_workers_dirty(&mut self, asker: SessionId) {
        let mut last = None;
        while let Some(&Exchange { id, worker, .. }) =
            { self.broker.asked_by(asker).find(|it| Some(it.id) > last) }
        {
            last = Some(id);
            self.broker.mark_dirty(worker);
        }
    }
}
