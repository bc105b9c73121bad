//! Removes a worktree that this guest made, when that loses no work.
//!
//! Every failure, including one of git's, is a reason to keep the worktree.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use recado_ipc::home::Home;
use recado_profile::BRANCH_PREFIX;
use tokio::task::spawn_blocking;

use super::ignored;
use super::records::Worktree;
use super::runner::Git;
use super::worktrees::ListedWorktree;
use super::writable::OsVariables;

/// Entries in a worktree's git folder that show unfinished work, each with the reason to report.
const UNFINISHED: &[(&str, &str)] = &[
    ("locked", "it is locked"),
    ("index.lock", "git is running in it"),
    ("MERGE_HEAD", "a merge is in progress"),
    ("rebase-merge", "a rebase is in progress"),
    ("rebase-apply", "a rebase is in progress"),
    ("CHERRY_PICK_HEAD", "a cherry-pick is in progress"),
    ("REVERT_HEAD", "a revert is in progress"),
    ("sequencer", "a cherry-pick or a revert is in progress"),
    ("BISECT_LOG", "a bisect is in progress"),
    ("modules", "it has submodules, whose commits would go with it"),
];

impl Worktree {
    /// Removes what is left of the worktree and its branch, or fails with the reason to keep it. A
    /// `dry_run` only checks.
    pub(crate) async fn remove(
        &self,
        home: &Home,
        variables: &OsVariables,
        manifest: &Path,
        dry_run: bool,
        check_unused: impl Fn() -> Result<()>,
    ) -> Result<()> {
        check_unused()?;
        let (repository, exists) = (self.repository(), self.root.try_exists()?);
        if !repository.common_dir.try_exists()? {
            ensure!(!exists, "its repository is no longer at {}", repository.common_dir.display());
            return Ok(());
        }
        for (name, meaning) in UNFINISHED {
            ensure!(!self.git_dir.join(name).try_exists()?, *meaning);
        }
        let mut inside = None;
        if exists {
            ensure!(repository.is_linked(), "it is no longer the worktree that was made");
            self.check_clean(inside.insert(Git::open(home, &repository, variables).await?)).await?;
        }

        let git = Git::open_common(home, &repository.common_dir, variables).await?;
        let listed = git.worktrees().await?;
        let (own, others): (Vec<_>, Vec<_>) =
            listed.into_iter().partition(|it| it.root == self.root);
        ensure!(!exists || !own.is_empty(), "git does not list it as a worktree");
        if let Some(other) = others.iter().find(|it| it.branch.as_ref() == Some(&self.branch)) {
            bail!("its branch is checked out in {}", other.root.display());
        }
        let name = format!("refs/heads/{}", self.branch);
        let tip = git.run(&["for-each-ref", "--format=%(objectname)", &name]).await?;
        let tip = Some(tip.as_str()).filter(|tip| !tip.is_empty());
        let tips: Vec<_> = own.iter().filter_map(|it| it.head.as_deref()).chain(tip).collect();
        if !tips.is_empty() {
            self.check_merged(&git, &tips, own.first(), &others).await?;
        }

        if let Some(inside) = &inside {
            let tracked = inside.run(&["ls-files", "-z"]).await?;
            let (manifest, root) = (manifest.to_owned(), self.root.clone());
            spawn_blocking(move || ignored::check(&manifest, &root, &tracked)).await??;
        }

        // Check again, because the checks above took time.
        check_unused()?;
        if let Some(inside) = &inside {
            check_unchanged(inside).await?;
        }
        if dry_run {
            return Ok(());
        }
        if !own.is_empty() {
            git.remove_worktree(&self.root).await?;
        }
        if let Some(tip) = tip {
            // Delete the branch only if it still points at the commit that was checked.
            let deleted = git.run(&["update-ref", "--no-deref", "-d", &name, tip]).await;
            deleted.context("its folder is removed, but its branch is not")?;
        }
        Ok(())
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

        let searched = root.clone();
        match spawn_blocking(move || inner_repository(&searched)).await?? {
            Some(inner) => bail!("it holds another repository, {}", inner.display()),
            None => Ok(()),
        }
    }

    /// Checks that every commit reachable from `tips` is on a branch that is not a delegate's. If
    /// the delegate made no commits, any other branch or checkout that holds them is enough.
    async fn check_merged(
        &self,
        git: &Git,
        tips: &[&str],
        own: Option<&ListedWorktree>,
        others: &[ListedWorktree],
    ) -> Result<()> {
        let count_beyond = async |holders: Vec<String>| {
            let mut arguments = [&["rev-list", "--count"], tips, &["--not"]].concat();
            arguments.extend(holders.iter().map(String::as_str).chain(["--"]));
            anyhow::Ok(git.run(&arguments).await?.parse::<u64>()?)
        };
        // A delegate may have switched to a branch of its own, and may have pushed either branch.
        let beside = others.iter().filter(|it| it.root.parent() == self.root.parent());
        let any = format!("{BRANCH_PREFIX}*");
        let delegates =
            beside.chain(own).filter_map(|it| it.branch.as_deref()).chain([&*self.branch, &*any]);
        let unmerged = count_beyond(branches_except(&delegates.collect::<Vec<_>>())).await?;
        if unmerged == 0 {
            return Ok(());
        }
        let commits = if unmerged == 1 { "1 commit".into() } else { format!("{unmerged} commits") };
        let has_none = count_beyond(vec![self.base.clone()]).await? == 0;
        ensure!(has_none, "it has {commits} not merged");

        let mut holders = branches_except(&[&self.branch]);
        holders.extend(others.iter().filter_map(|it| it.head.clone()));
        let is_held = count_beyond(holders).await? == 0;
        ensure!(is_held, "nothing else holds the commit that it began at, {:.12}", self.base);
        Ok(())
    }
}

/// The `rev-list` arguments for every local and remote branch that matches none of these patterns.
fn branches_except(patterns: &[&str]) -> Vec<String> {
    let but =
        |remote: &'static str| patterns.iter().map(move |it| format!("--exclude={remote}{it}"));
    but("").chain(["--branches".into()]).chain(but("*/")).chain(["--remotes".into()]).collect()
}

async fn check_unchanged(git: &Git) -> Result<()> {
    let status = git.run(&["status", "--porcelain", "--untracked-files=all"]).await?;
    ensure!(status.lines().all(|line| line.starts_with("??")), "it has uncommitted changes");
    ensure!(status.is_empty(), "it has untracked files");
    Ok(())
}

/// Finds a submodule, clone or worktree below `root`. git would not report one among ignored files.
fn inner_repository(root: &Path) -> io::Result<Option<PathBuf>> {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            if entry.file_name() == ".git" && folder != root {
                return Ok(Some(folder.strip_prefix(root).unwrap_or(&folder).into()));
            } else if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    Ok(None)
}
