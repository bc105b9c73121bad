//! Commits what is uncommitted in a session's worktree, since a sandboxed agent cannot.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use recado_core::ObjectId;
use recado_ipc::requests::Committed;
use recado_text::secrets::mask;

use crate::branches::Branch;
use crate::diff::lossy;
use crate::ignored::list_files;
use crate::runner::Git;
use crate::snapshot::{IsDenied, Snapshot};
use crate::status::MERGING;

/// The most paths that a result names as left out.
const LEFT_OUT: usize = 100;

impl Git {
    /// Commits the changes in this worktree to its `branch`, and concludes any merge. No other ref is
    /// ever moved, wherever the agent has pointed the worktree's `HEAD`. Calling it again finishes an
    /// interrupted attempt.
    pub async fn commit_work(
        &self,
        branch: &Branch,
        message: &str,
        is_denied: IsDenied<'_>,
    ) -> Result<Committed> {
        if let Some(operation) = self.repository.unfinished().filter(|&it| it != MERGING) {
            bail!("{operation} in the worktree");
        }
        let status = self.uncommitted().await?;
        let head = status.head.context("the worktree has no commit")?;
        let is_on_branch = status.branch.as_ref() == Some(&branch.name);
        let tip = if is_on_branch { Some(head) } else { self.tip(&branch.name).await? };
        if let Some(tip) = tip {
            let follows = self.is_ancestor(tip, head).await?;
            ensure!(
                follows,
                "the worktree has left {}, and lacks some of its commits; switch back to it",
                branch.name
            );
        }
        let mut parents = vec![head];
        if let Some(merged) = self.repository.merge_head() {
            parents.extend((!self.is_ancestor(merged, head).await?).then_some(merged));
        }

        let (mut commit, mut left_out, mut dirty) =
            (head, Vec::new(), self.has_dirty_submodule().await?);
        if !status.changes.is_empty() || parents.len() > 1 {
            let snapshot = self.snapshot(&status, &parents, is_denied).await?;
            if let Some(cause) = self.reason_to_refuse(&snapshot, &parents).await? {
                return Ok(Committed::Refused(cause));
            }
            let Snapshot { tree, secrets, repositories, caches } = snapshot;
            dirty |= !secrets.is_empty() || !repositories.is_empty();
            left_out = secrets
                .into_iter()
                .chain(repositories)
                .chain(caches)
                .take(LEFT_OUT)
                .map(lossy)
                .collect();
            if parents.len() > 1 || tree != self.with_tree(head).await?.tree {
                commit = self.commit_tree(tree, &parents, &mask(message)).await?;
                // The index goes first. After a crash here, the changes are merely staged.
                self.run(&["read-tree", "--reset", &commit.to_string()]).await?;
            }
        }
        if tip != Some(commit) {
            self.move_ref(&branch.reference(), tip, commit, "recado: deliver").await?;
        }
        if !is_on_branch && commit != head {
            self.run(&["symbolic-ref", "HEAD", &branch.reference()]).await?;
        }
        for name in ["MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "AUTO_MERGE"] {
            let _ = fs::remove_file(self.repository.git_dir.join(name));
        }
        Ok(Committed::Done { head: commit, left_out, dirty })
    }

    async fn reason_to_refuse(
        &self,
        snapshot: &Snapshot,
        parents: &[ObjectId],
    ) -> Result<Option<String>> {
        let list = |paths: &[PathBuf]| list_files(paths.iter().map(Path::new));
        // Leaving a file out of a merge would undo one side's changes to it.
        if parents.len() > 1 && !snapshot.secrets.is_empty() {
            return Ok(Some(format!(
                "a merge cannot be committed with secrets in {}, or with a filter there that Recado does not run; take the secrets out, or commit it yourself",
                list(&snapshot.secrets)
            )));
        }
        let mut marked = self.marked_files(parents[0], snapshot.tree).await?;
        if let Some(&other) = parents.get(1).filter(|_| !marked.is_empty()) {
            let also = self.marked_files(other, snapshot.tree).await?;
            marked.retain(|path| also.contains(path));
        }
        Ok((!marked.is_empty())
            .then(|| format!("conflict markers are left in {}; resolve them", list(&marked))))
    }
}
