//! Prepares the folder that a session works in: an existing one, a new one, or a git worktree.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use recado_core::{NoWorktree, SessionId};
use recado_git::{self as git, IsDenied, OsVariables, WorktreeImpossible};
use recado_ipc::home::{self, Home};
use recado_profile::{Place, Plan};
use recado_roster::SessionFolder;
use tokio::time::timeout;

/// How long a checkout and its `worktree_setup` may take together.
const TIMEOUT: Duration = Duration::from_secs(15 * 60);

fn existing_folder(path: &Path) -> Result<SessionFolder> {
    let real = path.canonicalize();
    let real = real.with_context(|| format!("cannot use the folder {}", path.display()))?;
    ensure!(real.is_dir(), "{} is not a folder", path.display());
    let path = real.to_str().with_context(|| format!("{} is not UTF-8", real.display()))?;
    Ok(SessionFolder { path: path.into(), ..SessionFolder::default() })
}

pub(super) fn created_folder(path: &Path) -> Result<SessionFolder> {
    fs::create_dir_all(path).with_context(|| format!("cannot make {}", path.display()))?;
    existing_folder(path)
}

/// Prepares one session's folder.
pub struct FolderBuilder<'a> {
    pub home: &'a Home,
    pub session: SessionId,
    pub plan: &'a Plan,
    /// The environment for git and for `worktree_setup`.
    pub variables: &'a OsVariables,
    /// The files that the session's asker may not read, which its worktree does not get either.
    pub is_denied: IsDenied<'a>,
}

impl FolderBuilder<'_> {
    /// Prepares the folder. Calling it again finishes an interrupted attempt.
    pub async fn make(&self) -> Result<SessionFolder> {
        let Self { home, plan, .. } = *self;
        // This is skipped on a resume, because by then the agent may have made its folder a
        // repository.
        if let Place::Folder(path) | Place::Worktree { source: path, .. } = &plan.place
            && !plan.delegate
            && plan.resume.is_none()
        {
            record_operator(home, &from_home(path), SystemTime::now());
        }
        let late = |_| anyhow!("git and worktree_setup took over {} s", TIMEOUT.as_secs());
        let prepared = timeout(TIMEOUT, self.prepare()).await.map_err(late)?;
        let folder = prepared.map_err(|error| match plan.resume {
            Some(_) => anyhow!("{error:#}; `recado resume --dir` can name another folder"),
            None => error,
        })?;
        if plan.delegate {
            git::record_delegate(home, folder.path.as_ref(), self.variables).await?;
        }
        Ok(folder)
    }

    async fn prepare(&self) -> Result<SessionFolder> {
        match &self.plan.place {
            Place::Fresh => created_folder(&self.work()?.join(self.session.to_string())),
            Place::Folder(path) if self.was_removed(path) => bail!(
                "its folder {} has been removed, by `recado gc` or by hand; \
                 make that folder again, or delegate anew",
                path.display()
            ),
            Place::Folder(path) => existing_folder(&from_home(path)),
            Place::Worktree { source, branch, start, required } => {
                let source = existing_folder(&from_home(source))?;
                match self.worktree(source.path.as_ref(), branch, start).await {
                    Err(error) if !required => {
                        Ok(shared(source, error.downcast::<WorktreeImpossible>()?.0))
                    }
                    made => made,
                }
            }
            Place::Copy(export) => self.worktree_of_copy(export).await,
        }
    }

    /// Whether `path` is a folder that Recado made for a session, and has since been removed.
    fn was_removed(&self, path: &Path) -> bool {
        self.home.work().canonicalize().is_ok_and(|work| path.starts_with(work)) && !path.exists()
    }

    /// Creates and returns the parent of all new folders.
    pub(super) fn work(&self) -> Result<PathBuf> {
        home::make_folder(&self.home.work())?;
        Ok(existing_folder(&self.home.work())?.path.into())
    }
}

/// The asker's own folder, for a delegate that would have had a worktree.
fn shared(source: SessionFolder, why: NoWorktree) -> SessionFolder {
    let warning = format!("The folder is shared with the asker, with no branch, because {why}.");
    SessionFolder { warning: Some(warning), ..source }
}

/// Records that the operator works in the repository at `folder`. On failure the repository is just
/// not trusted.
pub fn record_operator(home: &Home, folder: &Path, started: SystemTime) {
    if let Err(error) = git::record_operator(home, folder, started) {
        tracing::warn!("the repository at {} is not trusted: {error:#}", folder.display());
    }
}

/// Resolves `~` and relative paths against the guest's home folder.
pub fn from_home(path: &Path) -> PathBuf {
    env::home_dir().unwrap_or_default().join(path.strip_prefix("~").unwrap_or(path))
}
