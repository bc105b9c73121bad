//! What a session's branch would change in its target.
//!
//! The diff is from the target's tip to the result of merging, so it shows what would really land,
//! whatever the branch's history is. Only a branch that conflicts is compared with its merge base.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use recado_core::ObjectId;
use recado_core::landing::paths::{PROTECTED, is_in_scope, is_protected};
use recado_ipc::requests::{ChangeSize, Changes, FileChange, ReviewWork};
use recado_text::secrets::is_credential_file;
use serde::Serialize;

use crate::branches::Branch;
use crate::diff::lossy;
use crate::history::Tip;
use crate::runner::Git;
use crate::snapshot::{IsDenied, SnapshotCommit};

/// The most bytes of JSON in one list, so that a response with six of them fits in a frame.
const LIST_BYTES: usize = 160 << 10;

/// Takes items for as long as their list is short enough to send.
pub(crate) fn within_frame<T: Serialize>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut bytes = 0;
    let fits = |item: &T| {
        bytes += serde_json::to_string(item).map_or(0, |json| json.len() + 1);
        bytes <= LIST_BYTES
    };
    items.into_iter().take_while(fits).collect()
}

impl Git {
    /// Carries out a [`ReviewWork`]. `is_denied` is for the session's uncommitted files.
    pub async fn review(
        &self,
        branch: &Branch,
        request: &ReviewWork,
        is_denied: IsDenied<'_>,
    ) -> Result<Changes> {
        let named = request.into.clone().or(branch.into.clone());
        let [tip, target] = self.tips([&branch.name, named.as_deref().unwrap_or_default()]).await?;
        let into = named.filter(|_| target.is_some());
        // The branch of a session on another machine exists here once it has delivered.
        let last = tip.map(|it| it.commit).or(request.landed.map(|it| it.0));
        let head = last
            .or(branch.exported_by.and(Some(branch.base)))
            .context("its branch has been removed")?;
        let (mut work, mut left_out) = (head, Vec::new());
        if let Some(checkout) = branch.checkout(&self.home).filter(|_| request.uncommitted) {
            let inside = self.open_other(&checkout).await?;
            SnapshotCommit { commit: work, left_out } =
                inside.snapshot_commit("Uncommitted changes", is_denied).await?;
        }
        let mut changes = Changes {
            repository: self.repository.common_dir.clone(),
            into,
            base: branch.base,
            head,
            tree: head,
            uncommitted: work != head,
            ahead: 0,
            behind: 0,
            range: (head, head),
            changed: ChangeSize::default(),
            files: Vec::new(),
            conflicts: Vec::new(),
            out_of_scope: Vec::new(),
            protected: Vec::new(),
            secrets: Vec::new(),
            left_out: within_frame(left_out.iter().map(lossy)),
        };
        let mut landing_paths = Vec::new();
        match request.landed.filter(|(landed, _)| *landed == work) {
            Some((_, checked)) => changes.range = (checked.onto, checked.commit),
            None => {
                let work = match tip.filter(|it| it.commit == work) {
                    Some(tip) => tip,
                    None => self.with_tree(work).await?,
                };
                let target = target.map_or(branch.base, |it| it.commit);
                landing_paths = self.compare(&mut changes, work, target, request.since).await?;
            }
        }

        let (from, to) = changes.range;
        let (files, mut secrets) =
            tokio::try_join!(self.changed_files(from, to), self.files_with_new_secrets(from, to))?;
        let is_credential = |path: &String| is_credential_file(path.as_ref());
        secrets.extend(
            files
                .iter()
                .filter(|it| it.status == "A")
                .map(|it| it.path.clone())
                .filter(is_credential),
        );
        changes.secrets = within_frame(secrets);
        let paths: BTreeSet<_> =
            files.iter().flat_map(FileChange::paths).chain(&landing_paths).collect();
        let (scope, protected) =
            (branch.scope_patterns(&request.scope), branch.protected_patterns(&request.protected));
        let select = |is_marked: &dyn Fn(&str) -> bool| {
            within_frame(paths.iter().copied().filter(|it| is_marked(it)).cloned())
        };
        changes.out_of_scope = select(&|path| !is_in_scope(path, scope.iter().map(String::as_str)));
        changes.protected =
            select(&|path| is_protected(path, protected.iter().map(String::as_str)));
        changes.changed = ChangeSize {
            files: files.len() as u64,
            added: files.iter().map(|it| it.added).sum(),
            removed: files.iter().map(|it| it.removed).sum(),
        };
        changes.files = within_frame(files);
        Ok(changes)
    }

    /// Fills in how `work` relates to `target`. Returns the paths that a merge would change, if the
    /// diff may not show them all.
    async fn compare(
        &self,
        changes: &mut Changes,
        work: Tip,
        target: ObjectId,
        since: Option<ObjectId>,
    ) -> Result<Vec<String>> {
        let (base, counts) = tokio::try_join!(
            self.merge_base(target, work.commit),
            self.count_apart(target, changes.head)
        )?;
        changes.base = base.context("the branch shares no history with its target")?;
        ((changes.behind, changes.ahead), changes.tree) = (counts, work.tree);
        let (mut merged_tree, mut is_clean, mut conflicts) = (work.tree, true, Vec::new());
        if changes.base != target {
            let merged = self.merge_trees(target, work.commit).await?;
            (merged_tree, is_clean, conflicts) = (merged.tree, merged.is_clean, merged.conflicts);
        }
        changes.range = match since {
            // Merging both versions with the same target hides what came in from that target.
            Some(since) => (self.merge_trees(target, since).await?.tree, merged_tree),
            None if is_clean => (target, merged_tree),
            None => (changes.base, work.tree),
        };
        let mut paths = Vec::new();
        match is_clean {
            true => conflicts = self.marked_files(target, merged_tree).await?,
            false => paths.extend(
                self.changed_entries(target, merged_tree)
                    .await?
                    .into_iter()
                    .map(|it| lossy(it.path)),
            ),
        }
        changes.conflicts = within_frame(conflicts.iter().map(lossy));
        Ok(paths)
    }

    /// The number of a branch's commits whose changes have not reached its target.
    pub async fn count_unmerged(&self, branch: &Branch) -> Result<u64> {
        let [head, target] =
            self.tips([&branch.name, branch.into.as_deref().unwrap_or_default()]).await?;
        let target = target.map_or(branch.base, |it| it.commit);
        match head {
            Some(head) if !self.has_changes_of(target, head.commit).await? => {
                Ok(self.count_apart(target, head.commit).await?.1)
            }
            _ => Ok(0),
        }
    }
}

impl Branch {
    /// A scope, with each pattern made relative to the top of the repository. An asker may write it
    /// relative to its own folder or to the top, or as an absolute path.
    fn scope_patterns(&self, scope: &[String]) -> Vec<String> {
        let own_folder = self.source.join(&self.subfolder);
        let from_top = |pattern: &String| {
            let path = Path::new(pattern.trim());
            let has_start =
                |folder: &Path| path.iter().next().is_some_and(|it| folder.join(it).exists());
            match path.strip_prefix(&self.source) {
                Ok(inside) => inside.to_owned(),
                Err(_) if has_start(&self.source) && !has_start(&own_folder) => path.to_owned(),
                Err(_) => self.subfolder.join(path),
            }
        };
        scope.iter().map(from_top).map(|path| lossy(without_parent_steps(&path))).collect()
    }

    /// The `added` patterns, and the files that the project's protected links lead to.
    fn protected_patterns(&self, added: &[String]) -> Vec<String> {
        let links =
            PROTECTED.iter().map(|name| self.project.join(name)).filter(|it| it.is_symlink());
        let targets = links.filter_map(|link| {
            Some(format!(
                "/{}",
                link.canonicalize().ok()?.strip_prefix(&self.project).ok()?.display()
            ))
        });
        added.iter().cloned().chain(targets).collect()
    }
}

/// Resolves each `..` that has a name before it.
fn without_parent_steps(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in path.components() {
        if part != Component::ParentDir || !resolved.pop() {
            resolved.push(part);
        }
    }
    resolved
}
