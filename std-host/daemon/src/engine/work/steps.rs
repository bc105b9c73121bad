//! Carries out the steps that the broker orders for a landing, and reports how each ended.

use std::time::Duration;

use recado_core::{Input, Landing, LandingId, LandingStep, MachineId, ObjectId, StepOutcome};
use recado_ipc::requests::{
    AdvanceResult, AdvanceTarget, CheckLanding, CheckResult, Checks, LandingSubject, MergeStyle,
    MergeTarget, ReadProject, StopChecks,
};
use recado_store::{Finding, LandingDetails, Result, StoredLanding};
use recado_text::excerpt::bounded;
use recado_text::secrets::mask;

use super::Subject;
use crate::engine::Engine;
use crate::engine::commands::split_store_error;
use crate::engine::tasks::{Task, TaskError, TaskResult, within};
use crate::render::list_paths;

/// How long the author's machine may take over a conflict, while the queue waits.
const MERGE_TIMEOUT: Duration = Duration::from_secs(2 * 60);

/// The most bytes that are stored of a cause, and of a check's output.
const CAUSE_BYTES: usize = 2000;
const OUTPUT_BYTES: usize = 64 << 10;

/// A step's outcome, with what it found if it did not succeed.
type Ending = (StepOutcome, Option<Finding>);

fn finding(cause: &str) -> Finding {
    Finding { cause: bounded(&mask(cause), CAUSE_BYTES).to_owned(), ..Finding::default() }
}

impl Engine<'_> {
    pub(in crate::engine) fn start_landing_step(
        &mut self,
        id: LandingId,
        step: LandingStep,
    ) -> Result<()> {
        let StoredLanding { landing, details, .. } = self.world.store.landing(id)?;
        let subject = split_store_error(self.subject(landing.work))?;
        let has_same_link = self.has_same_link(landing.machine);
        let is_wanted =
            move |engine: &Engine<'_>| has_same_link(engine) && engine.broker.landing(id).is_some();
        self.spawn(is_wanted, async move |task: Task| {
            let ending = async {
                task.carry_out(step, &landing, &details, &subject.map_err(TaskError::Failed)?).await
            };
            let (outcome, mut finding) = match ending.await {
                Ok(ending) => ending,
                Err(TaskError::Failed(failure)) => {
                    (StepOutcome::Error, Some(finding(&failure.message)))
                }
                // The broker orders the step again on the next link.
                Err(error) => return Err(error),
            };
            if let Some(finding) = &mut finding {
                finding.is_cleared = task.is_cleared(&finding.cause).await;
            }
            task.step(move |engine| {
                engine.world.store.set_finding(id, finding)?;
                engine.apply_input(Input::StepDone(id, step, outcome))?;
                if matches!(outcome, StepOutcome::Landed { .. }) {
                    engine.clean_up_landing(&landing)?;
                }
                Ok(())
            })
            .await
        });
        Ok(())
    }

    pub(in crate::engine) fn stop_checks(
        &mut self,
        machine: MachineId,
        landing: LandingId,
    ) -> Result<()> {
        // A guest that has lost its link has stopped all of its checks.
        self.request_guest(machine, StopChecks(landing), || true, |_, _| Ok(()))
    }
}

impl Task {
    async fn carry_out(
        &self,
        step: LandingStep,
        landing: &Landing,
        details: &LandingDetails,
        subject: &Subject,
    ) -> TaskResult<Ending> {
        let author = landing.work.author;
        let what = LandingSubject { author, head: landing.head, into: details.into.clone() };
        if let Some(checked) = landing.checked {
            let request =
                AdvanceTarget { subject: what, checked, dry_run: step == LandingStep::Probe };
            return Ok(match self.ask(landing.machine, request).await? {
                AdvanceResult::Landed { is_latest } => (StepOutcome::Landed { is_latest }, None),
                AdvanceResult::TargetMoved => (StepOutcome::TargetMoved, None),
                AdvanceResult::Blocked(what) => (StepOutcome::Blocked, Some(finding(&what))),
                AdvanceResult::Clear => (StepOutcome::Clear, None),
                AdvanceResult::BranchMoved => (StepOutcome::BranchMoved, None),
            });
        }

        let mut checks = Checks::default();
        if landing.runs_checks {
            let settings =
                self.project_settings(landing.machine, ReadProject::Work(author)).await?;
            if let Some(obstacle) = settings.obstacle() {
                return Ok((StepOutcome::Blocked, Some(finding(&obstacle))));
            }
            checks = settings.checks;
        }
        if step == LandingStep::Probe {
            return Ok((StepOutcome::Clear, None));
        }
        let (style, message) = match (details.squash, details.message.clone()) {
            (true, message) => (MergeStyle::Squash, message.unwrap_or(subject.title.clone())),
            (false, Some(message)) => (MergeStyle::Merge, message),
            (false, None) => (
                MergeStyle::FastForward,
                format!("Merge branch '{}'\n\n{}", details.branch, subject.title),
            ),
        };
        let request = CheckLanding { landing: landing.id, subject: what, style, message, checks };
        Ok(match self.ask(landing.machine, request).await? {
            CheckResult::Passed(checked) => (StepOutcome::Passed(checked), None),
            CheckResult::BranchMoved => (StepOutcome::BranchMoved, None),
            CheckResult::Failed { cause, output } => {
                let output = bounded(&mask(&output), OUTPUT_BYTES).to_owned();
                (StepOutcome::CheckFailed, Some(Finding { output, ..finding(&cause) }))
            }
            CheckResult::Markers(files) => {
                let found =
                    finding(&format!("conflict markers are left in {}", list_paths(&files)));
                (StepOutcome::Conflict, Some(Finding { is_in_worktree: true, ..found }))
            }
            CheckResult::Conflict { target, files } => {
                let mut cause =
                    format!("it conflicts with {} in {}", details.into, list_paths(&files));
                let merged = within(MERGE_TIMEOUT, self.merge_target(subject, target)).await;
                let is_in_worktree = merged.is_ok();
                if let Err(error) = merged {
                    cause += &format!(
                        ", and that could not be merged into the worktree: {}",
                        error.into_failure().message
                    );
                }
                (StepOutcome::Conflict, Some(Finding { is_in_worktree, ..finding(&cause) }))
            }
        })
    }

    /// Merges the target into the author's worktree, on whichever machine that is.
    async fn merge_target(&self, subject: &Subject, target: ObjectId) -> TaskResult<()> {
        if let Some(ends) = subject.pack_ends() {
            self.copy_commits(target, ends).await?;
        }
        self.ask(subject.author_machine(), MergeTarget { session: subject.work.author, target })
            .await
    }
}
