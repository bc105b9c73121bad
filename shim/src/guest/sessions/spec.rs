//! The step that starts an agent inside its tmux pane.

use std::convert::Infallible;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use recado_ipc::home::Home;
use recado_profile::{Install, Profile, Variables};
use recado_sys::fs::is_executable;
use recado_sys::process::ProcessMark;
use recado_tmux as tmux;
use serde::{Deserialize, Serialize};

use super::environment::PANE_VARIABLES;

/// How to start one agent. It reaches the pane through a tmux option, so that it avoids the shell and
/// tmux's size limits, and no credential appears on disk or in a process list.
#[derive(Debug, Serialize, Deserialize)]
pub struct LaunchSpec {
    pub program: String,
    pub arguments: Vec<String>,
    pub folder: String,
    pub variables: Variables,
    /// The mark that identifies a delegate's processes.
    pub mark: Option<ProcessMark>,
}

impl LaunchSpec {
    /// Checks that the program exists, so that the cause of a failure need not be read from a dead
    /// pane.
    pub fn check(&self) -> Result<()> {
        find_program(&self.program, &self.folder, &self.variables)
    }

    /// Checks that Recado is installed in the settings of an agent that can get its shim only from
    /// there, and whose notices wait for the shim. Otherwise it would start and never receive a
    /// notice.
    pub fn check_installed(&self, agent: &str, profile: &Profile, home: &Home) -> Result<()> {
        let variable =
            |name: &str| self.variables.get(name).filter(|it| !it.is_empty()).map(Path::new);
        let read = |install: &Install| {
            let named = install.folder_variable.as_deref().and_then(variable).map(Path::to_owned);
            let folder = named.or_else(|| Some(variable("HOME")?.join(&install.folder)));
            folder
                .and_then(|it| fs::read_to_string(it.join(&install.file)).ok())
                .unwrap_or_default()
        };
        let marks = ["recado".into(), home.inbox().to_string_lossy().into_owned()];
        let is_present = |install| marks.iter().any(|mark| read(install).contains(mark));
        let agent = profile.base_name(agent);
        let is_needed = profile.prompts_early && profile.attach_arguments().next().is_none();
        ensure!(
            !is_needed || profile.install.iter().all(is_present),
            "{agent} gets Recado's tools only from its own settings; run `recado install {agent}` once"
        );
        let mut effort =
            profile.effort_env.keys().filter(|name| self.variables.contains_key(*name));
        ensure!(
            !is_needed
                || effort.all(|name| profile.install.iter().any(|it| read(it).contains(name))),
            "{agent} takes an effort only through its own settings; run `recado install {agent}` again"
        );
        Ok(())
    }
}

/// Checks that a process in `folder` with these variables could run `program`.
pub fn find_program(program: &str, folder: &str, variables: &Variables) -> Result<()> {
    let runs = |path: &Path| is_executable(&Path::new(folder).join(path));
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

/// The first program in a new pane. It takes the launch from a tmux option and executes the agent.
pub fn enter(option: &str) -> Result<Infallible> {
    let spec: LaunchSpec =
        serde_json::from_slice(&tmux::take_spec(option)?).context("the launch is damaged")?;
    spec.mark.map_or_else(ProcessMark::clear, ProcessMark::apply);
    let error = Command::new(&spec.program)
        .args(spec.arguments)
        .current_dir(&spec.folder)
        .env_clear()
        .envs(spec.variables)
        .envs(PANE_VARIABLES.iter().filter_map(|name| Some((name, env::var_os(name)?))))
        .env("PWD", &spec.folder)
        .exec();
    Err(error).with_context(|| format!("cannot run {} in {}", spec.program, spec.folder))
}
