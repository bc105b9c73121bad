//! Another process's standard input and terminal.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rustix::fs::{Mode, OFlags};
use rustix::termios::{LocalModes, tcgetattr};

use crate::os;

/// How the paths of pseudo-terminals begin, on Linux and on macOS.
const TERMINALS: [&str; 2] = ["/dev/pts/", "/dev/ttys"];

/// The terminal that a process has as its standard input, unless that is a pipe or a file.
pub fn input_terminal_of(pid: u32) -> Option<PathBuf> {
    let path = os::open_file(pid, 0)?.path;
    TERMINALS.iter().any(|start| path.to_string_lossy().starts_with(start)).then_some(path)
}

/// Whether a process's standard input is a pipe or a socket.
pub fn reads_pipe(pid: u32) -> bool {
    os::open_file(pid, 0).is_none() && os::descriptors(pid).contains(&0)
}

/// A time after which nothing has been written to a process's terminal. Linux records the time of a
/// write only to within eight seconds.
pub fn quiet_since(pid: u32) -> Option<SystemTime> {
    let written = input_terminal_of(pid)?.metadata().ok()?.modified().ok()?;
    Some(written + Duration::from_secs(8))
}

/// Whether a process's terminal is in canonical mode, in which it delivers whole lines.
pub fn is_canonical(pid: u32) -> bool {
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let modes = input_terminal_of(pid)
        .and_then(|it| tcgetattr(rustix::fs::open(it, flags, Mode::empty()).ok()?).ok());
    modes.is_some_and(|modes| modes.local_modes.contains(LocalModes::ICANON))
}
