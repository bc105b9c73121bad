//! The checkout that a session's branch starts from, and the commit that it starts at.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use recado_core::{NoWorktree, ObjectId, SessionId};
use recado_ipc::home::Home;
use recado_ipc::requests::StartPoint;

use crate::branches::Branch;
use crate::ignored::list_files;
use crate::program::GitMissing;
use crate::repository::Repository;
use crate::runner::Git;
use crate::snapshot::{IsDenied, SnapshotCommit};
use crate::writable::OsVariables;

/// The error for a folder that no worktree can be made from. Any other error means that something
/// has gone wrong.
#[derive(Debug, thiserror::Error)]
#[error("no worktree can be made, because {0}")]
pub struct WorktreeImpossible(pub NoWorktree);

/// An asker's folder, in a repository that has a commit.
pub struct Source {
    /// A runner for its checkout.
    pub git: Git,
    subfolder: PathBuf,
    head: ObjectId,
}

impl Source {
    /// Opens the checkout around a canonical `folder`. The top folder of a bare repository stands
    /// for the worktree that has its default branch, if there is one.
    pub async fn open(home: &Home, folder: &Path, variables: &OsVariables) -> Result<Self> {
        let repository =
            Repository::find(home, folder).ok_or(WorktreeImpossible(NoWorktree::NoRepository))?;
        let mut git = match Git::open(home, &repository, variables).await {
            Err(error) if error.is::<GitMissing>() => {
                return Err(WorktreeImpossible(NoWorktree::NoGit).into());
            }
            opened => opened?,
        };
        let mut subfolder =
            folder.strip_prefix(&repository.top).unwrap_or(Path::new("")).to_owned();
        if repository.is_bare() {
            subfolder.clear();
            let default = git.branch().await;
            let listed = git
                .worktrees()
                .await?
                .into_iter()
                .find(|it| it.branch.is_some() && it.branch == default);
            if let Some(checkout) = listed.and_then(|it| Repository::at(home, &it.root)) {
                git = git.open_other(&checkout).await?;
            }
        }
        let head = git.head().await.ok_or(WorktreeImpossible(NoWorktree::NoCommit))?;
        Ok(Self { git, subfolder, head })
    }

    /// Fails if the current commit lacks the asker's folder, which would then be empty in a worktree.
    pub async fn check_tracked(&self) -> Result<()> {
        self.check_has_folder(self.head).await
    }

    async fn check_has_folder(&self, commit: ObjectId) -> Result<()> {
        let name = format!("{commit}:{}", self.subfolder.display());
        let is_there =
            self.subfolder.as_os_str().is_empty() || self.git.object(&name).await?.is_some();
        ensure!(is_there, WorktreeImpossible(NoWorktree::Untracked));
        Ok(())
    }

    /// Whether the checkout has uncommitted changes that a branch from `start` lacks.
    pub async fn leaves_behind(&self, start: &StartPoint) -> Result<bool> {
        Ok(*start == StartPoint::Head
            && !self.git.repository.is_bare()
            && self.git.is_dirty().await?)
    }

    /// Returns the record for a session's new branch, which is neither saved nor created yet. If an
    /// earlier attempt saved one, it returns that. `is_denied` is for the asker's uncommitted files.
    pub async fn plan_branch(
        &self,
        session: SessionId,
        name: &str,
        start: &StartPoint,
        is_denied: IsDenied<'_>,
    ) -> Result<Branch> {
        let Git { home, repository: Repository { top, common_dir, .. }, .. } = &self.git;
        if let Some(planned) = Branch::unremoved(home, session) {
            return Ok(planned);
        }
        let ((mut base, into), name) =
            tokio::try_join!(self.resolve_start(start), self.git.free_name(name))?;
        let mut left_out = Vec::new();
        if *start == StartPoint::Uncommitted && !self.git.repository.is_bare() {
            let message = "Take a snapshot of uncommitted changes";
            SnapshotCommit { commit: base, left_out } =
                self.git.snapshot_commit(message, is_denied).await?;
        }
        self.check_has_folder(base).await?;
        let askers = Branch::checked_out_at(home, top);
        Ok(Branch {
            session,
            name,
            common_dir: common_dir.clone(),
            base,
            into,
            source: top.clone(),
            subfolder: self.subfolder.clone(),
            project: askers.map_or(top.clone(), |it| it.project),
            exported_by: None,
            received: Vec::new(),
            is_copy: false,
            left_out: (!left_out.is_empty()).then(|| list_files(left_out.iter().map(Path::new))),
        })
    }

    /// The commit to start at, and the branch to land in by default.
    async fn resolve_start(&self, start: &StartPoint) -> Result<(ObjectId, Option<String>)> {
        let git = &self.git;
        let commit = match start {
            StartPoint::Head | StartPoint::Uncommitted => self.head,
            StartPoint::Revision(name) => match git.tip(name).await? {
                Some(tip) => return Ok((tip, Some(name.clone()))),
                None => git.resolve(name).await.ok().flatten().with_context(|| {
                    format!("the base {name:?} is no branch or commit of this repository, and none of your delegations")
                })?,
            },
            StartPoint::Work(session) => {
                let other = Branch::of(&git.home, *session).filter(|it| it.common_dir == git.repository.common_dir);
                let other = other.context("the base is a delegation that has no branch in this repository")?;
                let [own, target] = git.tips([&other.name, other.into.as_deref().unwrap_or_default()]).await?;
                // If the branch was merged and removed, its target has the work.
                let is_removed = Branch::unremoved(&git.home, *session).is_none();
                let tip = own.or(target.filter(|_| is_removed)).context("the base is a delegation with no commit here yet; wait for its delivery")?;
                return Ok((tip.commit, other.into));
            }
        };
        Ok((commit, git.branch().await))
    }
}

impl Git {
    /// A name like `wanted` that git can create. It cannot create `a/b` beside a branch `a`.
    async fn free_name(&self, wanted: &str) -> Result<String> {
        for (end, _) in wanted.match_indices('/') {
            if self.tip(&wanted[..end]).await?.is_some() {
                return Ok(wanted.replace('/', "-"));
            }
        }
        Ok(wanted.into())
    }
}
