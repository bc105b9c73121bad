//! Running git so that it runs nothing that an agent could have named.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{self, Output, Stdio};
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::fs::Access;
use tokio::process::Command;
use tokio::time::timeout;

use super::records::Trusted;
use super::settings::{Settings, Sources};
use super::writable::{Writable, value};
use super::{Repository, Variables, overlay};
use crate::excerpt::last_lines;
use crate::home::Home;

/// The first git that can be kept from the user's global settings.
const OLDEST: (u32, u32) = (2, 32);
/// How long git may take to list its settings. An included file may be a named pipe.
const LISTING_TIMEOUT: Duration = Duration::from_secs(10);
/// The variables by which the user says where their own settings are.
const SETTINGS_VARIABLES: [&str; 3] =
    ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_SYSTEM"];

/// The commands that [`Git::run`] takes as they are.
///
/// A git that git starts in a submodule reads that submodule's own settings. None of these starts
/// one, but `add`, `commit`, `diff` and `stash` do. Add a command only together with a case in the
/// test of planted programs.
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

/// There is no git to run.
#[derive(Debug, thiserror::Error)]
#[error("git is not on the PATH")]
pub struct GitMissing;

/// git, for one checkout.
#[derive(Clone)]
pub struct Git {
    pub(super) repository: Repository,
    /// What git takes for the repository's common folder.
    pub(super) overlay: PathBuf,
    /// The settings that a new worktree copies from this checkout.
    pub(super) checkout_settings: Vec<(String, String)>,
    program: Program,
    settings: Vec<(String, String)>,
}

impl Git {
    /// Reads the checkout's settings, and keeps those that are safe. `variables` are the user's.
    pub async fn open(home: &Home, repository: &Repository, variables: &Variables) -> Result<Self> {
        let Repository { top, git_dir, common_dir } = repository;
        let writable = Writable::around(home, repository, variables);
        let program = Program::find(&writable, variables)?;
        check_version(&finish("--version", Command::from(program.version()).output().await)?)?;
        // git finds branches through this file even when it is told the common folder.
        ensure!(
            repository.has_true_commondir(),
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
        let listing = finish(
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
            settings.allow_owner(repository, variables),
            "the repository at {} is another user's; if you trust it, add it to git's safe.directory",
            top.display()
        );

        let is_trusted = Trusted::load(home, common_dir).is_some();
        let sources =
            Sources { repository, is_trusted, writable: &writable, variables: &program.variables };
        Ok(Self {
            repository: repository.clone(),
            overlay: overlay::prepare(home, common_dir, &format)?,
            checkout_settings: settings.of_checkout(),
            settings: settings.passed_on(&sources),
            program,
        })
    }

    /// The same git, for another checkout of the same repository.
    pub(super) fn at(&self, top: &Path, git_dir: &Path) -> Self {
        let common_dir = self.repository.common_dir.clone();
        Self {
            repository: Repository { top: top.into(), git_dir: git_dir.into(), common_dir },
            ..self.clone()
        }
    }

    /// The variables that git runs with, which suit any program that is to run in the checkout.
    pub fn variables(&self) -> &Variables {
        &self.program.variables
    }

    /// What git prints, less the last line's end. Paths start at the checkout's top.
    pub async fn run(&self, arguments: &[&str]) -> Result<String> {
        match arguments {
            [name, ..] if COMMANDS.contains(name) => self.run_unchecked(arguments).await,
            // It still compares each submodule's commit, but starts no git inside.
            ["status", ..] => {
                self.run_unchecked(&[arguments, &["--ignore-submodules=dirty"]].concat()).await
            }
            _ => bail!("`git {}` is not among the commands that Recado runs", arguments.join(" ")),
        }
    }

    /// As [`run`](Self::run), for a command whose caller sees to it that it enters no submodule.
    pub(super) async fn run_unchecked(&self, arguments: &[&str]) -> Result<String> {
        let Repository { top, git_dir, .. } = &self.repository;
        let mut git = Command::from(self.program.command(top));
        git.env("GIT_DIR", git_dir).env("GIT_WORK_TREE", top).env("GIT_COMMON_DIR", &self.overlay);
        git.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (number, (key, value)) in self.settings.iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{number}"), key);
            git.env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        finish(arguments[0], git.args(arguments).kill_on_drop(true).output().await)
    }
}

/// What git says of its version. It is an error if that is too old.
pub fn version() -> Result<String> {
    let program = Program::find(&Writable::default(), &env::vars_os().collect::<Vec<_>>())?;
    let said = finish("--version", program.version().output())?;
    check_version(&said).map(|()| said)
}

/// Makes a repository of a folder that nobody else has written to, with its files as the first
/// commit. `author` is a name and an address.
pub fn create(folder: &Path, author: (&str, &str), subject: &str) -> Result<()> {
    let program = Program::find(&Writable::default(), &env::vars_os().collect::<Vec<_>>())?;
    let (name, email) = (format!("user.name={}", author.0), format!("user.email={}", author.1));
    let steps: [&[&str]; 3] =
        [&["init", "--template="], &["add", "--force", "."], &["commit", "--message", subject]];
    steps.iter().try_for_each(|step| {
        let mut git = program.command(folder);
        git.env("GIT_DIR", folder.join(".git")).args(["-c", &name, "-c", &email]);
        finish(step[0], git.args(*step).output()).map(drop)
    })
}

/// git's file, and its environment.
#[derive(Clone)]
struct Program {
    file: PathBuf,
    variables: Vec<(OsString, OsString)>,
}

impl Program {
    fn find(writable: &Writable, variables: &Variables) -> Result<Self, GitMissing> {
        let variables = writable.clean(variables);
        let path = value(&variables, "PATH").unwrap_or(OsStr::new("/usr/bin:/bin"));
        let runs = |file: &PathBuf| {
            file.is_file()
                && rustix::fs::access(file, Access::EXEC_OK).is_ok()
                && !writable.holds(file)
        };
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
            // No transport at all, so not even a partial clone fetches.
            ("GIT_ALLOW_PROTOCOL", ""),
            ("GIT_TERMINAL_PROMPT", "0"),
            // Either would let a commit's id stand for other files or parents.
            ("GIT_NO_REPLACE_OBJECTS", "1"),
            ("GIT_GRAFT_FILE", "/dev/null/none"),
            // The agent's own git must not meet a lock of this one's.
            ("GIT_OPTIONAL_LOCKS", "0"),
            // Its words are read here.
            ("LC_ALL", "C"),
        ]);
        git
    }
}

fn finish(command: &str, output: io::Result<Output>) -> Result<String> {
    let output = output.context("cannot run git")?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    let advice = match complaint.contains("filter") {
        true => {
            "\nRecado runs no filter whose program lies in the checkout; if this one's does, install it elsewhere"
        }
        false => "",
    };
    bail!("git {command}: {}{advice}", last_lines(&complaint))
}

fn check_version(said: &str) -> Result<()> {
    let mut numbers = said.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse().ok());
    let (major, minor) = OLDEST;
    ensure!(
        numbers.next().zip(numbers.next()).is_some_and(|release| release >= OLDEST),
        "{said} is too old; Recado needs git {major}.{minor} or later"
    );
    Ok(())
}
