//! Runs git in such a way that it runs no program that an agent could have chosen.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{self, Output, Stdio};
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use recado_ipc::home::Home;
use recado_sys::fs::is_executable;
use recado_text::excerpt::last_lines;
use tokio::process::Command;
use tokio::time::timeout;

use super::overlay;
use super::records::TrustedRepository;
use super::repository::Repository;
use super::settings::{Settings, Sources};
use super::writable::{OsVariables, WritableFolders, value};

/// The oldest git that can be told to ignore the user's global settings.
const OLDEST: (u32, u32) = (2, 32);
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
    "for-each-ref",
    "log",
    "ls-files",
    "read-tree",
    "rev-list",
    "rev-parse",
    "symbolic-ref",
    "update-ref",
];

/// git is not installed.
#[derive(Debug, thiserror::Error)]
#[error("git is not on the PATH")]
pub struct GitMissing;

/// Runs git safely in one checkout.
#[derive(Clone)]
pub struct Git {
    pub(super) repository: Repository,
    /// The folder that git is given as the repository's common folder.
    pub(super) overlay: PathBuf,
    /// The settings that a new worktree copies from this checkout.
    pub(super) checkout_settings: Vec<(String, String)>,
    program: GitProgram,
    settings: Vec<(String, String)>,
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
        check_version(&output_of("--version", Command::from(program.version()).output().await)?)?;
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
        Ok(Self {
            repository: repository.clone(),
            overlay: overlay::prepare(home, common_dir, &format)?,
            checkout_settings: settings.of_checkout(),
            settings: settings.allowed(&sources),
            program,
        })
    }

    /// A runner with the same settings for another checkout of the same repository.
    pub(super) fn at(&self, top: &Path, git_dir: &Path) -> Self {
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
        match arguments {
            [name, ..] if COMMANDS.contains(name) => self.run_unchecked(arguments).await,
            // With this flag git still compares each submodule's commit, but starts no git inside
            // it.
            ["status", ..] => {
                self.run_unchecked(&[arguments, &["--ignore-submodules=dirty"]].concat()).await
            }
            _ => bail!("`git {}` is not among the commands that Recado runs", arguments.join(" ")),
        }
    }

    /// Like [`run`](Self::run), but for any command. The caller must ensure that it enters no
    /// submodule.
    pub(super) async fn run_unchecked(&self, arguments: &[&str]) -> Result<String> {
        let Repository { top, git_dir, .. } = &self.repository;
        let mut git = Command::from(self.program.command(top));
        git.env("GIT_DIR", git_dir).env("GIT_WORK_TREE", top).env("GIT_COMMON_DIR", &self.overlay);
        git.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (number, (key, value)) in self.settings.iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{number}"), key);
            git.env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        output_of(arguments[0], git.args(arguments).kill_on_drop(true).output().await)
    }
}

/// Returns git's version string, or an error if git is too old.
pub fn version() -> Result<String> {
    let program =
        GitProgram::find(&WritableFolders::default(), &env::vars_os().collect::<Vec<_>>())?;
    let version_text = output_of("--version", program.version().output())?;
    check_version(&version_text).map(|()| version_text)
}

/// Creates a repository in a folder that nobody else has written to, with its files as the first
/// commit. `author` is a name and an email address.
pub fn create(folder: &Path, author: (&str, &str), subject: &str) -> Result<()> {
    let program =
        GitProgram::find(&WritableFolders::default(), &env::vars_os().collect::<Vec<_>>())?;
    let (name, email) = (format!("user.name={}", author.0), format!("user.email={}", author.1));
    let steps: [&[&str]; 3] =
        [&["init", "--template="], &["add", "--force", "."], &["commit", "--message", subject]];
    steps.iter().try_for_each(|step| {
        let mut git = program.command(folder);
        git.env("GIT_DIR", folder.join(".git")).args(["-c", &name, "-c", &email]);
        output_of(step[0], git.args(*step).output()).map(drop)
    })
}

/// The git executable, and the environment to run it with.
#[derive(Clone)]
struct GitProgram {
    file: PathBuf,
    variables: Vec<(OsString, OsString)>,
}

impl GitProgram {
    fn find(writable: &WritableFolders, variables: &OsVariables) -> Result<Self, GitMissing> {
        let variables = writable.clean(variables);
        let path = value(&variables, "PATH").unwrap_or(OsStr::new("/usr/bin:/bin"));
        let runs = |file: &PathBuf| is_executable(file) && !writable.contains(file);
        let file = env::split_paths(path).map(|folder| folder.join("git")).find(runs);
        Ok(Self { file: file.ok_or(GitMissing)?, variables })
    }

    fn version(&self) -> process::Command {
        let mut git = self.command("/".as_ref());
        git.arg("--version");
        git
    }

    fn command(&self, folder: &Path) -> process::Command {
        let mut git = process::Command::new(&self.file);
        git.current_dir(folder).stdin(Stdio::null()).arg("--no-pager");
        git.env_clear().envs(self.variables.iter().cloned()).envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            // Allow no transport, so that not even a partial clone fetches.
            ("GIT_ALLOW_PROTOCOL", ""),
            ("GIT_TERMINAL_PROMPT", "0"),
            // Replace refs and grafts would let a commit id stand for other files or parents.
            ("GIT_NO_REPLACE_OBJECTS", "1"),
            ("GIT_GRAFT_FILE", "/dev/null/none"),
            // The agent's own git must never be blocked by a lock that this one takes.
            ("GIT_OPTIONAL_LOCKS", "0"),
            // git's messages are parsed, so they must not be translated.
            ("LC_ALL", "C"),
        ]);
        git
    }
}

fn output_of(command: &str, output: io::Result<Output>) -> Result<String> {
    let output = output.context("cannot run git")?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let advice = match stderr.contains("filter") {
        true => {
            "\nRecado runs no filter whose program lies in the checkout; if this one's does, install it elsewhere"
        }
        false => "",
    };
    bail!("git {command}: {}{advice}", last_lines(&stderr))
}

fn check_version(version_text: &str) -> Result<()> {
    let mut numbers =
        version_text.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse().ok());
    let (major, minor) = OLDEST;
    ensure!(
        numbers.next().zip(numbers.next()).is_some_and(|release| release >= OLDEST),
        "{version_text} is too old; Recado needs git {major}.{minor} or later"
    );
    Ok(())
}
