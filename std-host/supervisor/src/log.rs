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

/// The size at which a log becomes the one older copy that is kept.
const BYTES: u64 = 1 << 20;

pub fn of_host(home: &Home) -> PathBuf {
    home.path().join("host.log")
}

/// The standard error of a machine's latest `start` command.
pub fn of_start(home: &Home, machine: &str) -> PathBuf {
    home.path().join(format!("start-{machine}.log"))
}

pub fn of_guest(home: &Home) -> PathBuf {
    home.path().join("guest.log")
}

/// Opens a log for appending.
pub fn open(path: &Path) -> Result<File> {
    let _ = rotate(path);
    let file = File::options().append(true).create(true).mode(0o600).open(path);
    file.with_context(|| format!("cannot open {}", path.display()))
}

/// What a process that began to log at byte `from` said as it failed.
pub fn last_words(path: &Path, from: u64) -> Option<String> {
    let log = fs::read(path).ok()?;
    let said = String::from_utf8_lossy(log.get(usize::try_from(from).ok()?..)?);
    let failure = said.rfind("\nrecado: ").map_or(&*said, |at| &said[at..]);
    Some(failure.trim().to_owned()).filter(|words| !words.is_empty())
}

/// The logs that are kept within bounds, and what tells of writes to them.
struct Bounded {
    watcher: WriteWatcher,
    logs: Mutex<BTreeSet<PathBuf>>,
}

static BOUNDED: OnceLock<Bounded> = OnceLock::new();

/// Keeps the folder's logs within bounds from now on, looking only when one was written to.
pub fn bound(home: &Home) {
    let watcher = match WriteWatcher::new() {
        Ok(watcher) => watcher,
        Err(error) => return tracing::warn!("logs are cut only when a process starts: {error}"),
    };
    let bounded = BOUNDED.get_or_init(|| Bounded { watcher, logs: Mutex::default() });
    // A machine that an earlier host started may still be writing.
    let found = fs::read_dir(home.path()).into_iter().flatten().flatten().map(|it| it.path());
    let of_starts = found.filter(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("start-") && name.ends_with(".log")
    });
    [of_host(home), of_guest(home)].into_iter().chain(of_starts).for_each(bound_too);
    thread::spawn(|| {
        while bounded.watcher.wait().is_ok() {
            let logs = bounded.logs.lock().clone();
            logs.iter().for_each(|log| drop(rotate(log)));
        }
    });
}

/// Adds a log to those that [`bound`] keeps.
pub fn bound_too(log: PathBuf) {
    let Some(Bounded { watcher, logs }) = BOUNDED.get() else { return };
    match open(&log).and_then(|_| Ok(watcher.add(&log)?)) {
        Ok(()) => _ = logs.lock().insert(log),
        Err(error) => tracing::warn!("{} may grow without bound: {error:#}", log.display()),
    }
}

/// Copies and empties a full log. Its writer keeps the file open, so it cannot be renamed.
fn rotate(path: &Path) -> io::Result<()> {
    let Some(excess) = fs::metadata(path)?.len().checked_sub(BYTES) else { return Ok(()) };
    let mut log = File::options().read(true).write(true).open(path)?;
    log.seek(SeekFrom::Start(excess))?;
    let copied = home::create_file(&path.with_extension("log.old"))
        .and_then(|mut old| io::copy(&mut log.by_ref().take(BYTES), &mut old));
    log.set_len(0).and(copied.map(drop))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_full_log_is_set_aside_under_its_writer() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("host.log");
        let mut log = open(&path).unwrap();
        write!(log, "{}the end", "x".repeat(2 * BYTES as usize)).unwrap();

        rotate(&path).unwrap();
        write!(log, "INFO opening\nrecado: the store is too new\n").unwrap();
        let old = fs::read_to_string(folder.path().join("host.log.old")).unwrap();
        assert!(old.len() as u64 == BYTES && old.ends_with("the end"));
        assert!(fs::read_to_string(&path).unwrap().starts_with("INFO opening"));
        assert_eq!(last_words(&path, 0).unwrap(), "recado: the store is too new");
    }
}
