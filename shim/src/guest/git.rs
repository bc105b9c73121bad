//! Running git, and the commands that go with it.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::environment::Variables;
use crate::excerpt::last_lines;

/// git, with the variables that it runs with.
#[derive(Clone, Copy)]
pub struct Git<'a>(pub &'a Variables);

impl Git<'_> {
    /// What git prints in `folder`, less the last line's end.
    pub async fn run(self, folder: &Path, arguments: &[&str]) -> Result<String> {
        let mut git = self.command("git".as_ref(), folder);
        // Its words are read here, and it must not take locks that the asker's own git would meet.
        git.env("LC_ALL", "C").env("GIT_OPTIONAL_LOCKS", "0").args(arguments);
        let output = git.output().await.context("cannot run git")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "git {}: {}", arguments[0], last_lines(&complaint));
        Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into())
    }

    /// Any program, to be run as git is.
    pub fn command(self, program: &Path, folder: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(folder).env_clear().envs(self.0.iter().cloned());
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
    }
}
