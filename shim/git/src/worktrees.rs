//! Adding, listing and removing a repository's worktrees.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use recado_core::ObjectId;
use recado_ipc::home::Home;
use tokio::time::sleep;

use crate::output::{ListedWorktree, parse_worktrees};
use crate::records::Worktree;
use crate::repository::Repository;
use crate::runner::Git;
use crate::snapshot::IsDenied;
use crate::submodules::{forget_repositories, module_git_dirs};
use crate::writable::OsVariables;

/// Attempts to add a worktree. git fails if it meets one that another git is still adding.
const ATTEMPTS: u32 = 3;

impl Repository {
    /// Deletes git's entry for this linked worktree, with its submodules, and leaves its folder.
    pub fn unregister(&self, home: &Home) {
        if self.git_dir != self.common_dir {
            forget_repositories(home, &module_git_dirs(&self.git_dir));
            recado_transfer::remove(&self.git_dir);
        }
    }
}

/// What was added to a new checkout, besides its commit's files.
#[derive(Default)]
pub struct Populated {
    /// The path and the commit of each submodule.
    pub submodules: Vec<(PathBuf, ObjectId)>,
    /// The number of ignored files that were copied.
    pub copied: usize,
    /// What could not be added, each in a sentence.
    pub warnings: Vec<String>,
}

impl Git {
    /// Opens a repository for its branches and worktrees only, so that no checkout needs to exist.
    pub async fn open_common(
        home: &Home,
        common_dir: &Path,
        variables: &OsVariables,
    ) -> Result<Self> {
        Self::open(home, &Repository::of_common_dir(home, common_dir), variables).await
    }

    /// Checks `commit` out at `root` on a new branch. Calling it again finishes an interrupted
    /// attempt. No agent may have worked in `root` yet.
    pub async fn add_worktree(
        &self,
        root: &str,
        branch: &str,
        commit: ObjectId,
    ) -> Result<Worktree> {
        let base = match self.tip(branch).await? {
            Some(tip) => tip,
            None => self
                .run(&["branch", "--no-track", "--", branch, &commit.to_string()])
                .await
                .map(|_| commit)?,
        };
        let git_dir = match self.linked_at(root.as_ref()).filter(|it| it.join("index").exists()) {
            Some(whole) => whole,
            None => {
                self.force_remove(root.as_ref()).await;
                self.check_out(root, branch, base).await?
            }
        };
        Ok(Worktree {
            root: root.into(),
            branch: branch.into(),
            git_dir,
            base: base.to_string(),
            submodules: Vec::new(),
        })
    }

    /// Checks `commit` out at the new folder `root`, on no branch.
    pub async fn add_detached(&self, root: &str, commit: ObjectId) -> Result<Self> {
        let git_dir = self.check_out(root, &commit.to_string(), commit).await?;
        Ok(self.at(root.as_ref(), &git_dir))
    }

    /// Adds what a commit does not have to this new checkout: submodules and the files that
    /// `.worktreeinclude` names. They come from the checkout at `source`, with no network.
    pub async fn populate(&self, source: &Path, is_denied: IsDenied<'_>) -> Result<Populated> {
        let mut populated = Populated::default();
        self.add_submodules(source, &mut populated)
            .await
            .context("cannot check its submodules out")?;
        self.copy_included(source, is_denied, &mut populated)
            .await
            .context("cannot copy what .worktreeinclude names")?;
        Ok(populated)
    }

    /// `head` is a branch, or a commit's id for a detached checkout.
    async fn check_out(&self, root: &str, head: &str, commit: ObjectId) -> Result<PathBuf> {
        let checked_out = self.link_and_fill(root, head, commit).await;
        if checked_out.is_err() {
            self.force_remove(root.as_ref()).await;
        }
        checked_out
    }

    async fn link_and_fill(&self, root: &str, head: &str, commit: ObjectId) -> Result<PathBuf> {
        // git cannot create this folder through the overlay's dangling link.
        let worktrees = self.repository.common_dir.join("worktrees");
        fs::create_dir_all(&worktrees)
            .with_context(|| format!("cannot make {}", worktrees.display()))?;
        ensure!(!worktrees.is_symlink(), "{} is a link; make it a folder", worktrees.display());
        let mut attempts = 1;
        while let Err(error) = self
            .run_unchecked(&["worktree", "add", "--quiet", "--no-checkout", "--", root, head])
            .await
        {
            ensure!(attempts < ATTEMPTS, error);
            sleep(Duration::from_millis(100) * attempts).await;
            attempts += 1;
        }

        // git has written the overlay's path to `.git`, and the worktree must not depend on the
        // overlay.
        let git_dir = self
            .linked_at(root.as_ref())
            .context("git did not link the worktree to its repository")?;
        fs::write(Path::new(root).join(".git"), format!("gitdir: {}\n", git_dir.display()))?;
        // git-crypt looks for its keys in each worktree's own git folder.
        let keys =
            [&self.repository.git_dir, &self.repository.common_dir].map(|it| it.join("git-crypt"));
        if let Some(keys) = keys.iter().find_map(|it| it.canonicalize().ok()) {
            symlink(keys, git_dir.join("git-crypt")).context("cannot link git-crypt's keys")?;
        }
        for (key, value) in &self.checkout_settings {
            self.write_setting(&git_dir.join("config.worktree"), key, value).await?;
        }
        // git writes the index last, so its presence shows that the checkout is complete.
        let inside = self.at(root.as_ref(), &git_dir).in_parallel();
        let fill = ["read-tree", "--reset", "-u", &commit.to_string()];
        let (synced, filled) = tokio::join!(inside.sync_link(), inside.run(&fill));
        filled.and(synced)?;
        Ok(git_dir)
    }

    pub(crate) async fn write_setting(&self, file: &Path, key: &str, value: &str) -> Result<()> {
        self.run_unchecked(&["config", "--file", &file.to_string_lossy(), "--", key, value])
            .await
            .map(drop)
    }

    /// The git folder of this repository's worktree at `root`.
    fn linked_at(&self, root: &Path) -> Option<PathBuf> {
        let found = Repository::behind_link(root, |_| false)?;
        (found.common_dir == self.repository.common_dir).then_some(found.git_dir)
    }

    /// Removes a worktree that no agent has worked in, even an unfinished one. If this fails, the next
    /// attempt to add it fails too, and reports the cause.
    pub async fn force_remove(&self, root: &Path) {
        if root.exists() {
            let _ = self
                .run_unchecked(&[
                    "worktree",
                    "remove",
                    "--force",
                    "--force",
                    &root.to_string_lossy(),
                ])
                .await;
        }
    }

    /// Removes a worktree unless it is locked. The caller must check that it is clean, because
    /// git's own check would follow its `.git` file and enter its submodules.
    pub async fn remove_worktree(&self, root: &Path) -> Result<()> {
        self.run_unchecked(&["worktree", "remove", "--force", &root.to_string_lossy()])
            .await
            .map(drop)
    }

    /// Every checkout of the repository.
    pub async fn worktrees(&self) -> Result<Vec<ListedWorktree>> {
        let listing = self.output(&["worktree", "list", "--porcelain", "-z"], &[]).await?;
        // git derives the main checkout's path from the common folder's.
        let locate = |listed: ListedWorktree| {
            if listed.root != self.overlay {
                return Some(listed);
            }
            let repository = Repository::of_common_dir(&self.home, &self.repository.common_dir);
            Some(ListedWorktree { root: repository.main_checkout()?, ..listed })
        };
        Ok(parse_worktrees(&listing).into_iter().filter_map(locate).collect())
    }
}
