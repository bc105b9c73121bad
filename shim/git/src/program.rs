//! The git executable, and the environment that it always runs with.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{self, Output, Stdio};
use std::sync::{Mutex, PoisonError};
use std::{env, io};

use anyhow::{Context, Result, anyhow, ensure};
use recado_sys::fs::is_executable;
use recado_text::excerpt::last_lines;
use recado_text::major_and_minor;

use crate::writable::{OsVariables, WritableFolders, value};

/// The oldest git that Recado supports. Its `merge-tree` can merge without a checkout.
const OLDEST: (u32, u32) = (2, 39);

/// git is not installed.
#[derive(Debug, thiserror::Error)]
#[error("git is not on the PATH")]
pub struct GitMissing;

/// Returns git's version string, or an error if git is too old.
pub fn version() -> Result<String> {
    let program = GitProgram::from_env()?;
    let version_text = output_of("--version", program.version().output())?;
    check_version(&version_text).map(|()| version_text)
}

/// The shell command that the user's own git would page with, outside any repository.
pub fn pager() -> Result<String> {
    let program = GitProgram::from_env()?;
    let mut git = process::Command::new(program.file);
    output_of("var", git.current_dir("/").env_remove("GIT_DIR").args(["var", "GIT_PAGER"]).output())
}

/// Creates a repository in a folder that nobody else has written to, with its files as the first
/// commit. `author` is a name and an email address.
pub fn create(folder: &Path, author: (&str, &str), subject: &str) -> Result<()> {
    let program = GitProgram::from_env()?;
    let (name, email) = (format!("user.name={}", author.0), format!("user.email={}", author.1));
    let steps: [&[&str]; 3] = [
        &["init", "--template=", "--initial-branch=main"],
        &["add", "--force", "."],
        &["commit", "--message", subject],
    ];
    steps.iter().try_for_each(|step| {
        let mut git = program.command(folder);
        git.env("GIT_DIR", folder.join(".git")).args(["-c", &name, "-c", &email]);
        output_of(step[0], git.args(*step).output()).map(drop)
    })
}

/// The git executable, and the environment to run it with.
#[derive(Clone)]
pub(crate) struct GitProgram {
    file: PathBuf,
    pub variables: Vec<(OsString, OsString)>,
}

impl GitProgram {
    pub fn find(writable: &WritableFolders, variables: &OsVariables) -> Result<Self, GitMissing> {
        let variables = writable.clean(variables);
        let path = value(&variables, "PATH").unwrap_or(OsStr::new("/usr/bin:/bin"));
        let runs = |file: &PathBuf| is_executable(file) && !writable.contains(file);
        let file = env::split_paths(path).map(|folder| folder.join("git")).find(runs);
        Ok(Self { file: file.ok_or(GitMissing)?, variables })
    }

    /// Finds git with this process's own environment, for use outside any agent's checkout.
    fn from_env() -> Result<Self, GitMissing> {
        Self::find(&WritableFolders::default(), &env::vars_os().collect::<Vec<_>>())
    }

    /// Fails if git is too old. An executable that has passed is not asked again.
    pub async fn check_version(&self) -> Result<()> {
        static PASSED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
        let passed = || PASSED.lock().unwrap_or_else(PoisonError::into_inner);
        if !passed().contains(&self.file) {
            let output = tokio::process::Command::from(self.version()).output().await;
            check_version(&output_of("--version", output)?)?;
            passed().insert(self.file.clone());
        }
        Ok(())
    }

    fn version(&self) -> process::Command {
        let mut git = self.command("/".as_ref());
        git.arg("--version");
        git
    }

    pub fn command(&self, folder: &Path) -> process::Command {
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

pub(crate) fn output_of(command: &str, output: io::Result<Output>) -> Result<String> {
    let output = output.context("cannot run git")?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into());
    }
    Err(failure(command, &String::from_utf8_lossy(&output.stderr)))
}

/// The error for a git command that has failed.
pub(crate) fn failure(command: &str, stderr: &str) -> anyhow::Error {
    let advice = if stderr.contains("No space left") || stderr.contains("quota exceeded") {
        "\nThe disk is full; make room, for example with `recado gc`"
    } else if stderr.contains("filter") {
        "\nRecado runs no filter whose program lies in the checkout; if this one's does, install it elsewhere"
    } else {
        ""
    };
    anyhow!("git {command}: {}{advice}", last_lines(stderr))
}

fn check_version(version_text: &str) -> Result<()> {
    let (major, minor) = OLDEST;
    ensure!(
        major_and_minor(version_text).is_some_and(|release| release >= OLDEST),
        "{version_text} is too old; Recado needs git {major}.{minor} or later"
    );
    Ok(())
}
