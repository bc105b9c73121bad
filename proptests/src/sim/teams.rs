//! What leads and operators do with several sessions at once: group sends, delegations that wait for
//! others, and verdicts in an asker's place.

use recado_core::wire::Caller;
use recado_core::{Access, Call, Delegation, Exchange, Input, Status, Verdict, WorkState};

use super::{Side, Simulation};
use crate::rng::GROUPS;
use crate::{LOCAL, TestHost, tool};

impl Simulation<'_> {
    pub(super) fn writes_to_group(&mut self, side: Side) -> Option<()> {
        let ((_, from), text) = (self.some_agent(side)?, &self.some_text());
        let (one, other) = (self.some_session(side)?.id, self.some_session(side)?.id);
        let to = &match self.rng.below(4) {
            0 => format!("{one},{other},nobody"),
            1 => format!("{one},{}", self.rng.of(GROUPS)),
            _ => self.rng.of(GROUPS).to_owned(),
        };
        let (files, notify_when_idle) = (self.rng.files(), self.rng.one_in(6));
        self.attempt(
            side,
            from,
            &Call::SendMessage { to, text, files, notify_when_idle, urgent: false },
        )
    }

    pub(super) fn delegates_after(&mut self, side: Side) -> Option<()> {
        let (text, host, rng) = (&self.some_text(), &self.nodes[side].host, &mut self.rng);
        let all = || host.store.records.exchanges.values();
        let Some(&Exchange { id, asker, .. }) =
            rng.among(all().filter(|it| !it.request && !it.phase.is_final()))
        else {
            let (_, from) = self.some_agent(side)?;
            return self.attempt(side, from, &tool::delegate(text));
        };
        let second = rng.among(all().filter(|it| it.asker == asker)).filter(|_| rng.one_in(3));
        let ids: Vec<_> =
            [id].into_iter().chain(second.map(|it| it.id)).map(|it| it.to_string()).collect();
        let after = ids.iter().map(String::as_str).collect();
        let delegation = Delegation {
            title: "work",
            brief: text,
            after,
            files: rng.files(),
            ..rng.delegation()
        };
        self.attempt(side, asker, &Call::Delegate(delegation))
    }

    /// Takes a delegation that others wait for one step nearer to its end. Now and then the operator
    /// lowers the asker's access instead.
    pub(super) fn awaited_work_advances(&mut self, side: Side) -> Option<()> {
        let (host, rng) = (&mut self.nodes[side].host, &mut self.rng);
        let awaited = *rng.among(host.broker().exchanges().flat_map(|it| &it.after))?;
        let Exchange { asker, worker, phase, .. } = *host.store.records.exchanges.get(&awaited)?;
        let (id, verdict) =
            (&awaited.to_string(), rng.maybe([Verdict::Rejected]).unwrap_or(Verdict::Accepted));
        match phase {
            _ if rng.one_in(12) => {
                self.step(side, Input::SetAccess(asker, Access::ReadOnly)).ok().map(drop)
            }
            Status::Starting => self.attempt(side, worker, &tool::read_inbox()),
            Status::Working => self.attempt(side, worker, &tool::deliver("done")),
            Status::Delivered => {
                host.store.work.insert(awaited, rng.of([WorkState::Merged, WorkState::Unmerged]));
                match rng.one_in(3) {
                    true => self.call(side, LOCAL, Caller::Operator, &tool::close(id, verdict)),
                    false => self.attempt(side, asker, &tool::close(id, verdict))?,
                }
                Some(())
            }
            _ => {
                let state =
                    host.store.work.get_mut(&awaited).filter(|it| **it == WorkState::Unmerged)?;
                *state = rng.of([WorkState::Merged, WorkState::Merged, WorkState::Dropped]);
                self.step(side, Input::WorkChanged).ok().map(drop)
            }
        }
    }

    /// Once faults have stopped, the operator merges by hand whatever was accepted.
    pub(super) fn merge_accepted_work(&mut self, side: Side) -> Option<()> {
        let mut states = self.nodes[side].host.store.work.values_mut();
        *states.find(|it| **it == WorkState::Unmerged)? = WorkState::Merged;
        self.step(side, Input::WorkChanged).ok().map(drop)
    }
}

/// Whether every delegation that this one comes after is accepted, and in its target.
pub fn may_start(host: &TestHost, exchange: &Exchange) -> bool {
    exchange.after.iter().all(|&id| {
        let earlier = &host.store.records.exchanges[&id];
        earlier.phase == Status::Accepted
            && host.broker().landing_of(earlier.worker).is_none()
            && host.store.state_of_work(id) == WorkState::Merged
    })
}

/// How many delegates count against `max_delegates`.
pub fn running_delegates(host: &TestHost) -> usize {
    let started =
        host.broker().exchanges().filter(|it| it.after.is_empty() || !it.phase.is_unseen());
    let workers =
        started.filter(|it| !it.request).filter_map(|it| host.broker().session(it.worker));
    workers.filter(|it| !it.life.is_over()).count()
}

/// Checks that each waiting delegation has a reason to wait, and can still get what it waits for.
pub fn check_waiting(host: &TestHost) {
    for it in host.broker().exchanges().filter(|it| it.phase == Status::Waiting) {
        let is_full = running_delegates(host) >= host.config.brakes.max_delegates as usize;
        assert!(is_full || !may_start(host, it), "a delegation waits for nothing: {it:?}");
        let can_land = |id| {
            host.store.records.exchanges.get(id).is_some_and(|it| it.phase <= Status::Accepted)
        };
        assert!(it.after.iter().all(can_land), "a delegation waits in vain: {it:?}");
    }
}
