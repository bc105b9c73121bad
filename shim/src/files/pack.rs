//! Walking files and folders, as pieces. It holds one open folder for each level, and no list.
//!
//! A secret that the sender names is announced, and then goes whole. One inside a folder is left out.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use recado_core::limits::{FILE_BYTES, FILE_DEPTH};
use recado_core::parcel::{Fault, Piece, Secret, Sources};
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat};
use rustix::fs::{fstat, openat, readlinkat, statat};
use rustix::io::Errno;

use super::Stop;
use super::disk::errno;
use super::source::{Denied, Ground, Location, is_hidden};
use crate::home::Home;
use crate::secrets::FileScanner;

/// How often the host hears that a long file is still being looked through.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// Where a walk's pieces go.
pub trait Sink {
    fn put(&mut self, piece: Piece<'_>) -> Result<(), Stop>;

    /// Takes the contents of the file that was just put, which should be `size` bytes.
    fn fill(&mut self, file: &File, size: u64) -> Result<(), Stop>;
}

/// Gives `sink` all of a parcel but its end.
pub fn pack(
    sources: &Sources<'_>,
    home: &Home,
    denied: Denied<'_>,
    sink: &mut impl Sink,
) -> Result<(), Stop> {
    let ground = &Ground::new(sources, home, denied);
    let (scanner, shown, location, depth, is_secret, strayed, hidden) = Default::default();
    let mut walk =
        Walk { sink, ground, scanner, shown, location, depth, is_secret, strayed, hidden };
    let walked = sources.paths.iter().try_for_each(|&(written, name)| {
        walk.shown = written.into();
        let source = ground.resolve(written.as_ref())?;
        let path = source.location.real.clone();
        (walk.location, walk.strayed, walk.is_secret) = (source.location, source.strayed, false);
        walk.note(source.hidden)?;
        walk.entry(CWD, path.as_os_str(), name.as_bytes())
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
    ground: &'s Ground<'s>,
    scanner: FileScanner,
    /// The current entry, as its sender would write it.
    shown: PathBuf,
    location: Location,
    depth: usize,
    /// Whether the current source was announced as a secret.
    is_secret: bool,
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
        if kind == FileType::Symlink && self.depth > 0 {
            let target = readlinkat(parent, path, Vec::new()).map_err(unreadable)?;
            return self.sink.put(Piece::Link { name, target: target.as_bytes() });
        }
        if !self.is_secret
            && let Some(secret) = self.ground.secret_at(&self.location, kind == FileType::Directory)
            && !self.admit(secret, name)?
        {
            return Ok(());
        }
        match kind {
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
            self.file(&opened.into(), name, mode, &before)
        }
    }

    /// Tells of a secret, and says whether it is to be sent.
    fn admit(&mut self, secret: Secret<'_>, name: &[u8]) -> Result<bool, Stop> {
        self.is_secret = self.depth == 0;
        self.sink.put(if self.is_secret {
            Piece::Secret(secret)
        } else {
            Piece::LeftOut { name }
        })?;
        Ok(self.is_secret)
    }

    /// The kind of secret in a file's first `size` bytes. It leaves the file at its start.
    fn scan(&mut self, mut file: &File, size: u64) -> Result<Option<&'static str>, Stop> {
        let mut reader =
            Heartbeat { file: file.take(size), sink: self.sink, last: Instant::now(), stop: None };
        let found = self.scanner.scan(&mut reader);
        let found = found.map_err(|error| reader.stop.unwrap_or(unreadable(error).into()))?;
        file.rewind().map_err(unreadable)?;
        Ok(found)
    }

    fn file(&mut self, file: &File, name: &[u8], mode: u32, before: &Stat) -> Result<(), Stop> {
        let size = before.st_size as u64;
        // The host refuses a file that is too large as soon as it hears of it.
        if !self.is_secret
            && size <= FILE_BYTES
            && let Some(kind) = self.scan(file, size)?
            && !self.admit(Secret::Contents(kind), name)?
        {
            return Ok(());
        }
        self.sink.put(Piece::File { name, mode, size })?;
        self.sink.fill(file, size)?;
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
                self.location.push(name);
                self.note(self.strayed && is_hidden(name))?;
                self.entry(folder.fd().map_err(unreadable)?, name, name.as_bytes())?;
                self.location.pop();
                self.shown.pop();
            }
        }
        self.depth -= 1;
        self.sink.put(Piece::Up)
    }
}

/// Reads a file, and now and then tells the host so. The host hangs up on a guest that is silent.
struct Heartbeat<'a, R, S> {
    file: R,
    sink: &'a mut S,
    last: Instant,
    /// Why the host could not be told.
    stop: Option<Stop>,
}

impl<R: Read, S: Sink> Read for Heartbeat<'_, R, S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.last.elapsed() >= HEARTBEAT {
            (self.last, self.stop) = (Instant::now(), self.sink.put(Piece::Scanning).err());
        }
        if self.stop.is_some() { Err(ErrorKind::BrokenPipe.into()) } else { self.file.read(buffer) }
    }
}

fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;

    impl Sink for Vec<String> {
        fn put(&mut self, piece: Piece<'_>) -> Result<(), Stop> {
            self.push(match piece {
                Piece::File { name, .. } => format!("sent {}", name.escape_ascii()),
                Piece::LeftOut { name } => format!("left {}", name.escape_ascii()),
                Piece::Secret(secret) => format!("{secret:?}"),
                _ => return Ok(()),
            });
            Ok(())
        }

        fn fill(&mut self, _: &File, _: u64) -> Result<(), Stop> {
            Ok(())
        }
    }

    #[test]
    fn what_the_sender_may_not_read_is_announced_by_name_and_left_out_of_a_folder() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("docs/private")).unwrap();
        fs::write(root.join("docs/private/pay"), "").unwrap();
        std::os::unix::fs::symlink("docs/private", root.join("link")).unwrap();
        let denied = |path: &Path| path.starts_with(root.join("docs/private"));

        let paths = [("link", "a"), ("docs", "b")].into();
        let sources = Sources { folder: root.to_str(), paths, sender: None };
        let mut pieces = Vec::new();
        pack(&sources, &Home::at(root.join("recado")), &denied, &mut pieces).unwrap();
        assert_eq!(pieces, ["Denied", "sent pay", "left private"]);
    }
}
