//! Writeback, syncing and allocation, with POSIX calls.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{FchmodatFlags, Mode, fchmodat};

/// Asks the kernel to start writing a range of a file to disk. POSIX has no such call that macOS has.
pub fn start_writeback(_file: &File, _offset: u64, _length: u64) {}

/// Makes everything below a folder durable.
pub fn sync_tree(folder: &Path) -> io::Result<()> {
    send_to_drive(folder)?;
    // On macOS only this call empties the drive's own cache. It is slow, and serves every file.
    File::open(folder)?.sync_all()
}

fn send_to_drive(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let (kind, path) = entry.and_then(|it| Ok((it.file_type()?, it.path())))?;
        if kind.is_dir() {
            send_to_drive(&path)?;
        }
        if !kind.is_symlink() {
            rustix::fs::fsync(File::open(path)?)?;
        }
    }
    Ok(())
}

/// Allocates disk space for a range of a file. Here it always fails with
/// [`Unsupported`](io::ErrorKind::Unsupported), so the caller writes that range.
pub fn allocate(_file: &File, _offset: u64, _length: u64) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// A folder entry of any type, even a socket, as it was when it was opened.
pub struct PinnedFile {
    path: PathBuf,
    metadata: Metadata,
}

impl PinnedFile {
    /// Opens an entry without following a symbolic link.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.into(), metadata: path.symlink_metadata()? })
    }

    /// The file's metadata.
    pub fn metadata(&self) -> io::Result<Metadata> {
        Ok(self.metadata.clone())
    }

    /// Sets the file's permission bits. It never follows a link that has taken the file's place.
    pub fn set_mode(&self, mode: u16) -> io::Result<()> {
        #[allow(clippy::useless_conversion, reason = "a mode has 16 bits only on macOS")]
        let mode = Mode::from_bits_truncate(mode.into());
        Ok(fchmodat(AT_FDCWD, &self.path, mode, FchmodatFlags::NoFollowSymlink)?)
    }
}
