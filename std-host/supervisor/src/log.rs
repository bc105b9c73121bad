//! The logs: the standard error of the host and of the guest, appended to a file each.
//!
//! A file, unlike a pipe, needs no reader, so either process can outlive every other.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::thread;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use recado_ipc::home::{self, Home};
use recado_sys::watch::WriteWatcher;

/// The size at which a log is rotated. One older copy is kept.
const MAX_BYTES: u64 = 1 << 20;

/// Returns the path of the host's log.
pub fn host_path(home: &Home) -> PathBuf {
    home.path().join("host.log")
}

/// Returns the path of the file with the standard error of a machine's latest `start` command.
pub fn start_path(home: &Home, machine: &str) -> PathBuf {
    home.path().join(format!("start-{machine}.log"))
}

/// Returns the path of the local guest's log.
pub fn guest_path(home: &Home) -> PathBuf {
    home.path().join("guest.log")
}

/// Opens a log for appending, and first rotates it if it is full.
pub fn open(path: &Path) -> Result<File> {
    let _ = rotate(path);
    let file = File::options().append(true).create(true).mode(0o600).open(path);
    file.with_context(|| format!("cannot open {}", path.display()))
}

/// Returns the final error that was logged after byte `from`, or else all that was logged since.
pub fn last_error(path: &Path, from: u64) -> Option<String> {
    let log = fs::read(path).ok()?;
    let logged = String::from_utf8_lossy(log.get(usize::try_from(from).ok()?..)?);
    let failure = logged.rfind("\nrecado: ").map_or(&*logged, |at| &logged[at..]);
    Some(failure.trim().to_owned()).filter(|text| !text.is_empty())
}

/// The logs to rotate, and the watcher that reports writes to them.
struct Rotation {
    watcher: WriteWatcher,
    logs: Mutex<BTreeSet<PathBuf>>,
}

static ROTATION: OnceLock<Rotation> = OnceLock::new();

/// Starts a thread that rotates the folder's logs. It wakes only when one of them is written to.
pub fn start_rotation(home: &Home) {
    let watcher = match WriteWatcher::new() {
        Ok(watcher) => watcher,
        Err(error) => {
            return tracing::warn!("logs are rotated only when a process starts: {error}");
        }
    };
    let rotation = ROTATION.get_or_init(|| Rotation { watcher, logs: Mutex::default() });
    // A `start` command that an earlier host ran may still be writing to its log.
    let found = fs::read_dir(home.path()).into_iter().flatten().flatten().map(|it| it.path());
    let start_logs = found.filter(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("start-") && name.ends_with(".log")
    });
    [host_path(home), guest_path(home)].into_iter().chain(start_logs).for_each(add_to_rotation);
    thread::spawn(|| {
        while rotation.watcher.wait().is_ok() {
            let logs = rotation.logs.lock().clone();
            logs.iter().for_each(|log| drop(rotate(log)));
        }
    });
}

/// Adds a log to those that the host rotates.
pub fn add_to_rotation(log: PathBuf) {
    let Some(Rotation { watcher, logs }) = ROTATION.get() else { return };
    match open(&log).and_then(|_| Ok(watcher.add(&log)?)) {
        Ok(()) => _ = logs.lock().insert(log),
        Err(error) => tracing::warn!("{} may grow without bound: {error:#}", log.display()),
    }
}

/// Copies and truncates a full log. It cannot be renamed, because its writer keeps it open.
fn rotate(path: &Path) -> io::Result<()> {
    let Some(excess) = fs::metadata(path)?.len().checked_sub(MAX_BYTES) else { return Ok(()) };
    let mut log = File::options().read(true).write(true).open(path)?;
    log.seek(SeekFrom::Start(excess))?;
    let copied = home::create_file(&path.with_extension("log.old"))
        .and_then(|mut old| io::copy(&mut log.by_ref().take(MAX_BYTES), &mut old));
    log.set_len(0).and(copied.map(drop))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_full_log_is_rotated_while_its_writer_has_it_open() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("host.log");
        let mut log = open(&path).unwrap();
        write!(log, "{}the end", "x".repeat(2 * MAX_BYTES as usize)).unwrap();

        rotate(&path).unwrap();
        write!(log, "INFO opening\nrecado: the store is too new\n").unwrap();
        let old = fs::read_to_string(folder.path().join("host.log.old")).unwrap();
        assert!(old.len() as u64 == MAX_BYTES && old.ends_with("the end"));
        assert!(fs::read_to_string(&path).unwrap().starts_with("INFO opening"));
        assert_eq!(last_error(&path, 0).unwrap(), "recado: the store is too new");
    }
}
