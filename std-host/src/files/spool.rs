//! The files of held messages, and of those for other hosts. Each message's are one parcel in one
//! file, which the host never unpacks.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use recado_core::MessageId;
use recado_core::parcel::{Fault, Piece, Size};
use recado_shim::files::{Conduit, Writeback, check_room, remove, unwritable};
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

/// The folder.
#[derive(Clone)]
pub struct Spool(PathBuf);

/// A parcel that is being spooled. Dropping it leaves nothing.
pub struct Spooling {
    draft: NamedTempFile,
    conduit: Conduit<File>,
    writeback: Writeback,
}

impl Spool {
    pub fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn begin(&self, size: Size) -> Result<Spooling, Fault> {
        fs::create_dir_all(&self.0).map_err(unwritable)?;
        check_room(&self.0, size)?;
        let draft = NamedTempFile::new_in(&self.0).map_err(unwritable)?;
        let conduit = Conduit::new(draft.as_file().try_clone().map_err(unwritable)?);
        Ok(Spooling { draft, conduit, writeback: Writeback::default() })
    }

    /// Ends a parcel, and keeps it through a power cut, unless its job has been stopped.
    pub fn keep(
        &self,
        mut spooling: Spooling,
        message: MessageId,
        stop: &CancellationToken,
    ) -> io::Result<()> {
        spooling.conduit.say(&Piece::End)?;
        spooling.draft.as_file().sync_all()?;
        spooling.draft.persist(self.path(message))?;
        // Whoever stopped it may have looked for the file a moment too early.
        if stop.is_cancelled() {
            self.remove(message);
        }
        File::open(&self.0)?.sync_all()
    }

    pub fn open(&self, message: MessageId) -> io::Result<Conduit<File>> {
        File::open(self.path(message)).map(Conduit::new)
    }

    pub fn remove(&self, message: MessageId) {
        remove(&self.path(message));
    }

    /// What is here, and is not the whole parcel of one of these messages.
    pub fn strays(&self, pending: &[MessageId]) -> Vec<PathBuf> {
        let kept: Vec<_> = pending.iter().map(|&message| self.path(message)).collect();
        let found = fs::read_dir(&self.0).into_iter().flatten().flatten();
        found.map(|entry| entry.path()).filter(|path| !kept.contains(path)).collect()
    }

    fn path(&self, message: MessageId) -> PathBuf {
        self.0.join(message.to_string())
    }
}

impl Spooling {
    pub fn put(&mut self, piece: Piece<'_>, bytes: &[u8]) -> io::Result<()> {
        self.conduit.put(&piece, bytes)?;
        self.writeback.wrote(self.draft.as_file(), bytes.len() as u64);
        Ok(())
    }
}
