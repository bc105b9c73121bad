//! Reads a settings file the moment that it is saved, and never while it is half written.
//!
//! A save ends with a close or a rename, so there is nothing to wait out, except where the file
//! is empty or gone: both are also steps of a save. Folders are watched only for names and closes,
//! so writes to the files next door wake nobody.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::io::{Read, Seek, SeekFrom};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

/// How long a file stays empty or absent before that is taken to be meant.
const SETTLE: Duration = Duration::from_millis(250);
/// Links followed for one path: the kernel's own limit.
const LINKS: usize = 40;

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

/// The last bytes of a regular file, however long that is.
pub fn read_tail(path: &Path, limit: u64) -> Contents {
    let Some(mut file) = open_regular(path)? else { return Ok(None) };
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(limit)))?;
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes).map(|_| Some(bytes))
}

fn open_regular(path: &Path) -> io::Result<Option<fs::File>> {
    // Opening a pipe would otherwise wait for a writer.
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

/// Any number of watched files, on one descriptor. Call [`take`](Self::take) whenever that is
/// readable, or [`due`](Self::due) has passed.
pub struct Saves {
    inotify: OwnedFd,
    files: Vec<File>,
    /// The kernel's watches. Files share them, so one is removed only when none needs it.
    watches: BTreeSet<i32>,
}

impl Saves {
    /// Watches nothing yet.
    pub fn new() -> io::Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        Ok(Self { inotify, files: Vec::new(), watches: BTreeSet::new() })
    }

    /// Watches these files, which need not exist, and no others. A new one counts as just saved.
    pub fn watch(&mut self, mut paths: BTreeSet<PathBuf>) {
        self.files.retain(|file| paths.remove(&file.path));
        for mut file in paths.into_iter().map(File::new) {
            file.arm(&self.inotify);
            self.watches.extend(file.watches.iter().map(|it| it.0));
            self.files.push(file);
        }
        self.drop_stale_watches();
    }

    /// How long until a file is to be read, if one is.
    pub fn due(&self) -> Option<Duration> {
        let due = self.files.iter().filter_map(|file| match file.state {
            State::Saved => Some(Duration::ZERO),
            State::Settling(until) => Some(until.saturating_duration_since(Instant::now())),
            State::Current | State::Writing => None,
        });
        due.min()
    }

    /// The files that have been saved, each with what `read` finds in it.
    pub fn take(&mut self, read: fn(&Path) -> Contents) -> io::Result<Vec<(PathBuf, Contents)>> {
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
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        loop {
            match events.next() {
                Ok(event) => self.files.iter_mut().for_each(|file| file.notice(&event)),
                Err(Errno::AGAIN) => return Ok(()),
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Reads a file if that is due, and gives what it holds if that is whole.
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
        file.arm(&self.inotify);
        self.watches.extend(file.watches.iter().map(|it| it.0));
        let contents = read(&file.path);
        // If another save began during the read, this is a piece of it.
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
        for &stale in self.watches.difference(&needed) {
            // The kernel has removed that of a deleted file itself.
            let _ = inotify::remove_watch(&self.inotify, stale);
        }
        self.watches = needed;
    }
}

impl AsFd for Saves {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.inotify.as_fd()
    }
}

impl AsRawFd for Saves {
    fn as_raw_fd(&self) -> RawFd {
        self.inotify.as_raw_fd()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// What is in force came from what it holds.
    Current,
    /// A program is part-way through it.
    Writing,
    /// It is to be read now.
    Saved,
    /// It was found empty or absent, and is to be read again at this time.
    Settling(Instant),
}

struct File {
    path: PathBuf,
    state: State,
    /// The watches that concern it: of a name in a folder, or with no name of the file itself.
    watches: Vec<(i32, Option<OsString>)>,
}

impl File {
    fn new(path: PathBuf) -> Self {
        Self { path, state: State::Saved, watches: Vec::new() }
    }

    /// Watches the file, each link on the way to it, and where the way ends if it is not there.
    fn arm(&mut self, inotify: &OwnedFd) {
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let in_folder = names | WatchFlags::CLOSE_WRITE | WatchFlags::MOVE_SELF;
        let parts = |path: &Path| path.iter().map(OsStr::to_owned).collect::<VecDeque<_>>();
        let (mut folder, mut rest, mut links) = (PathBuf::new(), parts(&self.path), 0);
        self.watches.clear();
        while let Some(name) = rest.pop_front() {
            let next = folder.join(&name);
            if rest.is_empty() || next.is_symlink() || !next.is_dir() {
                let watch = inotify::add_watch(inotify, &folder, in_folder);
                self.note(watch, Some(name));
            }
            // Looked at again now that it is watched, so that nothing made meanwhile is missed.
            match fs::read_link(&next) {
                Ok(target) if links < LINKS => {
                    rest = parts(&target).into_iter().chain(rest).collect();
                    links += 1;
                }
                _ if next.is_dir() => folder = next,
                _ => break,
            }
        }
        let itself = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        if self.path.is_file() {
            let watch = inotify::add_watch(inotify, &self.path, itself);
            self.note(watch, None);
        }
    }

    fn note(&mut self, watch: Result<i32, Errno>, name: Option<OsString>) {
        match watch {
            Ok(watch) => self.watches.push((watch, name)),
            Err(Errno::NOSPC) => tracing::warn!(
                "changes to {} are not seen; raise fs.inotify.max_user_watches",
                self.path.display()
            ),
            // It has just gone, which the watch above it sees, or it cannot be read anyway.
            Err(_) => {}
        }
    }

    fn notice(&mut self, event: &inotify::Event) {
        let (what, name) = (event.events(), event.file_name());
        let name = name.map(|name| OsStr::from_bytes(name.to_bytes()));
        let concerns = |(watch, of): &(i32, Option<OsString>)| {
            *watch == event.wd() && (name.is_none() || name == of.as_deref())
        };
        if !what.contains(ReadFlags::QUEUE_OVERFLOW) && !self.watches.iter().any(concerns) {
            return;
        }
        // A new folder or link is whole at once; a new file is open until it is closed.
        let opened = what == ReadFlags::CREATE && self.is_plain(name);
        if opened || what.contains(ReadFlags::MODIFY) {
            self.state = State::Writing;
        } else if self.state != State::Writing || name.is_some() || what == ReadFlags::CLOSE_WRITE {
            self.state = State::Saved;
        }
    }

    /// Whether `name` is the file itself, and its only name.
    fn is_plain(&self, name: Option<&OsStr>) -> bool {
        let target = fs::read_link(&self.path).unwrap_or_else(|_| self.path.clone());
        let is_new_link = self.path.is_symlink() && self.path.file_name() == name;
        let only_name = fs::metadata(&self.path).is_ok_and(|it| it.is_file() && it.nlink() == 1);
        target.file_name() == name && !is_new_link && only_name
    }
}
