//! Lock files. The kernel lets go of one however its holder dies.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{process, thread};

use anyhow::{Context, Result};

use crate::home::Home;
use crate::os::{self, Process};

/// How long a dead owner's lock is waited for.
const PATIENCE: Duration = Duration::from_secs(3);

/// Held until it is dropped.
pub struct Lock(File);

impl Lock {
    /// Takes the lock and signs it with this process's id, unless another process has it.
    pub fn take(path: &Path) -> Result<Option<Self>> {
        let mut options = File::options();
        let file = options.write(true).create(true).truncate(false).mode(0o600).open(path);
        let file = file.with_context(|| format!("cannot open {}", path.display()))?;
        match lock(&file, path) {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked.with_context(|| format!("cannot lock {}", path.display()))?,
        }
        // Over the old id, and only then cut to length: that needs no room on a full disk.
        let id = format!("{}\n", process::id());
        file.write_all_at(id.as_bytes(), 0)
            .and_then(|()| file.set_len(id.len() as u64))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Some(Self(file)))
    }

    /// Whether its file was removed, most likely with the whole Recado folder.
    pub fn is_orphaned(&self) -> bool {
        self.0.metadata().is_ok_and(|file| file.nlink() == 0)
    }
}

/// Locks `file`, which is open at `path`, unless a living owner has it.
///
/// An owner that is killed while it starts a program leaves a child which shares the lock until
/// it has executed that program.
fn lock(file: &File, path: &Path) -> Result<(), TryLockError> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock)
                if !signer(path).is_some_and(Process::runs) && Instant::now() < deadline =>
            {
                thread::sleep(Duration::from_millis(5));
            }
            outcome => return outcome,
        }
    }
}

/// The process that has the id in a lock file.
fn signer(path: &Path) -> Option<Process> {
    Process::of(fs::read_to_string(path).ok()?.trim().parse().ok()?)
}

/// The process that holds a lock. An id left in the file may be anybody's by now, so it counts
/// only if that process has this very file open. Trying the lock would turn a real taker away.
pub fn holder(path: &Path) -> Option<Process> {
    let process = signer(path)?;
    os::has_open(process.pid, path).then_some(process)
}

/// The processes that were started for this folder, and hold a lock that was at `path` until it was
/// removed, moved or replaced.
pub fn orphaned_holders(home: &Home, path: &Path) -> Vec<Process> {
    let (folder, name) = (os::real_path(home.path()), path.file_name().unwrap_or_default());
    let is_orphaned = |&Process { pid, .. }: &Process| {
        // Only these commands take a lock, and a command line is the cheapest thing to rule out.
        os::arguments(pid).iter().any(|word| ["serve", "keeper", "guest"].contains(&&**word))
            && os::shares_mounts(pid)
            && Home::of_process(pid).is_some_and(|it| os::real_path(it.path()) == folder)
            && os::open_file_named(pid, name).is_some_and(|held| Some(held) != os::file_id(path))
    };
    os::own_pids().filter_map(Process::of).filter(is_orphaned).collect()
}

/// The cause and the next step, if a host still runs that has lost this folder.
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

/// The holder of a lock that is known to be taken, which may be just about to sign it.
pub fn await_holder(path: &Path) -> Option<Process> {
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
    fn an_id_counts_only_while_the_lock_is_held() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        fs::write(&path, "123456789012\n").unwrap();

        let lock = Lock::take(&path).unwrap().unwrap();
        assert!(Lock::take(&path).unwrap().is_none());
        assert_eq!(holder(&path).map(|it| it.pid), Some(process::id()));
        drop(lock);
        assert_eq!(holder(&path), None);
    }
}
