//! Writeback, syncing and allocation.

use std::fs::{File, Metadata, Permissions};
use std::io;
use std::num::NonZeroU64;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::{Advice, FallocateFlags, Mode, OFlags, fadvise, fallocate, syncfs};
use rustix::io::Errno;

/// Asks the kernel to start writing a range of a file to disk, without waiting. It is only advice.
pub fn start_writeback(file: &File, offset: u64, length: u64) {
    let _ = fadvise(file, offset, NonZeroU64::new(length), Advice::DontNeed);
}

/// Makes everything below a folder durable, by syncing its whole file system.
pub fn sync_tree(folder: &Path) -> io::Result<()> {
    Ok(syncfs(File::open(folder)?)?)
}

/// Allocates disk space for a range of a file. Fails with
/// [`Unsupported`](io::ErrorKind::Unsupported) on a file system that cannot do that.
pub fn allocate(file: &File, offset: u64, length: u64) -> io::Result<()> {
    match fallocate(file, FallocateFlags::empty(), offset, length) {
        Err(Errno::OPNOTSUPP) => Err(io::ErrorKind::Unsupported.into()),
        other => Ok(other?),
    }
}

/// A handle on a folder entry of any type, even a socket. It refers to the same file whatever
/// happens to its name, and keeps its inode number from being reused.
pub struct PinnedFile(File);

impl PinnedFile {
    /// Opens an entry without following a symbolic link.
    pub fn open(path: &Path) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Ok(Self(rustix::fs::open(path, flags, Mode::empty())?.into()))
    }

    /// The file's metadata.
    pub fn metadata(&self) -> io::Result<Metadata> {
        self.0.metadata()
    }

    /// Sets the file's permission bits.
    pub fn set_mode(&self, mode: u16) -> io::Result<()> {
        let path = format!("/proc/self/fd/{}", self.0.as_raw_fd());
        std::fs::set_permissions(path, Permissions::from_mode(mode.into()))
    }
}
