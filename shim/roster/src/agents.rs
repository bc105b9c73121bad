//! Looks up the agents on this machine, for processes other than the guest.

use std::collections::HashMap;
use std::fs;
use std::process::Command;

use anyhow::{Result, bail};
use recado_core::SessionId;
use recado_ipc::home::Home;
use recado_profile::{GuestSettings, Profiles};
use recado_sys::process::{Process, ancestors};

use crate::store::Roster;

/// A session's process, according to the roster. It may have exited.
pub struct Agent {
    /// The session.
    pub session: SessionId,
    /// The process that the session runs under.
    pub process: Process,
    /// The name of the agent's profile, or of its program if it has no profile.
    pub profile: String,
}

/// The process of every session in the roster.
pub fn agents(home: &Home) -> Vec<Agent> {
    let records = Roster::of(home).records();
    records
        .filter_map(|(session, it)| {
            Some(Agent { session, process: it.process?, profile: it.agent })
        })
        .collect()
}

/// The profiles that the guest last received from its host, or else the built-in ones.
pub fn profiles(home: &Home) -> Profiles {
    let file = fs::read(Roster::of(home).settings()).unwrap_or_default();
    serde_json::from_slice::<GuestSettings>(&file)
        .map_or_else(|_| recado_profile::built_in(), |it| it.agents)
}

/// The running session that the process with this id is under, according to the roster.
pub fn session_of(home: &Home, pid: u32) -> Option<SessionId> {
    let known: HashMap<_, _> = agents(home).iter().map(|it| (it.process, it.session)).collect();
    ancestors(pid).find_map(|status| known.get(&status.process).copied())
}

/// Whether the session is on this machine, and none of its hooks has run since its launch.
pub fn has_run_no_hook(home: &Home, session: SessionId) -> bool {
    Roster::of(home).record(session).is_some_and(|record| !record.heard)
}

/// The command that shows a session's pane in this terminal.
pub fn attach_command(home: &Home, session: SessionId) -> Result<Command> {
    let record = Roster::of(home).record(session);
    let Some(record) = record.filter(|record| record.process.is_some_and(Process::is_running))
    else {
        bail!("the session is not running on this machine; `recado resume` starts it again");
    };
    let Some(pane) = record.pane.filter(|pane| pane.server.is_running()) else {
        bail!("the session runs outside tmux, so it shows only in the terminal that opened it");
    };
    Ok(pane.attach_command())
}
