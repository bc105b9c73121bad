//! `recado install`

use std::process;

use anyhow::{Context, Result, bail};
use recado_config::Settings;
use recado_ipc::home::Home;
use recado_ipc::programs;
use recado_profile::Profile;
use recado_supervisor::require_operator;
use recado_sys::process::{arguments_of, user_pids};
use serde_json::json;

use crate::install::{self, Change};
use crate::output::{Output, warn};

/// Add Recado to an agent's own settings, so that the sessions you open by hand join
#[derive(clap::Args)]
pub struct Args {
    /// The name of a profile, such as claude or codex
    agent: String,
}

pub fn run(args: Args, home: &Home, out: Output) -> Result<()> {
    let agent = args.agent.as_str();
    require_operator(home, process::id())?;
    let Settings { mut agents, problems, .. } = Settings::load(home);
    problems.iter().for_each(|problem| warn(problem));
    agents.retain(|_, profile| profile.is_installable());
    let Some(profile) = agents.get(agent) else {
        let known = agents.into_keys().collect::<Vec<_>>().join(", ");
        bail!("`{agent}` cannot be installed; name one of {known}, or give its profile `install`");
    };
    let binary = programs::for_agents().context("cannot find this program's own file")?;
    let changes = install::install(home, agent, profile, &binary)?;

    let mut closing = vec![format!(
        "A {agent} that you start from now on joins Recado. `recado uninstall {agent}` undoes this."
    )];
    closing.extend(profile.install.iter().filter_map(|entry| entry.note.clone()));
    closing.extend(overwrite_warning(agent, profile, &changes));
    report(agent, &changes, &closing.join("\n"), out)
}

/// A warning, if the agent is running and may overwrite a changed file with its own copy.
pub(super) fn overwrite_warning(
    agent: &str,
    profile: &Profile,
    changes: &[Change],
) -> Option<String> {
    let is_at_risk = |Change { file, changes }: &&Change| {
        let mut entries = profile.install.iter();
        !changes.is_empty() && entries.any(|it| it.written_back && file.ends_with(&it.file))
    };
    let file = changes.iter().find(is_at_risk)?.file.display();
    let running = user_pids().filter(|&pid| profile.is_program(&arguments_of(pid)));
    let running: Vec<_> = running.map(|pid| pid.to_string()).collect();
    (!running.is_empty()).then(|| {
        format!(
            "Warning: {agent} is running (process {}), and may write its own copy of {file} over \
             this change. Close it, and then check that file.",
            running.join(", ")
        )
    })
}

/// Prints what changed in each file, and then `closing`.
pub(super) fn report(agent: &str, files: &[Change], closing: &str, out: Output) -> Result<()> {
    out.result(&json!({"agent": agent, "files": files, "message": closing}), |_| {
        let paragraph = |Change { file, changes }: &Change| match &changes[..] {
            [] => format!("{}: no change", file.display()),
            lines => format!("{}\n  {}", file.display(), lines.join("\n  ")),
        };
        files.iter().map(paragraph).chain([closing.to_owned()]).collect::<Vec<_>>().join("\n\n")
    })
}
