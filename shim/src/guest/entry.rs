//! The step that starts an agent inside its pane.

use std::convert::Infallible;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rustix::fs::Access;
use serde::{Deserialize, Serialize};

use super::environment::{OF_A_PANE, Variables};
use super::tmux;
use crate::home::Home;
use crate::mark::Mark;
use crate::profile::{Install, Profile};

/// How to start one agent. It reaches the pane in a buffer of the tmux server's, so that it meets
/// no shell, no parser of tmux's and no size limit, and no credential is on disk or in a list of
/// processes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub program: String,
    pub arguments: Vec<String>,
    pub folder: String,
    pub variables: Variables,
    /// What a delegate's processes are known by.
    pub mark: Option<Mark>,
}

impl Entry {
    /// Checks that there is such a program, so that the cause need not be read off a dead pane.
    pub fn check(&self) -> Result<()> {
        let Self { program, folder, variables, .. } = self;
        let runs = |path: &Path| {
            let path = Path::new(folder).join(path);
            path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok()
        };
        if program.contains('/') {
            ensure!(runs(program.as_ref()), "{program} is not a program that can be run");
        } else if let Some(path) = variables.get("PATH") {
            ensure!(
                env::split_paths(path).any(|folder| runs(&folder.join(program))),
                "{program} is not on the PATH; install it, or give its full path in the agent's `command`"
            );
        }
        Ok(())
    }

    /// Checks that an agent whose notices wait for the shim, and which only its own settings can
    /// give one, has Recado in them. Otherwise it would start, and never hear anything.
    pub fn check_installed(&self, agent: &str, profile: &Profile, home: &Home) -> Result<()> {
        let variable =
            |name: &str| self.variables.get(name).filter(|it| !it.is_empty()).map(Path::new);
        let is_there = |install: &Install| {
            let named = install.folder_variable.as_deref().and_then(variable).map(Path::to_owned);
            let folder = named.or_else(|| Some(variable("HOME")?.join(&install.folder)));
            let text = folder.and_then(|it| fs::read_to_string(it.join(&install.file)).ok());
            let marks = ["recado".into(), home.inbox().to_string_lossy().into_owned()];
            text.is_some_and(|text| marks.iter().any(|mark| text.contains(mark)))
        };
        let is_needed = profile.prompts_early && profile.attachment().next().is_none();
        ensure!(
            !is_needed || profile.install.iter().all(is_there),
            "{agent} gets Recado's tools only from its own settings; run `recado install {agent}` once"
        );
        Ok(())
    }
}

/// The first thing that runs in a pane: takes its entry from tmux, and becomes that agent.
pub fn enter(buffer: &str) -> Result<Infallible> {
    let entry: Entry =
        serde_json::from_str(&tmux::take_buffer(buffer)?).context("the launch is damaged")?;
    entry.mark.map_or_else(Mark::clear, Mark::apply);
    let error = Command::new(&entry.program)
        .args(entry.arguments)
        .current_dir(&entry.folder)
        .env_clear()
        .envs(entry.variables)
        .envs(OF_A_PANE.iter().filter_map(|name| Some((name, env::var_os(name)?))))
        .env("PWD", &entry.folder)
        .exec();
    Err(error).with_context(|| format!("cannot run {} in {}", entry.program, entry.folder))
}
