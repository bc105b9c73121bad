//! Finding and killing the processes that a sandbox started.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

use crate::until;

/// Whether the process is running. A zombie counts as dead.
pub fn is_alive(pid: u32) -> bool {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with(['Z', 'X']))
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
    let marker = [b"HOME=", root.as_os_str().as_bytes(), b"/"].concat();
    let entries = fs::read_dir("/proc").expect("/proc").flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|variable| variable.starts_with(&marker))
    })
    .collect()
}

/// Returns the process's id and command line, for a failure report.
pub fn describe(pid: u32) -> String {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    format!("{pid} {}", String::from_utf8_lossy(&line).replace('\0', " "))
}
