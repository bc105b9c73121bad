//! Making the folder that a session works in: a given one, a new one, or a git worktree.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use recado_core::SessionId;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::Place;
use super::environment::Variables;
use super::git::Git;
use super::roster::Roster;
use super::worktree::Worktree;
use crate::excerpt::last_lines;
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
        let file = Roster::of(self.home).worktree_file(self.session);
        Worktree::remember(Git(self.variables), root, branch, &file).await?;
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
        let mut command = Git(self.variables).command(&found, root);
        command.args(arguments).stdout(log.try_clone()?).stderr(log);
        command
            .env(HOME_VARIABLE, self.home.path())
            .env(SESSION_VARIABLE, self.session.to_string());
        let status = command.status().await;
        let status = status.with_context(|| format!("cannot run worktree_setup's {program}"))?;
        if !status.success() {
            let output = last_lines(&String::from_utf8_lossy(&tail(&path).unwrap_or_default()));
            bail!("worktree_setup failed ({status}):\n{output}");
        }
        Ok(())
    }

    async fn git(&self, folder: &Path, arguments: &[&str]) -> Result<String> {
        Git(self.variables).run(folder, arguments).await
    }
}

/// The end of a log, however long that is.
fn tail(log: &Path) -> io::Result<Vec<u8>> {
    const BYTES: u64 = 64 << 10;
    let (mut log, mut tail) = (File::open(log)?, Vec::new());
    log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(BYTES)))?;
    log.take(BYTES).read_to_end(&mut tail).map(|_| tail)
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

fn is_no_repository(error: &anyhow::Error) -> bool {
    let is_missing = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
    error.downcast_ref().is_some_and(is_missing)
        || error.to_string().contains("not a git repository")
}
