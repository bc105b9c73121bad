//! Watches files, and reads each as soon as it is saved but never while it is half written.
//!
//! On Linux a save ends with a close or a rename, so no debouncing is needed. The exception is a file
//! that is empty or missing, since both are also intermediate steps of a save. The portable back end
//! reports no close, so there a file is read once it has been left alone for a moment, and no process
//! has it open for writing.

pub(crate) mod event;

use std::collections::{BTreeSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use self::event::{Event, EventKind, Interest, WatchId};
use crate::MAX_LINKS;
use crate::backend::events::EventQueue;
use crate::fs::Contents;
use crate::process::is_being_written;
use crate::stdio::wait_readable;

/// How long a file must stay as it is, where nothing else shows that a save is complete.
const SETTLE: Duration = Duration::from_millis(250);
/// How often to look whether a writer still has a file open, where no event says so.
const WRITER_POLL: Duration = Duration::from_secs(1);

/// Watches any number of files through one descriptor. Call [`take_saved`](Self::take_saved)
/// whenever the descriptor is readable, or [`next_due`](Self::next_due) has elapsed.
pub struct FileWatcher {
    events: EventQueue,
    files: Vec<WatchedFile>,
    /// The kernel's watches. Files share them, so one is removed only when no file needs it.
    watches: BTreeSet<WatchId>,
}

impl FileWatcher {
    /// Creates a watcher with no files.
    pub fn new() -> io::Result<Self> {
        Ok(Self { events: EventQueue::new()?, files: Vec::new(), watches: BTreeSet::new() })
    }

    /// Replaces the set of watched files, which need not exist. A newly added file counts as just
    /// saved.
    pub fn watch(&mut self, mut paths: BTreeSet<PathBuf>) {
        self.files.retain(|file| paths.remove(&file.path));
        for mut file in paths.into_iter().map(WatchedFile::new) {
            file.add_watches(&self.events);
            self.watches.extend(file.watches.iter().map(|it| it.0));
            self.files.push(file);
        }
        self.drop_stale_watches();
    }

    /// The time until a file is due to be read, if any is.
    pub fn next_due(&self) -> Option<Duration> {
        let due = self.files.iter().filter_map(|file| match file.state {
            State::Saved => Some(Duration::ZERO),
            State::Settling(until) => Some(until.saturating_duration_since(Instant::now())),
            State::Current | State::Writing => None,
        });
        due.min()
    }

    /// Returns the files that have been saved, each with the contents that `read` finds.
    pub fn take_saved(
        &mut self,
        read: fn(&Path) -> Contents,
    ) -> io::Result<Vec<(PathBuf, Contents)>> {
        self.take_events()?;
        let mut saved = Vec::new();
        for index in 0..self.files.len() {
            if let Some(contents) = self.reload(index, read)? {
                saved.push((self.files[index].path.clone(), contents));
            }
        }
        if !saved.is_empty() {
            self.drop_stale_watches();
        }
        Ok(saved)
    }

    fn take_events(&mut self) -> io::Result<()> {
        self.events.drain(|event| self.files.iter_mut().for_each(|file| file.handle(event)))
    }

    /// Reads a file if it is due, and returns its contents if they are complete.
    fn reload(
        &mut self,
        index: usize,
        read: fn(&Path) -> Contents,
    ) -> io::Result<Option<Contents>> {
        let file = &mut self.files[index];
        let settled = matches!(file.state, State::Settling(until) if until <= Instant::now());
        if !settled && file.state != State::Saved {
            return Ok(None);
        }
        file.state = State::Current;
        file.add_watches(&self.events);
        self.watches.extend(file.watches.iter().map(|it| it.0));
        if !EventQueue::REPORTS_CLOSE && is_being_written(&file.path) {
            file.state = State::Settling(Instant::now() + WRITER_POLL);
            return Ok(None);
        }
        let contents = read(&file.path);
        // If another save began during the read, the contents are partial.
        self.take_events()?;
        let file = &mut self.files[index];
        let has_text = matches!(&contents, Ok(Some(bytes)) if !bytes.is_empty());
        if file.state == State::Current && !has_text && !settled {
            file.state = State::Settling(Instant::now() + SETTLE);
        }
        Ok((file.state == State::Current).then_some(contents))
    }

    fn drop_stale_watches(&mut self) {
        let needed = self.files.iter().flat_map(|file| &file.watches).map(|it| it.0).collect();
        self.watches.difference(&needed).for_each(|&stale| self.events.remove(stale));
        self.watches = needed;
    }
}

impl AsFd for FileWatcher {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.events.as_fd()
    }
}

impl AsRawFd for FileWatcher {
    fn as_raw_fd(&self) -> RawFd {
        self.as_fd().as_raw_fd()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// The latest contents have been reported.
    Current,
    /// A program is writing the file.
    Writing,
    /// The file should be read now.
    Saved,
    /// A save may be in progress, and the file should be read at this time.
    Settling(Instant),
}

struct WatchedFile {
    path: PathBuf,
    state: State,
    /// The watches that concern the file: on a folder with an entry's name, or on the file itself
    /// with no name.
    watches: Vec<(WatchId, Option<OsString>)>,
}

impl WatchedFile {
    fn new(path: PathBuf) -> Self {
        Self { path, state: State::Saved, watches: Vec::new() }
    }

    /// Watches the file, each symbolic link on its path, and the deepest existing folder if the
    /// file is missing.
    fn add_watches(&mut self, events: &EventQueue) {
        let parts = |path: &Path| path.iter().map(OsStr::to_owned).collect::<VecDeque<_>>();
        let (mut folder, mut rest, mut links) = (PathBuf::new(), parts(&self.path), 0);
        self.watches.clear();
        while let Some(name) = rest.pop_front() {
            let next = folder.join(&name);
            if rest.is_empty() || next.is_symlink() || !next.is_dir() {
                self.add_watch(events, &folder, Some(name));
            }
            // Checking only after the watch is added ensures that no change in between is missed.
            match fs::read_link(&next) {
                Ok(target) if links < MAX_LINKS => {
                    rest = parts(&target).into_iter().chain(rest).collect();
                    links += 1;
                }
                _ if next.is_dir() => folder = next,
                _ => break,
            }
        }

        if self.path.is_file() {
            self.add_watch(events, &self.path.clone(), None);
        }
    }

    fn add_watch(&mut self, events: &EventQueue, path: &Path, name: Option<OsString>) {
        let interest = if name.is_some() { Interest::Entries } else { Interest::Changes };
        match events.add(path, interest) {
            Ok(watch) => self.watches.push((watch, name)),
            Err(error) if error.kind() == io::ErrorKind::StorageFull => {
                let (path, advice) = (self.path.display(), EventQueue::LIMIT_ADVICE);
                tracing::warn!("changes to {path} are not seen; {advice}");
            }
            // Either the path has just gone, which the parent's watch reports, or it is unreadable
            // anyway.
            Err(_) => {}
        }
    }

    fn handle(&mut self, &Event { watch, name, kind }: &Event) {
        let matches = |(own, entry): &(WatchId, Option<OsString>)| {
            *own == watch && (name.is_none() || name == entry.as_deref())
        };
        if kind != EventKind::Overflow && !self.watches.iter().any(matches) {
            return;
        }
        // A new folder or link is complete at once, but a new file is incomplete until it is
        // closed.
        if kind == EventKind::Unknown {
            self.state = State::Settling(Instant::now() + SETTLE);
        } else if kind == EventKind::Written || kind == EventKind::Created && self.is_plain(name) {
            self.state = State::Writing;
        } else if self.state != State::Writing || name.is_some() || kind == EventKind::Closed {
            self.state = State::Saved;
        }
    }

    /// Whether `name` is the watched file itself, and not a symbolic or hard link to it.
    fn is_plain(&self, name: Option<&OsStr>) -> bool {
        let target = fs::read_link(&self.path).unwrap_or_else(|_| self.path.clone());
        let is_new_link = self.path.is_symlink() && self.path.file_name() == name;
        let only_name = fs::metadata(&self.path).is_ok_and(|it| it.is_file() && it.nlink() == 1);
        target.file_name() == name && !is_new_link && only_name
    }
}

/// Reports writes to a set of existing files, such as logs. Threads can share it.
pub struct WriteWatcher(EventQueue);

impl WriteWatcher {
    /// Creates a watcher with no files.
    pub fn new() -> io::Result<Self> {
        EventQueue::new().map(Self)
    }

    /// Starts watching the file at `path`.
    pub fn add(&self, path: &Path) -> io::Result<()> {
        self.0.add(path, Interest::Writes).map(drop)
    }

    /// Blocks until any of the files may have been written since the last call.
    pub fn wait(&self) -> io::Result<()> {
        wait_readable(&[self.0.as_fd()], EventQueue::WRITE_DELAY)?;
        self.0.drain(|_| {})
    }
}
