//! Moves a landing's target to the commit that was checked, together with the target's checkout.
//!
//! The ref is locked at its old commit while the checkout moves, and is written last. If the guest
//! dies in between, git drops the lock, and the next attempt finds the files already in place.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, anyhow};
use recado_core::Checked;
use recado_ipc::requests::{AdvanceResult, AdvanceTarget};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Child;
use tokio::time::sleep;

use crate::branches::Branch;
use crate::program::output_of;
use crate::repository::{Repository, read};
use crate::runner::{Git, LOCK_ATTEMPTS, LOCK_DELAY};
use crate::switch::{NotSwitched, Switch};

/// The files in which git notes the branch that a detached checkout will return to, each with the
/// operation that writes it.
const RETURNS_TO: [(&str, &str); 3] = [
    ("rebase-merge/head-name", "rebase"),
    ("rebase-apply/head-name", "rebase"),
    ("BISECT_START", "bisect"),
];

/// An update of one ref that git has locked, but not yet written. Dropping it aborts the update.
struct RefTransaction(Child);

impl RefTransaction {
    async fn prepare(
        git: &Git,
        name: &str,
        Checked { onto, commit }: Checked,
        reason: &str,
    ) -> Result<Self> {
        let mut command = git.command(&["update-ref", "-m", reason, "--stdin"])?;
        // git aborts cleanly when its input closes. A kill would leave its lock behind.
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(false);
        let mut child = command.spawn().context("cannot run git")?;
        let (stdin, stdout) =
            child.stdin.as_mut().zip(child.stdout.as_mut()).context("git has no pipes")?;
        stdin
            .write_all(format!("start\nupdate {name} {commit} {onto}\nprepare\n").as_bytes())
            .await?;
        let mut replies = BufReader::new(stdout).lines();
        while let Some(reply) = replies.next_line().await? {
            if reply == "prepare: ok" {
                return Ok(Self(child));
            }
        }
        output_of("update-ref", child.wait_with_output().await)?;
        Err(anyhow!("git did not lock {name}"))
    }

    async fn commit(mut self) -> Result<()> {
        self.0.stdin.take().context("git has no pipes")?.write_all(b"commit\n").await?;
        output_of("update-ref", self.0.wait_with_output().await).map(drop)
    }
}

impl Git {
    /// Carries out an [`AdvanceTarget`]. An error means that the target has not moved.
    pub async fn advance(&self, branch: &Branch, request: &AdvanceTarget) -> Result<AdvanceResult> {
        let result = self.try_advance(branch, request).await?;
        if let AdvanceResult::Landed { .. } = result {
            // The target has moved whatever this says. An earlier attempt may have died before it.
            _ = self.sync_ref(&format!("refs/heads/{}", request.subject.into)).await;
        }
        Ok(result)
    }

    async fn try_advance(&self, branch: &Branch, request: &AdvanceTarget) -> Result<AdvanceResult> {
        let AdvanceTarget { subject, checked, dry_run } = request;
        if let Some(result) = self.judge_tips(branch, request).await? {
            return Ok(result);
        }
        let failure = match self.move_target(&subject.into, *checked, &branch.name, *dry_run).await
        {
            Ok(()) if *dry_run => return Ok(AdvanceResult::Clear),
            Ok(()) => {
                let is_latest =
                    self.tip(&branch.name).await.is_ok_and(|tip| tip == Some(subject.head));
                return Ok(AdvanceResult::Landed { is_latest });
            }
            Err(failure) => failure,
        };
        // The cause may be a commit that was made meanwhile, or that git has pruned the result.
        match (self.judge_tips(branch, request).await?, failure) {
            (Some(result), _) => Ok(result),
            (None, NotSwitched::InTheWay(what)) => Ok(AdvanceResult::Blocked(what)),
            _ if self.resolve(&checked.commit.to_string()).await?.is_none() => {
                Ok(if *dry_run { AdvanceResult::Clear } else { AdvanceResult::TargetMoved })
            }
            (None, NotSwitched::Failed(error)) => Err(error),
        }
    }

    /// The result that follows from where the two branches are, unless the target has yet to move.
    async fn judge_tips(
        &self,
        branch: &Branch,
        request: &AdvanceTarget,
    ) -> Result<Option<AdvanceResult>> {
        let AdvanceTarget { subject, checked, dry_run } = request;
        let [head, target] = self.tips([&branch.name, &subject.into]).await?;
        let target =
            target.with_context(|| format!("the branch {} no longer exists", subject.into))?.commit;
        let is_latest = head.is_some_and(|it| it.commit == subject.head);
        let has_moved = target != checked.onto;
        let has_landed = target == checked.commit
            || has_moved && self.is_ancestor(checked.commit, target).await.unwrap_or(false);
        Ok(match self.operation_on(&subject.into) {
            _ if has_landed && !dry_run => Some(AdvanceResult::Landed { is_latest }),
            _ if has_landed => Some(AdvanceResult::Clear),
            _ if *dry_run && !is_latest => Some(AdvanceResult::BranchMoved),
            Some(operation) => Some(AdvanceResult::Blocked(operation)),
            None if has_moved && *dry_run => Some(AdvanceResult::Clear),
            None => has_moved.then_some(AdvanceResult::TargetMoved),
        })
    }

    async fn move_target(
        &self,
        into: &str,
        checked: Checked,
        from: &str,
        dry_run: bool,
    ) -> Result<(), NotSwitched> {
        let name = format!("refs/heads/{into}");
        let checkouts = self.checkouts_of(into).await?;
        let own_locks = checkouts.iter().flat_map(|it| {
            ["index.lock", "HEAD.lock"].map(|lock| it.repository.git_dir.join(lock))
        });
        await_unlocked(
            own_locks.chain([self.repository.common_dir.join(format!("{name}.lock"))]).collect(),
        )
        .await?;

        let changes = match checkouts[..] {
            [] => Vec::new(),
            _ => self.changed_entries(checked.onto, checked.commit).await?,
        };
        let mut switches = Vec::new();
        for checkout in &checkouts {
            switches.push(Switch::prepare(checkout, checked.onto, checked.commit, &changes).await?);
        }
        if dry_run {
            for switch in &switches {
                switch.rehearse().await?;
            }
            return Ok(());
        }

        // In the checkout, git locks `HEAD` too, so nobody commits or switches branch meanwhile.
        let (git, reason) = (checkouts.first().unwrap_or(self), format!("recado: land {from}"));
        let transaction = RefTransaction::prepare(git, &name, checked, &reason).await?;
        let mut done = 0;
        let moved = async {
            for (switch, checkout) in switches.iter().zip(&checkouts) {
                if checkout.branch().await.as_deref() == Some(into) {
                    switch.run().await?;
                }
                done += 1;
            }
            Ok(transaction.commit().await?)
        };
        let moved = moved.await;
        if moved.is_err() && self.tip(into).await? != Some(checked.commit) {
            for switch in &switches[..done] {
                switch.undo().await?;
            }
        }
        moved
    }

    /// Opens each checkout that is on this branch.
    async fn checkouts_of(&self, branch: &str) -> Result<Vec<Self>, NotSwitched> {
        let mut checkouts = Vec::new();
        for listed in self.worktrees().await? {
            if listed.branch.as_deref() != Some(branch) || !listed.root.exists() {
                continue;
            }
            let in_the_way =
                |what: &str| NotSwitched::InTheWay(format!("{what} in {}", listed.root.display()));
            let found = Repository::at(&self.home, &listed.root)
                .filter(|it| it.common_dir == self.repository.common_dir);
            let found = found.ok_or_else(|| {
                in_the_way("`git worktree repair` is needed for the target's checkout")
            })?;
            if let Some(operation) = found.unfinished() {
                return Err(in_the_way(operation));
            }
            checkouts.push(if found == self.repository {
                self.clone()
            } else {
                self.open_other(&found).await?
            });
        }
        Ok(checkouts)
    }

    /// Describes the rebase or bisect that has detached a checkout from this branch, if there is one.
    /// Moving the branch would make that rebase fail at its end.
    fn operation_on(&self, branch: &str) -> Option<String> {
        let common_dir = &self.repository.common_dir;
        let linked = fs::read_dir(common_dir.join("worktrees")).into_iter().flatten().flatten();
        let returns_to_it = |git_dir: &Path, file: &str| {
            read(&git_dir.join(file))
                .is_some_and(|it| it.trim().trim_start_matches("refs/heads/") == branch)
        };
        let mut git_dirs = [common_dir.clone()].into_iter().chain(linked.map(|it| it.path()));
        let (_, operation) = git_dirs
            .find_map(|dir| RETURNS_TO.into_iter().find(|(file, _)| returns_to_it(&dir, file)))?;
        Some(format!("a {operation} of {branch} is in progress; finish or abort it"))
    }
}

/// Waits briefly for other gits to release these lock files.
async fn await_unlocked(locks: Vec<PathBuf>) -> Result<(), NotSwitched> {
    let mut attempts = 1;
    while let Some(lock) = locks.iter().find(|it| it.exists()) {
        if attempts == LOCK_ATTEMPTS {
            let lock = lock.display();
            return Err(NotSwitched::InTheWay(format!(
                "another git holds {lock}; if none is running, delete that file"
            )));
        }
        sleep(LOCK_DELAY).await;
        attempts += 1;
    }
    Ok(())
}
