//! Free-space checks, early writeback, and removal of read-only trees.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use recado_core::transfer::{Fault, IoCause, Size};
use recado_sys::fs::{DiskSpace, link_loop, start_writeback};

/// The space that transfers leave free for the store and the agents. On a small disk it is a
/// twentieth of the disk.
const RESERVE: u64 = 64 << 20;
/// The bytes written between two requests for writeback.
const WRITEBACK_BYTES: u64 = 8 << 20;

/// An upper bound on the size of the folder that this process receives transfers into: a guest's
/// inbox, or the host's spool.
static USED_BYTES: Mutex<u64> = Mutex::new(u64::MAX);

/// Checks that the disk of `folder` has space for `size`, and that the folder holds less than is
/// still free. Received files therefore take at most half of the available space plus one transfer,
/// so no sender can fill the disk.
pub fn check_free_space(folder: &Path, size: Size) -> Result<(), Fault> {
    let disk = DiskSpace::of(folder).map_err(write_fault)?;
    let (free, total) = (disk.free_bytes, disk.total_bytes);
    let entries = u64::from(size.entries);
    // The average file wastes half a block. The block size is capped because a network disk may
    // report a huge one.
    let overhead = entries * disk.block_bytes.min(4096) / 2 + RESERVE.min(total / 20);
    let needed = size.bytes.saturating_add(overhead);
    // A file system with no limit on space or on inodes reports that total as zero.
    let full = total > 0 && free < needed || disk.total_inodes > 0 && disk.free_inodes <= entries;
    if full {
        return Err(Fault::NoSpace);
    }
    let mut used = USED_BYTES.lock().unwrap_or_else(PoisonError::into_inner);
    if total > 0 && *used >= free {
        // Measuring the folder is slow, so removals are accounted for only when the bound is
        // reached.
        *used = disk_usage(folder);
        if *used >= free {
            return Err(Fault::NoSpace);
        }
    }
    *used = used.saturating_add(size.bytes + entries * disk.block_bytes);
    Ok(())
}

/// The disk space used below a folder, without following symbolic links.
fn disk_usage(folder: &Path) -> u64 {
    let (mut folders, mut bytes) = (vec![folder.to_owned()], 0);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(found) = entry.metadata() else { continue };
            bytes += found.blocks() * 512;
            folders.extend(found.is_dir().then(|| entry.path()));
        }
    }
    bytes
}

/// The fault for a failed read.
pub fn read_fault(error: impl Into<io::Error>) -> Fault {
    let error = error.into();
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Fault::Missing,
        ErrorKind::UnexpectedEof => Fault::Changed,
        _ => Fault::Unreadable(cause_of(&error)),
    }
}

/// The fault for a failed write.
pub fn write_fault(error: impl Into<io::Error>) -> Fault {
    let error = error.into();
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Fault::NoSpace,
        _ => Fault::Unwritable(cause_of(&error)),
    }
}

fn cause_of(error: &io::Error) -> IoCause {
    match error.kind() {
        ErrorKind::PermissionDenied => IoCause::Denied,
        ErrorKind::ReadOnlyFilesystem => IoCause::ReadOnly,
        ErrorKind::InvalidInput | ErrorKind::InvalidFilename => IoCause::BadName,
        ErrorKind::AlreadyExists => IoCause::NameTaken,
        ErrorKind::FileTooLarge => IoCause::TooLarge,
        kind if kind == link_loop().kind() => IoCause::LinkLoop,
        _ => {
            tracing::warn!("a transfer failed: {error}");
            IoCause::Other
        }
    }
}

/// Starts writing a large file to disk while it is still being received. Otherwise all of it would
/// wait for the final sync, and the store's commits would wait behind that.
#[derive(Default)]
pub struct Writeback {
    started: u64,
    pending: u64,
}

impl Writeback {
    /// Records that `bytes` were appended to `file`.
    pub fn wrote(&mut self, file: &File, bytes: u64) {
        self.pending += bytes;
        if self.pending >= WRITEBACK_BYTES {
            start_writeback(file, self.started, self.pending);
            self.started += std::mem::take(&mut self.pending);
        }
    }
}

/// Removes a file or a whole folder, if it exists, without following symbolic links. Returns
/// `false` and logs the cause if something is left.
pub fn remove(path: &Path) -> bool {
    let removed = fs::symlink_metadata(path).and_then(|found| match found.is_dir() {
        true => {
            fs::remove_dir_all(path).or_else(|_| make_writable(path).and(fs::remove_dir_all(path)))
        }
        false => fs::remove_file(path),
    });
    let failure = removed.err().filter(|error| error.kind() != ErrorKind::NotFound);
    failure.inspect(|error| tracing::warn!("cannot remove {}: {error}", path.display())).is_none()
}

/// Makes a folder and its subfolders writable by their owner.
fn make_writable(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    fs::read_dir(folder)?.try_for_each(|entry| {
        let entry = entry?;
        if entry.file_type()?.is_dir() { make_writable(&entry.path()) } else { Ok(()) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_names_its_cause_in_the_same_way_on_every_system() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        std::os::unix::fs::symlink("loop", path("loop")).unwrap();
        let open = |name: &str| read_fault(File::open(path(name)).unwrap_err());
        assert_eq!(open("loop"), Fault::Unreadable(IoCause::LinkLoop));
        assert_eq!(open(&"x".repeat(300)), Fault::Unreadable(IoCause::BadName));
        let taken = File::create_new(path("loop")).unwrap_err();
        assert_eq!(write_fault(taken), Fault::Unwritable(IoCause::NameTaken));
    }

    #[test]
    fn no_disk_has_space_for_the_largest_size() {
        let (folder, size) = (tempfile::tempdir().unwrap(), Size { entries: 1, bytes: u64::MAX });
        assert_eq!(check_free_space(folder.path(), size), Err(Fault::NoSpace));
    }
}
