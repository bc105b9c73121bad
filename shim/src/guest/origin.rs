//! Which processes came from a delegate, and from nobody else.

use std::collections::HashSet;
use std::path::Path;
use std::time::SystemTime;

use recado_core::SessionId;
use serde::{Deserialize, Serialize};

use super::{identity, tmux};
use crate::home::{Home, SESSION_VARIABLE};
use crate::lock;
use crate::mark::Mark;
use crate::os::{self, Process, Status};

/// What a delegate's processes are known by.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub session: SessionId,
    pub mark: Mark,
    /// Just before its first launch. A restored backup may give out the same id again.
    since: SystemTime,
}

/// The processes that came from a delegate.
pub struct Found {
    /// Those that are the delegate's alone.
    pub own: Vec<Status>,
    /// Whether there are others, which a person or another session may be using.
    pub any_spared: bool,
}

impl Origin {
    pub fn new(session: SessionId) -> Self {
        Self { session, mark: Mark::random(), since: SystemTime::now() }
    }

    /// Searches this user's processes. What `worktree_setup` started has no mark, so an unmarked
    /// process counts `by_variable`, unless the session has been launched anew.
    pub fn find(&self, home: &Home, by_variable: bool) -> Found {
        let came_from = |it: &Status| match Mark::of(it.process.pid) {
            Some(mark) => mark == self.mark,
            None => by_variable && self.has_variables(home, it.process),
        };
        let mut own: Vec<_> = os::own_pids().filter_map(Status::of).filter(came_from).collect();
        let all = own.len();
        if all > 0 {
            spare_shared(home, &mut own);
        }
        Found { any_spared: own.len() < all, own }
    }

    /// A copy of a Recado folder has the same session ids, so the folder has to match too.
    fn has_variables(&self, home: &Home, process: Process) -> bool {
        let pid = process.pid;
        os::variable(pid, SESSION_VARIABLE).is_some_and(|id| id == *self.session.to_string())
            && os::shares_mounts(pid)
            && Home::of_process(pid).is_some_and(|it| it == *home)
            && process.started().is_some_and(|started| started >= self.since)
    }
}

/// A delegate may start a tmux server or an editor, in which a person then opens terminals and
/// agents. All of those inherit its mark, so they are taken out here, with what they depend on.
fn spare_shared(home: &Home, found: &mut Vec<Status>) {
    let agents: HashSet<_> = identity::agents(home).iter().map(|it| it.process).collect();
    let at_terminal = found.iter().filter(|it| it.foreground.is_some()).map(|it| it.process);
    let users: HashSet<_> =
        agents.iter().copied().filter(|it| it.runs()).chain(at_terminal).collect();
    let recado = [home.guest_lock(), home.host_lock()].map(|path| lock::holder(&path));
    let needed = users.iter().chain(recado.iter().flatten()).flat_map(|it| os::ancestors(it.pid));
    let needed: HashSet<_> = needed.map(|it| it.process).collect();
    // The jobs that such an agent detaches cannot be told from the delegate's, except by their age.
    let joined: Vec<_> =
        found.iter().map(|it| it.process).filter(|it| agents.contains(it)).collect();

    found.retain(|&Status { process, .. }| {
        !needed.contains(&process)
            && !os::ancestors(process.pid).any(|it| users.contains(&it.process))
            && !joined.iter().any(|agent| agent.is_older_than(process))
            && !is_from_other_tmux(process, &home.tmux_socket())
    });
}

fn is_from_other_tmux(process: Process, own_socket: &Path) -> bool {
    let socket = os::variable(process.pid, "TMUX").and_then(|value| tmux::socket_in(&value));
    socket.is_some_and(|socket| os::real_path(&socket) != os::real_path(own_socket))
}
