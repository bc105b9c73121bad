//! Finds the processes that belong to a delegate and to nobody else.

use std::collections::HashSet;
use std::path::Path;
use std::time::SystemTime;

use recado_core::SessionId;
use recado_ipc::home::{Home, SESSION_VARIABLE};
use recado_ipc::lock;
use recado_sys::fs::real_path;
use recado_sys::process::{
    Process, ProcessMark, ProcessStatus, ancestors, shares_mounts, user_pids, variable_of,
};
use recado_tmux as tmux;
use serde::{Deserialize, Serialize};

/// How to recognise a delegate's processes.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct DelegateOrigin {
    pub session: SessionId,
    pub mark: ProcessMark,
    /// A time just before the first launch. It is needed because a restored backup may reuse a
    /// session id.
    since: SystemTime,
}

/// The processes that came from a delegate.
pub struct DelegateProcesses {
    /// The processes that only the delegate uses.
    pub own: Vec<ProcessStatus>,
    /// Whether other processes were skipped, because a person or another session may be using them.
    pub any_shared: bool,
}

impl DelegateOrigin {
    pub fn new(session: SessionId) -> Self {
        Self { session, mark: ProcessMark::random(), since: SystemTime::now() }
    }

    /// Searches this user's processes. Those that `worktree_setup` started have no mark, so with
    /// `by_variable` an unmarked process is recognised by its environment. Pass `false` once the
    /// session has been launched again.
    pub fn find(&self, home: &Home, by_variable: bool) -> DelegateProcesses {
        let came_from = |it: &ProcessStatus| match ProcessMark::of(it.process.pid) {
            Some(mark) => mark == self.mark,
            None => by_variable && self.has_variables(home, it.process),
        };
        let mut own: Vec<_> = user_pids().filter_map(ProcessStatus::of).filter(came_from).collect();
        let all = own.len();
        if all > 0 {
            remove_shared(home, &mut own);
        }
        DelegateProcesses { any_shared: own.len() < all, own }
    }

    /// A copy of a Recado folder has the same session ids, so the folder has to match too.
    fn has_variables(&self, home: &Home, process: Process) -> bool {
        let pid = process.pid;
        variable_of(pid, SESSION_VARIABLE).is_some_and(|id| id == *self.session.to_string())
            && shares_mounts(pid)
            && Home::of_process(pid).is_some_and(|it| it == *home)
            && process.start_time().is_some_and(|started| started >= self.since)
    }
}

/// Removes the processes that are shared with others. A delegate may start a tmux server or an
/// editor in which a person then opens terminals and agents. All of those inherit the mark, so they
/// are removed from `found`, along with their ancestors.
fn remove_shared(home: &Home, found: &mut Vec<ProcessStatus>) {
    let agents: HashSet<_> = recado_roster::agents(home).iter().map(|it| it.process).collect();
    let at_terminal = found.iter().filter(|it| it.foreground.is_some()).map(|it| it.process);
    let users: HashSet<_> =
        agents.iter().copied().filter(|it| it.is_running()).chain(at_terminal).collect();
    let recado = [home.guest_lock(), home.host_lock()].map(|path| lock::holder(&path));
    let needed = users.iter().chain(recado.iter().flatten()).flat_map(|it| ancestors(it.pid));
    let needed: HashSet<_> = needed.map(|it| it.process).collect();
    // Only their age distinguishes the detached jobs of such an agent from the delegate's.
    let joined: Vec<_> =
        found.iter().map(|it| it.process).filter(|it| agents.contains(it)).collect();

    found.retain(|&ProcessStatus { process, .. }| {
        !needed.contains(&process)
            && !ancestors(process.pid).any(|it| users.contains(&it.process))
            && !joined.iter().any(|agent| agent.is_older_than(process))
            && !is_from_other_tmux(process, &home.tmux_socket())
    });
}

fn is_from_other_tmux(process: Process, own_socket: &Path) -> bool {
    let socket = variable_of(process.pid, "TMUX").and_then(|value| tmux::socket_in(&value));
    socket.is_some_and(|socket| real_path(&socket) != real_path(own_socket))
}
