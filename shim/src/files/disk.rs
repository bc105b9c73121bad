//! Free space, steady writing, and removing what is read-only.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::num::NonZeroU64;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use recado_core::parcel::{Fault, Size};
use rustix::fs::{Advice, fadvise, statvfs};

/// What files leave free for the store and the agents: this, or a twentieth of a small disk.
const RESERVE: u64 = 64 << 20;
/// How much is written between two nudges to the disk.
const STRIDE: u64 = 8 << 20;

/// No less than what this process's one folder of parcels holds: a guest's inbox, or the spool.
static HELD: Mutex<u64> = Mutex::new(u64::MAX);

/// Checks that the disk of `folder` can take so much, and that the folder holds less than is still
/// free. So no sender can fill the disk: files get half of the room, and one parcel more.
pub fn check_room(folder: &Path, size: Size) -> Result<(), Fault> {
    let disk = statvfs(folder).map_err(unwritable)?;
    let [free, whole] = [disk.f_bavail, disk.f_blocks].map(|it| it.saturating_mul(disk.f_frsize));
    let entries = u64::from(size.entries);
    // Half a block is lost with the average file, and a network disk may name a huge one.
    let besides = entries * disk.f_frsize.min(4096) / 2 + RESERVE.min(whole / 20);
    let needed = size.bytes.saturating_add(besides);
    // A disk with no limit of some kind gives its total as zero.
    let full = whole > 0 && free < needed || disk.f_files > 0 && disk.f_favail <= entries;
    if full {
        return Err(Fault::NoSpace);
    }
    let mut held = HELD.lock().unwrap_or_else(PoisonError::into_inner);
    if whole > 0 && *held >= free {
        // What was removed meanwhile is counted only here, so that this is seldom.
        *held = weigh(folder);
        if *held >= free {
            return Err(Fault::NoSpace);
        }
    }
    *held = held.saturating_add(size.bytes + entries * disk.f_frsize);
    Ok(())
}

/// The bytes on disk of what is in a folder. It follows no link.
fn weigh(folder: &Path) -> u64 {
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

/// The fault for a failed write.
pub fn unwritable(error: impl Into<io::Error>) -> Fault {
    let error = error.into();
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Fault::NoSpace,
        _ => Fault::Unwritable(errno(&error)),
    }
}

/// The number that a fault carries.
pub fn errno(error: &io::Error) -> i32 {
    error.raw_os_error().unwrap_or(rustix::io::Errno::IO.raw_os_error())
}

/// Has the disk begin on a large file while that is still being written. Otherwise all of it would
/// wait for the last sync, and the store's commits behind that.
#[derive(Default)]
pub struct Writeback {
    started: u64,
    pending: u64,
}

impl Writeback {
    /// So many bytes were appended to `file`.
    pub fn wrote(&mut self, file: &File, bytes: u64) {
        self.pending += bytes;
        if self.pending >= STRIDE {
            // This starts the writing of dirty pages, and does not wait. It is only advice.
            let _ = fadvise(file, self.started, NonZeroU64::new(self.pending), Advice::DontNeed);
            self.started += std::mem::take(&mut self.pending);
        }
    }
}

/// Removes a file, or a folder with all that is in it, if it is there. It follows no link.
/// `false` means that something is left, and the log says why.
pub fn remove(path: &Path) -> bool {
    let removed = fs::symlink_metadata(path).and_then(|found| match found.is_dir() {
        true => fs::remove_dir_all(path).or_else(|_| unlock(path).and(fs::remove_dir_all(path))),
        false => fs::remove_file(path),
    });
    let failure = removed.err().filter(|error| error.kind() != ErrorKind::NotFound);
    failure.inspect(|error| tracing::warn!("cannot remove {}: {error}", path.display())).is_none()
}

/// Lets the owner change a folder and those in it.
fn unlock(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    fs::read_dir(folder)?.try_for_each(|entry| {
        let entry = entry?;
        if entry.file_type()?.is_dir() { unlock(&entry.path()) } else { Ok(()) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_disk_has_room_for_the_greatest_size() {
        let (folder, size) = (tempfile::tempdir().unwrap(), Size { entries: 1, bytes: u64::MAX });
        assert_eq!(check_room(folder.path(), size), Err(Fault::NoSpace));
    }
}
