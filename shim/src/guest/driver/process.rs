//! Checks an agent's processes and terminal, which is cheap because it starts no program.

use std::cell::{Cell, RefCell};
use std::time::SystemTime;

use recado_core::{Activity, Obstacle};
use recado_profile::SHELLS;
use recado_sys::process::{Process, ProcessStatus, ancestors, arguments_of};
use recado_sys::terminal::{is_canonical, quiet_since};

use crate::guest::state::session::SessionState;

/// Decides from an agent's processes whether it is worth observing.
#[derive(Default)]
pub struct ProcessMonitor {
    /// The processes between the shim and the session's own process, innermost first.
    inner: RefCell<Vec<Process>>,
    /// When the agent was last observed in full, as opposed to its terminal being found quiet.
    observed: Cell<Option<SystemTime>>,
}

impl ProcessMonitor {
    /// Records the processes between the shim `pid` and the session's own.
    pub fn shim_connected(&self, session: &SessionState, pid: u32) {
        let process = session.record().process;
        let above = ancestors(pid).skip(1).map(|status| status.process);
        self.inner.replace(above.take_while(|&it| process.is_some_and(|own| own != it)).collect());
    }

    /// The session's own process, followed by those between it and its shim.
    pub fn processes(&self, session: &SessionState) -> Vec<Process> {
        session
            .record()
            .process
            .into_iter()
            .chain(self.inner.borrow().iter().rev().copied())
            .collect()
    }

    /// Records whether the agent is stopped, and returns whether to observe it. A routine poll is
    /// skipped unless the agent has drawn something since the last observation.
    pub fn should_observe(&self, session: &SessionState, is_routine: bool) -> bool {
        let observed = self.observed.get().unwrap_or(SystemTime::UNIX_EPOCH);
        let is_quiet = is_routine && !has_drawn_since(session, observed);
        if !is_quiet && session.record().activity != Activity::Starting {
            undo_suspension(session);
        }
        // The agent's program may be stopped while the launcher above it is not.
        let mut statuses = self.processes(session).into_iter().filter_map(Process::status);
        if statuses.any(|status| status.is_stopped) {
            session.set_lasting_obstacle(Some(Obstacle::Stopped));
            session.end_deferred_idle();
            return false;
        }
        if session.lasting_obstacle() == Some(Obstacle::Stopped) {
            session.set_lasting_obstacle(None);
        } else if is_quiet {
            return false;
        }
        self.observed.set(Some(SystemTime::now()));
        true
    }
}

/// Whether a process is an interactive shell, as opposed to one that runs a script.
pub fn is_bare_shell(status: &ProcessStatus) -> bool {
    let line = arguments_of(status.process.pid);
    SHELLS.contains(&status.name.as_str()) && line.iter().skip(1).all(|it| it.starts_with('-'))
}

/// Whether the agent may have written to its terminal since `time`.
fn has_drawn_since(session: &SessionState, time: SystemTime) -> bool {
    let agent = session.record().process;
    agent.and_then(|it| quiet_since(it.pid)).is_none_or(|quiet| quiet > time)
}

/// Continues an agent that has suspended itself, as on Ctrl-Z, in a pane with no shell to do so.
///
/// Such an agent has restored canonical mode, is still in the foreground, and waits for `SIGCONT`.
/// An agent that simply reads whole lines ignores the signal.
fn undo_suspension(session: &SessionState) {
    let Some(agent) = session.record().process.and_then(Process::status) else { return };
    if agent.foreground == Some(agent.group) && is_canonical(agent.process.pid) {
        agent.process.continue_group();
    }
}
