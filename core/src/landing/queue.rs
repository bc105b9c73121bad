//! Ordering the steps of the landings whose turn it is, and applying each step's outcome.

use crate::broker::{Effect, Step};
use crate::model::limits::{LANDING_RETRIES, PROBE_INTERVAL};
use crate::model::{
    Connection, Landing, LandingId, LandingReason, LandingStatus, LandingStep, Note, StepOutcome,
    Timer,
};

impl Step<'_, '_> {
    /// Puts a landing at the end of its target's queue.
    pub(super) fn enqueue(&mut self, landing: Landing) {
        let turn = self.broker.tables().landings.next_turn();
        self.set_status(Landing { turn, ..landing }, LandingStatus::Queued, None);
    }

    /// Orders every step that is due, on the machines that are connected.
    pub fn advance_landings(&mut self) {
        let mut timer = Timer::new(self.now);
        self.for_each_landing(|step, landing| step.advance_landing(landing, &mut timer));
        self.broker.wake_at(timer.next);
    }

    fn advance_landing(&mut self, mut landing: Landing, timer: &mut Timer) {
        if self.broker.machine(landing.machine).is_none() {
            return self.stop_landing(
                landing,
                LandingStatus::Failed,
                Some(LandingReason::MachineRemoved),
            );
        }
        if self.broker.connection(landing.machine) != Connection::Connected {
            return;
        }
        if landing.status == LandingStatus::Queued
            && self.broker.tables().landings.is_next(&landing)
        {
            landing = self.set_status(landing, LandingStatus::Checking, None);
        }
        let due = self.broker.tables().landings.due(landing.id);
        if let Some(step) = landing.step().filter(|_| due.is_some_and(|at| timer.is_due(at))) {
            self.broker.set_step_due(landing.id, None);
            self.emit(Effect::Land(landing.id, step));
        }
    }

    /// Applies the outcome of a step, unless the landing is not waiting for that step.
    pub fn on_step_done(&mut self, id: LandingId, step: LandingStep, outcome: StepOutcome) {
        use LandingStep::{Advance, Check, Probe};
        let is_running = self.broker.tables().landings.due(id).is_none();
        let Some(&landing) =
            self.broker.landing(id).filter(|it| is_running && it.step() == Some(step))
        else {
            return;
        };
        match (step, outcome) {
            (Check, StepOutcome::Passed(checked)) => {
                self.keep_checking(Landing { checked: Some(checked), ..landing })
            }
            (Check, StepOutcome::Conflict) => {
                self.return_to_author(landing, LandingStatus::Conflict)
            }
            (Check, StepOutcome::CheckFailed) => {
                self.return_to_author(landing, LandingStatus::Failed)
            }
            (Check | Probe, StepOutcome::BranchMoved) => {
                self.end_landing(landing, LandingStatus::Stale, Some(LandingReason::BranchMoved))
            }
            (Check | Advance, StepOutcome::Blocked) => self.block_landing(landing),
            (Probe, StepOutcome::Blocked) => {
                self.broker.set_step_due(id, Some(self.now + PROBE_INTERVAL))
            }
            (Probe, StepOutcome::Clear) => self.keep_checking(landing),
            (Advance, StepOutcome::TargetMoved) if landing.retries < LANDING_RETRIES => self
                .keep_checking(Landing { checked: None, retries: landing.retries + 1, ..landing }),
            (Advance, StepOutcome::TargetMoved) => self.end_landing(
                landing,
                LandingStatus::Failed,
                Some(LandingReason::TargetKeptMoving),
            ),
            (Advance, StepOutcome::Landed { is_latest }) => self.on_landed(landing, is_latest),
            // This is an error, or an outcome that the step cannot have.
            _ => self.end_landing(landing, LandingStatus::Failed, None),
        }
        self.advance_landings();
    }

    fn keep_checking(&mut self, landing: Landing) {
        self.set_status(landing, LandingStatus::Checking, None);
    }

    /// Blocks a landing. It keeps its turn, so that later ones do not overtake it.
    fn block_landing(&mut self, landing: Landing) {
        let landing = self.set_status(landing, LandingStatus::Blocked, None);
        self.broker.set_step_due(landing.id, Some(self.now + PROBE_INTERVAL));
        if let Some(requester) = landing.requester.session() {
            // In the requester's own worktree, the changes that are in the way are its own.
            let is_quiet = landing.runs_checks;
            self.try_post_note(
                requester,
                landing.work.exchange,
                Note::Landing(&landing, None),
                is_quiet,
            );
        }
    }
}
