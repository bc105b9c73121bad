//! File identity, writeback and syncing.

use std::fs::{File, Metadata, Permissions};
use std::io;
use std::num::NonZeroU64;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{Advice, FallocateFlags, Mode, OFlags, fadvise, fallocate, syncfs};
use rustix::io::Errno;

/// Asks the kernel to start writing a range of a file to disk, without waiting. It is only advice.
pub fn start_writeback(file: &File, offset: u64, length: u64) {
    let _ = fadvise(file, offset, NonZeroU64::new(length), Advice::DontNeed);
}

/// Syncs the whole file system that holds `file`.
pub fn sync_file_system(file: &File) -> io::Result<()> {
    Ok(syncfs(file)?)
}

/// The device and inode of a file or folder, which a rename does not change.
pub fn file_id(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

/// Allocates disk space for a range of a file. Fails with
/// [`Unsupported`](io::ErrorKind::Unsupported) on a file system that cannot do that.
pub fn allocate(file: &File, offset: u64, length: u64) -> io::Result<()> {
    match fallocate(file, FallocateFlags::empty(), offset, length) {
        Err(Errno::OPNOTSUPP) => Err(io::ErrorKind::Unsupported.into()),
        other => Ok(other?),
    }
}

/// Whether `path` is on a network file system.
pub fn is_on_network(path: &Path) -> bool {
    /// The kernel's magic numbers for NFS, the three SMBs, 9P, Ceph and the two AFSs.
    const NETWORKED: [u32; 8] = [
        0x6969,
        0x517b,
        0xff53_4d42,
        0xfe53_4d42,
        0x0102_1997,
        0x00c3_6400,
        0x5346_414f,
        0x6b41_4653,
    ];
    rustix::fs::statfs(path).is_ok_and(|it| NETWORKED.contains(&(it.f_type as u32)))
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
    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        let path = format!("/proc/self/fd/{}", self.0.as_raw_fd());
        std::fs::set_permissions(path, Permissions::from_mode(mode))
    }
}
