//! Repositories, and what agents, operators and git do with them. A step takes effect even if its
//! outcome is then lost, as it does when a host or a guest dies at that moment.

use std::collections::{BTreeMap, BTreeSet};

use recado_core::{
    Checked, Digest, Effect, Input, Landing, LandingId, LandingStatus, LandingStep, MachineId,
    ObjectId, Proposal, SessionId, StepOutcome,
};

use super::{Side, Simulation};
use crate::{TestHost, commit};

type Target = (MachineId, Digest);

/// The repositories on one host's machines.
#[derive(Default)]
pub struct Repositories {
    commits: u64,
    /// Each author's latest commit.
    heads: BTreeMap<SessionId, ObjectId>,
    /// Each target's history, oldest first.
    targets: Vec<(Target, ObjectId)>,
    /// The merge results whose checks have passed, each with its landing.
    passed: Vec<(LandingId, Checked)>,
    /// The landings that have moved their target.
    moved: BTreeSet<LandingId>,
    /// Whether uncommitted files are in the way.
    is_dirty: bool,
    /// The steps that have been ordered, and not carried out yet.
    ordered: Vec<(Landing, LandingStep)>,
}

impl Repositories {
    fn new_commit(&mut self) -> ObjectId {
        self.commits += 1;
        commit(self.commits)
    }

    fn history(&self, target: Target) -> impl DoubleEndedIterator<Item = ObjectId> {
        self.targets.iter().filter(move |it| it.0 == target).map(|it| it.1)
    }

    /// Follows one step of the broker.
    pub fn follow(&mut self, host: &TestHost, input: Input<'_>) {
        if let Input::Connected(machine) | Input::Disconnected(machine) = input {
            self.ordered.retain(|(landing, _)| landing.machine != machine);
        }
        for effect in &host.store.effects {
            if let Effect::Land(id, step) = *effect {
                assert!(self.ordered.iter().all(|it| it.0.id != id), "two steps at once: {id:?}");
                self.ordered.push((*host.landing(id), step));
            }
        }
    }

    pub fn forget_orders(&mut self) {
        self.ordered.clear();
    }

    fn carry_out(
        &mut self,
        landing: &Landing,
        step: LandingStep,
        trouble: Option<StepOutcome>,
    ) -> StepOutcome {
        let target = (landing.machine, landing.target);
        let (tip, is_latest) = (
            self.history(target).next_back().unwrap_or(commit(0)),
            self.heads[&landing.work.author] == landing.head,
        );
        match (step, landing.checked) {
            (LandingStep::Advance, Some(checked))
                if self.history(target).any(|it| it == checked.commit) =>
            {
                StepOutcome::Landed { is_latest }
            }
            (LandingStep::Advance, Some(checked)) if checked.onto != tip => {
                StepOutcome::TargetMoved
            }
            (LandingStep::Check | LandingStep::Probe, _) if !is_latest => StepOutcome::BranchMoved,
            (LandingStep::Advance | LandingStep::Probe, _) if self.is_dirty => StepOutcome::Blocked,
            (LandingStep::Probe, _) => StepOutcome::Clear,
            (LandingStep::Advance, checked) => {
                let checked = checked.filter(|&it| self.passed.contains(&(landing.id, it)));
                self.targets.push((target, checked.expect("only what was checked lands").commit));
                assert!(self.moved.insert(landing.id), "a commit lands twice: {landing:?}");
                StepOutcome::Landed { is_latest }
            }
            (LandingStep::Check, _) => trouble.unwrap_or_else(|| {
                let checked = Checked { onto: tip, commit: self.new_commit() };
                self.passed.push((landing.id, checked));
                StepOutcome::Passed(checked)
            }),
        }
    }

    /// Checks that every landing is over, and says truly whether it has moved its target.
    pub fn check_final_state(&self, host: &TestHost) {
        for it in host.store.records.landings.values() {
            assert!(it.status.is_final(), "a landing is stuck: {it:?}");
            assert_eq!(
                it.status == LandingStatus::Landed,
                self.moved.contains(&it.id),
                "a landing's status is untrue: {it:?}"
            );
        }
    }
}

impl Simulation<'_> {
    pub(super) fn asks_to_land(&mut self, side: Side) -> Option<()> {
        let (node, rng) = (&mut self.nodes[side], &mut self.rng);
        let (work, fresh) = (node.host.some_work(rng)?, node.repositories.new_commit());
        let head = *node.repositories.heads.entry(work.author).or_insert(fresh);
        let proposal = Proposal { head, ..node.host.some_proposal(rng, work) };
        self.step(side, Input::Merge(proposal)).ok()?;
        let waiting = self.nodes[side].host.broker().landing_of(work.author);
        assert_eq!(waiting.map(|it| it.head), Some(head), "a landing is for another commit");
        // The answer may be lost, so that the call comes again.
        self.fault(6).then(|| _ = self.step(side, Input::Merge(proposal)))
    }

    /// Somebody commits, edits files or decides.
    pub(super) fn repository_changes(&mut self, side: Side) -> Option<()> {
        let (node, rng) = (&mut self.nodes[side], &mut self.rng);
        let (work, fresh) = (node.host.some_work(rng)?, node.repositories.new_commit());
        let input = match (rng.below(16), rng.among(node.host.broker().landings().copied())) {
            (0, _) => Input::BringBack(work),
            (1, _) => Input::AwaitsTrust(work.author, rng.one_in(2)),
            (2, _) => Input::ComingConflict(
                [work.exchange?, node.host.some_work(rng)?.exchange?],
                "a file",
            ),
            (3, _) => {
                node.repositories.is_dirty ^= true;
                return Some(());
            }
            (4 | 5, it) => {
                node.repositories.targets.push(((it?.machine, it?.target), fresh));
                return Some(());
            }
            (6, it) => {
                node.repositories.heads.insert(it?.work.author, fresh);
                Some(Input::BranchAt(it?.work.author, fresh)).filter(|_| rng.one_in(2))?
            }
            (7, it) => Input::DenyLanding(it?.id),
            (_, it) => Input::ApproveLanding(it?.id),
        };
        self.step(side, input).ok().map(drop)
    }

    pub(super) fn git_works(&mut self, side: Side) -> Option<()> {
        let index = self.rng.among(0..self.nodes[side].repositories.ordered.len())?;
        let trouble = self.fault(3).then(|| {
            self.rng.of([
                StepOutcome::Conflict,
                StepOutcome::CheckFailed,
                StepOutcome::Blocked,
                StepOutcome::Error,
            ])
        });
        let repositories = &mut self.nodes[side].repositories;
        let (landing, step) = repositories.ordered.remove(index);
        let outcome = repositories.carry_out(&landing, step, trouble);
        if !self.fault(8) {
            return self.step(side, Input::StepDone(landing.id, step, outcome)).ok().map(drop);
        }
        self.nodes[side].guest(landing.machine).hang_up();
        self.step(side, Input::Disconnected(landing.machine)).ok()?;
        self.rng.one_in(4).then(|| self.host_crashes(side))?
    }

    /// Once faults have stopped, the operator clears what is in the way and approves everything.
    pub(super) fn finish_landings(&mut self, side: Side) -> Option<()> {
        self.nodes[side].repositories.is_dirty = false;
        let held = self.nodes[side]
            .host
            .broker()
            .landings()
            .find(|it| it.status == LandingStatus::Held)
            .map(|it| it.id);
        held.and_then(|id| self.step(side, Input::ApproveLanding(id)).ok().map(drop))
            .or_else(|| self.git_works(side))
    }
}
