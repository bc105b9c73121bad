//! Walking files and folders, as pieces. It holds one open folder for each level, and no list.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use recado_core::limits::FILE_DEPTH;
use recado_core::parcel::{Fault, Piece, Sources};
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat};
use rustix::fs::{fstat, openat, readlinkat, statat};
use rustix::io::Errno;

use super::Stop;
use super::disk::errno;
use super::source::{Ground, is_hidden};

/// Where a walk's pieces go.
pub trait Sink {
    fn put(&mut self, piece: Piece<'_>) -> Result<(), Stop>;

    /// Takes the contents of the file that was just put, which should be `size` bytes.
    fn fill(&mut self, file: &File, size: u64) -> Result<(), Stop>;
}

/// Gives `sink` all of a parcel but its end.
pub fn pack(sources: &Sources<'_>, inbox: &Path, sink: &mut impl Sink) -> Result<(), Stop> {
    let ground = Ground::new(sources.folder, inbox);
    let mut walk = Walk { sink, shown: PathBuf::new(), depth: 0, strayed: false, hidden: false };
    let walked = sources.paths.iter().try_for_each(|&(written, name)| {
        walk.shown = written.into();
        let source = ground.resolve(written.as_ref())?;
        walk.strayed = source.strayed;
        walk.note(source.hidden)?;
        walk.entry(CWD, source.path.as_os_str(), name.as_bytes())
    });
    walked.map_err(|stop| match stop {
        Stop::Fault(fault, _) => Stop::Fault(fault, walk.shown),
        other => other,
    })
}

/// The fault for a failed read.
pub fn unreadable(error: impl Into<io::Error>) -> Fault {
    let error = error.into();
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Fault::Missing,
        ErrorKind::UnexpectedEof => Fault::Changed,
        ErrorKind::InvalidInput => Fault::Unreadable(Errno::INVAL.raw_os_error()),
        _ => Fault::Unreadable(errno(&error)),
    }
}

struct Walk<'s, S> {
    sink: &'s mut S,
    /// The current entry, as its sender would write it.
    shown: PathBuf,
    depth: usize,
    /// Whether hidden names in the current source count, and whether one was told of.
    strayed: bool,
    hidden: bool,
}

impl<S: Sink> Walk<'_, S> {
    fn note(&mut self, hidden: bool) -> Result<(), Stop> {
        if hidden && !std::mem::replace(&mut self.hidden, true) {
            self.sink.put(Piece::Hidden)?;
        }
        Ok(())
    }

    fn entry(&mut self, parent: BorrowedFd<'_>, path: &OsStr, name: &[u8]) -> Result<(), Stop> {
        // Merely opening a device can have an effect, so look first.
        let kind = kind(&statat(parent, path, AtFlags::SYMLINK_NOFOLLOW).map_err(unreadable)?);
        match kind {
            FileType::Symlink if self.depth > 0 => {
                let target = readlinkat(parent, path, Vec::new()).map_err(unreadable)?;
                return self.sink.put(Piece::Link { name, target: target.as_bytes() });
            }
            FileType::Symlink => return Err(Fault::Changed.into()),
            FileType::RegularFile | FileType::Directory => {}
            _ => return Err(Fault::Special.into()),
        }
        // It may have become a pipe or a link since.
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let opened = openat(parent, path, flags, Mode::empty()).map_err(unreadable)?;
        let before = fstat(&opened).map_err(unreadable)?;
        let mode = before.st_mode & 0o7777;
        if self::kind(&before) != kind {
            Err(Fault::Changed.into())
        } else if kind == FileType::Directory {
            self.sink.put(Piece::Folder { name, mode })?;
            self.folder(Dir::new(opened).map_err(unreadable)?)
        } else {
            self.sink.put(Piece::File { name, mode, size: before.st_size as u64 })?;
            self.file(&opened.into(), &before)
        }
    }

    fn file(&mut self, file: &File, before: &Stat) -> Result<(), Stop> {
        self.sink.fill(file, before.st_size as u64)?;
        let stamp = |stat: &Stat| (stat.st_size, stat.st_mtime, stat.st_mtime_nsec);
        let same = stamp(before) == stamp(&fstat(file).map_err(unreadable)?);
        if same { Ok(()) } else { Err(Fault::Changed.into()) }
    }

    fn folder(&mut self, mut folder: Dir) -> Result<(), Stop> {
        if self.depth == FILE_DEPTH {
            return Err(Fault::TooDeep.into());
        }
        self.depth += 1;
        while let Some(entry) = folder.read() {
            let entry = entry.map_err(unreadable)?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name != "." && name != ".." {
                self.shown.push(name);
                self.note(self.strayed && is_hidden(name))?;
                self.entry(folder.fd().map_err(unreadable)?, name, name.as_bytes())?;
                self.shown.pop();
            }
        }
        self.depth -= 1;
        self.sink.put(Piece::Up)
    }
}

fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}
