//! Identifies, inspects, marks and signals processes.

use std::ffi::OsString;
use std::{io, iter};

use rustix::process::{Pid, Resource, Rlimit};

pub use rustix::process::Signal;

pub use crate::platform::mark::ProcessMark;
pub use crate::platform::process::{
    Process, ProcessStatus, arguments_of, die_with_parent, environment_of, find_working_in,
    has_open, open_file_named, own_program, replaced_program_of, shares_mounts, user_pids,
    working_folder_of,
};

/// The maximum length of a chain of ancestors. It bounds a walk that races with reused process ids.
const MAX_ANCESTORS: usize = 256;

impl Process {
    /// Kills the process group that the process leads, if it is still running.
    pub fn kill_group(self) {
        if let Some(pid) = self.raw_pid().filter(|_| self.is_running()) {
            let _ = rustix::process::kill_process_group(pid, Signal::KILL);
        }
    }

    /// Sends `SIGCONT` to the process's group, as a shell's `fg` does.
    pub fn continue_group(self) {
        let group = self.status().and_then(|it| Pid::from_raw(it.group.try_into().ok()?));
        if let Some(group) = group {
            let _ = rustix::process::kill_process_group(group, Signal::CONT);
        }
    }

    /// Sends the process a signal, if it is still running.
    pub fn signal(self, signal: Signal) {
        if let Some(pid) = self.raw_pid().filter(|_| self.is_running()) {
            let _ = rustix::process::kill_process(pid, signal);
        }
    }
}

/// The process with this id, followed by its parent and each further ancestor.
pub fn ancestors(pid: u32) -> impl Iterator<Item = ProcessStatus> {
    let parent = |child: &ProcessStatus| {
        // A parent that is younger than its child is another process that has reused the id.
        ProcessStatus::of(child.parent).filter(|parent| parent.process.start <= child.process.start)
    };
    iter::successors(ProcessStatus::of(pid), parent).take(MAX_ANCESTORS)
}

/// One variable of the environment that a process was started with.
pub fn variable_of(pid: u32, name: &str) -> Option<OsString> {
    environment_of(pid).ok()?.into_iter().find_map(|(key, value)| (key == name).then_some(value))
}

/// Raises this process's soft limit on open files to `wanted`, or to the hard limit if that is
/// lower.
pub fn raise_open_file_limit(wanted: u64) {
    let limit = rustix::process::getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(wanted, |maximum| maximum.min(wanted));
    if limit.current.is_some_and(|current| current < wanted) {
        let _ =
            rustix::process::setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}

/// Kills every process in a group, even if the group's leader has exited.
pub fn kill_process_group(group: u32) {
    if let Some(group) = Pid::from_raw(group.cast_signed()) {
        let _ = rustix::process::kill_process_group(group, Signal::KILL);
    }
}

/// Stops this process's group, as Ctrl-Z does. It returns once the group is continued.
pub fn suspend_own_group() -> io::Result<()> {
    Ok(rustix::process::kill_current_process_group(Signal::TSTP)?)
}

/// Leaves the controlling terminal, and keeps every inherited descriptor but the standard streams
/// from the programs that this process runs.
pub fn detach_from_terminal() -> io::Result<()> {
    rustix::process::setsid()?;
    close_fds::set_fds_cloexec(3, &[]);
    Ok(())
}

/// This process's effective user id.
pub fn effective_user() -> u32 {
    rustix::process::geteuid().as_raw()
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[tokio::test]
    async fn a_child_counts_as_exited_before_it_is_reaped() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let chain: Vec<_> = ancestors(child.id()).map(|status| status.process).collect();
        assert_eq!((chain[0].pid, chain[1].pid), (child.id(), std::process::id()));
        assert!(chain[0].is_running() && !chain[0].is_gone());
        assert!(!Process { start: chain[0].start + 1, ..chain[0] }.is_running());

        tokio::join!(chain[0].exited(), async { drop(child.stdin.take()) });
        assert!(!chain[0].is_running() && chain[0].is_gone());
        child.wait().unwrap();
    }
}
