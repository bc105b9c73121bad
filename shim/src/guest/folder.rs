//! Making the folder that a session works in: a given one, a new one, or a git worktree.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use recado_core::SessionId;
use serde::{Deserialize, Serialize};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::Place;
use super::ending::last_lines;
use super::environment::Variables;
use super::roster::Roster;
use crate::home::{HOME_VARIABLE, Home, SESSION_VARIABLE};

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
    pub async fn make(&self, place: &Place) -> Result<Folder> {
        match place {
            Place::Fresh => Folder::made(&self.home.work().join(self.session.to_string())),
            Place::Folder(path) => Folder::at(&from_home(path)),
            Place::Worktree { source, branch } => {
                let making = self.worktree(Folder::at(&from_home(source))?, branch);
                let late = |_| anyhow!("git and worktree_setup took over {} s", PATIENCE.as_secs());
                timeout(PATIENCE, making).await.map_err(late)?
            }
        }
    }

    async fn worktree(&self, source: Folder, branch: &str) -> Result<Folder> {
        let from = Path::new(&source.path);
        let top = match self.git(from, &["rev-parse", "--show-toplevel"]).await {
            Ok(top) => PathBuf::from(top),
            Err(error) if is_no_repository(&error) => return Ok(source),
            Err(error) => return Err(error),
        };
        let Ok(head) = self.git(from, &["rev-parse", "--verify", "HEAD"]).await else {
            return Ok(source);
        };
        let left_behind = !self.git(from, &["status", "--porcelain"]).await?.is_empty();

        let work = Folder::made(&self.home.work())?.path;
        let root = format!("{work}/{}-{}", repository_name(&top), self.session);
        let mut tries = 1;
        while let Err(error) = self.check_out(&top, &root, branch, &head).await {
            if tries == TRIES {
                return Err(error.context("cannot make a worktree"));
            }
            sleep(Duration::from_millis(100) * tries).await;
            tries += 1;
        }
        let root = Path::new(&root);
        self.set_up(root).await?;
        // The asker's subfolder may be one that git does not track.
        let folder = Folder::made(&root.join(from.strip_prefix(&top).unwrap_or(Path::new(""))))?;
        Ok(Folder { branch: Some(branch.into()), left_behind, ..folder })
    }

    async fn check_out(&self, top: &Path, root: &str, branch: &str, head: &str) -> Result<()> {
        if Path::new(root).join(".git").exists() {
            // git holds this lock until the checkout is whole, so no agent has worked there yet.
            let lock = self.git(root.as_ref(), &["rev-parse", "--git-path", "locked"]).await?;
            if !fs::read_to_string(lock).is_ok_and(|reason| reason.trim() == "initializing") {
                return Ok(());
            }
            self.git(top, &["worktree", "remove", "--force", "--force", root]).await?;
        }
        if self.git(top, &["show-ref", "--verify", &format!("refs/heads/{branch}")]).await.is_err()
        {
            self.git(top, &["branch", "--no-track", "--", branch, head]).await?;
        }
        self.git(top, &["worktree", "add", "--quiet", "--", root, branch]).await.map(drop)
    }

    async fn set_up(&self, root: &Path) -> Result<()> {
        let Some((program, arguments)) = self.setup.split_first() else { return Ok(()) };
        // A file, not a pipe: a server that the script leaves running would hold a pipe open.
        let path = Roster::of(self.home).setup_log(self.session);
        let log =
            File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        let found = if program.contains('/') { root.join(program) } else { program.into() };
        let mut command = self.command(&found, root);
        command.args(arguments).stdout(log.try_clone()?).stderr(log);
        command
            .env(HOME_VARIABLE, self.home.path())
            .env(SESSION_VARIABLE, self.session.to_string());
        let status = command.status().await;
        let status = status.with_context(|| format!("cannot run worktree_setup's {program}"))?;
        if !status.success() {
            let output = last_lines(&String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()));
            bail!("worktree_setup failed ({status}):\n{output}");
        }
        Ok(())
    }

    async fn git(&self, folder: &Path, arguments: &[&str]) -> Result<String> {
        let mut git = self.command("git".as_ref(), folder);
        // Its words are read here, and it must not take locks that the asker's own git would meet.
        git.env("LC_ALL", "C").env("GIT_OPTIONAL_LOCKS", "0").args(arguments);
        let output = git.output().await.context("cannot run git")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "git {}: {}", arguments[0], last_lines(&complaint));
        Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into())
    }

    fn command(&self, program: &Path, folder: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(folder).env_clear().envs(self.variables.iter().cloned());
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
    }
}

fn from_home(path: &Path) -> PathBuf {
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

fn is_no_repository(error: &anyhow::Error) -> bool {
    let is_missing = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
    error.downcast_ref().is_some_and(is_missing)
        || error.to_string().contains("not a git repository")
}
