//! Records the files that Recado put in a folder, to detect later whether they were changed.
//!
//! As in git's index, a file counts as unchanged while its size, mode and times are the same. A
//! manifest stores an eight-byte hash of those and the path for each file. A file that is not in it
//! counts as changed.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use recado_ipc::home;
use sha2::{Digest, Sha256};

/// The coarsest resolution of the clock that the kernel takes file times from.
const TICK: Duration = Duration::from_millis(10);

/// The modification time given to the file that holds a message's long text. Any edit changes that
/// time, so such a file needs no manifest.
pub const UNEDITED_MTIME: SystemTime = SystemTime::UNIX_EPOCH;

/// The fingerprints of the recorded files.
pub struct Manifest(HashSet<[u8; 8]>);

impl Manifest {
    /// Loads the manifest in `file`, if there is one.
    pub fn load(file: &Path) -> Option<Self> {
        Some(Self(fs::read(file).ok()?.as_chunks().0.iter().copied().collect()))
    }

    /// Whether the file at `path`, which is relative to the recorded folder, is unchanged.
    pub fn has(&self, path: &Path, found: &Metadata) -> bool {
        self.0.contains(&fingerprint(path, found))
    }

    /// Appends the files below `root` to the manifest in `file`, except those that `skip` selects.
    /// Call it before anyone else has worked in `root`.
    pub fn record(file: &Path, root: &Path, skip: impl Fn(&Path) -> bool) -> Result<()> {
        file.parent().map(home::make_folder).transpose()?;
        let mut newest = SystemTime::UNIX_EPOCH;
        let written =
            File::options().append(true).create(true).mode(0o600).open(file).and_then(|it| {
                let mut manifest = BufWriter::new(it);
                walk(root, skip, |path, found| {
                    newest = newest.max(found.modified()?);
                    manifest.write_all(&fingerprint(path, found))
                })?;
                manifest.flush()
            });
        // An edit in the same clock tick as the last write would not change the file's times.
        thread::sleep(TICK.saturating_sub(newest.elapsed().unwrap_or_default()));
        written.with_context(|| format!("cannot record the files in {}", root.display()))
    }
}

/// Visits everything below `root` except folders, by relative path, without following symbolic
/// links.
pub fn walk(
    root: &Path,
    skip: impl Fn(&Path) -> bool,
    mut visit: impl FnMut(&Path, &Metadata) -> io::Result<()>,
) -> io::Result<()> {
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let path = folder.join(entry.file_name());
            if skip(&path) {
                continue;
            }
            match entry.metadata()? {
                found if found.is_dir() => folders.push(path),
                found => visit(&path, &found)?,
            }
        }
    }
    Ok(())
}

fn fingerprint(path: &Path, found: &Metadata) -> [u8; 8] {
    // `ctime` reveals a replacement that has kept the size and the modification time.
    let times = [found.mtime(), found.mtime_nsec(), found.ctime(), found.ctime_nsec()];
    let hash = Sha256::new()
        .chain_update(times.map(i64::to_le_bytes).as_flattened())
        .chain_update(found.len().to_le_bytes())
        .chain_update(found.mode().to_le_bytes())
        .chain_update(path.as_os_str().as_bytes())
        .finalize();
    std::array::from_fn(|index| hash[index])
}
