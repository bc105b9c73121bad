//! `install` and `uninstall`. They need no host.

use std::{env, process};

use anyhow::{Context, Result, bail};
use recado_shim::home::Home;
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
    report(agent, &changes, &closing.join("\n"), out)
}

pub fn remove(home: &Home, agent: &str, out: Output) -> Result<()> {
    guard(home, process::id())?;
    let changes = install::uninstall(home, agent)?;
    let closing = if changes.is_empty() {
        format!("Nothing to undo: {} has no record of installing {agent}.", home.path().display())
    } else {
        format!("A {agent} that you start from now on joins only through `recado run`.")
    };
    report(agent, &changes, &closing, out)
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
