//! Tracing a process to an agent after the shell that stood between them has exited.
//!
//! "Kernel session" here is the one of `setsid`: a terminal and all that was started in it.

use std::ffi::OsString;

use crate::guest::Agent;
use crate::os::{self, Process, Status};
use crate::profile::Profiles;

/// Variables that a shell or an agent's shell tool sets anew.
const CHANGING: [&str; 12] = [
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
/// Parts of the names of variables that an agent may replace, or keep from its commands.
const WITHHELD: [&str; 6] = ["KEY", "LC_", "PAGER", "PASSWORD", "SECRET", "TOKEN"];

/// Whether the first process of `chain`, which is not under `agent`, was started from it.
pub fn is_from(agent: &Agent, chain: &[Status], profiles: &Profiles) -> bool {
    let process = agent.process;
    // Whatever is older than the agent, or is above it, was not started by it.
    let above: Vec<_> =
        process.status().map(|_| os::ancestors(process.pid).collect()).unwrap_or_default();
    let is_younger = |it: &&Status| {
        !it.process.is_older_than(process) && above.iter().all(|above| above.process != it.process)
    };
    let (younger, older) = chain.split_at(chain.iter().take_while(is_younger).count());
    let Some(root) = younger.last().filter(|_| process.of_this_boot()) else { return false };
    let Some(status) = above.first() else {
        // The id of a group or a kernel session is not reused while that has members.
        let is_left = |it: &Status| [it.group, it.session].contains(&process.pid);
        return Process::of(process.pid).is_none() && younger.iter().any(is_left);
    };

    // The shell or script that opened the agent goes on starting commands of its own. In a container
    // it may be init too, and then also has the orphans of every other process group.
    let Some(parent) = older.first() else { return false };
    let is_starters =
        parent.session == root.session && (parent.process.pid != 1 || parent.group == root.group);
    let is_in_job = |it: &Status| it.group == status.group || it.session == process.pid;
    if !is_starters && younger.iter().any(is_in_job) {
        return true;
    }

    // After `setsid` the kernel keeps no trace. An agent that marks its commands is known by that.
    // For any other, the environment is what is left: each terminal's differs from the others'.
    let marks = profiles.get(&agent.profile).is_some_and(|it| !it.session_variables.is_empty());
    !marks
        && is_adopted(root, parent)
        && !has_own_terminal(&chain[0], status)
        && has_environment_of(root, process)
}

/// Whether `parent` took `child` over when its real parent exited.
fn is_adopted(child: &Status, parent: &Status) -> bool {
    let adopts = parent.process.pid == 1 || parent.name == "systemd";
    // A process begins in its parent's kernel session, and can leave it only to lead a new one.
    child.session != parent.session && (adopts || child.session != child.process.pid)
}

/// Whether a process is at another terminal than the agent's, as in a tmux that the person started.
fn has_own_terminal(process: &Status, agent: &Status) -> bool {
    process.foreground.is_some() && process.session != agent.session
}

fn has_environment_of(status: &Status, agent: Process) -> bool {
    let own = os::environment(status.process.pid).unwrap_or_default();
    let is_telling = |(name, _): &(OsString, OsString)| {
        let name = name.to_string_lossy();
        !CHANGING.contains(&&*name) && !WITHHELD.iter().any(|part| name.contains(part))
    };
    let mut agents = os::environment(agent.pid).unwrap_or_default();
    agents.retain(is_telling);
    !agents.is_empty() && agents.iter().all(|variable| own.contains(variable))
}
