//! Inspects processes through `sysinfo`, and waits for them through `waitpid-any`.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};
use std::{io, thread};

use nix::unistd::{self, getpgid, getsid};
use sysinfo::UpdateKind::Always;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus as State, ProcessesToUpdate, System, Uid};
use tokio::sync::oneshot;
use waitpid_any::WaitHandle;

use crate::fs::real_path;
use crate::os;
use crate::process::{Process, ProcessStatus, effective_user};

/// How much too early a start time can be. `sysinfo` rounds it down to seconds, on Linux twice.
const START_ERROR: Duration = Duration::from_secs(if cfg!(target_os = "linux") { 2 } else { 1 });
/// How often a thread that waits for an exit looks whether it is still needed.
const WAIT_STEP: Duration = Duration::from_secs(60);

/// Reads the chosen facts about these processes, leaving out threads.
fn snapshot(which: ProcessesToUpdate, facts: ProcessRefreshKind) -> Option<System> {
    // A `System` that was used before would keep the name of a process that has since called `exec`.
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(which, false, facts.without_tasks());
    Some(system)
}

fn inspect<T>(
    pid: u32,
    facts: ProcessRefreshKind,
    read: impl FnOnce(&sysinfo::Process) -> Option<T>,
) -> Option<T> {
    let pid = Pid::from_u32(pid);
    read(snapshot(ProcessesToUpdate::Some(&[pid]), facts)?.process(pid)?)
}

/// The start time is in seconds since 1970, so it needs no boot to go with it. On macOS, another
/// user's process has no parent, and the start time zero.
pub fn status_of(pid: u32) -> Option<ProcessStatus> {
    inspect(pid, ProcessRefreshKind::nothing(), |found| {
        let process = Process { pid, start: found.start_time(), boot: 0 };
        let raw = Some(unistd::Pid::from_raw(pid.try_into().ok()?));
        Some(ProcessStatus {
            process,
            parent: found.parent().map_or(0, Pid::as_u32),
            name: found.name().to_string_lossy().into_owned(),
            group: getpgid(raw).ok()?.as_raw().cast_unsigned(),
            session: getsid(raw).ok()?.as_raw().cast_unsigned(),
            foreground: os::foreground_group(pid),
            is_stopped: found.status() == State::Stop,
        })
        .filter(|_| !matches!(found.status(), State::Zombie | State::Dead))
    })
}

pub fn is_from_this_boot(process: Process) -> bool {
    process.boot == 0 && System::boot_time().is_ok_and(|boot| boot <= process.start)
}

pub fn start_time(process: Process) -> Option<SystemTime> {
    Some(SystemTime::UNIX_EPOCH + Duration::from_secs(process.start) + START_ERROR)
}

/// Waits until the kernel reports the exit. Returns at once if it cannot do that.
pub async fn wait_for_exit(process: Process) {
    let handle = WaitHandle::open(process.pid.cast_signed()).ok();
    // Checking after the handle is open ensures that it does not refer to a reused id.
    let Some(mut handle) = handle.filter(|_| process.is_running()) else { return };
    let (sender, dropped) = oneshot::channel::<()>();
    let _ = thread::Builder::new().spawn(move || {
        while !sender.is_closed() && matches!(handle.wait_timeout(WAIT_STEP), Ok(None)) {}
    });
    let _ = dropped.await;
}

/// Each entry of the environment that a process was started with. macOS hides that of its own
/// programs, such as `/bin/zsh`.
pub fn environment_entries(pid: u32) -> io::Result<Vec<OsString>> {
    let facts = ProcessRefreshKind::nothing().with_environ(Always);
    inspect(pid, facts, |it| Some(it.environ().to_vec())).ok_or(io::ErrorKind::NotFound.into())
}

pub fn command_line(pid: u32) -> Vec<OsString> {
    let facts = ProcessRefreshKind::nothing().with_cmd(Always);
    inspect(pid, facts, |it| Some(it.cmd().to_vec())).unwrap_or_default()
}

/// A process's working folder.
pub fn working_folder_of(pid: u32) -> io::Result<PathBuf> {
    let facts = ProcessRefreshKind::nothing().with_cwd(Always);
    inspect(pid, facts, |it| it.cwd().map(PathBuf::from)).ok_or(io::ErrorKind::NotFound.into())
}

/// The file that this program was started from. macOS gives the path as it was typed.
pub fn started_from() -> io::Result<PathBuf> {
    Ok(real_path(&program_of(std::process::id()).ok_or(io::ErrorKind::NotFound)?))
}

fn program_of(pid: u32) -> Option<PathBuf> {
    inspect(pid, ProcessRefreshKind::nothing().with_exe(Always), |it| it.exe().map(PathBuf::from))
}

/// The path that a process was started from, if that file has since been replaced or removed.
pub fn replaced_program_of(pid: u32) -> Option<PathBuf> {
    let started = Process::of(pid)?.start_time()?;
    let path = program_of(pid)?;
    let changed = path.metadata().map(|it| Duration::from_secs(it.ctime().unsigned_abs()));
    changed.ok().is_none_or(|at| SystemTime::UNIX_EPOCH + at >= started).then_some(path)
}

/// Has this process killed within a second of its parent's exit, even after it calls `exec`. It must
/// lead its process group, all of which is killed.
pub fn die_with_parent() -> io::Result<()> {
    // The shell is in that group, so the group's id cannot be reused while it watches.
    let script = r#"while kill -0 "$2"; do kill -0 "$1" || kill -KILL 0; sleep 1; done"#;
    let ids = [parent_id(), std::process::id()];
    let mut watcher = Command::new("/bin/sh");
    watcher.args(["-c", script, "sh"]).args(ids.map(|id| id.to_string()));
    watcher.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
}

/// The ids of this user's processes.
pub fn user_pids() -> impl Iterator<Item = u32> {
    let system = snapshot(ProcessesToUpdate::All, ProcessRefreshKind::nothing().with_user(Always));
    let is_own = |user: &Uid| **user == effective_user();
    let processes = system.iter().flat_map(|it| it.processes().values());
    let own = processes.filter(|it| it.effective_user_id().is_some_and(is_own));
    own.map(|it| it.pid().as_u32()).collect::<Vec<_>>().into_iter()
}

/// The ids of all processes.
pub fn pids() -> impl Iterator<Item = u32> {
    let system = snapshot(ProcessesToUpdate::All, ProcessRefreshKind::nothing());
    let pids = system.iter().flat_map(|it| it.processes().keys());
    pids.map(|it| it.as_u32()).collect::<Vec<_>>().into_iter()
}

/// Whether paths mean the same to that process as to this one. macOS has no mount namespaces.
pub fn shares_mounts(_pid: u32) -> bool {
    true
}
