//! Removes a session's worktree and branch: when that loses no work, or when the operator says so.
//!
//! Every failure, including one of git's, is a reason to keep them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use recado_core::ObjectId;
use recado_ipc::home::Home;
use recado_ipc::requests::Discarded;
use recado_profile::BRANCH_PREFIX;
use tokio::task::spawn_blocking;

use crate::branches::{Branch, SessionBranches};
use crate::ignored;
use crate::output::ListedWorktree;
use crate::records::Worktree;
use crate::runner::Git;
use crate::snapshot::{IsDenied, SnapshotCommit};
use crate::submodules::{forget_repositories, module_git_dirs};
use crate::writable::OsVariables;

/// The removal of one session's branch, and of its worktree if it has one here.
pub struct Removal<'a> {
    /// The Recado folder.
    pub home: &'a Home,
    /// The user's environment.
    pub variables: &'a OsVariables,
    /// The branch.
    pub branch: &'a Branch,
    /// Fails if anything works in this folder.
    pub check_unused: &'a dyn Fn(&Path) -> Result<()>,
}

/// What is left of a branch and its worktree.
struct Remains {
    git: Git,
    tip: Option<ObjectId>,
    /// git's entry for the worktree, whose folder may be gone.
    own: Option<ListedWorktree>,
    others: Vec<ListedWorktree>,
}

impl Remains {
    /// The commits of the branch and of the worktree.
    fn commits(&self) -> Vec<ObjectId> {
        let mut commits = Vec::from_iter(self.own.iter().filter_map(|it| it.head).chain(self.tip));
        commits.dedup();
        commits
    }
}

impl Removal<'_> {
    /// Removes both, or fails with the reason to keep them. A `dry_run` only checks. In a copy of a
    /// repository, `returned` is the commit that has gone back to the original.
    pub async fn remove_if_merged(&self, returned: Option<ObjectId>, dry_run: bool) -> Result<()> {
        let Self { home, variables, branch, check_unused } = *self;
        let worktree = Worktree::of(home, branch.session);
        let checkout = branch.checkout(home);
        worktree.iter().try_for_each(|it| check_unused(&it.root))?;
        if checkout.is_none() && !branch.common_dir.try_exists()? {
            if !dry_run {
                branch.retire(home, false);
            }
            return Ok(());
        }
        branch.check_repository_exists()?;
        worktree.iter().try_for_each(Worktree::check_idle)?;

        let mut inside = None;
        if let Some((checkout, worktree)) = checkout.zip(worktree.as_ref()) {
            ensure!(checkout.is_linked(), "it is no longer the worktree that was made");
            let git = Git::open(home, &checkout, variables).await?;
            worktree.check_clean(&git).await?;
            inside = Some((git, worktree));
        }
        if let Some(worktree) = &worktree {
            let made = if inside.is_some() { worktree.submodules.len() } else { 0 };
            ensure!(
                module_git_dirs(&worktree.git_dir).len() <= made,
                "it has submodules, whose commits would go with it"
            );
        }
        let remains = self.remains(worktree.as_ref()).await?;
        ensure!(inside.is_none() || remains.own.is_some(), "git does not list it as a worktree");
        self.check_merged(&remains, returned).await?;

        if let Some((git, worktree)) = &inside {
            let tracked = git.run(&["ls-files", "-z"]).await?;
            let (manifest, root) = (home.worktree_manifest(branch.session), worktree.root.clone());
            spawn_blocking(move || ignored::check(&manifest, &root, &tracked)).await??;
            // Check again, because the checks above took time.
            check_unused(&worktree.root)?;
            check_unchanged(git).await?;
        }
        if dry_run { Ok(()) } else { self.delete(remains, true).await }
    }

    /// Removes both, merged or not. A `dry_run` only finds out what that would lose.
    pub async fn discard(&self, is_denied: IsDenied<'_>, dry_run: bool) -> Result<Discarded> {
        let Self { home, variables, branch, check_unused } = *self;
        let worktree = Worktree::of(home, branch.session);
        worktree.iter().filter(|_| !dry_run).try_for_each(|it| check_unused(&it.root))?;
        let remains = self.remains(worktree.as_ref()).await?;
        let (mut commits, mut lost) = (remains.commits(), None);
        if branch.checkout(home).is_some() && !commits.is_empty() {
            let inside = branch.open_worktree(home, variables).await?;
            let message = "Keep the uncommitted changes of discarded work";
            let SnapshotCommit { commit, left_out } =
                inside.snapshot_commit(message, is_denied).await?;
            (commits[0], lost) = (commit, self.list_unsaved(&inside, &left_out).await?);
        }
        let commit = match commits[..] {
            [] => branch.base,
            [files, tip] if !remains.git.is_ancestor(tip, files).await? => {
                let tree = remains.git.with_tree(files).await?.tree;
                remains
                    .git
                    .commit_tree(tree, &commits, "Keep both a discarded worktree and its branch")
                    .await?
            }
            [files, ..] => files,
        };
        if !dry_run {
            self.delete(remains, false).await?;
        }
        Ok(Discarded { repository: branch.common_dir.clone(), commit, lost })
    }

    /// Names the worktree's ignored files that exist only there, and those that a snapshot has `left_out`.
    async fn list_unsaved(&self, inside: &Git, left_out: &[PathBuf]) -> Result<Option<String>> {
        let listed =
            inside.run(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).await?;
        let (manifest, root) =
            (self.home.worktree_manifest(self.branch.session), inside.repository.top.clone());
        let mut unsaved =
            spawn_blocking(move || ignored::find(&manifest, &root, &listed)).await??;
        left_out.iter().for_each(|path| unsaved.add(path, path));
        Ok((!unsaved.is_empty()).then(|| unsaved.list()))
    }

    /// Removes what a failed start has made. No agent may have worked there.
    pub async fn abandon(&self, root: &Path) -> Result<()> {
        let Self { home, variables, branch, .. } = *self;
        let git = Git::open_common(home, &branch.common_dir, variables).await?;
        git.force_remove(root).await;
        if git.tip(&branch.name).await?.is_some() {
            git.delete_ref(&branch.reference(), branch.base).await?;
        }
        branch.retire(home, false);
        Ok(())
    }

    async fn remains(&self, worktree: Option<&Worktree>) -> Result<Remains> {
        let git = Git::open_common(self.home, &self.branch.common_dir, self.variables).await?;
        let mut others = git.worktrees().await?;
        let own =
            others.extract_if(.., |it| worktree.is_some_and(|own| own.root == it.root)).next();
        if let Some(other) = others.iter().find(|it| it.branch.as_ref() == Some(&self.branch.name))
        {
            bail!("its branch is checked out in {}", other.root.display());
        }
        Ok(Remains { tip: git.tip(&self.branch.name).await?, git, own, others })
    }

    async fn delete(&self, Remains { git, tip, own, .. }: Remains, is_merged: bool) -> Result<()> {
        if let Some(own) = own {
            let modules =
                Worktree::of(self.home, self.branch.session).map(|it| module_git_dirs(&it.git_dir));
            git.remove_worktree(&own.root).await?;
            forget_repositories(self.home, &modules.unwrap_or_default());
        }
        if let Some(tip) = tip {
            // The branch is deleted only if it still points at the commit that was looked at.
            git.delete_ref(&self.branch.reference(), tip)
                .await
                .context("its branch cannot be deleted")?;
        }
        self.branch.retire(self.home, is_merged);
        Ok(())
    }

    /// Checks that the work is on a branch that is not a session's, as its own commits or squashed or
    /// rebased. If the session made no commits, any other branch or checkout that holds them is enough.
    async fn check_merged(&self, remains: &Remains, returned: Option<ObjectId>) -> Result<()> {
        let (Remains { git, own, others, .. }, branch) = (remains, self.branch);
        let commits: Vec<_> = remains.commits().iter().map(ObjectId::to_string).collect();
        if commits.is_empty() {
            return Ok(());
        }
        let count_beyond = async |holders: Vec<String>| {
            let revisions = commits
                .iter()
                .map(String::as_str)
                .chain(["--not"])
                .chain(holders.iter().map(String::as_str));
            let arguments =
                Vec::from_iter(["rev-list", "--count"].into_iter().chain(revisions).chain(["--"]));
            anyhow::Ok(git.run(&arguments).await?.parse::<u64>()?)
        };
        if branch.is_copy {
            let unreturned = count_beyond(
                [branch.base].into_iter().chain(returned).map(|it| it.to_string()).collect(),
            )
            .await?;
            ensure!(unreturned == 0, "it has {} not delivered", count_of(unreturned));
            return Ok(());
        }

        // A delegate may have switched to a branch of its own, and may have pushed either branch.
        let work = self.home.work().canonicalize().unwrap_or_default();
        let (beside, operators): (Vec<_>, Vec<_>) =
            others.iter().partition(|it| it.root.parent() == Some(&work));
        let mut made = SessionBranches::of(self.home, &branch.common_dir);
        made.0.extend(
            beside
                .into_iter()
                .chain(own)
                .filter_map(|it| it.branch.clone())
                .chain([branch.name.clone()]),
        );
        let any = format!("{BRANCH_PREFIX}*");
        let unmerged = count_beyond(branches_except(&Vec::from_iter(
            made.0.iter().map(String::as_str).chain([&*any]),
        )))
        .await?;
        let targets =
            operators.iter().filter_map(|it| it.branch.as_deref()).chain(branch.into.as_deref());
        if unmerged == 0 || is_squashed(remains, targets.filter(|it| !made.contains(it))).await? {
            return Ok(());
        }
        let has_none = count_beyond(vec![branch.base.to_string()]).await? == 0;
        ensure!(has_none, "it has {} not merged", count_of(unmerged));

        let mut holders = branches_except(&[&branch.name]);
        holders.extend(others.iter().filter_map(|it| it.head).map(|it| it.to_string()));
        let is_held = count_beyond(holders).await? == 0;
        ensure!(is_held, "nothing else holds the commit that it began at, {:.12}", branch.base);
        Ok(())
    }
}

/// Whether one of these branches, here or on a remote, has all of the work's changes.
async fn is_squashed(remains: &Remains, branches: impl Iterator<Item = &str>) -> Result<bool> {
    let patterns: Vec<_> = branches
        .flat_map(|it| [format!("refs/heads/{it}"), format!("refs/remotes/*/{it}")])
        .collect();
    let ([commit], false) = (&remains.commits()[..], patterns.is_empty()) else { return Ok(false) };
    let mut arguments = vec!["for-each-ref", "--format=%(objectname)"];
    arguments.extend(patterns.iter().map(String::as_str));
    let listing = remains.git.run(&arguments).await?;
    for target in BTreeSet::from_iter(listing.lines()) {
        // A trial merge fails on a full disk, and the work then counts as not merged.
        if remains.git.has_changes_of(target.parse()?, *commit).await.unwrap_or(false) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn count_of(commits: u64) -> String {
    if commits == 1 { "1 commit".into() } else { format!("{commits} commits") }
}

impl Worktree {
    /// Fails if the worktree is locked, or git is in the middle of something there.
    fn check_idle(&self) -> Result<()> {
        ensure!(!self.git_dir.join("locked").try_exists()?, "it is locked");
        ensure!(!self.git_dir.join("index.lock").try_exists()?, "git is running in it");
        self.repository().unfinished().map_or(Ok(()), |operation| bail!(operation))
    }

    async fn check_clean(&self, git: &Git) -> Result<()> {
        let root = &self.root;
        check_unchanged(git).await?;
        // `H` marks an ordinary file. A sparse checkout gives other marks to files that it leaves
        // out.
        let files = git.run(&["ls-files", "-v", "-z"]).await?;
        let mut marked = files.split('\0').filter_map(|file| file.split_once(' '));
        if let Some((_, path)) =
            marked.find(|(mark, path)| *mark != "H" && root.join(path).exists())
        {
            bail!("git was told to overlook changes to {path}");
        }
        git.check_submodules_unchanged(self).await?;
        let (searched, known) = (
            root.clone(),
            self.submodules.iter().map(|(path, _)| root.join(path)).collect::<Vec<_>>(),
        );
        match spawn_blocking(move || inner_repository(&searched, &known)).await?? {
            Some(inner) => bail!("it holds another repository, {}", inner.display()),
            None => Ok(()),
        }
    }
}

/// The `rev-list` arguments for every local and remote branch that matches none of these patterns.
fn branches_except(patterns: &[&str]) -> Vec<String> {
    let but =
        |remote: &'static str| patterns.iter().map(move |it| format!("--exclude={remote}{it}"));
    but("").chain(["--branches".into()]).chain(but("*/")).chain(["--remotes".into()]).collect()
}

async fn check_unchanged(git: &Git) -> Result<()> {
    let changes = git.uncommitted().await?.changes;
    ensure!(changes.iter().all(|it| it.committed.is_none()), "it has uncommitted changes");
    ensure!(changes.is_empty(), "it has untracked files");
    Ok(())
}

/// Finds a submodule, clone or worktree below `root`, other than the `known` ones. git would not
/// report one among ignored files.
fn inner_repository(root: &Path, known: &[PathBuf]) -> io::Result<Option<PathBuf>> {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            if entry.file_name() == ".git" && folder != root && !known.contains(&folder) {
                return Ok(Some(folder.strip_prefix(root).unwrap_or(&folder).into()));
            } else if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    Ok(None)
}
