//! A checkout's branch and commit, its uncommitted changes, and any operation that is unfinished in it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use recado_core::{Checkout, ObjectId};
use recado_ipc::home::Home;
use recado_transfer::manifest::Manifest;
use tokio::time::timeout;

use crate::output::{Change, Status};
use crate::records::Worktree;
use crate::repository::{Repository, read};
use crate::runner::Git;
use crate::writable::OsVariables;

/// How long git may take before a delivery is sent without a status.
const TIMEOUT: Duration = Duration::from_secs(5);

/// Entries in a checkout's git folder that show an unfinished operation, each with its description.
const UNFINISHED: &[(&str, &str)] = &[
    ("rebase-merge", "a rebase is in progress"),
    ("rebase-apply", "a rebase is in progress"),
    ("CHERRY_PICK_HEAD", "a cherry-pick is in progress"),
    ("REVERT_HEAD", "a revert is in progress"),
    ("sequencer", "a cherry-pick or a revert is in progress"),
    ("BISECT_LOG", "a bisect is in progress"),
    ("MERGE_HEAD", MERGING),
];

pub(crate) const MERGING: &str = "a merge is in progress";

impl Repository {
    /// A description of the operation that is unfinished in this checkout, if one is.
    pub(crate) fn unfinished(&self) -> Option<&'static str> {
        let found =
            UNFINISHED.iter().find(|(name, _)| self.git_dir.join(name).symlink_metadata().is_ok());
        found.map(|&(_, description)| description)
    }

    /// The commit that an unfinished merge brings in.
    pub(crate) fn merge_head(&self) -> Option<ObjectId> {
        read(&self.git_dir.join("MERGE_HEAD"))?.lines().next()?.parse().ok()
    }
}

/// The state of a checkout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckoutStatus {
    /// The current branch, unless the head is detached.
    pub branch: Option<String>,
    /// The current commit.
    pub head: String,
    /// Whether there are uncommitted changes, including in submodules.
    pub dirty: bool,
}

impl CheckoutStatus {
    /// Borrows the status in the form that a delivery carries.
    pub fn as_checkout(&self) -> Checkout<'_> {
        Checkout { branch: self.branch.as_deref(), head: &self.head, dirty: self.dirty }
    }
}

/// The status of the checkout that contains `folder`. Returns `None` outside a repository, before
/// the first commit, or if git fails or takes too long. `variables` is the user's environment.
pub async fn status(home: &Home, folder: &Path, variables: &OsVariables) -> Option<CheckoutStatus> {
    let query = async {
        let repository = Repository::find(home, folder).filter(|it| !it.is_bare())?;
        let git = Git::open(home, &repository, variables).await.ok()?;
        let head = git.head().await?.to_string();
        Some(CheckoutStatus { branch: git.branch().await, head, dirty: git.is_dirty().await.ok()? })
    };
    timeout(TIMEOUT, query).await.ok()?
}

impl Git {
    /// The checkout's status. `untracked` is a value for `--untracked-files`.
    pub(crate) async fn status(&self, untracked: &str) -> Result<Status> {
        let untracked = format!("--untracked-files={untracked}");
        let output = self
            .output(
                &["status", "--porcelain=v2", "--branch", "--no-renames", "-z", &untracked],
                &[],
            )
            .await?;
        Status::parse(&output).context("cannot parse git's status")
    }

    /// The checkout's status, without what Recado itself did when it prepared the checkout: the files
    /// of `worktree_setup`, and a submodule that is still at the commit that it was given.
    pub(crate) async fn uncommitted(&self) -> Result<Status> {
        let (mut status, top) = (self.status("all").await?, &self.repository.top);
        let Some(worktree) = Worktree::at(&self.home, top).filter(|_| !status.changes.is_empty())
        else {
            return Ok(status);
        };
        let manifest =
            worktree.session().and_then(|it| Manifest::load(&self.home.worktree_manifest(it)));
        let mut untouched = Vec::new();
        for (path, commit) in &worktree.submodules {
            let is_listed = status.changes.iter().any(|it| it.path == *path);
            if let Some(submodule) =
                Repository::at(&self.home, &top.join(path)).filter(|_| is_listed)
            {
                untouched.extend(
                    (self.open_other(&submodule).await?.head().await == Some(*commit))
                        .then_some(path),
                );
            }
        }
        status.changes.retain(|Change { path, staged, is_unmerged, .. }| {
            let is_recorded = |manifest: &Manifest| {
                top.join(path).symlink_metadata().is_ok_and(|it| manifest.has(path, &it))
            };
            staged.is_some()
                || *is_unmerged
                || !(untouched.contains(&path) || manifest.as_ref().is_some_and(is_recorded))
        });
        Ok(status)
    }

    /// Whether there are uncommitted changes, in the checkout or in its submodules.
    pub async fn is_dirty(&self) -> Result<bool> {
        Ok(!self.status("normal").await?.changes.is_empty() || self.has_dirty_submodule().await?)
    }

    /// Whether a submodule has uncommitted changes. Each is opened as a separate repository, because
    /// git would enter it with the submodule's own settings.
    pub(crate) async fn has_dirty_submodule(&self) -> Result<bool> {
        let mut checkouts = vec![self.clone()];
        while let Some(git) = checkouts.pop() {
            for (path, _) in git.submodules().await? {
                let Some(submodule) = Repository::at(&self.home, &git.repository.top.join(path))
                else {
                    continue;
                };
                let submodule = self.open_other(&submodule).await?;
                if !submodule.status("normal").await?.changes.is_empty() {
                    return Ok(true);
                }
                checkouts.push(submodule);
            }
        }
        Ok(false)
    }
}
