//! The steps of a landing. The guest keeps nothing between them, so each can be repeated.

use anyhow::{Result, anyhow};
use recado_git::Branch;
use recado_ipc::requests::{
    AdvanceResult, AdvanceTarget, CheckLanding, CheckResult, MergeTarget, ReadCheckOutput,
    StopChecks,
};

use super::checks::ScratchCheckout;
use super::{open, variables};
use crate::guest::sessions::context::Guest;
use crate::guest::state::checks::CheckRun;

/// Merges a landing's commit with its target, and runs the checks on the result.
pub async fn check(guest: &Guest, request: CheckLanding) -> Result<CheckResult> {
    let run = guest.checks.begin(request.landing);
    let result = merge_and_check(guest, &request, &run).await;
    guest.checks.finish(&run);
    result
}

async fn merge_and_check(
    guest: &Guest,
    request: &CheckLanding,
    run: &CheckRun,
) -> Result<CheckResult> {
    let CheckLanding { subject, style, message, checks, .. } = request;
    let (branch, git) = open(guest, subject.author).await?;
    let checked = match git.merge_for_landing(&branch, subject, *style, message).await? {
        CheckResult::Passed(it) if it.commit != it.onto && !checks.commands.is_empty() => it,
        other => return Ok(other),
    };
    let scratch = ScratchCheckout::new(guest, run, &branch, &git)?;
    let failure = run.stop.run_until_cancelled(scratch.check(checked.commit, checks)).await;
    scratch.remove().await;
    Ok(match failure.ok_or_else(|| anyhow!("its checks were stopped"))?? {
        Some(cause) => CheckResult::Failed { cause, output: run.output() },
        // Checks take time, and the author may have gone on meanwhile.
        None if git.tip(&branch.name).await? != Some(subject.head) => CheckResult::BranchMoved,
        None => CheckResult::Passed(checked),
    })
}

pub async fn read_output(
    guest: &Guest,
    ReadCheckOutput(landing): ReadCheckOutput,
) -> Result<String> {
    Ok(guest.checks.get(landing).map(|run| run.output()).unwrap_or_default())
}

pub async fn stop_checks(guest: &Guest, StopChecks(landing): StopChecks) -> Result<()> {
    guest.checks.get(landing).inspect(|run| run.stop.cancel());
    Ok(())
}

/// Moves a landing's target. This runs to its end even if the host is lost.
pub async fn advance(guest: &Guest, request: AdvanceTarget) -> Result<AdvanceResult> {
    let branch = Branch::require(&guest.home, request.subject.author)?;
    let lock = guest.repository_lock(&branch.common_dir);
    let _guard = lock.lock().await;
    branch.open(&guest.home, &variables(guest, &branch)).await?.advance(&branch, &request).await
}

pub async fn merge_target(
    guest: &Guest,
    MergeTarget { session, target }: MergeTarget,
) -> Result<()> {
    let branch = Branch::require(&guest.home, session)?;
    let lock = guest.repository_lock(&branch.common_dir);
    let _guard = lock.lock().await;
    branch
        .open_worktree(&guest.home, &variables(guest, &branch))
        .await?
        .merge_into_worktree(target)
        .await
}
