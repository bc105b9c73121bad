//! File-system events from inotify.
//!
//! The `notify` crate would hide too much here. It delivers events from a thread of its own, so they
//! cannot be drained after a read to learn whether another save had begun. It also uses one event mask
//! for all paths, so every write to a neighbouring file, such as the database, would wake the process.

use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::watch::event::{Event, EventKind, Interest, WatchId};

/// A queue of events. Its descriptor is readable while the queue is not empty.
pub struct EventQueue(OwnedFd);

impl EventQueue {
    pub fn new() -> io::Result<Self> {
        Ok(Self(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?))
    }

    /// The advice for when [`add`](Self::add) fails with [`io::ErrorKind::StorageFull`].
    pub const LIMIT_ADVICE: &str = "raise fs.inotify.max_user_watches";

    /// Whether an event says that a writer has finished.
    pub const REPORTS_CLOSE: bool = true;

    /// How long a write may go unreported. Inotify reports each at once.
    pub const WRITE_DELAY: Option<Duration> = None;

    pub fn add(&self, path: &Path, interest: Interest) -> io::Result<WatchId> {
        let flags = match interest {
            Interest::Entries => {
                WatchFlags::CREATE
                    | WatchFlags::DELETE
                    | WatchFlags::MOVE
                    | WatchFlags::CLOSE_WRITE
                    | WatchFlags::MOVE_SELF
            }
            Interest::Changes => WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB,
            Interest::Writes => WatchFlags::MODIFY,
        };
        Ok(inotify::add_watch(&self.0, path, flags)?)
    }

    pub fn remove(&self, watch: WatchId) {
        // This fails harmlessly for a deleted file, whose watch the kernel has already removed.
        let _ = inotify::remove_watch(&self.0, watch);
    }

    /// Handles every event that has happened so far, without blocking.
    pub fn drain(&self, mut handle: impl FnMut(&Event)) -> io::Result<()> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.0, &mut buffer);
        loop {
            let event = match events.next() {
                Err(Errno::AGAIN) => return Ok(()),
                event => event?,
            };
            let kind = match event.events() {
                flags if flags.contains(ReadFlags::QUEUE_OVERFLOW) => EventKind::Overflow,
                flags if flags.contains(ReadFlags::MODIFY) => EventKind::Written,
                ReadFlags::CREATE => EventKind::Created,
                ReadFlags::CLOSE_WRITE => EventKind::Closed,
                _ => EventKind::Other,
            };
            let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
            handle(&Event { watch: event.wd(), name, kind });
        }
    }
}

impl AsFd for EventQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
