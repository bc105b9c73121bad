//! Helpers for landings, and random inputs about them.

use recado_core::{
    CallId, Checked, Digest, Effect, Input, Landing, LandingId, LandingMode, LandingStep, ObjectId,
    Party, Proposal, StepOutcome, Work,
};

use crate::{LOCAL, SeededRng, TestHost};

/// A made-up commit.
pub fn commit(number: u64) -> ObjectId {
    format!("{number:040x}").parse().expect("an object id")
}

impl TestHost {
    /// A proposal to land `commit(1)` in `main` on the local machine, with the default settings.
    pub fn proposal(&mut self, requester: impl Into<Party>, work: Work) -> Proposal {
        self.calls += 1;
        Proposal {
            work,
            requester: requester.into(),
            call: CallId { link: 1, number: self.calls },
            machine: LOCAL,
            target: Digest::of(["main"]),
            head: commit(1),
            options: Digest::default(),
            mode: LandingMode::Ask,
            secret: false,
            protected: false,
            out_of_scope: false,
            into_own_branch: false,
        }
    }

    /// Makes a proposal that must not be refused, and returns its landing.
    #[track_caller]
    pub fn propose(&mut self, proposal: Proposal) -> LandingId {
        self.apply(Input::Merge(proposal));
        self.broker().landing_of(proposal.work.author).expect("a landing").id
    }

    /// A landing as it is stored, finished or not.
    pub fn landing(&self, id: LandingId) -> &Landing {
        &self.store.records.landings[&id]
    }

    /// The steps that have been ordered for a landing so far.
    pub fn steps(&self, id: LandingId) -> Vec<LandingStep> {
        let step = |effect: &Effect<'_>| match *effect {
            Effect::Land(landing, step) if landing == id => Some(step),
            _ => None,
        };
        self.store.effects.iter().filter_map(step).collect()
    }

    /// Ends the step that was last ordered for a landing.
    #[track_caller]
    pub fn finish_step(&mut self, id: LandingId, outcome: StepOutcome) {
        self.apply(Input::StepDone(id, self.steps(id).pop().expect("a step"), outcome));
    }

    /// The work of a random delegation that has begun, or of a session that the operator started.
    pub(crate) fn some_work(&self, rng: &mut SeededRng) -> Option<Work> {
        let records = &self.store.records;
        let delegations = records
            .exchanges
            .values()
            .filter(|it| !it.request && self.store.was_seen_by_worker(it.id));
        let alone =
            records.sessions.values().filter(|it| it.parent.is_none() && it.remote_id.is_none());
        rng.among(delegations.map(Work::from))
            .filter(|_| !rng.one_in(4))
            .or_else(|| rng.among(alone.map(|it| Work::alone(it.id))))
    }

    /// A random proposal, usually from the session that may make it.
    pub(crate) fn some_proposal(&mut self, rng: &mut SeededRng, work: Work) -> Proposal {
        let requester = match rng.below(8) {
            0 | 1 => Party::Operator,
            2 => {
                rng.among(self.broker().sessions()).map_or(Party::Script(LOCAL), |it| it.id.into())
            }
            _ => work.asker.unwrap_or(work.author).into(),
        };
        Proposal {
            machine: rng.machine(),
            target: Digest::of([rng.of(["main", "main", "main", "release"])]),
            head: commit(rng.of([1, 1, 2])),
            options: Digest::of([rng.of(["merge", "merge", "squash"])]),
            mode: rng.of([LandingMode::Ask, LandingMode::Auto]),
            secret: rng.one_in(8),
            protected: rng.one_in(6),
            out_of_scope: rng.one_in(6),
            into_own_branch: rng.one_in(6),
            ..self.proposal(requester, work)
        }
    }

    /// Gives the broker a random input about a landing, which may be one that no step could give.
    pub(crate) fn landing_input(&mut self, rng: &mut SeededRng) -> Option<()> {
        let (work, landing) = (self.some_work(rng)?, rng.among(self.broker().landings().copied()));
        let input = match (rng.below(16), landing) {
            (0, _) => Input::BringBack(work),
            (1, _) => Input::BranchAt(work.author, commit(2)),
            (2, _) => {
                Input::ComingConflict([work.exchange?, self.some_work(rng)?.exchange?], "a file")
            }
            (3..6, _) | (_, None) => Input::Merge(self.some_proposal(rng, work)),
            (6, Some(it)) => Input::DenyLanding(it.id),
            (_, Some(it)) if it.step().is_none() => Input::ApproveLanding(it.id),
            (_, Some(it)) => {
                use StepOutcome::*;
                let (passed, landed) = (
                    Passed(Checked { onto: commit(3), commit: commit(4) }),
                    Landed { is_latest: !rng.one_in(4) },
                );
                let usual = if it.is_advancing() { landed } else { passed };
                let any = rng.of([
                    passed,
                    landed,
                    Conflict,
                    CheckFailed,
                    BranchMoved,
                    TargetMoved,
                    Blocked,
                    Clear,
                    Error,
                ]);
                Input::StepDone(it.id, it.step()?, rng.of([usual, any]))
            }
        };
        let before = self.store.records.clone();
        if let Err(refusal) = self.input(input) {
            assert_eq!(before, self.store.records, "refused with {refusal:?}, yet changed");
        }
        Some(())
    }
}
