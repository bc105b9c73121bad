//! Prepares the folder that a session works in: an existing one, a new one, or a git worktree.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, SystemTime};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use recado_core::SessionId;
use recado_ipc::home::{self, HOME_VARIABLE, Home, SESSION_VARIABLE};
use recado_profile::{BRANCH_PREFIX, Place, Plan};
use recado_roster::{Roster, SessionFolder};
use recado_sys::fs::read_tail;
use recado_text::excerpt::last_lines;
use tokio::process::Command;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use crate::guest::git::{self, Git, GitMissing, OsVariables, Repository, Worktree, ignored};

/// How long a checkout and its `worktree_setup` may take together.
const TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// Attempts to add a worktree. git fails if it meets one that another git is still adding.
const ATTEMPTS: u32 = 3;

fn existing_folder(path: &Path) -> Result<SessionFolder> {
    let real = path.canonicalize();
    let real = real.with_context(|| format!("cannot use the folder {}", path.display()))?;
    ensure!(real.is_dir(), "{} is not a folder", path.display());
    let path = real.to_str().with_context(|| format!("{} is not UTF-8", real.display()))?;
    Ok(SessionFolder { path: path.into(), ..SessionFolder::default() })
}

fn created_folder(path: &Path) -> Result<SessionFolder> {
    fs::create_dir_all(path).with_context(|| format!("cannot make {}", path.display()))?;
    existing_folder(path)
}

/// Prepares one session's folder.
pub struct FolderBuilder<'a> {
    pub home: &'a Home,
    pub session: SessionId,
    /// The operator's `worktree_setup` command.
    pub setup: &'a [String],
    /// The environment for git and for that command.
    pub variables: &'a OsVariables,
}

impl FolderBuilder<'_> {
    /// Prepares the folder. Calling it again finishes an interrupted attempt.
    pub async fn make(&self, plan: &Plan) -> Result<SessionFolder> {
        let folder = self.prepare(&plan.place).await.map_err(|error| match plan.resume {
            Some(_) => anyhow!("{error:#}; `recado resume --dir` can name another folder"),
            None => error,
        })?;
        let path = Path::new(&folder.path);
        if plan.delegate {
            git::record_delegate(self.home, path, self.variables).await?;
        } else if plan.resume.is_none() {
            // This is skipped on a resume, because by then the agent may have made its folder a
            // repository.
            record_operator(self.home, path, SystemTime::now());
        }
        Ok(folder)
    }

    async fn prepare(&self, place: &Place) -> Result<SessionFolder> {
        match place {
            Place::Fresh => created_folder(&self.work()?.join(self.session.to_string())),
            Place::Folder(path) if self.was_removed(path) => bail!(
                "its folder {} has been removed, by `recado gc` or by hand; \
                 make that folder again, or delegate anew",
                path.display()
            ),
            Place::Folder(path) => existing_folder(&from_home(path)),
            Place::Worktree { source, branch } => {
                let making = self.worktree(existing_folder(&from_home(source))?, branch);
                let late = |_| anyhow!("git and worktree_setup took over {} s", TIMEOUT.as_secs());
                timeout(TIMEOUT, making).await.map_err(late)?
            }
        }
    }

    /// Whether `path` is a folder that Recado made for a session, and has since been removed.
    fn was_removed(&self, path: &Path) -> bool {
        self.home.work().canonicalize().is_ok_and(|work| path.starts_with(work)) && !path.exists()
    }

    /// Creates and returns the parent of all new folders.
    fn work(&self) -> Result<PathBuf> {
        home::make_folder(&self.home.work())?;
        Ok(existing_folder(&self.home.work())?.path.into())
    }

    async fn worktree(&self, source: SessionFolder, branch: &str) -> Result<SessionFolder> {
        let from = Path::new(&source.path);
        let Some(repository) = Repository::find(self.home, from) else { return Ok(source) };
        let git = match Git::open(self.home, &repository, self.variables).await {
            Err(error) if error.is::<GitMissing>() => return Ok(source),
            opened => opened?,
        };
        let Some(head) = git.head().await else { return Ok(source) };
        let left_behind = git.is_dirty(self.home, self.variables).await?;

        let top = &repository.top;
        let worktree = match Worktree::of(self.home, self.session) {
            Some(worktree) if worktree.root.exists() => worktree,
            _ => self.check_out(&git, top, branch, &head).await?,
        };
        let setup_skipped = !self.set_up(&git, &worktree).await?;
        // The asker's subfolder may be one that git does not track.
        let inside = worktree.root.join(from.strip_prefix(top).unwrap_or(Path::new("")));
        let nearest = inside.ancestors().find_map(|it| it.canonicalize().ok());
        ensure!(
            nearest.is_some_and(|it| it.starts_with(&worktree.root)),
            "in the commit, {} is a link that leads out of the worktree; delegate from the repository's top",
            inside.display()
        );
        Ok(SessionFolder {
            branch: Some(branch.into()),
            left_behind,
            setup_skipped,
            ..created_folder(&inside)?
        })
    }

    async fn check_out(&self, git: &Git, top: &Path, branch: &str, head: &str) -> Result<Worktree> {
        let root = format!("{}/{}-{}", self.work()?.display(), repository_name(top), self.session);
        let mut attempts = 1;
        loop {
            match git.add_worktree(&root, branch, head).await {
                Ok(worktree) => return worktree.save(self.home, self.session).map(|()| worktree),
                Err(error) if attempts == ATTEMPTS => {
                    return Err(error.context("cannot make a worktree"));
                }
                Err(_) => sleep(Duration::from_millis(100) * attempts).await,
            }
            attempts += 1;
        }
    }

    /// Runs `worktree_setup`. Returns `false` if it was skipped.
    async fn set_up(&self, git: &Git, worktree: &Worktree) -> Result<bool> {
        let Some((program, arguments)) = self.setup.split_first() else { return Ok(true) };
        // An absolute path may name the asker's own copy of a script, and not the committed one.
        let is_agent_writable = git.names_writable(self.home, &self.setup.join(" "));
        if is_agent_writable
            || !git.is_operator_commit(self.home, &worktree.base, BRANCH_PREFIX).await?
        {
            return Ok(false);
        }
        let root = &worktree.root;
        // Output goes to a file, because a server that the script leaves running would hold a pipe
        // open.
        let path = Roster::of(self.home).setup_log(self.session);
        let log =
            home::create_file(&path).with_context(|| format!("cannot write {}", path.display()))?;
        let found = if program.contains('/') { root.join(program) } else { program.into() };
        let mut command = Command::new(found);
        command.args(arguments).current_dir(root).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        command.env_clear().envs(self.variables.iter().cloned()).env_remove("PATH");
        // git's `PATH` excludes folders in the asker's checkout, such as its `node_modules/.bin`.
        command.envs(git.variables().iter().filter(|(name, _)| name == "PATH").cloned());
        command
            .env(HOME_VARIABLE, self.home.path())
            .env(SESSION_VARIABLE, self.session.to_string());
        let status = command.status().await;
        let (manifest, root) = (self.home.worktree_manifest(self.session), root.clone());
        if let Err(error) = spawn_blocking(move || ignored::record(&manifest, &root)).await? {
            tracing::warn!(
                "cannot record worktree_setup's files, so `recado gc` will keep its worktree: {error:#}"
            );
        }
        let status = status.with_context(|| format!("cannot run worktree_setup's {program}"))?;
        if !status.success() {
            let tail = read_tail(&path, 64 << 10).ok().flatten().unwrap_or_default();
            let output = last_lines(&String::from_utf8_lossy(&tail));
            bail!("worktree_setup failed ({status}):\n{output}");
        }
        Ok(true)
    }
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

/// The folder's name, without the session id that a delegate's worktree has as a suffix.
fn repository_name(top: &Path) -> &str {
    let name = top.file_name().and_then(OsStr::to_str).unwrap_or("work");
    match name.rsplit_once('-') {
        Some((name, id)) if id.parse::<SessionId>().is_ok() => name,
        _ => name,
    }
}
