//! `install` and `uninstall`. They need no host.

use std::{env, process};

use anyhow::{Context, Result, bail};
use recado_shim::home::Home;
use recado_shim::os;
use recado_shim::profile::Profile;
use serde_json::json;

use super::output::{Output, warn};
use crate::install::{self, Change};
use crate::operator::guard;
use crate::settings::Settings;

pub fn add(home: &Home, agent: &str, out: Output) -> Result<()> {
    guard(home, process::id())?;
    let Settings { mut agents, problems, .. } = Settings::load(home);
    problems.iter().for_each(|problem| warn(problem));
    agents.retain(|_, profile| !profile.install.is_empty());
    let Some(profile) = agents.get(agent) else {
        let known = agents.into_keys().collect::<Vec<_>>().join(", ");
        bail!("`{agent}` cannot be installed; name one of {known}, or give its profile `install`");
    };
    let binary = env::current_exe().context("cannot find this program's own file")?;
    let changes = install::install(home, agent, profile, &binary)?;

    let mut closing = vec![format!(
        "A {agent} that you start from now on joins Recado. `recado uninstall {agent}` undoes this."
    )];
    closing.extend(profile.install.iter().filter_map(|entry| entry.note.clone()));
    closing.extend(caution(agent, profile, &changes));
    report(agent, &changes, &closing.join("\n"), out)
}

pub fn remove(home: &Home, agent: &str, out: Output) -> Result<()> {
    guard(home, process::id())?;
    let changes = install::uninstall(home, agent)?;
    let mut closing = vec![if changes.is_empty() {
        format!("Nothing to undo: {} has no record of installing {agent}.", home.path().display())
    } else {
        format!("A {agent} that you start from now on joins only through `recado run`.")
    }];
    let agents = Settings::load(home).agents;
    closing.extend(agents.get(agent).and_then(|profile| caution(agent, profile, &changes)));
    report(agent, &changes, &closing.join("\n"), out)
}

/// A warning, if the agent runs now and may undo a change.
fn caution(agent: &str, profile: &Profile, changes: &[Change]) -> Option<String> {
    let is_at_risk = |Change { file, changes }: &&Change| {
        let mut entries = profile.install.iter();
        !changes.is_empty() && entries.any(|it| it.written_back && file.ends_with(&it.file))
    };
    let file = changes.iter().find(is_at_risk)?.file.display();
    let running = os::own_pids().filter(|&pid| profile.is_program(&os::arguments(pid)));
    let running: Vec<_> = running.map(|pid| pid.to_string()).collect();
    (!running.is_empty()).then(|| {
        format!(
            "Warning: {agent} is running (process {}), and may write its own copy of {file} over \
             this change. Close it, and then check that file.",
            running.join(", ")
        )
    })
}

fn report(agent: &str, files: &[Change], closing: &str, out: Output) -> Result<()> {
    out.result(&json!({"agent": agent, "files": files, "message": closing}), |_| {
        let paragraph = |Change { file, changes }: &Change| match &changes[..] {
            [] => format!("{}: no change", file.display()),
            lines => format!("{}\n  {}", file.display(), lines.join("\n  ")),
        };
        files.iter().map(paragraph).chain([closing.to_owned()]).collect::<Vec<_>>().join("\n\n")
    })
}
