//! Room that is set aside on the store's disk, so that the host can go on when that fills.
//!
//! Reading mail, ending exchanges and pruning all write. They live on the reserve, a little at a
//! time, since whatever filled the disk may take what is let go. Sends wait until it is whole again.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use recado_sys::fs::{DiskSpace, allocate};

/// The whole reserve.
const BYTES: u64 = 16 << 20;
/// A disk with less than this free is full, and a write is given this much.
const STEP: u64 = 1 << 20;
/// What must be free beside a whole reserve for sends to go on: room for the log to grow back.
const MARGIN: u64 = 8 << 20;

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
        reserve.survey();
        Ok(reserve)
    }

    /// Whether the disk was full at the last survey, or has not recovered from that.
    pub fn is_needed(&self) -> bool {
        self.held < BYTES || self.free < STEP
    }

    /// Whether the disk has more need of the store's free pages than the store has.
    pub fn is_tight(&self) -> bool {
        self.free < 4 * BYTES
    }

    /// Looks at the disk, and takes the reserve back if there is room for all of it.
    pub fn survey(&mut self) {
        // Some file systems have no size.
        let disk = DiskSpace::of_file(&self.file).ok().filter(|disk| disk.total_bytes > 0);
        self.free = disk.map_or(u64::MAX, |disk| disk.free_bytes);
        let missing = BYTES.saturating_sub(self.held);
        if missing > 0 && self.free >= missing + MARGIN {
            match self.grow(missing) {
                Ok(()) => (self.held, self.free) = (BYTES, self.free - missing),
                Err(_) => _ = self.file.set_len(self.held),
            }
        }
    }

    /// Lets go of enough for a write, if the disk is full.
    pub fn make_room(&mut self) {
        self.release(STEP.saturating_sub(self.free));
    }

    /// Lets go of some more, and tells whether there was any.
    pub fn give_more(&mut self) -> bool {
        self.release(STEP)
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
