//! What is true of a broker between any two inputs.

#[cfg(test)]
mod tests;

use crate::limits::{
    ANSWERED_REQUESTS, BLOCKED_CALLS, DEPTH, HELD, NOTICES, OPEN_EXCHANGES, RESUMES, UNREAD_AGAIN,
};
use crate::room::{Load, weight};
use crate::session::Seat;
use crate::{Address, Broker, Exchange, Kind, Life, Standing, Status};

type Outcome = Result<(), &'static str>;

fn check(holds: bool, rule: &'static str) -> Outcome {
    if holds { Ok(()) } else { Err(rule) }
}

impl Broker<'_> {
    /// Checks the tables against each other and against the limits, and names the first rule that
    /// is broken. It looks at everything, so it is for tests.
    pub fn check_invariants(&self) -> Result<(), &'static str> {
        check(self.unsettled.is_none(), "every session is settled")?;
        let load = Load {
            messages: self.envelopes().map(weight).sum(),
            questions: self.exchanges().map(|exchange| exchange.questions.len()).sum(),
        };
        check(self.load == load, "the load is that of the messages and questions")?;
        check(
            self.envelopes().count() + self.slips.free() == self.slips.capacity(),
            "no message is astray",
        )?;
        check(self.names.rows().len() == self.seats.rows().len(), "every session is listed once")?;
        for berth in self.berths.rows() {
            check(
                berth.load == self.load_from(berth.machine.id),
                "a machine's load is that of its messages",
            )?;
        }
        self.seats.rows().iter().try_for_each(|seat| self.check_seat(seat))?;
        self.exchanges().try_for_each(|exchange| self.check_exchange(exchange))
    }

    fn check_seat(&self, seat: &Seat) -> Outcome {
        let (session, id) = (&seat.session, seat.session.id);
        check(
            session.life != Life::Archived && id.0 < self.next_id,
            "a session is live, with a used id",
        )?;
        check(session.depth <= DEPTH, "delegations nest no deeper than the limit")?;
        let original = session.original.and_then(|it| self.by_original(session.machine, it));
        check(
            original.map(|it| it.id) == session.original.and(Some(id)),
            "a stand-in is the only one",
        )?;
        for name in [&session.name, session.label()].into_iter().filter(|_| original.is_none()) {
            let found = self.exactly(Address::new(name.as_str()));
            check(found.is_some_and(|found| found.id == id), "a name means one session")?;
        }
        check(
            seat.presence.is_none() || session.life == Life::Running,
            "only a running session is present",
        )?;
        check(
            self.blocked(id.into()).count() <= BLOCKED_CALLS,
            "blocked calls are within the limit",
        )?;
        let answered =
            self.asked_by(id).filter(|exchange| self.answered(exchange).is_some()).count();
        check(answered <= ANSWERED_REQUESTS, "answered requests are within the limit")?;
        let open =
            self.asked_by(id).filter(|it| it.reply_read.is_none() && it.phase.owes_delivery());
        check(open.count() <= OPEN_EXCHANGES, "open exchanges are within the limit")?;

        let ordinary = self.unread(id).filter(|envelope| !envelope.reserved);
        let reports = ordinary.clone().filter(|envelope| envelope.kind == Kind::Report).count();
        check(
            reports <= UNREAD_AGAIN && ordinary.count() - reports <= UNREAD_AGAIN,
            "an inbox is within the limit",
        )?;
        let held = self.mailbox(id).filter(|envelope| envelope.standing == Standing::Held);
        check(held.count() <= HELD, "held messages are within the limit")?;
        for envelope in self.mailbox(id) {
            check(
                envelope.is_live() && envelope.to == id.into(),
                "a mailbox has its own live messages",
            )?;
            check(
                envelope.notices <= NOTICES && envelope.resumes <= RESUMES,
                "counters are within their limits",
            )?;
            let open = envelope.exchange.is_some_and(|exchange| self.exchange(exchange).is_some());
            check(
                open || !envelope.kind.needs_open_exchange(),
                "a finished exchange asks for nothing",
            )?;
        }
        let awaited =
            self.worked_by(id).any(|exchange| exchange.phase.is_unseen() && !exchange.request);
        check(
            (session.life == Life::Planned) == awaited,
            "a session is planned while its brief is on its way",
        )
    }

    fn check_exchange(&self, exchange: &Exchange) -> Outcome {
        let Exchange { id, asker, worker, phase, opening, .. } = *exchange;
        check(!phase.is_final() && phase != Status::Asking, "an exchange is open")?;
        check(self.asked_by(asker).any(|it| it.id == id), "its asker has an exchange")?;
        let linked = self.worked_by(worker).any(|it| it.id == id);
        check(
            linked || (self.session(worker).is_none() && !phase.owes_delivery()),
            "who owes a delivery is live",
        )?;
        let opening = self.envelope(worker, opening).map(|envelope| envelope.standing);
        check(
            opening.is_some_and(Standing::is_pending) == phase.is_unseen(),
            "it is unseen while its opening is pending",
        )?;
        check(
            phase != Status::Starting || opening == Some(Standing::Unread),
            "it starts while its opening is unread",
        )
    }
}
