//! Inspects processes through `/proc`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};
use std::{env, fs, io};

use rustix::process::PidfdFlags;
use tokio::net::unix::pipe;

use crate::fs::file_id;
use crate::os::strip_deleted_suffix;
use crate::process::{Process, ProcessStatus};

/// Identifies this boot. Start times count from the boot, so they are unique only within one.
static BOOT: LazyLock<u32> = LazyLock::new(|| {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    id.get(..8).and_then(|digits| u32::from_str_radix(digits, 16).ok()).unwrap_or_default()
});

/// The start time is in clock ticks since the boot.
pub fn status_of(pid: u32) -> Option<ProcessStatus> {
    parse_status(pid, &String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?))
}

fn parse_status(pid: u32, stat: &str) -> Option<ProcessStatus> {
    // A process chooses its own name, which may contain spaces and brackets.
    let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
    let fields: Vec<_> = fields.split_ascii_whitespace().take(20).collect();
    let [state, parent, group, session, _terminal, foreground, .., start] = fields[..] else {
        return None;
    };
    Some(ProcessStatus {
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

pub fn is_from_this_boot(process: Process) -> bool {
    process.boot == *BOOT
}

/// The kernel counts the start in hundredths of a second.
pub fn start_time(process: Process) -> Option<SystemTime> {
    let uptime = fs::read_to_string("/proc/uptime").ok()?;
    let uptime = Duration::try_from_secs_f64(uptime.split(' ').next()?.parse().ok()?).ok()?;
    Some(SystemTime::now().checked_sub(uptime)? + Duration::from_millis(10 * (process.start + 1)))
}

/// Waits until the kernel reports the exit. Returns at once if it cannot do that.
pub async fn wait_for_exit(process: Process) {
    let handle = process
        .raw_pid()
        .and_then(|pid| rustix::process::pidfd_open(pid, PidfdFlags::NONBLOCK).ok())
        // A pidfd is not a pipe, but this is tokio's safe way to wait for a readable descriptor.
        .and_then(|handle| pipe::Receiver::from_owned_fd_unchecked(handle).ok());
    // Checking after the pidfd is open ensures that it does not refer to a reused id.
    if let Some(handle) = handle.filter(|_| process.is_running()) {
        let _ = handle.readable().await;
    }
}

pub fn environment_entries(pid: u32) -> io::Result<Vec<OsString>> {
    read_strings(pid, "environ")
}

pub fn command_line(pid: u32) -> Vec<OsString> {
    read_strings(pid, "cmdline").unwrap_or_default()
}

/// A process's working folder.
pub fn working_folder_of(pid: u32) -> io::Result<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd"))
}

/// The file that this program was started from.
pub fn started_from() -> io::Result<PathBuf> {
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

/// The ids of all processes.
pub fn pids() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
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
        let status = parse_status(7, stat).unwrap();
        assert_eq!((status.name.as_str(), status.parent), ("x) S 1 1 (y", 42));
        assert_eq!((status.process.start, status.foreground), (1234, None));
    }
}
