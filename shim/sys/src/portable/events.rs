//! File-system events from `notify`, which never say when a writer has finished.
//!
//! On macOS it uses FSEvents. Its kqueue back end would open each file in a watched folder, and
//! closing the store's file would drop SQLite's locks on it.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use crate::watch::event::{Event, EventKind, Interest, WatchId};

/// A queue of events. Its descriptor is readable while the queue is not empty.
pub struct EventQueue {
    state: Mutex<State>,
    /// Receives a byte for each event, as in the self-pipe trick.
    wakeup: UnixStream,
}

struct State {
    watcher: RecommendedWatcher,
    events: mpsc::Receiver<notify::Result<notify::Event>>,
    /// The canonical path of each watch, which is how events name it.
    watches: BTreeMap<PathBuf, WatchId>,
    last_id: WatchId,
}

impl EventQueue {
    /// The advice for when [`add`](Self::add) fails with [`io::ErrorKind::StorageFull`].
    pub const LIMIT_ADVICE: &str = "the system allows no more watches";

    /// Whether an event says that a writer has finished.
    pub const REPORTS_CLOSE: bool = false;

    /// How long a write may go unreported. FSEvents can wait until the writer closes the file.
    pub const WRITE_DELAY: Option<Duration> = Some(Duration::from_secs(60));

    pub fn new() -> io::Result<Self> {
        let ((wakeup, mut waker), (sender, events)) = (UnixStream::pair()?, mpsc::channel());
        wakeup.set_nonblocking(true).and(waker.set_nonblocking(true))?;
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if !event.as_ref().is_ok_and(|it| it.kind.is_access()) && sender.send(event).is_ok() {
                // If the socket is full, it is readable already.
                let _ = waker.write(&[0]);
            }
        });
        let watcher = watcher.map_err(to_io_error)?;
        let state = State { watcher, events, watches: BTreeMap::new(), last_id: 0 };
        Ok(Self { state: Mutex::new(state), wakeup })
    }

    pub fn add(&self, path: &Path, _: Interest) -> io::Result<WatchId> {
        let (path, state) = (path.canonicalize()?, &mut *self.state());
        // The path may have been watched before, while it led to another file.
        state.watcher.watch(&path, RecursiveMode::NonRecursive).map_err(to_io_error)?;
        state.last_id += 1;
        Ok(*state.watches.entry(path).or_insert(state.last_id))
    }

    pub fn remove(&self, watch: WatchId) {
        let State { watcher, watches, .. } = &mut *self.state();
        for (path, _) in watches.extract_if(.., |_, id| *id == watch) {
            // This fails harmlessly for a deleted file.
            let _ = watcher.unwatch(&path);
        }
    }

    /// Handles every event that has been reported so far, without blocking.
    pub fn drain(&self, mut handle: impl FnMut(&Event)) -> io::Result<()> {
        while (&self.wakeup).read(&mut [0; 4096]).is_ok_and(|bytes| bytes > 0) {}
        let state = self.state();
        for event in state.events.try_iter() {
            let Some(event) = event.ok().filter(|it| !it.need_rescan()) else {
                handle(&Event { watch: 0, name: None, kind: EventKind::Overflow });
                continue;
            };
            for path in &event.paths {
                for (watched, name) in [(Some(&**path), None), (path.parent(), path.file_name())] {
                    if let Some(&watch) = watched.and_then(|it| state.watches.get(it)) {
                        handle(&Event { watch, name, kind: EventKind::Unknown });
                    }
                }
            }
        }
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl AsFd for EventQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.wakeup.as_fd()
    }
}

fn to_io_error(error: notify::Error) -> io::Error {
    match error.kind {
        notify::ErrorKind::Io(error) => error,
        notify::ErrorKind::MaxFilesWatch => io::ErrorKind::StorageFull.into(),
        _ => io::Error::other(error),
    }
}
