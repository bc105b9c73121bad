//! Inspects processes through `/proc`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};
use std::{env, fs, io};

use rustix::process::{Pid, PidfdFlags};
use serde::{Deserialize, Serialize};
use tokio::net::unix::pipe;

use super::fs::file_id;

/// How often to poll for an exit when the kernel cannot report it.
const EXIT_POLL: Duration = Duration::from_millis(250);

/// Identifies this boot. Start times count from the boot, so they are unique only within one.
static BOOT: LazyLock<u32> = LazyLock::new(|| {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    id.get(..8).and_then(|digits| u32::from_str_radix(digits, 16).ok()).unwrap_or_default()
});

/// Identifies one process. Process ids are reused, but never with the same start time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process {
    /// The process id.
    pub pid: u32,
    /// The start time, in clock ticks since the boot.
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
    /// The short name, which the kernel cuts to 15 bytes.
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

impl ProcessStatus {
    /// The status of the process with this id, unless it has exited.
    pub fn of(pid: u32) -> Option<Self> {
        Self::parse(pid, &String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?))
    }

    fn parse(pid: u32, stat: &str) -> Option<Self> {
        // A process chooses its own name, which may contain spaces and brackets.
        let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<_> = fields.split_ascii_whitespace().take(20).collect();
        let [state, parent, group, session, _terminal, foreground, .., start] = fields[..] else {
            return None;
        };
        Some(Self {
            process: Process { pid, start: start.parse().ok()?, boot: *BOOT },
            parent: parent.parse().ok()?,
            name: name.to_owned(),
            group: group.parse().ok()?,
            session: session.parse().ok()?,
            foreground: foreground.parse().ok(),
            is_stopped: state == "T",
        })
        .filter(|_| !matches!(state, "Z" | "X"))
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

    /// Whether every thread of the process has exited. It stops running when its first thread
    /// exits, but its files stay open and locked until the last one does.
    pub fn is_gone(self) -> bool {
        match Self::of(self.pid) {
            Some(running) => running != self,
            None => {
                fs::read_dir(format!("/proc/{}/task", self.pid)).map_or(0, Iterator::count) <= 1
            }
        }
    }

    /// Whether the process was started since the machine last booted.
    pub fn is_from_this_boot(self) -> bool {
        self.boot == *BOOT
    }

    /// Whether the process was started before `other`. Within one clock tick, the lower id is
    /// older.
    pub fn is_older_than(self, other: Self) -> bool {
        (self.start, self.pid) < (other.start, other.pid)
    }

    /// A time just after the process started. The kernel counts that in hundredths of a second.
    pub fn start_time(self) -> Option<SystemTime> {
        let uptime = fs::read_to_string("/proc/uptime").ok()?;
        let uptime = Duration::try_from_secs_f64(uptime.split(' ').next()?.parse().ok()?).ok()?;
        Some(SystemTime::now().checked_sub(uptime)? + Duration::from_millis(10 * (self.start + 1)))
    }

    /// Waits until the process has exited. It need not be a child of this one.
    pub async fn exited(self) {
        let handle = self
            .raw_pid()
            .and_then(|pid| rustix::process::pidfd_open(pid, PidfdFlags::NONBLOCK).ok())
            // A pidfd is not a pipe, but this is tokio's safe way to wait for a readable
            // descriptor.
            .and_then(|handle| pipe::Receiver::from_owned_fd_unchecked(handle).ok());
        // Checking after the pidfd is open ensures that it does not refer to a reused id.
        if let Some(handle) = handle.filter(|_| self.is_running()) {
            let _ = handle.readable().await;
        }
        // Old kernels and some sandboxes have no pidfds.
        while self.is_running() {
            tokio::time::sleep(EXIT_POLL).await;
        }
    }

    pub(crate) fn raw_pid(self) -> Option<Pid> {
        Pid::from_raw(self.pid.try_into().ok()?)
    }
}

/// The environment that a process was started with.
pub fn environment_of(pid: u32) -> io::Result<Vec<(OsString, OsString)>> {
    let entries = read_strings(pid, "environ")?;
    let pairs = entries.iter().filter_map(|entry| {
        let mut halves = entry.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        Some((halves.next()?.to_owned(), halves.next()?.to_owned()))
    });
    Ok(pairs.collect())
}

/// A process's command line, starting with its program. It is empty if the process has exited.
pub fn arguments_of(pid: u32) -> Vec<String> {
    let line = read_strings(pid, "cmdline").unwrap_or_default();
    line.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}

/// A process's working folder.
pub fn working_folder_of(pid: u32) -> io::Result<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd"))
}

/// Finds a process whose working folder is `tree` or lies inside it.
pub fn find_working_in(tree: &Path) -> Option<ProcessStatus> {
    pids()
        .filter(|&pid| working_folder_of(pid).is_ok_and(|it| it.starts_with(tree)))
        .find_map(ProcessStatus::of)
}

/// The path that this program was started from. After an upgrade, that path holds the new program.
pub fn own_program() -> io::Result<PathBuf> {
    Ok(strip_deleted_suffix(&env::current_exe()?).into())
}

/// The path that a process was started from, if that file has since been replaced or removed.
pub fn replaced_program_of(pid: u32) -> Option<PathBuf> {
    let link = fs::read_link(format!("/proc/{pid}/exe")).ok()?;
    Some(strip_deleted_suffix(&link)).filter(|&path| path != link).map(Path::to_owned)
}

/// Has this process killed when the thread that started it exits.
pub fn die_with_parent() -> io::Result<()> {
    Ok(rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?)
}

/// The ids of this user's processes.
pub fn user_pids() -> impl Iterator<Item = u32> {
    let user = rustix::process::geteuid().as_raw();
    pids().filter(move |pid| fs::metadata(format!("/proc/{pid}")).is_ok_and(|it| it.uid() == user))
}

fn pids() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// Whether a process has the file at `path` open.
pub fn has_open(pid: u32, path: &Path) -> bool {
    file_id(path).is_some_and(|file| descriptors(pid).any(|it| file_id(&it) == Some(file)))
}

/// The [`file_id`] of a file with this name that a process has open, even if the file was removed.
pub fn open_file_named(pid: u32, name: &OsStr) -> Option<(u64, u64)> {
    let has_name = |descriptor: &PathBuf| {
        fs::read_link(descriptor)
            .is_ok_and(|it| strip_deleted_suffix(&it).file_name() == Some(name))
    };
    file_id(&descriptors(pid).find(has_name)?)
}

fn descriptors(pid: u32) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten().map(|it| it.path())
}

/// Strips the suffix that `/proc` adds to the path of a file that was removed or replaced.
pub(super) fn strip_deleted_suffix(path: &Path) -> &Path {
    let path = path.as_os_str().as_bytes();
    OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)).as_ref()
}

/// Whether paths mean the same to that process as to this one. In a container they do not.
pub fn shares_mounts(pid: u32) -> bool {
    ["ns/mnt", "root"].iter().all(|entry| {
        let id = |process: &str| file_id(format!("/proc/{process}/{entry}").as_ref());
        id(&pid.to_string()).is_some_and(|theirs| Some(theirs) == id("self"))
    })
}

fn read_strings(pid: u32, file: &str) -> io::Result<Vec<OsString>> {
    let bytes = fs::read(format!("/proc/{pid}/{file}"))?;
    let strings = bytes.strip_suffix(&[0]).unwrap_or(&bytes).split(|&byte| byte == 0);
    Ok(strings.map(|string| OsStr::from_bytes(string).to_owned()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_forge_the_fields_after_it() {
        let stat = "7 (x) S 1 1 (y) S 42 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 1234 99 99";
        let status = ProcessStatus::parse(7, stat).unwrap();
        assert_eq!((status.name.as_str(), status.parent), ("x) S 1 1 (y", 42));
        assert_eq!((status.process.start, status.foreground), (1234, None));
    }
}
