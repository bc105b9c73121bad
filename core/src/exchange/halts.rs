//! Workers that stop short of delivering: telling their askers why, and getting them going again.

use crate::broker::Step;
use crate::limits::{MACHINE_PATIENCE, NOTE_PAUSE, RECONNECT_GRACE, RECOVERY};
use crate::session::Seat;
use crate::time::Alarm;
use crate::{
    Activity, Broker, Connection, Exchange, ExchangeId, Halt, Life, Note, SessionId, Status,
};

impl Broker<'_> {
    /// Whether an asker is there. After a reboot it is not, and nothing starts until it is back.
    fn is_present(&self, asker: SessionId) -> bool {
        match self.host_of(asker.into()) {
            Some(host) => self.connection(host) == Connection::Connected,
            None => self.presence(asker).is_some(),
        }
    }

    /// Why a worker has stopped short in an exchange. Where that is not known now, it is what its
    /// asker was last told.
    fn halt_in(&self, exchange: &Exchange, worker: &Seat, alarm: &mut Alarm) -> Option<Halt> {
        let (life, machine) = (worker.session.life, worker.session.machine);
        // Before that, the opening is unread, and its sender hears why.
        let is_awaited = exchange.phase == Status::Working && self.is_present(exchange.asker);
        match worker.presence {
            _ if exchange.withheld => Some(Halt::Withheld),
            // Its own host tells of the rest.
            _ if worker.session.original.is_some() => exchange.halt,
            // An agent that fails again at once is no news.
            Some(presence) if presence.activity == Activity::Busy => exchange
                .halt
                .filter(|it| it.is_error() && !alarm.rings(worker.active_at + RECOVERY)),
            Some(presence) => presence.halt,
            None if is_awaited && life == Life::NoCredentials => Some(Halt::NoCredentials),
            None if is_awaited && life == Life::Running => {
                let is_gone = self.connection(machine) == Connection::Off
                    && self
                        .lost_since(machine)
                        .is_some_and(|at| alarm.rings(at + MACHINE_PATIENCE));
                is_gone.then_some(Halt::Unreachable).or(exchange.halt)
            }
            None => exchange.halt,
        }
    }
}

impl Step<'_, '_> {
    /// Tells each of a worker's askers when it has stopped short, and why.
    pub fn tell_of_halts(&mut self, worker: SessionId, alarm: &mut Alarm) {
        let mut last = None;
        while let Some(seat) = self.broker.seats.get(worker)
            && let Some(exchange) =
                { self.broker.worked_by(worker).find(|it| Some(it.id) > last && it.is_under_way()) }
        {
            let (id, halt) = (exchange.id, self.broker.halt_in(exchange, seat, alarm));
            last = Some(id);
            if !self.set_halt(id, halt) {
                alarm.rings(self.now + NOTE_PAUSE);
            }
        }
    }

    /// Records why a worker has stopped short, and tells its asker of a new cause. `false` if that
    /// note has to wait.
    pub fn set_halt(&mut self, id: ExchangeId, halt: Option<Halt>) -> bool {
        let changed = self.broker.exchange(id).filter(|exchange| exchange.halt != halt);
        let Some(&Exchange { asker, worker, .. }) = changed else { return true };
        let resets = self.broker.presence(worker).and_then(|presence| presence.resets);
        let is_told =
            halt.is_none_or(|it| self.try_say(asker, id, Note::Halted(worker, it, resets)));
        if is_told {
            self.edit_exchange(id, |exchange| exchange.halt = halt);
        }
        is_told
    }

    /// Gets a session going again with a note: one whose limit is reset, or a worker that was lost
    /// while its asker waits. The note wakes or resumes it as any other message would.
    pub fn continue_work(&mut self, id: SessionId, alarm: &mut Alarm) {
        let broker = &*self.broker;
        let Some(seat) = broker.seats.get(id) else { return };
        let resets = seat.presence.and_then(|it| it.resets).filter(|_| !seat.told_of_reset);
        let (due, exchange, note) = if seat.session.life == Life::Lost {
            let is_awaited = |it: &&Exchange| {
                let is_paused = it.halt == Some(Halt::Interrupted);
                it.phase == Status::Working && !is_paused && broker.is_present(it.asker)
            };
            let Some(exchange) = broker.worked_by(id).find(is_awaited) else { return };
            // Its asker may have been lost with it, and that news be a moment behind.
            (seat.session.since + RECONNECT_GRACE, exchange.id, Note::Resumed(exchange.asker))
        } else if let Some(at) = resets
            && let Some(exchange) = broker.exchanges_of(id).find(|it| broker.answered(it).is_none())
        {
            (at, exchange.id, Note::Reset)
        } else {
            return;
        };
        if !alarm.rings(due) {
            return;
        }
        if !self.try_say(id, exchange, note) {
            alarm.rings(self.now + NOTE_PAUSE);
        } else if let Some(seat) = self.broker.seats.get_mut(id) {
            seat.told_of_reset = note == Note::Reset;
        }
    }

    /// An asker is back, so what has happened to its workers matters again.
    pub fn touch_workers_of(&mut self, asker: SessionId) {
        let mut last = None;
        while let Some(&Exchange { id, worker, .. }) =
            { self.broker.asked_by(asker).find(|it| Some(it.id) > last) }
        {
            last = Some(id);
            self.broker.touch(worker);
        }
    }
}
