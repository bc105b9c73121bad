//! File-system events from inotify.

use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

/// Identifies one watch. Paths that lead to the same file share it.
pub type WatchId = i32;

/// What happened to a watched file, or to an entry of a watched folder.
#[derive(Clone, Copy, PartialEq)]
pub enum EventKind {
    /// An entry other than a folder was created.
    Created,
    /// The file's contents were written.
    Written,
    /// A writer closed the file.
    Closed,
    /// Events were dropped, so anything may have happened.
    Overflow,
    /// Anything else, such as a rename, a removal or a new mode.
    Other,
}

pub struct Event<'a> {
    pub watch: WatchId,
    /// The entry's name, if the watch is on its folder.
    pub name: Option<&'a OsStr>,
    pub kind: EventKind,
}

/// What a watch reports.
#[derive(Clone, Copy)]
pub enum Interest {
    /// A folder's entries appearing, disappearing and being closed, but not being written.
    Entries,
    /// A file being written, closed, or given other attributes.
    Changes,
    /// Only a file being written.
    Writes,
}

/// A queue of events. Its descriptor is readable while the queue is not empty.
pub struct EventQueue(OwnedFd);

impl EventQueue {
    pub fn new() -> io::Result<Self> {
        Ok(Self(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?))
    }

    /// The advice for when [`add`](Self::add) fails with [`io::ErrorKind::StorageFull`].
    pub const LIMIT_ADVICE: &str = "raise fs.inotify.max_user_watches";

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
