//! Inspects another process's standard input through `/proc`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{Mode, OFlags};
use rustix::termios::{LocalModes, tcgetattr};

use super::process::strip_deleted_suffix;

/// Identifies a process's standard input. Processes that share an input get equal paths.
pub fn stdin_of(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/fd/0")).ok()
}

/// Whether a process's standard input is a terminal that has been closed.
pub fn is_hung_up(pid: u32) -> bool {
    stdin_of(pid).is_some_and(|it| it.starts_with("/dev/pts") && strip_deleted_suffix(&it) != it)
}

/// A time after which nothing has been written to a process's terminal. The kernel records the time
/// of a write only to within eight seconds.
pub fn quiet_since(pid: u32) -> Option<SystemTime> {
    let written = fs::metadata(format!("/proc/{pid}/fd/0")).ok()?.modified().ok()?;
    Some(written + Duration::from_secs(8))
}

/// Whether a process's terminal is in canonical mode, in which it delivers whole lines.
pub fn is_canonical(pid: u32) -> bool {
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let terminal = stdin_of(pid).filter(|it| it.starts_with("/dev/pts"));
    let modes =
        terminal.and_then(|it| tcgetattr(rustix::fs::open(it, flags, Mode::empty()).ok()?).ok());
    modes.is_some_and(|modes| modes.local_modes.contains(LocalModes::ICANON))
}

/// Whether a result of [`stdin_of`] is a pipe or a socket, which have no path in the file system.
pub fn is_pipe(input: &Path) -> bool {
    input.is_relative()
}
