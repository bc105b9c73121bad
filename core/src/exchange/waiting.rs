//! Delegations that wait for others to land.
//!
//! Such a brief is screened, held and copied like any other, and then stays `Ready` while its delegate
//! is only planned. Each time that the delegate is settled, the others are looked at afresh. A
//! delegation can name only older ones, so there is never a cycle.

use crate::broker::{Broker, Effect, Progress, Step};
use crate::model::limits::MERGE_CHECK_INTERVAL;
use crate::model::{
    After, Cause, Envelope, Exchange, ExchangeId, Hold, Kind, MessageState, Refusal, SessionId,
    Status, Timer, WorkState, require,
};

/// Where a delegation stands, for one that comes after it.
#[derive(Clone, Copy, PartialEq)]
enum Dependency {
    Done,
    /// It is open, or has a landing under way.
    UnderWay,
    /// It was accepted, and nobody has asked to land its commits.
    Unmerged,
    Failed(Status),
}

impl Broker<'_> {
    /// The delegations that wait for this one.
    pub fn waiting_after(&self, exchange: &Exchange) -> impl Iterator<Item = &Exchange> {
        self.asked_by(exchange.asker)
            .filter(|it| it.is_deferred() && it.after.contains(&exchange.id))
    }
}

impl Step<'_, '_> {
    /// Finds the delegations that `after` names, and checks that each has landed or still can.
    pub fn find_dependencies(&mut self, asker: SessionId, ids: &[&str]) -> Result<After, Refusal> {
        let mut after = After::new();
        for id in ids {
            let exchange = self.broker.find_exchange(asker.into(), id, self.world)?;
            require(exchange.asker == asker, Refusal::WrongRole(exchange.id))?;
            require(!exchange.request, Refusal::NotDelegation(exchange.id))?;
            if let Dependency::Failed(status) = self.dependency(exchange.id) {
                return Err(Refusal::Unlanded(exchange.id, status));
            }
            // The two lists have the same capacity.
            after.extend(Some(exchange.id).filter(|id| !after.contains(id)));
        }
        Ok(after)
    }

    fn dependency(&mut self, id: ExchangeId) -> Dependency {
        let Some(exchange) = self.open_or_finished(id) else {
            return Dependency::Failed(Status::Failed);
        };
        match exchange.phase {
            phase if !phase.is_final() => Dependency::UnderWay,
            Status::Accepted if self.broker.landing_of(exchange.worker).is_some() => {
                Dependency::UnderWay
            }
            Status::Accepted => match self.world.work_state(&exchange) {
                WorkState::Merged => Dependency::Done,
                WorkState::Unmerged => Dependency::Unmerged,
                WorkState::Dropped => Dependency::Failed(Status::Accepted),
            },
            phase => Dependency::Failed(phase),
        }
    }

    /// Keeps a brief back if its delegate may not start yet, or rejects it if that may not start any
    /// more. Returns whether it did either.
    pub fn defer(&mut self, brief: Envelope) -> bool {
        let exchange = brief.exchange.filter(|_| brief.kind == Kind::Brief);
        let exchange = exchange.and_then(|id| self.broker.exchange(id));
        let Some(Exchange { id, after, .. }) = exchange.filter(|it| it.is_deferred()).cloned()
        else {
            return false;
        };
        let are_done = after.iter().all(|&id| self.dependency(id) == Dependency::Done);
        if are_done && self.broker.check_running_delegates().is_ok() {
            // The wait may have been long, and the asker's access is judged as it is now.
            let is_wider =
                !brief.approved && self.findings(&brief).iter().any(|it| it == Hold::Wider);
            if is_wider {
                self.reject(brief, Cause::AccessLowered);
            }
            return is_wider;
        }
        if brief.state != MessageState::Ready {
            self.set_state(brief, MessageState::Ready);
        }
        let now = self.now;
        self.edit_exchange(id, |it| {
            if it.phase != Status::Waiting {
                it.enter(Status::Waiting, now);
                it.announce = true;
            }
        });
        self.report_progress(&brief, Progress::Waiting);
        true
    }

    /// Fails a planned delegate's delegation if one that it comes after will not land. Otherwise
    /// schedules another look for what no input reports.
    pub fn check_dependencies(&mut self, worker: SessionId, timer: &mut Timer) {
        let deferred = self.broker.worked_by(worker).find(|it| it.is_deferred()).cloned();
        let Some(Exchange { id, after, .. }) = deferred else { return };
        let mut unmerged = After::new();
        for other in after {
            match self.dependency(other) {
                Dependency::Done | Dependency::UnderWay => {}
                Dependency::Unmerged => unmerged.extend([other]),
                Dependency::Failed(status) => {
                    return self.fail_exchange(id, Cause::Unlanded(other, status));
                }
            }
        }
        let Some(agent) = self.broker.agent_mut(worker).filter(|_| !unmerged.is_empty()) else {
            return;
        };
        if timer.is_due(agent.merge_check_due) {
            agent.merge_check_due = self.now + MERGE_CHECK_INTERVAL;
            timer.is_due(agent.merge_check_due);
            unmerged.into_iter().for_each(|other| self.emit(Effect::CheckMerged(other)));
        }
    }

    /// Has every deferred delegation looked at again, because other work has ended or a running
    /// delegate has.
    pub fn mark_deferred_dirty(&mut self) {
        let mut last = None;
        while let Some(&Exchange { id, worker, .. }) =
            { self.broker.exchanges().find(|it| Some(it.id) > last && it.is_deferred()) }
        {
            last = Some(id);
            self.broker.mark_dirty(worker);
        }
    }
}
