//! What is true of a broker between any two inputs.

#[cfg(test)]
mod tests;

use crate::broker::Broker;
use crate::broker::tables::{SessionEntry, Tables, weight};
use crate::model::limits::{
    ANSWERED_REQUESTS, BLOCKED_CALLS, DEPTH, HELD, NOTICES, OPEN_EXCHANGES, RESUMES,
    UNREAD_WITH_RETURNED,
};
use crate::model::{
    Address, Exchange, Kind, Landing, LandingStatus, Life, Machine, MessageState, Status,
};

type CheckResult = Result<(), &'static str>;

fn check(holds: bool, rule: &'static str) -> CheckResult {
    if holds { Ok(()) } else { Err(rule) }
}

impl Broker<'_> {
    /// Checks the tables against each other and against the limits, and names the first rule that
    /// is broken. It scans everything, so it is meant for tests.
    pub fn check_invariants(&self) -> Result<(), &'static str> {
        let Tables { machines, sessions, exchanges, mailboxes, .. } = &self.tables;
        check(!sessions.has_dirty(), "every session is settled")?;
        let messages: usize = self.envelopes().map(weight).sum();
        let questions: usize = self.exchanges().map(|exchange| exchange.questions.len()).sum();
        check(
            (mailboxes.load(), exchanges.questions()) == (messages, questions),
            "the load is that of the messages and questions",
        )?;
        check(self.envelopes().count() == mailboxes.len(), "every message is in a mailbox")?;
        check(sessions.is_fully_indexed(), "every session is listed once")?;
        for &Machine { id, .. } in machines.iter() {
            check(
                machines.load(id) == self.count_load(id),
                "a machine's load is that of its messages",
            )?;
        }
        sessions.iter().try_for_each(|entry| self.check_session(entry))?;
        self.landings().try_for_each(|landing| self.check_landing(landing))?;
        self.exchanges().try_for_each(|exchange| self.check_exchange(exchange))
    }

    fn check_landing(&self, landing: &Landing) -> CheckResult {
        let Landing { work, status, checked, .. } = *landing;
        check(self.landing_of(work.author) == Some(landing), "a branch has one landing at a time")?;
        check(
            !status.is_active() || self.tables.landings.is_next(landing),
            "landings into one branch go one at a time, in order",
        )?;
        check(
            status != LandingStatus::Held || checked.is_none(),
            "nothing is checked before approval",
        )
    }

    fn check_session(&self, entry: &SessionEntry) -> CheckResult {
        let (session, id) = (entry.session(), entry.session().id);
        check(
            session.life != Life::Archived && id.0 < self.next_id,
            "a session is live, with a used id",
        )?;
        check(session.depth <= DEPTH, "delegations nest no deeper than the limit")?;
        let remote_id = session.remote_id.and_then(|it| self.proxy_of(session.machine, it));
        check(
            remote_id.map(|it| it.id) == session.remote_id.and(Some(id)),
            "a proxy is the only one for its session",
        )?;
        for name in [&session.name, session.label()].into_iter().filter(|_| remote_id.is_none()) {
            let found = self.find_exact(Address::new(name.as_str()));
            check(found.is_some_and(|found| found.id == id), "a name means one session")?;
        }
        check(
            entry.agent.presence().is_none() || session.life == Life::Running,
            "only a running session is present",
        )?;
        check(
            self.blocked(id.into()).count() <= BLOCKED_CALLS,
            "blocked calls are within the limit",
        )?;
        let answered =
            self.asked_by(id).filter(|exchange| self.reply_read_at(exchange).is_some()).count();
        check(answered <= ANSWERED_REQUESTS, "answered requests are within the limit")?;
        let open =
            self.asked_by(id).filter(|it| it.reply_read.is_none() && it.phase.owes_delivery());
        check(open.count() <= OPEN_EXCHANGES, "open exchanges are within the limit")?;

        let ordinary = self.unread(id).filter(|envelope| !envelope.reserved);
        let reports = ordinary.clone().filter(|envelope| envelope.kind == Kind::Report).count();
        check(
            reports <= UNREAD_WITH_RETURNED && ordinary.count() - reports <= UNREAD_WITH_RETURNED,
            "an inbox is within the limit",
        )?;
        let held = self.mailbox(id).filter(|envelope| envelope.state == MessageState::Held);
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

    fn check_exchange(&self, exchange: &Exchange) -> CheckResult {
        let Exchange { id, asker, worker, phase, opening, .. } = *exchange;
        check(!phase.is_final() && phase != Status::Asking, "an exchange is open")?;
        check(
            (phase != Status::Waiting || exchange.is_deferred())
                && exchange.after.iter().all(|&it| it < id),
            "a delegation waits only for older ones",
        )?;
        check(self.asked_by(asker).any(|it| it.id == id), "its asker has an exchange")?;
        let linked = self.worked_by(worker).any(|it| it.id == id);
        check(
            linked || (self.session(worker).is_none() && !phase.owes_delivery()),
            "who owes a delivery is live",
        )?;
        let opening = self.envelope(worker, opening).map(|envelope| envelope.state);
        check(
            opening.is_some_and(MessageState::is_pending) == phase.is_unseen(),
            "it is unseen while its opening is pending",
        )?;
        check(
            phase != Status::Starting || opening == Some(MessageState::Unread),
            "it starts while its opening is unread",
        )
    }
}
