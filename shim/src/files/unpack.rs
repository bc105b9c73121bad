//! Pieces into a staging folder, and that into the inbox.
//!
//! Every entry is made anew, under one name, in a folder that was made here and is held open. So
//! whatever the pieces say, nothing is overwritten, and nothing is written through a link.

use std::fs::{self, DirBuilder, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use recado_core::parcel::{Fault, Landing, Piece, is_name, stays_within};
use rustix::fs::{Mode, OFlags, fchmod, mkdirat, openat, symlinkat, syncfs};

use super::disk::{Writeback, check_room, remove, unwritable};

/// The extension of a staging folder, which lies beside the sessions' folders so that it can be
/// renamed, and no agent sees it.
pub const STAGING: &str = "partial";
/// Up to so many entries are each synced. For more, one sync of the whole disk is quicker.
const FEW: usize = 64;

/// A parcel that is landing. Dropping it removes all that has not landed.
pub struct Unpacker {
    staging: PathBuf,
    inbox: PathBuf,
    /// The recipient's folder in the inbox, and the message's in that.
    own: PathBuf,
    target: PathBuf,
    root: File,
    /// The folders that have begun, and the file, each with the mode to get when it is complete.
    folders: Vec<(File, u32)>,
    file: Option<Filling>,
    /// What is complete and yet to be synced, while that is little.
    unsynced: Option<Vec<File>>,
}

struct Filling {
    file: File,
    mode: u32,
    missing: u64,
    checksum: crc32fast::Hasher,
    writeback: Writeback,
}

impl Unpacker {
    /// Makes a staging folder, if there is room for all that is to come.
    pub fn begin(inbox: &Path, landing: Landing) -> Result<Self, Fault> {
        let Landing { message, size, recipient } = landing;
        let mut private = DirBuilder::new();
        private.mode(0o700).recursive(true).create(inbox).map_err(unwritable)?;
        check_room(inbox, size)?;
        // An earlier attempt may still be clearing up.
        let attempt = RandomState::new().hash_one(message) as u32;
        let staging = inbox.join(format!("{message}.{attempt:08x}.{STAGING}"));
        private.recursive(false).create(&staging).map_err(unwritable)?;
        let root =
            File::open(&staging).map_err(unwritable).inspect_err(|_| _ = remove(&staging))?;
        let (inbox, own) = (inbox.to_owned(), inbox.join(recipient.to_string()));
        let (target, unsynced) = (own.join(message.to_string()), Some(Vec::new()));
        Ok(Self { staging, inbox, own, target, root, folders: Vec::new(), file: None, unsynced })
    }

    /// Takes the next piece of the parcel, with the bytes that follow it.
    pub fn put(&mut self, piece: Piece<'_>, bytes: &[u8]) -> Result<(), Fault> {
        match (piece, &mut self.file) {
            (Piece::Bytes(_), Some(filling)) => {
                filling.checksum.update(bytes);
                filling.file.write_all(bytes).map_err(unwritable)?;
                filling.wrote(bytes.len() as u64)
            }
            (Piece::Checksum(sum), Some(it)) if sum == it.checksum.clone().finalize() => {
                self.close_file()
            }
            (Piece::File { name, mode, size }, None) => {
                let (file, checksum, writeback) =
                    (self.create(name)?, crc32fast::Hasher::new(), Writeback::default());
                self.file = Some(Filling { file, mode, missing: size, checksum, writeback });
                Ok(())
            }
            (Piece::Link { name, target }, None) if stays_within(target, self.folders.len()) => {
                symlinkat(target, self.parent(name)?, name).map_err(unwritable)
            }
            // The host applies the same rule, and names the link to both sides.
            (Piece::Link { name, .. } | Piece::LeftOut { name }, None) => {
                self.parent(name).map(drop)
            }
            (Piece::Folder { name, mode }, None) => {
                let parent = self.parent(name)?;
                mkdirat(parent, name, Mode::RWXU).map_err(unwritable)?;
                let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
                let folder = openat(parent, name, flags, Mode::empty()).map_err(unwritable)?;
                self.folders.push((folder.into(), mode));
                Ok(())
            }
            (Piece::Up, None) => {
                let (folder, mode) = self.folders.pop().ok_or(Fault::Damaged)?;
                self.close(folder, mode)
            }
            (Piece::Hidden | Piece::Secret(_) | Piece::Scanning, None) => Ok(()),
            _ => Err(Fault::Damaged),
        }
    }

    /// Appends so many bytes of `source` to the current file. The kernel copies them, or where the
    /// disk can, shares them.
    pub fn copy(&mut self, source: &File, bytes: u64) -> Result<(), Fault> {
        let filling = self.file.as_mut().ok_or(Fault::Damaged)?;
        let copied = io::copy(&mut source.take(bytes), &mut filling.file).map_err(unwritable)?;
        if copied == bytes { filling.wrote(bytes) } else { Err(Fault::Changed) }
    }

    /// Ends the current file, which has to be complete.
    pub fn close_file(&mut self) -> Result<(), Fault> {
        let filling = self.file.take().filter(|it| it.missing == 0).ok_or(Fault::Damaged)?;
        self.close(filling.file, filling.mode)
    }

    /// The folder that the parcel is in until it lands.
    pub fn staging(&self) -> &Path {
        &self.staging
    }

    /// Puts the parcel in its place, so that it outlasts a power cut.
    pub fn land(self) -> Result<(), Fault> {
        if self.file.is_some() || !self.folders.is_empty() {
            return Err(Fault::Damaged);
        }
        let synced = match &self.unsynced {
            Some(entries) => entries.iter().chain([&self.root]).try_for_each(File::sync_all),
            None => syncfs(&self.root).map_err(io::Error::from),
        };
        synced.map_err(unwritable)?;
        // A host that died before it recorded a landing asks for it again.
        remove(&self.target);
        // The folder of a session that is not running goes when it is empty, which may be just now.
        self.rename().or_else(|_| self.rename()).map_err(unwritable)?;
        let synced = [&self.own, &self.inbox].iter().try_for_each(|it| File::open(it)?.sync_all());
        synced.map_err(unwritable).inspect_err(|_| _ = remove(&self.target))
    }

    fn rename(&self) -> io::Result<()> {
        DirBuilder::new().mode(0o700).recursive(true).create(&self.own)?;
        fs::rename(&self.staging, &self.target)
    }

    fn parent(&self, name: &[u8]) -> Result<&File, Fault> {
        let parent = self.folders.last().map_or(&self.root, |(folder, _)| folder);
        if is_name(name) { Ok(parent) } else { Err(Fault::Damaged) }
    }

    fn create(&self, name: &[u8]) -> Result<File, Fault> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = openat(self.parent(name)?, name, flags, Mode::RUSR | Mode::WUSR);
        file.map(File::from).map_err(unwritable)
    }

    fn close(&mut self, entry: File, mode: u32) -> Result<(), Fault> {
        let mode = Mode::from_raw_mode(mode & 0o7777) - Mode::SUID - Mode::SGID;
        fchmod(&entry, mode).map_err(unwritable)?;
        self.unsynced.take_if(|entries| entries.len() == FEW);
        if let Some(entries) = &mut self.unsynced {
            entries.push(entry);
        }
        Ok(())
    }
}

impl Drop for Unpacker {
    fn drop(&mut self) {
        remove(&self.staging);
    }
}

impl Filling {
    fn wrote(&mut self, bytes: u64) -> Result<(), Fault> {
        self.missing = self.missing.checked_sub(bytes).ok_or(Fault::Damaged)?;
        self.writeback.wrote(&self.file, bytes);
        Ok(())
    }
}
