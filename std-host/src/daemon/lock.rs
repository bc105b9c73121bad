//! Lock files. The kernel lets go of one however its holder dies.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;
use std::{process, thread};

use anyhow::{Context, Result};
use recado_shim::os::{self, Process};

/// Held until it is dropped.
pub struct Lock(File);

impl Lock {
    /// Takes the lock and signs it with this process's id, unless another process has it.
    pub fn take(path: &Path) -> Result<Option<Self>> {
        let mut options = File::options();
        let file = options.write(true).create(true).truncate(false).mode(0o600).open(path);
        let file = file.with_context(|| format!("cannot open {}", path.display()))?;
        match recado_shim::lock::take(&file, path) {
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

/// The process that holds a lock. An id left in the file may be anybody's by now, so it counts
/// only if that process has this very file open. Trying the lock would turn a real taker away.
pub fn holder(path: &Path) -> Option<Process> {
    let process = Process::of(fs::read_to_string(path).ok()?.trim().parse().ok()?)?;
    os::has_open(process.pid, path).then_some(process)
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
