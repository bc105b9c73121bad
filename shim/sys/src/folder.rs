//! File operations relative to an open folder, as with `openat`.
//!
//! None of them follows a symbolic link in its last component, so a tree can be walked or filled
//! while another process changes it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{
    AtFlags, Dir, FileType, Mode, OFlags, mkdirat, openat, readlinkat, statat, symlinkat,
};

/// The type of a folder entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link.
    Link,
    /// A device, a pipe or a socket.
    Special,
}

/// A borrowed open folder.
#[derive(Clone, Copy)]
pub struct FolderRef<'a>(BorrowedFd<'a>);

impl<'a> FolderRef<'a> {
    /// The working folder, for use with absolute paths.
    pub const CURRENT: Self = Self(rustix::fs::CWD);

    /// Borrows a folder that is open as a file.
    pub fn of(folder: &'a File) -> Self {
        Self(folder.as_fd())
    }

    /// The type of an entry, found without opening it.
    pub fn kind_of(self, name: &OsStr) -> io::Result<EntryKind> {
        let stat = statat(self.0, name, AtFlags::SYMLINK_NOFOLLOW)?;
        Ok(match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => EntryKind::File,
            FileType::Directory => EntryKind::Folder,
            FileType::Symlink => EntryKind::Link,
            _ => EntryKind::Special,
        })
    }

    /// The target of a symbolic link.
    pub fn read_link(self, name: &OsStr) -> io::Result<Vec<u8>> {
        Ok(readlinkat(self.0, name, Vec::new())?.into_bytes())
    }

    /// Opens an entry for reading, without blocking on a named pipe.
    pub fn open(self, name: &OsStr) -> io::Result<File> {
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        Ok(openat(self.0, name, flags, Mode::empty())?.into())
    }

    /// Creates a private file for writing. Fails if the name exists.
    pub fn create_file(self, name: &[u8]) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(openat(self.0, name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    /// Creates and opens a private folder. Fails if the name exists.
    pub fn create_folder(self, name: &[u8]) -> io::Result<File> {
        mkdirat(self.0, name, Mode::RWXU)?;
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Ok(openat(self.0, name, flags, Mode::empty())?.into())
    }

    /// Creates a symbolic link. Fails if the name exists.
    pub fn create_link(self, name: &[u8], target: &[u8]) -> io::Result<()> {
        Ok(symlinkat(target, self.0, name)?)
    }
}

/// Iterates over the names in an open folder, without `.` and `..`.
pub struct FolderReader(Dir);

impl FolderReader {
    /// Takes over a folder that is open as a file.
    pub fn new(folder: File) -> io::Result<Self> {
        Ok(Self(Dir::new(folder)?))
    }

    /// The folder that is being read.
    pub fn folder(&self) -> io::Result<FolderRef<'_>> {
        Ok(FolderRef(self.0.fd()?))
    }
}

impl Iterator for FolderReader {
    type Item = io::Result<OsString>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut names = self
            .0
            .by_ref()
            .map(|entry| Ok(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned()));
        names.find(|name| !name.as_ref().is_ok_and(|name| name == "." || name == ".."))
    }
}
