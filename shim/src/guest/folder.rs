//! Making the folder that a session works in: a given one, a new one, or a git worktree.

use std::env;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use recado_core::SessionId;
use serde::{Deserialize, Serialize};
use tokio::process::Command;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::roster::Roster;
use super::{BRANCH_PREFIX, Place, Plan, ignored};
use crate::excerpt::last_lines;
use crate::git::{self, Git, GitMissing, Repository, Variables, Worktree};
use crate::home::{self, HOME_VARIABLE, Home, SESSION_VARIABLE};

/// How long a checkout and its `worktree_setup` may take together.
const PATIENCE: Duration = Duration::from_secs(15 * 60);
/// git fails when it meets a worktree that another git is half-way through adding.
const TRIES: u32 = 3;

/// A folder that is ready.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Folder {
    pub path: String,
    /// The branch of the worktree that was made.
    pub branch: Option<String>,
    /// Whether the worktree's source had uncommitted changes.
    pub left_behind: bool,
    /// Whether `worktree_setup` was not run, because an agent could have written what it runs.
    pub setup_skipped: bool,
}

impl Folder {
    fn at(path: &Path) -> Result<Self> {
        let real = path.canonicalize();
        let real = real.with_context(|| format!("cannot use the folder {}", path.display()))?;
        ensure!(real.is_dir(), "{} is not a folder", path.display());
        let path = real.to_str().with_context(|| format!("{} is not UTF-8", real.display()))?;
        Ok(Self { path: path.into(), ..Self::default() })
    }

    fn made(path: &Path) -> Result<Self> {
        fs::create_dir_all(path).with_context(|| format!("cannot make {}", path.display()))?;
        Self::at(path)
    }
}

/// What it takes to make one session's folder.
pub struct Maker<'a> {
    pub home: &'a Home,
    pub session: SessionId,
    /// The operator's `worktree_setup`.
    pub setup: &'a [String],
    /// What git and that command run with.
    pub variables: &'a Variables,
}

impl Maker<'_> {
    /// Makes the folder. Repeating this finds what was made, and finishes it.
    pub async fn make(&self, plan: &Plan) -> Result<Folder> {
        let folder = self.prepare(&plan.place).await.map_err(|error| match plan.resume {
            Some(_) => anyhow!("{error:#}; `recado resume --dir` can name another folder"),
            None => error,
        })?;
        let path = Path::new(&folder.path);
        if plan.delegate {
            git::note_delegate(self.home, path, self.variables).await?;
        } else if plan.resume.is_none() {
            // Not on a resume: by then the agent may have made a repository of its folder.
            note_operator(self.home, path, SystemTime::now());
        }
        Ok(folder)
    }

    async fn prepare(&self, place: &Place) -> Result<Folder> {
        match place {
            Place::Fresh => Folder::made(&self.work()?.join(self.session.to_string())),
            Place::Folder(path) if self.was_removed(path) => bail!(
                "its folder {} has been removed, by `recado gc` or by hand; \
                 make that folder again, or delegate anew",
                path.display()
            ),
            Place::Folder(path) => Folder::at(&from_home(path)),
            Place::Worktree { source, branch } => {
                let making = self.worktree(Folder::at(&from_home(source))?, branch);
                let late = |_| anyhow!("git and worktree_setup took over {} s", PATIENCE.as_secs());
                timeout(PATIENCE, making).await.map_err(late)?
            }
        }
    }

    /// Whether a folder that was made for a session is no longer there.
    fn was_removed(&self, path: &Path) -> bool {
        self.home.work().canonicalize().is_ok_and(|work| path.starts_with(work)) && !path.exists()
    }

    /// The folder in which new ones are made.
    fn work(&self) -> Result<PathBuf> {
        home::make_folder(&self.home.work())?;
        Ok(Folder::at(&self.home.work())?.path.into())
    }

    async fn worktree(&self, source: Folder, branch: &str) -> Result<Folder> {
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
        let existing = inside.ancestors().find_map(|it| it.canonicalize().ok());
        ensure!(
            existing.is_some_and(|it| it.starts_with(&worktree.root)),
            "in the commit, {} is a link that leads out of the worktree; delegate from the repository's top",
            inside.display()
        );
        Ok(Folder {
            branch: Some(branch.into()),
            left_behind,
            setup_skipped,
            ..Folder::made(&inside)?
        })
    }

    async fn check_out(&self, git: &Git, top: &Path, branch: &str, head: &str) -> Result<Worktree> {
        let root = format!("{}/{}-{}", self.work()?.display(), repository_name(top), self.session);
        let mut tries = 1;
        loop {
            match git.add_worktree(&root, branch, head).await {
                Ok(worktree) => return worktree.save(self.home, self.session).map(|()| worktree),
                Err(error) if tries == TRIES => return Err(error.context("cannot make a worktree")),
                Err(_) => sleep(Duration::from_millis(100) * tries).await,
            }
            tries += 1;
        }
    }

    /// Runs `worktree_setup`. It is false if that was skipped.
    async fn set_up(&self, git: &Git, worktree: &Worktree) -> Result<bool> {
        let Some((program, arguments)) = self.setup.split_first() else { return Ok(true) };
        // A full path may name the asker's own copy of a script, which is not the commit's.
        let is_askers = git.names_writable(self.home, &self.setup.join(" "));
        if is_askers || !git.is_operators(self.home, &worktree.base, BRANCH_PREFIX).await? {
            return Ok(false);
        }
        let root = &worktree.root;
        // A file, not a pipe: a server that the script leaves running would hold a pipe open.
        let path = Roster::of(self.home).setup_log(self.session);
        let log =
            home::create_file(&path).with_context(|| format!("cannot write {}", path.display()))?;
        let found = if program.contains('/') { root.join(program) } else { program.into() };
        let mut command = Command::new(found);
        command.args(arguments).current_dir(root).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        command.env_clear().envs(self.variables.iter().cloned()).env_remove("PATH");
        // git's PATH has no folder of the asker's checkout, such as its `node_modules/.bin`.
        command.envs(git.variables().iter().filter(|(name, _)| name == "PATH").cloned());
        command
            .env(HOME_VARIABLE, self.home.path())
            .env(SESSION_VARIABLE, self.session.to_string());
        let status = command.status().await;
        let (manifest, root) = (self.home.worktree_manifest(self.session), root.clone());
        if let Err(error) = spawn_blocking(move || ignored::record(&manifest, &root)).await? {
            tracing::warn!("what worktree_setup made will keep its worktree: {error:#}");
        }
        let status = status.with_context(|| format!("cannot run worktree_setup's {program}"))?;
        if !status.success() {
            let tail = crate::saves::read_tail(&path, 64 << 10).ok().flatten().unwrap_or_default();
            let output = last_lines(&String::from_utf8_lossy(&tail));
            bail!("worktree_setup failed ({status}):\n{output}");
        }
        Ok(true)
    }
}

/// Writes down that the operator works in the repository at `folder`. A failure only denies trust.
pub fn note_operator(home: &Home, folder: &Path, started: SystemTime) {
    if let Err(error) = git::note_operator(home, folder, started) {
        tracing::warn!("the repository at {} is not trusted: {error:#}", folder.display());
    }
}

/// `~` and relative paths start at the guest's home.
pub fn from_home(path: &Path) -> PathBuf {
    env::home_dir().unwrap_or_default().join(path.strip_prefix("~").unwrap_or(path))
}

/// The folder's name, less the session id that it has if it is a delegate's worktree itself.
fn repository_name(top: &Path) -> &str {
    let name = top.file_name().and_then(OsStr::to_str).unwrap_or("work");
    match name.rsplit_once('-') {
        Some((name, id)) if id.parse::<SessionId>().is_ok() => name,
        _ => name,
    }
}
