//! Merges a session's commit with its target: for a landing, or in the session's worktree after a
//! conflict.

use std::fs;

use anyhow::{Context, Result, anyhow, bail};
use recado_core::{Checked, ObjectId};
use recado_ipc::requests::{CheckResult, LandingSubject, MergeStyle};

use crate::branches::Branch;
use crate::diff::{lossy, path_list};
use crate::output::Merged;
use crate::review::within_frame;
use crate::runner::Git;
use crate::status::MERGING;
use crate::switch::{NotSwitched, Switch};

impl Git {
    pub(crate) async fn merge_trees(&self, ours: ObjectId, theirs: ObjectId) -> Result<Merged> {
        let arguments = [
            "merge-tree",
            "--write-tree",
            "-z",
            "--no-messages",
            &ours.to_string(),
            &theirs.to_string(),
        ];
        let finished = self.finish(&arguments, &[], usize::MAX).await?;
        // git also exits with 1 for some errors, but then prints no tree.
        let is_clean = finished.code != Some(1) || finished.stdout.is_empty();
        let output = if is_clean { finished.success("merge-tree")? } else { finished.stdout };
        Merged::parse(&output, is_clean).context("git printed no tree")
    }

    /// Makes the commit that a landing would move its target to. No ref and no checkout changes.
    /// [`CheckResult::Passed`] here means only that the project's checks can now run.
    pub async fn merge_for_landing(
        &self,
        branch: &Branch,
        subject: &LandingSubject,
        style: MergeStyle,
        message: &str,
    ) -> Result<CheckResult> {
        let [head, target] = self.tips([&branch.name, &subject.into]).await?;
        let Some(head) = head.filter(|it| it.commit == subject.head) else {
            return Ok(CheckResult::BranchMoved);
        };
        let target =
            target.with_context(|| format!("the branch {} no longer exists", subject.into))?;
        let base = self.merge_base(target.commit, head.commit).await?;
        let passed = |commit| Ok(CheckResult::Passed(Checked { onto: target.commit, commit }));
        if base == Some(head.commit) {
            return passed(target.commit);
        }
        let is_fast_forward = base == Some(target.commit);
        let mut tree = head.tree;
        if !is_fast_forward {
            let merged = self.merge_trees(target.commit, head.commit).await?;
            if !merged.is_clean {
                let files = within_frame(merged.conflicts.iter().map(lossy));
                return Ok(CheckResult::Conflict { target: target.commit, files });
            }
            tree = merged.tree;
        }
        let marked = self.marked_files(target.tree, tree).await?;
        if !marked.is_empty() {
            return Ok(CheckResult::Markers(within_frame(marked.iter().map(lossy))));
        }
        passed(match style {
            MergeStyle::FastForward if is_fast_forward => head.commit,
            MergeStyle::Squash if tree == target.tree => target.commit,
            MergeStyle::Squash => self.commit_tree(tree, &[target.commit], message).await?,
            _ => self.commit_tree(tree, &[target.commit, head.commit], message).await?,
        })
    }

    /// Merges `target` into this worktree, and leaves the merge unfinished as `git merge` would on a
    /// conflict. [`commit_work`](Self::commit_work) concludes it.
    pub async fn merge_into_worktree(&self, target: ObjectId) -> Result<()> {
        match self.repository.unfinished() {
            Some(MERGING) => return Ok(()),
            Some(operation) => bail!("{operation} in the worktree"),
            None => {}
        }
        let head = self.head().await.context("the worktree has no commit")?;
        if self.is_ancestor(target, head).await? {
            return Ok(());
        }
        let Merged { tree, conflicts, stages, .. } = self.merge_trees(head, target).await?;
        let changes = self.changed_entries(head, tree).await?;
        let switched = async { Switch::prepare(self, head, tree, &changes).await?.run().await };
        switched.await.map_err(|cause| match cause {
            NotSwitched::InTheWay(what) => anyhow!(what),
            NotSwitched::Failed(error) => error,
        })?;
        // This must follow the files. Otherwise a crash in between would let the next commit claim
        // the target's changes without having them.
        let git_dir = &self.repository.git_dir;
        let written = git_dir.join("MERGE_HEAD.new");
        let _ = fs::remove_file(&written);
        fs::write(&written, format!("{target}\n"))?;
        fs::rename(written, git_dir.join("MERGE_HEAD"))?;

        let null = "0".repeat(2 * head.as_bytes().len());
        let removals = conflicts
            .iter()
            .flat_map(|path| [format!("0 {null}\t").into_bytes(), path_list([path])].concat());
        let entries: Vec<_> = removals.chain(stages).collect();
        self.output(&["update-index", "-z", "--index-info"], &entries).await.map(drop)
    }
}
