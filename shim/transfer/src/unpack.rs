//! Unpacks pieces into a staging folder, and then renames that into the inbox.
//!
//! Every entry is created exclusively, by a single name, relative to an open folder that the
//! unpacker created. So no sequence of pieces can overwrite a file or write through a symbolic
//! link.

use std::fs::{self, DirBuilder, File, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use recado_core::transfer::{Destination, Fault, Piece, is_name, stays_within};
use recado_sys::folder::FolderRef;
use recado_sys::fs::sync_tree;

use crate::disk::{Writeback, check_free_space, remove, write_fault};

/// The extension of a staging folder. It lies beside the sessions' folders, where no agent sees it
/// and from where it can be renamed.
pub const STAGING_EXTENSION: &str = "partial";
/// Up to this many entries are synced one by one. For more, syncing them all at once is faster.
const MAX_SEPARATE_SYNCS: usize = 64;

/// Unpacks one transfer. Dropping it before [`commit`](Self::commit) removes everything it wrote.
pub struct Unpacker {
    staging: PathBuf,
    inbox: PathBuf,
    /// The recipient's folder in the inbox, which holds `target`, the message's folder.
    recipient_folder: PathBuf,
    target: PathBuf,
    root: File,
    /// The open folders, outermost first, each with the mode to set when it is complete.
    folders: Vec<(File, u32)>,
    file: Option<OpenFile>,
    /// The complete entries that still need syncing, or `None` once there are too many to keep
    /// open.
    unsynced: Option<Vec<File>>,
}

struct OpenFile {
    file: File,
    mode: u32,
    remaining: u64,
    checksum: crc32fast::Hasher,
    writeback: Writeback,
}

impl Unpacker {
    /// Creates a staging folder, if the disk has space for the whole transfer.
    pub fn begin(inbox: &Path, destination: Destination) -> Result<Self, Fault> {
        let Destination { message, size, recipient } = destination;
        let mut private = DirBuilder::new();
        private.mode(0o700).recursive(true).create(inbox).map_err(write_fault)?;
        check_free_space(inbox, size)?;
        // The name is random because an earlier attempt may still be cleaning up.
        let attempt = RandomState::new().hash_one(message) as u32;
        let staging = inbox.join(format!("{message}.{attempt:08x}.{STAGING_EXTENSION}"));
        private.recursive(false).create(&staging).map_err(write_fault)?;
        let root =
            File::open(&staging).map_err(write_fault).inspect_err(|_| _ = remove(&staging))?;
        let (inbox, recipient_folder) = (inbox.to_owned(), inbox.join(recipient.to_string()));
        let (target, unsynced) = (recipient_folder.join(message.to_string()), Some(Vec::new()));
        Ok(Self {
            staging,
            inbox,
            recipient_folder,
            target,
            root,
            folders: Vec::new(),
            file: None,
            unsynced,
        })
    }

    /// Applies the next piece, with the bytes that follow it.
    pub fn apply(&mut self, piece: Piece<'_>, bytes: &[u8]) -> Result<(), Fault> {
        match (piece, &mut self.file) {
            (Piece::Bytes(_), Some(open_file)) => {
                open_file.checksum.update(bytes);
                open_file.file.write_all(bytes).map_err(write_fault)?;
                open_file.wrote(bytes.len() as u64)
            }
            (Piece::Checksum(sum), Some(it)) if sum == it.checksum.clone().finalize() => {
                self.close_file()
            }
            (Piece::File { name, mode, size }, None) => {
                let (file, checksum, writeback) =
                    (self.create(name)?, crc32fast::Hasher::new(), Writeback::default());
                self.file = Some(OpenFile { file, mode, remaining: size, checksum, writeback });
                Ok(())
            }
            (Piece::Link { name, target }, None) if stays_within(target, self.folders.len()) => {
                self.parent(name)?.create_link(name, target).map_err(write_fault)
            }
            // The host applies the same rule, and reports the skipped link to both sides.
            (Piece::Link { name, .. } | Piece::LeftOut { name }, None) => {
                self.parent(name).map(drop)
            }
            (Piece::Folder { name, mode }, None) => {
                let folder = self.parent(name)?.create_folder(name).map_err(write_fault)?;
                self.folders.push((folder, mode));
                Ok(())
            }
            (Piece::Up, None) => {
                let (folder, mode) = self.folders.pop().ok_or(Fault::Damaged)?;
                self.close(folder, mode)
            }
            (Piece::Hidden | Piece::Secret(_) | Piece::Scanning | Piece::Excerpt(_), None) => {
                Ok(())
            }
            _ => Err(Fault::Damaged),
        }
    }

    /// Appends `bytes` bytes of `source` to the current file. The kernel copies them, or shares the
    /// blocks if the file system can.
    pub fn copy(&mut self, source: &File, bytes: u64) -> Result<(), Fault> {
        let open_file = self.file.as_mut().ok_or(Fault::Damaged)?;
        let copied = io::copy(&mut source.take(bytes), &mut open_file.file).map_err(write_fault)?;
        if copied == bytes { open_file.wrote(bytes) } else { Err(Fault::Changed) }
    }

    /// Finishes the current file, which must be complete.
    pub fn close_file(&mut self) -> Result<(), Fault> {
        let open_file = self.file.take().filter(|it| it.remaining == 0).ok_or(Fault::Damaged)?;
        self.close(open_file.file, open_file.mode)
    }

    /// The folder that holds the files until they are committed.
    pub fn staging(&self) -> &Path {
        &self.staging
    }

    /// Moves the files into the recipient's inbox, durably.
    pub fn commit(self) -> Result<(), Fault> {
        if self.file.is_some() || !self.folders.is_empty() {
            return Err(Fault::Damaged);
        }
        let synced = match &self.unsynced {
            Some(entries) => entries.iter().chain([&self.root]).try_for_each(File::sync_all),
            None => sync_tree(&self.staging),
        };
        synced.map_err(write_fault)?;
        // A host that died before recording a finished transfer sends it again.
        remove(&self.target);
        // The empty folder of a session that is not running may be removed at any moment, so retry
        // once.
        self.rename().or_else(|_| self.rename()).map_err(write_fault)?;
        let synced = [&self.recipient_folder, &self.inbox]
            .iter()
            .try_for_each(|it| File::open(it)?.sync_all());
        synced.map_err(write_fault).inspect_err(|_| _ = remove(&self.target))
    }

    fn rename(&self) -> io::Result<()> {
        DirBuilder::new().mode(0o700).recursive(true).create(&self.recipient_folder)?;
        fs::rename(&self.staging, &self.target)
    }

    fn parent(&self, name: &[u8]) -> Result<FolderRef<'_>, Fault> {
        let parent = self.folders.last().map_or(&self.root, |(folder, _)| folder);
        if is_name(name) { Ok(FolderRef::of(parent)) } else { Err(Fault::Damaged) }
    }

    fn create(&self, name: &[u8]) -> Result<File, Fault> {
        self.parent(name)?.create_file(name).map_err(write_fault)
    }

    fn close(&mut self, entry: File, mode: u32) -> Result<(), Fault> {
        // The set-user-id and set-group-id bits are dropped.
        entry.set_permissions(Permissions::from_mode(mode & 0o1777)).map_err(write_fault)?;
        self.unsynced.take_if(|entries| entries.len() == MAX_SEPARATE_SYNCS);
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

impl OpenFile {
    fn wrote(&mut self, bytes: u64) -> Result<(), Fault> {
        self.remaining = self.remaining.checked_sub(bytes).ok_or(Fault::Damaged)?;
        self.writeback.wrote(&self.file, bytes);
        Ok(())
    }
}
