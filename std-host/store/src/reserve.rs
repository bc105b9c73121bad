//! A ballast file that reserves disk space, so that the host keeps working when the disk fills.
//!
//! Reading messages, ending exchanges and pruning all need to write. The reserve is released to
//! them a little at a time, because whatever filled the disk may take the freed space. Sends are
//! refused until the reserve is restored.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use recado_sys::fs::{DiskSpace, allocate};

/// The full size of the reserve.
const RESERVE_BYTES: u64 = 16 << 20;
/// A disk with less free space than this counts as full. It is also how much a write is given.
const STEP_BYTES: u64 = 1 << 20;
/// The free space needed besides the reserve before it is restored, so that the WAL can grow again.
const MARGIN_BYTES: u64 = 8 << 20;

pub struct Reserve {
    file: File,
    held: u64,
    free: u64,
}

impl Reserve {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut options = File::options();
        let file = options.write(true).create(true).truncate(false).mode(0o600).open(path)?;
        let mut reserve = Self { held: file.metadata()?.len(), file, free: 0 };
        reserve.refresh();
        Ok(reserve)
    }

    /// Whether the disk was full at the last refresh, or the reserve has not been restored since.
    pub fn is_in_use(&self) -> bool {
        self.held < RESERVE_BYTES || self.free < STEP_BYTES
    }

    /// Whether the disk is so nearly full that the database should return its free pages.
    pub fn is_disk_low(&self) -> bool {
        self.free < 4 * RESERVE_BYTES
    }

    /// Measures the free space, and restores the reserve if all of it fits.
    pub fn refresh(&mut self) {
        // Some file systems report no size, and count as unlimited.
        let disk = DiskSpace::of_file(&self.file).ok().filter(|disk| disk.total_bytes > 0);
        self.free = disk.map_or(u64::MAX, |disk| disk.free_bytes);
        let missing = RESERVE_BYTES.saturating_sub(self.held);
        if missing > 0 && self.free >= missing + MARGIN_BYTES {
            match self.grow(missing) {
                Ok(()) => (self.held, self.free) = (RESERVE_BYTES, self.free - missing),
                Err(_) => _ = self.file.set_len(self.held),
            }
        }
    }

    /// Releases enough space for one write, if the disk is full.
    pub fn release_for_write(&mut self) {
        self.release(STEP_BYTES.saturating_sub(self.free));
    }

    /// Releases another step of space. Returns false if none was left.
    pub fn release_more(&mut self) -> bool {
        self.release(STEP_BYTES)
    }

    fn release(&mut self, bytes: u64) -> bool {
        let bytes = bytes.min(self.held);
        let released = bytes > 0 && self.file.set_len(self.held - bytes).is_ok();
        if released {
            (self.held, self.free) = (self.held - bytes, self.free.saturating_add(bytes));
        }
        released
    }

    fn grow(&mut self, bytes: u64) -> io::Result<()> {
        match allocate(&self.file, self.held, bytes) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => {
                self.file.seek(SeekFrom::Start(self.held))?;
                io::copy(&mut io::repeat(1).take(bytes), &mut self.file).map(drop)
            }
            allocated => allocated,
        }
    }
}
