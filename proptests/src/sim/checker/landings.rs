//! The checks on each landing that a step has stored: who may ask, what needs approval, the order of
//! the queue, and who is told.

use std::collections::BTreeSet;

use recado_core::{
    Access, Effect, Input, Landing, LandingId, LandingMode, LandingReason, LandingStatus, Life,
    MachineId, Party, Proposal, Record, SessionId, StepOutcome,
};

use crate::{TestHost, TimelineEntry};

#[derive(Default)]
pub struct LandingChecker {
    /// The approved landings that are not over, in the order of their approval.
    queue: Vec<Landing>,
    known: BTreeSet<LandingId>,
    /// Whether the current step's proposal has to wait for the operator.
    needs_approval: bool,
}

/// Whether a delegate merges into a branch of its own.
fn is_internal(host: &TestHost, proposal: &Proposal) -> bool {
    proposal.into_own_branch
        && proposal.requester.session().is_some_and(|id| host.session(id).parent.is_some())
}

impl LandingChecker {
    pub fn before(&mut self, host: &TestHost, input: Input<'_>) {
        let Input::Merge(it) = input else { return };
        let asks = it.mode == LandingMode::Ask || it.secret || it.protected || it.out_of_scope;
        let limit = host.config.brakes.ping_pong;
        self.needs_approval =
            it.requester.session().map(|id| host.session(id)).is_some_and(|session| {
                (asks && !is_internal(host, &it))
                    || session.access == Access::ReadOnly
                    || (it.machine == MachineId::LOCAL && session.machine != MachineId::LOCAL)
                    || (limit > 0 && session.hops >= limit)
            });
    }

    pub fn after(&mut self, host: &TestHost, input: Input<'_>, first_new_id: u64) {
        for effect in &host.store.effects {
            match effect {
                Effect::Store(Record::Landing(it)) => self.on_stored(host, input, it, first_new_id),
                Effect::Land(id, _) => {
                    let it = host.landing(*id);
                    let first = self
                        .queue
                        .iter()
                        .find(|other| (other.machine, other.target) == (it.machine, it.target));
                    assert!(
                        first.is_some_and(|first| first.id == *id),
                        "a step is unapproved or out of turn: {it:?}"
                    );
                }
                _ => {}
            }
        }
    }

    fn on_stored(&mut self, host: &TestHost, input: Input<'_>, it: &Landing, first_new_id: u64) {
        let is_new = self.known.insert(it.id);
        if is_new {
            let Input::Merge(proposal) = input else { panic!("nobody asked for {it:?}") };
            let has_asker = host
                .broker()
                .exchanges()
                .any(|open| !open.request && open.worker == it.work.author);
            let entitled = [it.work.asker, Some(it.work.author).filter(|_| !has_asker)];
            let is_entitled = it
                .requester
                .session()
                .map_or(it.requester == Party::Operator, |id| entitled.contains(&Some(id)));
            assert!(is_entitled, "another's work is merged: {it:?}");
            assert_eq!(
                it.status == LandingStatus::Held,
                self.needs_approval,
                "approval goes wrong: {it:?}"
            );
            assert_eq!(it.runs_checks, !is_internal(host, &proposal), "checks are skipped: {it:?}");
        }
        if it.status == LandingStatus::Queued {
            let is_approved = match input {
                Input::ApproveLanding(id) => id == it.id,
                Input::Merge(proposal) => {
                    proposal.head == it.head && (is_new || proposal.requester == Party::Operator)
                }
                _ => false,
            };
            assert!(is_approved, "a landing is queued without approval: {it:?}");
            self.queue.push(*it);
        }
        let has_row = host
            .store
            .timeline
            .iter()
            .any(|row| matches!(row, TimelineEntry::Landing(id, _) if *id == it.id));
        assert!(has_row || it.status == LandingStatus::Checking, "a landing has no row: {it:?}");
        if !it.status.is_final() {
            let is_outdated =
                matches!(input, Input::StepDone(id, _, StepOutcome::TargetMoved) if id == it.id);
            assert!(
                !is_outdated || it.checked.is_none(),
                "a moved target is not checked again: {it:?}"
            );
            return;
        }
        self.queue.retain(|other| other.id != it.id);
        let is_told = |id: SessionId| {
            host.session(id).life == Life::Archived
                || host.broker().unread(id).any(|note| note.id.0 >= first_new_id)
        };
        let is_replaced = it.reason == Some(LandingReason::Replaced);
        assert!(
            is_replaced || it.requester.session().is_none_or(is_told),
            "a landing ends in silence: {it:?}"
        );
        let goes_back = matches!(
            input,
            Input::StepDone(_, _, StepOutcome::Conflict | StepOutcome::CheckFailed)
        );
        assert!(!goes_back || is_told(it.work.author), "an author is not told: {it:?}");
    }
}
