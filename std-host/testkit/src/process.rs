//! Finding and killing the processes that a sandbox started.

use std::path::Path;

use recado_sys::process::{Process, arguments_of, user_pids, variable_of};
use rustix::process::{Pid, Signal, kill_process};

use crate::until;

/// Whether the process is running. A zombie counts as dead.
pub fn is_alive(pid: u32) -> bool {
    Process::of(pid).is_some()
}

/// Sends a signal. A process that is already gone is not an error.
pub fn signal(pid: u32, signal: Signal) {
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw).expect("a process id");
    let _ = kill_process(pid, signal);
}

/// Sends SIGKILL, and waits until the process is dead.
#[track_caller]
pub fn kill(pid: u32) {
    signal(pid, Signal::KILL);
    until("a killed process to die", || !is_alive(pid));
}

/// Returns the live processes whose `HOME` is inside `root`. This identifies a sandbox's processes,
/// including daemons that have detached from their parents.
pub fn with_home_in(root: &Path) -> Vec<u32> {
    let is_inside = |home: &Path| home.starts_with(root) && home != root;
    user_pids()
        .filter(|&pid| variable_of(pid, "HOME").is_some_and(|it| is_inside(it.as_ref())))
        .collect()
}

/// Returns the process's id and command line, for a failure report.
pub fn describe(pid: u32) -> String {
    format!("{pid} {}", arguments_of(pid).join(" "))
}
