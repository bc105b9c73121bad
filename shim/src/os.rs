//! What is asked of the kernel: processes, the time and the name of the machine.
//!
//! A port to another system starts here.

use std::ffi::{OsStr, OsString};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};
use std::{env, fs, io, iter};

use recado_core::Time;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, PidfdFlags, Resource, Rlimit, Signal};
use rustix::termios::{LocalModes, tcgetattr};
use serde::{Deserialize, Serialize};
use tokio::net::unix::pipe;

/// More generations than any real chain has. It bounds a walk that races with reused ids.
const GENERATIONS: usize = 256;
/// How often to look for an exit where the kernel will not announce it.
const EXIT_POLL: Duration = Duration::from_millis(250);

/// Tells this boot from others, since start times count from the boot.
static BOOT: LazyLock<u32> = LazyLock::new(|| {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    id.get(..8).and_then(|digits| u32::from_str_radix(digits, 16).ok()).unwrap_or_default()
});

/// One process, and no other: ids are reused, but never with the same start time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process {
    /// Its id.
    pub pid: u32,
    start: u64,
    boot: u32,
}

/// What the kernel says of a running process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// Which process it is.
    pub process: Process,
    /// Its parent's id; zero at the top.
    pub parent: u32,
    /// Its short name, which the kernel cuts to 15 bytes.
    pub name: String,
    /// Its process group.
    pub group: u32,
    /// Its session, in the sense of `setsid`.
    pub session: u32,
    /// The process group that has its controlling terminal's keyboard, if it has such a terminal.
    pub foreground: Option<u32>,
    /// Whether a signal has stopped it.
    pub is_stopped: bool,
}

impl Status {
    /// The status of the process with this id, unless it has exited.
    pub fn of(pid: u32) -> Option<Self> {
        Self::parse(pid, &String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?))
    }

    fn parse(pid: u32, stat: &str) -> Option<Self> {
        // A process picks its own name, which may hold spaces and brackets.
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
        Status::of(pid).map(|status| status.process)
    }

    /// Its status, while it runs.
    pub fn status(self) -> Option<Status> {
        Status::of(self.pid).filter(|status| status.process == self)
    }

    /// Whether it still runs.
    pub fn runs(self) -> bool {
        self.status().is_some()
    }

    /// Whether nothing is left of it. It stops running with its first thread, but the others can
    /// take a moment longer, and until then its files are open and locked.
    pub fn is_gone(self) -> bool {
        match Self::of(self.pid) {
            Some(running) => running != self,
            None => {
                fs::read_dir(format!("/proc/{}/task", self.pid)).map_or(0, Iterator::count) <= 1
            }
        }
    }

    /// Whether it was started since the machine last booted.
    pub fn of_this_boot(self) -> bool {
        self.boot == *BOOT
    }

    /// Whether it was started before `other`. Within one clock tick the ids decide.
    pub fn is_older_than(self, other: Self) -> bool {
        (self.start, self.pid) < (other.start, other.pid)
    }

    /// A time just after it was started. The kernel counts that in hundredths of a second.
    pub fn started(self) -> Option<SystemTime> {
        let uptime = fs::read_to_string("/proc/uptime").ok()?;
        let uptime = Duration::try_from_secs_f64(uptime.split(' ').next()?.parse().ok()?).ok()?;
        Some(SystemTime::now().checked_sub(uptime)? + Duration::from_millis(10 * (self.start + 1)))
    }

    /// Waits until it has exited. It need not be a child.
    pub async fn exited(self) {
        let handle = self
            .kernel_id()
            .and_then(|pid| rustix::process::pidfd_open(pid, PidfdFlags::NONBLOCK).ok())
            // It is no pipe, but this is tokio's safe way to wait until a descriptor is readable.
            .and_then(|handle| pipe::Receiver::from_owned_fd_unchecked(handle).ok());
        // Checked after the handle is open, so that it cannot be that of a later process.
        if let Some(handle) = handle.filter(|_| self.runs()) {
            let _ = handle.readable().await;
        }
        // Old kernels and some sandboxes have no such handles.
        while self.runs() {
            tokio::time::sleep(EXIT_POLL).await;
        }
    }

    /// Kills the process group that it leads, if it still runs.
    pub fn kill_group(self) {
        if let Some(pid) = self.kernel_id().filter(|_| self.runs()) {
            let _ = rustix::process::kill_process_group(pid, Signal::KILL);
        }
    }

    /// Has the process group that it is in continue, as a shell's `fg` would.
    pub fn continue_group(self) {
        let group = self.status().and_then(|it| Pid::from_raw(it.group.try_into().ok()?));
        if let Some(group) = group {
            let _ = rustix::process::kill_process_group(group, Signal::CONT);
        }
    }

    /// Sends it a signal, if it still runs.
    pub fn signal(self, signal: Signal) {
        if let Some(pid) = self.kernel_id().filter(|_| self.runs()) {
            let _ = rustix::process::kill_process(pid, signal);
        }
    }

    fn kernel_id(self) -> Option<Pid> {
        Pid::from_raw(self.pid.try_into().ok()?)
    }
}

/// The process with this id, then its parent, and so on upwards.
pub fn ancestors(pid: u32) -> impl Iterator<Item = Status> {
    let parent = |child: &Status| {
        // A parent that is younger than its child has only inherited the id.
        Status::of(child.parent).filter(|parent| parent.process.start <= child.process.start)
    };
    iter::successors(Status::of(pid), parent).take(GENERATIONS)
}

/// The id of the process at the other end of a Unix socket.
pub fn peer_pid(socket: impl AsFd) -> io::Result<u32> {
    let credentials = rustix::net::sockopt::socket_peercred(socket)?;
    Ok(credentials.pid.as_raw_nonzero().get().unsigned_abs())
}

/// The variables that a process was started with.
pub fn environment(pid: u32) -> io::Result<Vec<(OsString, OsString)>> {
    let entries = strings(pid, "environ")?;
    let pairs = entries.iter().filter_map(|entry| {
        let mut halves = entry.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        Some((halves.next()?.to_owned(), halves.next()?.to_owned()))
    });
    Ok(pairs.collect())
}

/// One variable that a process was started with.
pub fn variable(pid: u32, name: &str) -> Option<OsString> {
    environment(pid).ok()?.into_iter().find_map(|(key, value)| (key == name).then_some(value))
}

/// A process's command line, its program first. Empty if it has exited.
pub fn arguments(pid: u32) -> Vec<String> {
    let line = strings(pid, "cmdline").unwrap_or_default();
    line.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}

/// A process's working folder.
pub fn folder(pid: u32) -> io::Result<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd"))
}

/// A process whose working folder is this one, or lies in it.
pub fn working_in(tree: &Path) -> Option<Status> {
    pids().filter(|&pid| folder(pid).is_ok_and(|it| it.starts_with(tree))).find_map(Status::of)
}

/// The path that this program was started from. After an upgrade, the new program lies there.
pub fn own_program() -> io::Result<PathBuf> {
    Ok(undeleted(&env::current_exe()?).into())
}

/// The ids of this user's processes.
pub fn own_pids() -> impl Iterator<Item = u32> {
    let user = rustix::process::geteuid().as_raw();
    pids().filter(move |pid| fs::metadata(format!("/proc/{pid}")).is_ok_and(|it| it.uid() == user))
}

fn pids() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// What a process has as its standard input. Processes that share one get equal paths.
pub fn input(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/fd/0")).ok()
}

/// Whether a process's standard input is a terminal that has been closed.
pub fn is_hung_up(pid: u32) -> bool {
    input(pid).is_some_and(|it| it.starts_with("/dev/pts") && undeleted(&it) != it)
}

/// A time after which nothing has been written to a process's terminal. The kernel notes writes only
/// to within eight seconds.
pub fn terminal_quiet_since(pid: u32) -> Option<SystemTime> {
    let written = fs::metadata(format!("/proc/{pid}/fd/0")).ok()?.modified().ok()?;
    Some(written + Duration::from_secs(8))
}

/// Whether a process's terminal passes on whole lines, as it does until a program asks for each key.
pub fn terminal_is_canonical(pid: u32) -> bool {
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let terminal = input(pid).filter(|it| it.starts_with("/dev/pts"));
    let modes =
        terminal.and_then(|it| tcgetattr(rustix::fs::open(it, flags, Mode::empty()).ok()?).ok());
    modes.is_some_and(|modes| modes.local_modes.contains(LocalModes::ICANON))
}

/// Whether an [`input`] is a pipe or a socket, which have no place in the file system.
pub fn is_pipe(input: &Path) -> bool {
    input.is_relative()
}

/// Lets this process have so many files open, or as many as it may.
pub fn allow_open_files(wanted: u64) {
    let limit = rustix::process::getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(wanted, |maximum| maximum.min(wanted));
    if limit.current.is_some_and(|current| current < wanted) {
        let _ =
            rustix::process::setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}

/// Whether a process has the file at `path` open.
pub fn has_open(pid: u32, path: &Path) -> bool {
    file_id(path).is_some_and(|file| descriptors(pid).any(|it| file_id(&it) == Some(file)))
}

/// The [`file_id`] of a file with this name that a process has open, even if that has been removed.
pub fn open_file_named(pid: u32, name: &OsStr) -> Option<(u64, u64)> {
    let has_name = |descriptor: &PathBuf| {
        fs::read_link(descriptor).is_ok_and(|it| undeleted(&it).file_name() == Some(name))
    };
    file_id(&descriptors(pid).find(has_name)?)
}

fn descriptors(pid: u32) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten().map(|it| it.path())
}

/// A path from `/proc`, less the mark that the kernel gives a file that was removed or replaced.
fn undeleted(path: &Path) -> &Path {
    let path = path.as_os_str().as_bytes();
    OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)).as_ref()
}

/// Whether a path means the same to that process as to this one. In a container it does not.
pub fn shares_mounts(pid: u32) -> bool {
    ["ns/mnt", "root"].iter().all(|entry| {
        let id = |process: &str| file_id(format!("/proc/{process}/{entry}").as_ref());
        id(&pid.to_string()).is_some_and(|theirs| Some(theirs) == id("self"))
    })
}

/// The path with its links followed, as far as it exists.
pub fn real_path(path: &Path) -> PathBuf {
    let resolved = path.ancestors().find_map(|existing| {
        Some(existing.canonicalize().ok()?.join(path.strip_prefix(existing).ok()?))
    });
    resolved.unwrap_or_else(|| path.into())
}

/// The device and inode of a file or folder, which a rename does not change.
pub fn file_id(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

/// The time, as core takes it.
pub fn now() -> Time {
    Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().into()
}

/// The name that this machine gives itself.
pub fn host_name() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}

fn strings(pid: u32, file: &str) -> io::Result<Vec<OsString>> {
    let bytes = fs::read(format!("/proc/{pid}/{file}"))?;
    let strings = bytes.strip_suffix(&[0]).unwrap_or(&bytes).split(|&byte| byte == 0);
    Ok(strings.map(|string| OsStr::from_bytes(string).to_owned()).collect())
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_name_cannot_forge_the_fields_after_it() {
        let stat = "7 (x) S 1 1 (y) S 42 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 1234 99 99";
        let status = Status::parse(7, stat).unwrap();
        assert_eq!((status.name.as_str(), status.parent), ("x) S 1 1 (y", 42));
        assert_eq!((status.process.start, status.foreground), (1234, None));
    }

    #[tokio::test]
    async fn a_child_is_known_until_it_exits_even_unreaped() {
        let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let chain: Vec<_> = ancestors(child.id()).map(|status| status.process).collect();
        assert_eq!((chain[0].pid, chain[1].pid), (child.id(), std::process::id()));
        assert!(chain[0].runs() && !chain[0].is_gone());
        assert!(!Process { start: chain[0].start + 1, ..chain[0] }.runs());

        tokio::join!(chain[0].exited(), async { drop(child.stdin.take()) });
        assert!(!chain[0].runs() && chain[0].is_gone());
        child.wait().unwrap();
    }
}
