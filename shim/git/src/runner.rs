//! Runs git in such a way that it runs no program that an agent could have chosen.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use recado_ipc::home::Home;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use crate::overlay;
use crate::program::{GitProgram, failure, output_of};
use crate::records::TrustedRepository;
use crate::repository::Repository;
use crate::settings::{Settings, Sources};
use crate::writable::{OsVariables, WritableFolders, value};

/// The most output that is read from git. A small tree can describe any number of files.
const OUTPUT_BYTES: usize = 256 << 20;

/// How often, and how far apart, a command is tried while another git holds a lock that it needs.
pub(crate) const LOCK_ATTEMPTS: u32 = 20;
pub(crate) const LOCK_DELAY: Duration = Duration::from_millis(50);

/// How long git may take to list its settings. An included file may be a named pipe.
const LISTING_TIMEOUT: Duration = Duration::from_secs(10);
/// The variables with which users relocate their own git settings.
const SETTINGS_VARIABLES: [&str; 3] =
    ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_SYSTEM"];

/// The commands that [`Git::run`] allows unchanged.
///
/// When git starts another git in a submodule, that one reads the submodule's own settings. None of
/// these commands does so, but `add`, `commit`, `diff` and `stash` do. Add a command only together
/// with a case in the test of planted programs.
const COMMANDS: &[&str] = &[
    "branch",
    "cat-file",
    "check-attr",
    "check-ignore",
    "checkout-index",
    "commit-tree",
    "diff-tree",
    "for-each-ref",
    "hash-object",
    "index-pack",
    "log",
    "ls-files",
    "merge-base",
    "merge-tree",
    "pack-objects",
    "read-tree",
    "rev-list",
    "rev-parse",
    "symbolic-ref",
    "update-index",
    "update-ref",
    "write-tree",
];

/// Runs git safely in one checkout.
#[derive(Clone)]
pub struct Git {
    pub(crate) home: Home,
    pub(crate) repository: Repository,
    /// The folder that git is given as the repository's common folder.
    pub(crate) overlay: PathBuf,
    /// The settings that a new worktree copies from this checkout.
    pub(crate) checkout_settings: Vec<(String, String)>,
    /// The filters that the user's own git would run when it stores a file, and this one does not.
    pub(crate) dropped_filters: Vec<String>,
    /// The environment that the runner was opened with.
    user_variables: Vec<(OsString, OsString)>,
    /// Variables that point git at another index or object folder.
    redirections: Vec<(&'static str, PathBuf)>,
    program: GitProgram,
    settings: Vec<(String, String)>,
}

/// A git command that has ended.
pub(crate) struct Finished {
    /// The exit code, unless a signal ended it.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
    /// Whether git had more output than was asked for.
    pub is_cut: bool,
}

impl Finished {
    /// The output of a command that has succeeded.
    pub fn success(self, command: &str) -> Result<Vec<u8>> {
        ensure!(!self.is_cut, "git {command} printed over {} MiB", OUTPUT_BYTES >> 20);
        if self.code == Some(0) { Ok(self.stdout) } else { Err(failure(command, &self.stderr)) }
    }
}

impl Git {
    /// Reads the checkout's settings, and keeps the safe ones. `variables` is the user's
    /// environment.
    pub async fn open(
        home: &Home,
        repository: &Repository,
        variables: &OsVariables,
    ) -> Result<Self> {
        let Repository { top, git_dir, common_dir } = repository;
        let writable = WritableFolders::around(home, repository, variables);
        let program = GitProgram::find(&writable, variables)?;
        program.check_version().await?;
        // git finds branches through this file even when it is told the common folder.
        ensure!(
            repository.has_correct_commondir(),
            "{} does not lead to the repository at {}; correct that file",
            git_dir.join("commondir").display(),
            common_dir.display()
        );

        let mut list = Command::from(program.command("/".as_ref()));
        for name in SETTINGS_VARIABLES {
            match value(variables, name) {
                Some(value) => list.env(name, value),
                None => list.env_remove(name),
            };
        }
        list.env("GIT_DIR", git_dir).env("GIT_COMMON_DIR", common_dir).args(Settings::LIST);
        let late =
            |_| anyhow!("git cannot read the settings of {}; check their includes", top.display());
        let listing = output_of(
            "config",
            timeout(LISTING_TIMEOUT, list.kill_on_drop(true).output()).await.map_err(late)?,
        )?;
        let settings = Settings::parse(&listing);
        let format = settings.format(common_dir).with_context(|| {
            format!(
                "git cannot use the repository at {}; see what `git status` says there",
                top.display()
            )
        })?;
        ensure!(
            settings.is_owner_trusted(repository, variables),
            "the repository at {} is another user's; if you trust it, add it to git's safe.directory",
            top.display()
        );

        let is_trusted = TrustedRepository::load(home, common_dir).is_some();
        let sources =
            Sources { repository, is_trusted, writable: &writable, variables: &program.variables };
        let allowed = settings.allowed(&sources);
        Ok(Self {
            home: home.clone(),
            user_variables: variables.to_vec(),
            redirections: Vec::new(),
            repository: repository.clone(),
            overlay: overlay::prepare(home, common_dir, &format)?,
            checkout_settings: settings.of_checkout(),
            dropped_filters: settings.dropped_filters(&allowed),
            settings: allowed,
            program,
        })
    }

    /// Opens another checkout or repository, with the same environment.
    pub async fn open_other(&self, repository: &Repository) -> Result<Self> {
        Self::open(&self.home, repository, &self.user_variables).await
    }

    /// A runner that also has this variable, such as `GIT_INDEX_FILE`.
    pub(crate) fn redirected(&self, name: &'static str, path: &Path) -> Self {
        let mut git = self.clone();
        git.redirections.push((name, path.into()));
        git
    }

    /// A runner that writes many files with a process for each core. Its errors are worded differently.
    pub(crate) fn in_parallel(mut self) -> Self {
        self.settings.push(("checkout.workers".into(), "0".into()));
        self
    }

    /// The checkout that git runs in.
    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    /// A runner with the same settings for another checkout of the same repository.
    pub(crate) fn at(&self, top: &Path, git_dir: &Path) -> Self {
        let common_dir = self.repository.common_dir.clone();
        Self {
            repository: Repository { top: top.into(), git_dir: git_dir.into(), common_dir },
            ..self.clone()
        }
    }

    /// The sanitised environment that git runs with, which suits any program run in the checkout.
    pub fn variables(&self) -> &OsVariables {
        &self.program.variables
    }

    /// Runs an allowed command in the checkout's top folder, and returns its output without
    /// trailing newlines.
    pub async fn run(&self, arguments: &[&str]) -> Result<String> {
        self.output(arguments, &[]).await.map(text)
    }

    /// Like [`run`](Self::run), for a command whose exit code 1 means "no".
    pub(crate) async fn query(&self, arguments: &[&str]) -> Result<Option<String>> {
        let finished = self.finish(arguments, &[], OUTPUT_BYTES).await?;
        (finished.code != Some(1)).then(|| finished.success(arguments[0]).map(text)).transpose()
    }

    /// Runs an allowed command with this input, and returns its output.
    pub(crate) async fn output(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        self.finish(arguments, input, OUTPUT_BYTES).await?.success(arguments[0])
    }

    /// Runs an allowed command whatever its exit code, and reads up to `limit` bytes of its output.
    pub(crate) async fn finish(
        &self,
        arguments: &[&str],
        input: &[u8],
        limit: usize,
    ) -> Result<Finished> {
        let mut attempts = 1;
        loop {
            let finished =
                collect(self.command(arguments)?, input, limit.min(OUTPUT_BYTES)).await?;
            if attempts == LOCK_ATTEMPTS || !finished.stderr.contains(".lock': File exists") {
                return Ok(finished);
            }
            sleep(LOCK_DELAY).await;
            attempts += 1;
        }
    }

    /// Like [`run`](Self::run), but for any command. The caller must ensure that it enters no
    /// submodule.
    pub(crate) async fn run_unchecked(&self, arguments: &[&str]) -> Result<String> {
        output_of(arguments[0], self.command_unchecked(arguments).output().await)
    }

    /// Prepares an allowed command.
    pub(crate) fn command(&self, arguments: &[&str]) -> Result<Command> {
        Ok(match arguments {
            [name, ..] if COMMANDS.contains(name) => self.command_unchecked(arguments),
            ["worktree", "list", ..] => self.command_unchecked(arguments),
            // With this flag git still compares each submodule's commit, but starts no git inside
            // it.
            ["status", ..] => {
                self.command_unchecked(&[arguments, &["--ignore-submodules=dirty"]].concat())
            }
            _ => bail!("`git {}` is not among the commands that Recado runs", arguments.join(" ")),
        })
    }

    fn command_unchecked(&self, arguments: &[&str]) -> Command {
        let Repository { top, git_dir, .. } = &self.repository;
        let mut git = Command::from(self.program.command(top));
        git.env("GIT_DIR", git_dir).env("GIT_WORK_TREE", top).env("GIT_COMMON_DIR", &self.overlay);
        git.envs(self.redirections.iter().cloned());
        git.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (number, (key, value)) in self.settings.iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{number}"), key);
            git.env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        git.args(arguments).kill_on_drop(true);
        git
    }
}

/// Runs a command to its end. If it prints more than `limit` bytes, its output is closed.
async fn collect(mut command: Command, input: &[u8], limit: usize) -> Result<Finished> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot run git")?;
    let pipes = child.stdin.take().zip(child.stdout.take());
    let (mut stdin, stdout) = pipes.context("git has no pipes")?;
    let mut printed = Vec::new();
    // If git stops reading, its exit code says why.
    let write = async move { _ = stdin.write_all(input).await };
    let read = async { stdout.take(limit as u64 + 1).read_to_end(&mut printed).await };
    let ((), read, ended) = tokio::join!(write, read, child.wait_with_output());
    let ended = read.and(ended).context("cannot read git's output")?;
    let is_cut = printed.len() > limit;
    printed.truncate(limit);
    let stderr = String::from_utf8_lossy(&ended.stderr).into_owned();
    Ok(Finished { code: ended.status.code(), stdout: printed, stderr, is_cut })
}

fn text(output: Vec<u8>) -> String {
    String::from_utf8_lossy(&output).trim_end_matches('\n').into()
}
