//! Traces a process to an agent after the shell between them has exited.
//!
//! A "kernel session" is the session of `setsid`: a terminal and everything that was started in it.

use std::ffi::OsString;

use recado_profile::Profiles;
use recado_sys::process::{Process, ProcessStatus, ancestors, environment_of};

use crate::agents::Agent;

/// Variables that a shell or an agent's shell tool sets again, so they cannot be compared.
const VOLATILE: [&str; 12] = [
    "_",
    "COLORTERM",
    "COLUMNS",
    "EDITOR",
    "LANG",
    "LINES",
    "OLDPWD",
    "PATH",
    "PS1",
    "PWD",
    "SHLVL",
    "TERM",
];
/// Parts of the names of variables that an agent may replace, or hide from its commands.
const HIDDEN_NAME_PARTS: [&str; 6] = ["KEY", "LC_", "PAGER", "PASSWORD", "SECRET", "TOKEN"];

/// Whether the first process of `chain` was started from `agent`, although it is no longer its
/// descendant.
pub fn is_from(agent: &Agent, chain: &[ProcessStatus], profiles: &Profiles) -> bool {
    let process = agent.process;
    // The agent cannot have started a process that is older than it, or one of its own ancestors.
    let above: Vec<_> =
        process.status().map(|_| ancestors(process.pid).collect()).unwrap_or_default();
    let is_younger = |it: &&ProcessStatus| {
        !it.process.is_older_than(process) && above.iter().all(|above| above.process != it.process)
    };
    let (younger, older) = chain.split_at(chain.iter().take_while(is_younger).count());
    let Some(root) = younger.last().filter(|_| process.is_from_this_boot()) else { return false };
    let Some(status) = above.first() else {
        // The id of a process group or a kernel session is not reused while it has members.
        let is_in_old_job = |it: &ProcessStatus| [it.group, it.session].contains(&process.pid);
        return Process::of(process.pid).is_none() && younger.iter().any(is_in_old_job);
    };

    // The shell or script that opened the agent also starts commands of its own. In a container it
    // may be init as well, and then it adopts the orphans of every other process group.
    let Some(parent) = older.first() else { return false };
    let is_from_opener =
        parent.session == root.session && (parent.process.pid != 1 || parent.group == root.group);
    let is_in_job = |it: &ProcessStatus| it.group == status.group || it.session == process.pid;
    if !is_from_opener && younger.iter().any(is_in_job) {
        return true;
    }

    // After `setsid` the kernel keeps no link to the agent. An agent that sets session variables is
    // recognised by those. For any other, compare environments, which differ between terminals.
    let sets_variables =
        profiles.get(&agent.profile).is_some_and(|it| !it.session_variables.is_empty());
    !sets_variables
        && is_adopted(root, parent)
        && !has_own_terminal(&chain[0], status)
        && has_environment_of(root, process)
}

/// Whether `parent` adopted `child` when the real parent exited.
fn is_adopted(child: &ProcessStatus, parent: &ProcessStatus) -> bool {
    let adopts = parent.process.pid == 1 || parent.name == "systemd";
    // A process starts in its parent's kernel session, and can leave it only to lead a new one.
    child.session != parent.session && (adopts || child.session != child.process.pid)
}

/// Whether a process has a different terminal from the agent's, as in a tmux that the person
/// started.
fn has_own_terminal(process: &ProcessStatus, agent: &ProcessStatus) -> bool {
    process.foreground.is_some() && process.session != agent.session
}

fn has_environment_of(status: &ProcessStatus, agent: Process) -> bool {
    let own = environment_of(status.process.pid).unwrap_or_default();
    let is_comparable = |(name, _): &(OsString, OsString)| {
        let name = name.to_string_lossy();
        !VOLATILE.contains(&&*name) && !HIDDEN_NAME_PARTS.iter().any(|part| name.contains(part))
    };
    let mut agents = environment_of(agent.pid).unwrap_or_default();
    agents.retain(is_comparable);
    !agents.is_empty() && agents.iter().all(|variable| own.contains(variable))
}
