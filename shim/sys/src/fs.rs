//! Safe reads, syncing, file identity and free space.

use std::fs;
use std::io::ErrorKind::{InvalidInput, Unsupported};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, Mode, OFlags};
use rustix::io::Errno;

pub use crate::backend::fs::{PinnedFile, allocate, start_writeback, sync_tree};
pub use crate::os::is_on_network;

/// A file's bytes, or `None` if there is no such file.
pub type Contents = io::Result<Option<Vec<u8>>>;

/// Reads a regular file of at most `limit` bytes, which is a whole number of KiB.
pub fn read_regular(path: &Path, limit: usize) -> Contents {
    let Some(file) = open_regular(path)? else { return Ok(None) };
    let mut bytes = Vec::new();
    if file.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit {
        return Err(io::Error::other(format!("it is larger than {} KiB", limit / 1024)));
    }
    Ok(Some(bytes))
}

/// Reads the last `limit` bytes of a regular file of any size.
pub fn read_tail(path: &Path, limit: u64) -> Contents {
    let Some(mut file) = open_regular(path)? else { return Ok(None) };
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(limit)))?;
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes).map(|_| Some(bytes))
}

/// Opens a regular file for reading. Returns `None` if it does not exist.
pub fn open_regular(path: &Path) -> io::Result<Option<fs::File>> {
    // Without `NONBLOCK`, opening a named pipe would wait for a writer.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = match rustix::fs::open(path, flags, Mode::empty()) {
        Err(Errno::NOENT) if path.is_symlink() => {
            return Err(io::Error::other("it is a link to nothing"));
        }
        Err(Errno::NOENT) => return Ok(None),
        file => fs::File::from(file?),
    };
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    Ok(Some(file))
}

/// Makes these files and folders durable. It skips a symbolic link, which is synced with its folder, and
/// a path that does not exist.
pub fn sync_each<P: AsRef<Path>>(paths: impl IntoIterator<Item = P>) -> io::Result<()> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    for path in paths {
        let file = match rustix::fs::open(path.as_ref(), flags, Mode::empty()) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => continue,
            file => fs::File::from(file?),
        };
        match file.sync_all() {
            // Some network file systems cannot sync a folder.
            Err(error) if matches!(error.kind(), InvalidInput | Unsupported) => {}
            synced => synced?,
        }
    }
    Ok(())
}

/// The device and inode of a file or folder, which a rename does not change.
pub fn file_id(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// The error for a path with too many symbolic links, which `std` cannot make yet.
pub fn link_loop() -> io::Error {
    Errno::LOOP.into()
}

/// Resolves the symbolic links in the part of `path` that exists.
pub fn real_path(path: &Path) -> PathBuf {
    let resolved = path.ancestors().find_map(|existing| {
        let mut real = existing.canonicalize().ok()?;
        real.extend(path.strip_prefix(existing).ok()?);
        Some(real)
    });
    resolved.unwrap_or_else(|| path.into())
}

/// Whether `path` is a regular file that this process may execute.
pub fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok()
}

/// The capacity of a file system. A total of zero means that there is no such limit.
#[derive(Clone, Copy, Debug)]
pub struct DiskSpace {
    /// The bytes that an unprivileged user can still write.
    pub free_bytes: u64,
    /// The size of the file system.
    pub total_bytes: u64,
    /// The files that an unprivileged user can still create.
    pub free_inodes: u64,
    /// The most files that the file system can hold.
    pub total_inodes: u64,
    /// The unit in which space is allocated.
    pub block_bytes: u64,
}

impl DiskSpace {
    /// Measures the file system that holds `path`.
    pub fn of(path: &Path) -> io::Result<Self> {
        Ok(Self::from_stat(rustix::fs::statvfs(path)?))
    }

    /// Measures the file system that holds an open file.
    pub fn of_file(file: &fs::File) -> io::Result<Self> {
        Ok(Self::from_stat(rustix::fs::fstatvfs(file)?))
    }

    fn from_stat(disk: rustix::fs::StatVfs) -> Self {
        Self {
            free_bytes: disk.f_bavail.saturating_mul(disk.f_frsize),
            total_bytes: disk.f_blocks.saturating_mul(disk.f_frsize),
            free_inodes: disk.f_favail,
            total_inodes: disk.f_files,
            block_bytes: disk.f_frsize,
        }
    }
}
