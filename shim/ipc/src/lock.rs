//! Lock files, which allow one host and one guest for each Recado folder. The kernel releases a
//! lock however its holder dies.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{process, thread};

use anyhow::{Context, Result};
use recado_sys::fs::{file_id, real_path};
use recado_sys::process::{
    Process, arguments_of, has_open, open_file_named, shares_mounts, user_pids,
};

use crate::home::Home;

/// How long to wait for the lock of an owner that has died.
const DEAD_OWNER_TIMEOUT: Duration = Duration::from_secs(3);

/// An exclusive lock on a file, held until this value is dropped.
pub struct Lock(File);

impl Lock {
    /// Takes the lock and writes this process's id to the file. Returns `None` if another process
    /// holds it.
    pub fn try_acquire(path: &Path) -> Result<Option<Self>> {
        let mut options = File::options();
        let file = options.write(true).create(true).truncate(false).mode(0o600).open(path);
        let file = file.with_context(|| format!("cannot open {}", path.display()))?;
        match lock(&file, path) {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked.with_context(|| format!("cannot lock {}", path.display()))?,
        }
        // Overwriting the old id before truncating needs no free space, so it works on a full disk.
        let id = format!("{}\n", process::id());
        file.write_all_at(id.as_bytes(), 0)
            .and_then(|()| file.set_len(id.len() as u64))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Some(Self(file)))
    }

    /// Whether the lock file was removed, most likely with the whole Recado folder.
    pub fn is_orphaned(&self) -> bool {
        self.0.metadata().is_ok_and(|file| file.nlink() == 0)
    }
}

/// Locks `file`, which is open at `path`, unless a running process owns it.
///
/// An owner that is killed between `fork` and `exec` leaves a child that shares the lock until the
/// `exec`, so this retries briefly.
fn lock(file: &File, path: &Path) -> Result<(), TryLockError> {
    let deadline = Instant::now() + DEAD_OWNER_TIMEOUT;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock)
                if !recorded_owner(path).is_some_and(Process::is_running)
                    && Instant::now() < deadline =>
            {
                thread::sleep(Duration::from_millis(5));
            }
            outcome => return outcome,
        }
    }
}

/// The process whose id is written in a lock file.
fn recorded_owner(path: &Path) -> Option<Process> {
    Process::of(fs::read_to_string(path).ok()?.trim().parse().ok()?)
}

/// The process that holds a lock.
///
/// The id in the file may have been reused, so it counts only if that process has this file open.
/// Probing the lock itself could make a real attempt to take it fail.
pub fn holder(path: &Path) -> Option<Process> {
    let process = recorded_owner(path)?;
    has_open(process.pid, path).then_some(process)
}

/// The processes that were started for this Recado folder and still hold a lock whose file at
/// `path` has been removed, moved or replaced.
pub fn orphaned_holders(home: &Home, path: &Path) -> Vec<Process> {
    let (folder, name) = (real_path(home.path()), path.file_name().unwrap_or_default());
    let is_orphaned = |&Process { pid, .. }: &Process| {
        // Only these commands take a lock, and the command line is the cheapest thing to check.
        arguments_of(pid).iter().any(|word| ["serve", "keeper", "guest"].contains(&&**word))
            && shares_mounts(pid)
            && Home::of_process(pid).is_some_and(|it| real_path(it.path()) == folder)
            && open_file_named(pid, name).is_some_and(|held| Some(held) != file_id(path))
    };
    user_pids().filter_map(Process::of).filter(is_orphaned).collect()
}

/// An error message with advice, if a host is still running whose folder was removed or replaced.
pub fn orphaned_host(home: &Home) -> Option<String> {
    let lock = home.host_lock();
    let host = holder(&lock).is_none().then(|| orphaned_holders(home, &lock).pop())??;
    Some(format!(
        "{} was removed or replaced while its host ran as process {}, so nothing more is accepted; \
         the operator can run `recado stop --all`, and then start again",
        home.path().display(),
        host.pid
    ))
}

/// Waits up to a second for the holder of a lock that is known to be taken to write its id.
pub fn wait_for_holder(path: &Path) -> Option<Process> {
    (0..100).find_map(|_| {
        holder(path).or_else(|| {
            thread::sleep(Duration::from_millis(10));
            None
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recorded_id_counts_only_while_the_lock_is_held() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        fs::write(&path, "123456789012\n").unwrap();

        let lock = Lock::try_acquire(&path).unwrap().unwrap();
        assert!(Lock::try_acquire(&path).unwrap().is_none());
        assert_eq!(holder(&path).map(|it| it.pid), Some(process::id()));
        drop(lock);
        assert_eq!(holder(&path), None);
    }
}
