//! Reloads a settings file the moment that it is saved, and never while it is half written.
//!
//! A save ends with a close or a rename, so there is nothing to wait out, except where the file
//! is empty or gone: both are also steps of a save. Folders are watched only for names and closes,
//! so the store's writes, next door, wake nobody.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use recado_shim::home::Home;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::Settings;
use super::source::{self, Sources};

/// How long a file stays empty or absent before that is taken to be meant.
const SETTLE: Duration = Duration::from_millis(250);
/// Links followed for one path: the kernel's own limit.
const LINKS: usize = 40;

/// Watches until it is dropped.
#[derive(Debug)]
pub struct Watch {
    _hangs_up: Option<UnixStream>,
}

/// Gives the settings in force, and calls `on_change`, on another thread, whenever they change.
pub fn watch(home: &Home, on_change: impl FnMut(Settings) + Send + 'static) -> (Settings, Watch) {
    start(Sources::new(home), on_change).unwrap_or_else(|error| {
        let mut settings = Settings::load(home);
        settings.problems.push(format!(
            "the settings files cannot be watched ({error}), so a change needs `recado restart`"
        ));
        (settings, Watch { _hangs_up: None })
    })
}

pub(super) fn start(
    mut sources: Sources,
    on_change: impl FnMut(Settings) + Send + 'static,
) -> io::Result<(Settings, Watch)> {
    let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
    let mut files: Vec<_> = sources.paths().into_iter().map(File::new).collect();
    files.iter_mut().for_each(|file| file.arm(&inotify));
    let settings = sources.load();
    let (handle, dropped) = UnixStream::pair()?;
    let watcher = Watcher { inotify, files, sources, settings: settings.clone() };
    thread::Builder::new().name("settings".into()).spawn(move || {
        if let Err(error) = watcher.run(&dropped, on_change) {
            tracing::error!("the settings files are no longer watched: {error}");
        }
    })?;
    Ok((settings, Watch { _hangs_up: Some(handle) }))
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
        Self { path, state: State::Current, watches: Vec::new() }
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
                self.watches.extend(watch.map(|watch| (watch, Some(name))));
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
            self.watches.extend(watch.map(|watch| (watch, None)));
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

struct Watcher {
    inotify: OwnedFd,
    files: Vec<File>,
    sources: Sources,
    settings: Settings,
}

impl Watcher {
    fn run(mut self, dropped: &UnixStream, mut on_change: impl FnMut(Settings)) -> io::Result<()> {
        while self.wait(dropped)? {
            self.take_events()?;
            for index in 0..self.files.len() {
                if self.reload(index)? {
                    let settings = self.sources.settings();
                    if settings != self.settings {
                        self.settings = settings.clone();
                        on_change(settings);
                    }
                }
            }
        }
        Ok(())
    }

    /// Waits until there may be something to do. False once the [`Watch`] is dropped.
    fn wait(&self, dropped: &UnixStream) -> io::Result<bool> {
        let due = self.files.iter().filter_map(|file| match file.state {
            State::Saved => Some(Duration::ZERO),
            State::Settling(until) => Some(until.saturating_duration_since(Instant::now())),
            State::Current | State::Writing => None,
        });
        let timeout = due.min().and_then(|left| Timespec::try_from(left).ok());
        let mut sources =
            [PollFd::new(dropped, PollFlags::IN), PollFd::new(&self.inotify, PollFlags::IN)];
        match poll(&mut sources, timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => Ok(sources[0].revents().is_empty()),
            Err(error) => Err(error.into()),
        }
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

    /// Reads a file if that is due, and tells whether what it held was taken.
    fn reload(&mut self, index: usize) -> io::Result<bool> {
        let file = &mut self.files[index];
        let settled = matches!(file.state, State::Settling(until) if until <= Instant::now());
        if !settled && file.state != State::Saved {
            return Ok(false);
        }
        file.state = State::Current;
        file.arm(&self.inotify);
        let contents = source::read(&file.path);
        // If another save began during the read, this is a piece of it.
        self.take_events()?;
        let file = &mut self.files[index];
        let has_text = matches!(&contents, Ok(Some(bytes)) if !bytes.is_empty());
        if file.state == State::Current && !has_text && !settled {
            file.state = State::Settling(Instant::now() + SETTLE);
        }
        if file.state == State::Current {
            self.sources.update(&file.path, contents);
        }
        Ok(file.state == State::Current)
    }
}
