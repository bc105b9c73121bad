//! `recado uninstall`

use std::process;

use anyhow::Result;
use recado_config::Settings;
use recado_ipc::home::Home;
use recado_supervisor::require_operator;

use super::install::{overwrite_warning, report};
use crate::install;
use crate::output::Output;

/// Undo `install`: take exactly what it added out of an agent's settings
#[derive(clap::Args)]
pub struct Args {
    /// The name that it was installed under
    agent: String,
}

pub fn run(args: Args, home: &Home, out: Output) -> Result<()> {
    let agent = args.agent.as_str();
    require_operator(home, process::id())?;
    let changes = install::uninstall(home, agent)?;
    let mut closing = vec![if changes.is_empty() {
        format!("Nothing to undo: {} has no record of installing {agent}.", home.path().display())
    } else {
        format!("A {agent} that you open by hand from now on does not join Recado.")
    }];
    let agents = Settings::load(home).agents;
    closing
        .extend(agents.get(agent).and_then(|profile| overwrite_warning(agent, profile, &changes)));
    report(agent, &changes, &closing.join("\n"), out)
}
