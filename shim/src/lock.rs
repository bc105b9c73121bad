//! Taking a lock file that holds its owner's process id.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use crate::os::Process;

/// How long a dead owner's lock is waited for.
const PATIENCE: Duration = Duration::from_secs(3);

/// Locks `file`, which is open at `path`, unless a living owner has it.
///
/// An owner that is killed while it starts a program leaves a child which shares the lock until
/// it has executed that program.
pub fn take(file: &File, path: &Path) -> Result<(), TryLockError> {
    let deadline = Instant::now() + PATIENCE;
    let owner = || Process::of(fs::read_to_string(path).ok()?.trim().parse().ok()?);
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock)
                if !owner().is_some_and(Process::runs) && Instant::now() < deadline =>
            {
                thread::sleep(Duration::from_millis(5));
            }
            outcome => return outcome,
        }
    }
}
