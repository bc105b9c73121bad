//! Adding, listing and removing a repository's worktrees.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use recado_ipc::home::Home;

use super::records::Worktree;
use super::repository::Repository;
use super::runner::Git;
use super::writable::OsVariables;

/// An entry of `git worktree list`.
pub struct ListedWorktree {
    /// The worktree's top folder.
    pub root: PathBuf,
    /// The commit that is checked out, if there is one.
    pub head: Option<String>,
    /// The branch, unless the head is detached.
    pub branch: Option<String>,
}

impl Git {
    /// Opens a repository for its branches and worktrees only, so that no checkout needs to exist.
    pub async fn open_common(
        home: &Home,
        common_dir: &Path,
        variables: &OsVariables,
    ) -> Result<Self> {
        let [top, git_dir, common_dir] = [common_dir; 3].map(Path::to_owned);
        let top = if top.ends_with(".git") { top.parent().unwrap_or(&top).to_owned() } else { top };
        Self::open(home, &Repository { top, git_dir, common_dir }, variables).await
    }

    /// Checks `commit` out at `root` on a new branch. Calling it again finishes an interrupted
    /// attempt. No agent may have worked in `root` yet.
    pub async fn add_worktree(&self, root: &str, branch: &str, commit: &str) -> Result<Worktree> {
        let name = format!("refs/heads/{branch}");
        let base = match self.run(&["rev-parse", "--verify", "--quiet", &name]).await {
            Ok(tip) => tip,
            Err(_) => self
                .run(&["branch", "--no-track", "--", branch, commit])
                .await
                .map(|_| commit.into())?,
        };
        let git_dir = match self.linked_at(root.as_ref()).filter(|it| it.join("index").exists()) {
            Some(whole) => whole,
            None => {
                self.discard(root).await;
                let checked_out = self.check_out(root, branch, &base).await;
                if checked_out.is_err() {
                    self.discard(root).await;
                }
                checked_out?
            }
        };
        Ok(Worktree { root: root.into(), branch: branch.into(), git_dir, base })
    }

    async fn check_out(&self, root: &str, branch: &str, commit: &str) -> Result<PathBuf> {
        // git cannot create this folder through the overlay's dangling link.
        let worktrees = self.repository.common_dir.join("worktrees");
        fs::create_dir_all(&worktrees)
            .with_context(|| format!("cannot make {}", worktrees.display()))?;
        ensure!(!worktrees.is_symlink(), "{} is a link; make it a folder", worktrees.display());
        self.run_unchecked(&["worktree", "add", "--quiet", "--no-checkout", "--", root, branch])
            .await?;

        // git has written the overlay's path to `.git`, and the worktree must not depend on the
        // overlay.
        let git_dir = self
            .linked_at(root.as_ref())
            .context("git did not link the worktree to its repository")?;
        fs::write(Path::new(root).join(".git"), format!("gitdir: {}\n", git_dir.display()))?;

        // git-crypt looks for its keys in each worktree's own git folder.
        let keys = self.repository.common_dir.join("git-crypt");
        if keys.is_dir() {
            symlink(keys, git_dir.join("git-crypt")).context("cannot link git-crypt's keys")?;
        }

        let own_settings = git_dir.join("config.worktree");
        for (key, value) in &self.checkout_settings {
            self.run_unchecked(&[
                "config",
                "--file",
                &own_settings.to_string_lossy(),
                "--",
                key,
                value,
            ])
            .await?;
        }
        // git writes the index last, so its presence shows that the checkout is complete.
        self.at(root.as_ref(), &git_dir).run(&["read-tree", "--reset", "-u", commit]).await?;
        Ok(git_dir)
    }

    /// The git folder of this repository's worktree at `root`.
    fn linked_at(&self, root: &Path) -> Option<PathBuf> {
        let found = Repository::behind_link(root, |_| false)?;
        (found.common_dir == self.repository.common_dir).then_some(found.git_dir)
    }

    /// Removes an unfinished worktree. If this fails, the next attempt fails too and reports the
    /// cause.
    async fn discard(&self, root: &str) {
        if Path::new(root).exists() {
            let _ = self.run_unchecked(&["worktree", "remove", "--force", "--force", root]).await;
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
        let listing = self.run_unchecked(&["worktree", "list", "--porcelain"]).await?;
        let parse = |entry: &str| {
            let field = |name| entry.lines().find_map(|line| line.strip_prefix(name));
            let root = PathBuf::from(field("worktree ")?);
            Some(ListedWorktree {
                // git derives the main checkout's path from the common folder's.
                root: if root == self.overlay { self.repository.main_checkout()? } else { root },
                // An id of all zeros means that the branch has no commit yet.
                head: field("HEAD ")
                    .filter(|head| head.bytes().any(|digit| digit != b'0'))
                    .map(String::from),
                branch: field("branch refs/heads/").map(String::from),
            })
        };
        Ok(listing.split("\n\n").filter_map(parse).collect())
    }
}
