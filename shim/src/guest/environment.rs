//! The variables that an agent starts with, and the step that starts it inside its pane.

use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rustix::fs::Access;
use serde::{Deserialize, Serialize};

use crate::home::SESSION_VARIABLE;
use crate::profile::{Install, Profile, Profiles};

/// What tmux says about a pane. An agent gets these from its own pane, and from nowhere else.
const OF_A_PANE: &[&str] = &["TMUX", "TMUX_PANE", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"];

/// What describes one terminal, one shell or one git command, and is wrong in any other.
const OF_A_PLACE: &[&str] = &[
    SESSION_VARIABLE,
    "COLUMNS",
    "LINES",
    "OLDPWD",
    "PWD",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
];

/// Names and values.
pub type Variables = Vec<(OsString, OsString)>;

/// What a new program inherits of `given`, or if that is empty, of the guest's own variables.
/// Either may come from inside an agent's session.
pub fn inherited(given: &[(String, String)], agents: &Profiles) -> Variables {
    let mut variables: Variables = match given {
        [] => env::vars_os().collect(),
        _ => given.iter().map(|(name, value)| (name.into(), value.into())).collect(),
    };
    variables.retain(|(name, _)| {
        let name = &*name.to_string_lossy();
        let is_owned = agents.values().any(|profile| profile.owns_variable(name));
        !(is_owned || OF_A_PANE.contains(&name) || OF_A_PLACE.contains(&name))
    });
    variables
}

/// How to start one agent. It reaches the pane in a private file, so that it meets no shell, no
/// parser of tmux's and no size limit, and no secret shows in a list of processes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub program: String,
    pub arguments: Vec<String>,
    pub folder: String,
    /// Where a name comes twice, the later one counts.
    pub variables: Variables,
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
        } else if let Some((_, path)) = variables.iter().rfind(|(name, _)| name == "PATH") {
            ensure!(
                env::split_paths(path).any(|folder| runs(&folder.join(program))),
                "{program} is not on the PATH; install it, or give its full path in the agent's `command`"
            );
        }
        Ok(())
    }

    /// Checks that an agent whose notices wait for the shim, and which only its own settings can
    /// give one, has Recado in them. Otherwise it would start, and never hear anything.
    pub fn check_installed(&self, agent: &str, profile: &Profile) -> Result<()> {
        let variable = |wanted: &str| {
            let found = self.variables.iter().rfind(|(name, _)| name == wanted);
            found.map(|(_, value)| Path::new(value)).filter(|path| !path.as_os_str().is_empty())
        };
        let is_there = |install: &Install| {
            let named = install.folder_variable.as_deref().and_then(variable).map(Path::to_owned);
            let folder = named.or_else(|| Some(variable("HOME")?.join(&install.folder)));
            let text = folder.and_then(|it| fs::read_to_string(it.join(&install.file)).ok());
            text.is_some_and(|text| text.contains("recado"))
        };
        let is_needed = profile.prompts_early && profile.attach.is_empty();
        ensure!(
            !is_needed || profile.install.iter().all(is_there),
            "{agent} gets Recado's tools only from its own settings; run `recado install {agent}` once"
        );
        Ok(())
    }
}

/// The first thing that runs in a pane: takes a launch file, and becomes the agent that it names.
pub fn enter(file: &Path) -> Result<Infallible> {
    let bytes = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    fs::remove_file(file).with_context(|| format!("cannot remove {}", file.display()))?;
    let entry: Entry = serde_json::from_slice(&bytes).context("the launch file is damaged")?;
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
