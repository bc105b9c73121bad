//! Refs and commits, and whether one commit's changes are in another.

use anyhow::{Context, Result};
use recado_core::ObjectId;

use crate::runner::Git;

/// How many of a target's commits are tried as the one that a branch was squashed into.
const SQUASH_CANDIDATES: usize = 64;

/// How many changed paths narrow down those commits.
const SQUASH_PATHS: usize = 100;

/// A commit and its tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tip {
    pub commit: ObjectId,
    pub tree: ObjectId,
}

impl Tip {
    /// Parses the two ids, separated by a space.
    fn parse(text: &str) -> Option<Self> {
        let (commit, tree) = text.split_once(' ')?;
        Some(Self { commit: commit.parse().ok()?, tree: tree.parse().ok()? })
    }
}

impl Git {
    /// The current commit, if there is one.
    pub async fn head(&self) -> Option<ObjectId> {
        self.resolve("HEAD").await.ok()?
    }

    /// The current branch, unless the head is detached.
    pub async fn branch(&self) -> Option<String> {
        let name = self.run(&["symbolic-ref", "--quiet", "HEAD"]).await.ok()?;
        name.strip_prefix("refs/heads/").map(String::from)
    }

    /// The commit that a revision names, if there is one.
    pub(crate) async fn resolve(&self, revision: &str) -> Result<Option<ObjectId>> {
        self.object(&format!("{revision}^{{commit}}")).await
    }

    /// The object that a name such as `COMMIT:PATH` stands for, if there is one.
    pub(crate) async fn object(&self, name: &str) -> Result<Option<ObjectId>> {
        let found =
            self.query(&["rev-parse", "--verify", "--quiet", "--end-of-options", name]).await?;
        Ok(found.and_then(|id| id.parse().ok()))
    }

    /// The commit and the tree of an object that is known to be a commit.
    pub(crate) async fn with_tree(&self, commit: ObjectId) -> Result<Tip> {
        let tree = self.object(&format!("{commit}^{{tree}}")).await?;
        Ok(Tip {
            commit,
            tree: tree.with_context(|| format!("the repository lacks the commit {commit:.12}"))?,
        })
    }

    /// The tips of the branches with exactly these names. A tag never stands in for a missing
    /// branch, and nor does a symbolic ref, whose update would move another branch.
    pub(crate) async fn tips<const N: usize>(
        &self,
        branches: [&str; N],
    ) -> Result<[Option<Tip>; N]> {
        let names = branches.map(|name| format!("refs/heads/{name}"));
        let format = "--format=%(refname) %(symref) %(objectname) %(tree)";
        let listing = self
            .run(&[&["for-each-ref", format], &names.each_ref().map(String::as_str)[..]].concat())
            .await?;
        Ok(names.map(|name| {
            listing.lines().find_map(|it| Tip::parse(it.strip_prefix(&name)?.strip_prefix("  ")?))
        }))
    }

    /// The commit of the branch with exactly this name.
    pub async fn tip(&self, branch: &str) -> Result<Option<ObjectId>> {
        let [tip] = self.tips([branch]).await?;
        Ok(tip.map(|it| it.commit))
    }

    /// The best common ancestor of two commits, if they have any.
    pub(crate) async fn merge_base(
        &self,
        one: ObjectId,
        other: ObjectId,
    ) -> Result<Option<ObjectId>> {
        let base = self.query(&["merge-base", &one.to_string(), &other.to_string()]).await?;
        Ok(base.map(|id| id.parse()).transpose()?)
    }

    /// Whether `descendant` is `commit`, or has it in its history.
    pub(crate) async fn is_ancestor(&self, commit: ObjectId, descendant: ObjectId) -> Result<bool> {
        Ok(commit == descendant || self.merge_base(commit, descendant).await? == Some(commit))
    }

    /// The number of commits that only `one` has, and the number that only `other` has.
    pub(crate) async fn count_apart(&self, one: ObjectId, other: ObjectId) -> Result<(u64, u64)> {
        let range = format!("{one}...{other}");
        let counts = self.run(&["rev-list", "--left-right", "--count", &range, "--"]).await?;
        let (left, right) = counts.split_once('\t').context("git printed no counts")?;
        Ok((left.parse()?, right.parse()?))
    }

    /// Makes a commit that no ref points to yet.
    pub(crate) async fn commit_tree(
        &self,
        tree: ObjectId,
        parents: &[ObjectId],
        message: &str,
    ) -> Result<ObjectId> {
        let parents = parents.iter().flat_map(|parent| ["-p".to_owned(), parent.to_string()]);
        let arguments: Vec<_> =
            ["commit-tree".to_owned(), tree.to_string()].into_iter().chain(parents).collect();
        let message = format!("{}\n", message.replace('\0', "").trim());
        let id = self
            .output(&Vec::from_iter(arguments.iter().map(String::as_str)), message.as_bytes())
            .await?;
        Ok(String::from_utf8(id)?.trim().parse()?)
    }

    /// Durably points a ref at a commit by compare-and-swap. With no `old`, the ref must not exist.
    pub(crate) async fn move_ref(
        &self,
        name: &str,
        old: Option<ObjectId>,
        new: ObjectId,
        reason: &str,
    ) -> Result<()> {
        let old = old.map(|it| it.to_string()).unwrap_or_default();
        self.run(&["update-ref", "--no-deref", "-m", reason, name, &new.to_string(), &old]).await?;
        self.sync_ref(name).await
    }

    /// Deletes a ref, if it still points at `commit`.
    pub(crate) async fn delete_ref(&self, name: &str, commit: ObjectId) -> Result<()> {
        self.run(&["update-ref", "--no-deref", "-d", name, &commit.to_string()]).await.map(drop)
    }

    /// Whether `target` has the changes of `head`, by a merge, a squash or a rebase.
    ///
    /// It does if merging `head` would have changed nothing, now or at some point of its history.
    /// That is exact, whereas a patch id ignores white space.
    pub(crate) async fn has_changes_of(&self, target: ObjectId, head: ObjectId) -> Result<bool> {
        let Some(base) = self.merge_base(target, head).await? else { return Ok(false) };
        if base == head {
            return Ok(true);
        }
        // Commits that undo each other would otherwise count as merged into anything.
        let changed = self.changed_entries(base, head).await?;
        if changed.is_empty() {
            return Ok(false);
        }
        let paths =
            changed.iter().take(SQUASH_PATHS).map(|it| format!(":(literal){}", it.path.display()));
        let (range, paths) = (format!("{base}..{target}"), Vec::from_iter(paths));
        let mut arguments =
            vec!["log", "--first-parent", "--reverse", "--format=%H %T", &range, "--"];
        arguments.extend(paths.iter().map(String::as_str));
        let history = self.run(&arguments).await?;
        let earlier = history.lines().filter_map(Tip::parse).take(SQUASH_CANDIDATES);
        for Tip { commit, tree } in [self.with_tree(target).await?].into_iter().chain(earlier) {
            let merged = self.merge_trees(commit, head).await?;
            if merged.is_clean && merged.tree == tree {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
