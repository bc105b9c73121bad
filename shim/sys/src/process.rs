//! Identifies, inspects, marks and signals processes.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{io, iter};

use rustix::process::{Pid, Resource, Rlimit};
use serde::{Deserialize, Serialize};

use crate::backend::process as backend;
use crate::fs::file_id;
use crate::os;

pub use rustix::process::Signal;

pub use self::backend::{
    die_with_parent, replaced_program_of, shares_mounts, user_pids, working_folder_of,
};
pub use crate::mark::ProcessMark;

/// The maximum length of a chain of ancestors. It bounds a walk that races with reused process ids.
const MAX_ANCESTORS: usize = 256;
/// How often to poll for an exit when the kernel cannot report it.
const EXIT_POLL: Duration = Duration::from_millis(250);

/// Identifies one process. Process ids are reused, but never with the same start time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process {
    /// The process id.
    pub pid: u32,
    /// The start time, in the back end's own unit.
    pub(crate) start: u64,
    pub(crate) boot: u32,
}

/// The kernel's status of a running process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProcessStatus {
    /// The process that this status describes.
    pub process: Process,
    /// The parent's process id, or zero if there is no parent.
    pub parent: u32,
    /// The short name, which Linux cuts to 15 bytes.
    pub name: String,
    /// The process group id.
    pub group: u32,
    /// The id of the kernel session, as made by `setsid`.
    pub session: u32,
    /// The foreground process group of the controlling terminal, if there is one.
    pub foreground: Option<u32>,
    /// Whether a signal has stopped the process.
    pub is_stopped: bool,
}

/// A file that a process has open, and that may have been removed since.
pub(crate) struct OpenFile {
    pub path: PathBuf,
    /// Its [`file_id`].
    pub id: (u64, u64),
    /// Whether it is open for writing.
    pub is_writable: bool,
}

impl ProcessStatus {
    /// The status of the process with this id, unless it has exited.
    pub fn of(pid: u32) -> Option<Self> {
        backend::status_of(pid)
    }

    /// Whether this is a tmux server, which leaves the terminal of the client that started it.
    pub fn is_tmux_server(&self) -> bool {
        self.name.starts_with("tmux")
            && self.session == self.process.pid
            && self.foreground.is_none()
    }
}

impl Process {
    /// The process that has this id now.
    pub fn of(pid: u32) -> Option<Self> {
        ProcessStatus::of(pid).map(|status| status.process)
    }

    /// The process's status, or `None` if it has exited.
    pub fn status(self) -> Option<ProcessStatus> {
        ProcessStatus::of(self.pid).filter(|status| status.process == self)
    }

    /// Whether the process is still running.
    pub fn is_running(self) -> bool {
        self.status().is_some()
    }

    /// Whether every thread of the process has exited. On Linux it stops running when its first
    /// thread exits, but its files stay open and locked until the last one does.
    pub fn is_gone(self) -> bool {
        Self::of(self.pid).map_or_else(|| !os::has_threads_left(self.pid), |it| it != self)
    }

    /// Whether the process was started since the machine last booted.
    pub fn is_from_this_boot(self) -> bool {
        backend::is_from_this_boot(self)
    }

    /// Whether the process was started before `other`. If the start times are equal, the lower id is
    /// older.
    pub fn is_older_than(self, other: Self) -> bool {
        (self.start, self.pid) < (other.start, other.pid)
    }

    /// A time just after the process started.
    pub fn start_time(self) -> Option<SystemTime> {
        backend::start_time(self)
    }

    /// Waits until the process has exited. It need not be a child of this one.
    pub async fn exited(self) {
        backend::wait_for_exit(self).await;
        // Old kernels and some sandboxes do not report an exit.
        while self.is_running() {
            tokio::time::sleep(EXIT_POLL).await;
        }
    }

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

    pub(crate) fn raw_pid(self) -> Option<Pid> {
        Pid::from_raw(self.pid.try_into().ok()?)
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

/// The environment that a process was started with.
pub fn environment_of(pid: u32) -> io::Result<Vec<(OsString, OsString)>> {
    let entries = backend::environment_entries(pid)?;
    let pairs = entries.iter().filter_map(|entry| {
        let mut halves = entry.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        Some((halves.next()?.to_owned(), halves.next()?.to_owned()))
    });
    Ok(pairs.collect())
}

/// A process's command line, starting with its program. It is empty if the process has exited.
pub fn arguments_of(pid: u32) -> Vec<String> {
    backend::command_line(pid).iter().map(|word| word.to_string_lossy().into_owned()).collect()
}

/// Finds a process whose working folder is `tree` or lies inside it.
pub fn find_working_in(tree: &Path) -> Option<ProcessStatus> {
    backend::pids()
        .filter(|&pid| working_folder_of(pid).is_ok_and(|it| it.starts_with(tree)))
        .find_map(ProcessStatus::of)
}

/// Whether a process has the file at `path` open.
pub fn has_open(pid: u32, path: &Path) -> bool {
    file_id(path).is_some_and(|file| open_files(pid).any(|it| it.id == file))
}

/// The [`file_id`] of a file with this name that a process has open, even if the file was removed.
pub fn open_file_named(pid: u32, name: &OsStr) -> Option<(u64, u64)> {
    open_files(pid).find(|it| it.path.file_name() == Some(name)).map(|it| it.id)
}

/// Whether one of this user's processes has the file at `path` open for writing. This is slow.
pub fn is_being_written(path: &Path) -> bool {
    let writes = |pid, file| open_files(pid).any(|it| it.is_writable && it.id == file);
    file_id(path).is_some_and(|file| user_pids().any(|pid| writes(pid, file)))
}

fn open_files(pid: u32) -> impl Iterator<Item = OpenFile> {
    os::descriptors(pid).into_iter().filter_map(move |descriptor| os::open_file(pid, descriptor))
}

/// The path of this program. After an upgrade, that path holds the new program.
pub fn own_program() -> io::Result<PathBuf> {
    let path = backend::started_from()?;
    Ok(homebrew_link(&path).filter(|link| link.exists()).unwrap_or(path))
}

/// Homebrew keeps a program in `Cellar/NAME/VERSION`, which an upgrade removes. The link `opt/NAME`
/// always leads to the current version.
fn homebrew_link(program: &Path) -> Option<PathBuf> {
    let is_version = |it: &&Path| it.ancestors().nth(2).is_some_and(|it| it.ends_with("Cellar"));
    let version = program.ancestors().find(is_version)?;
    let (name, prefix) = (version.parent()?.file_name()?, version.ancestors().nth(3)?);
    Some(prefix.join("opt").join(name).join(program.strip_prefix(version).ok()?))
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
