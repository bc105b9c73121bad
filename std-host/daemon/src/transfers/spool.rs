//! The files of held messages, and of messages for other hosts. Each message's stream is kept as
//! one file, which the host never unpacks.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use recado_core::MessageId;
use recado_core::transfer::{Fault, Piece, Size};
use recado_transfer::{TransferStream, Writeback, check_free_space, remove, write_fault};
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

/// The spool's folder.
#[derive(Clone)]
pub struct Spool(PathBuf);

/// A stream that is being written to the spool. Dropping it removes the partial file.
pub struct SpoolWriter {
    partial: NamedTempFile,
    stream: TransferStream<File>,
    writeback: Writeback,
}

impl Spool {
    pub fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// Starts writing a stream of this size, if there is enough free space.
    pub fn begin(&self, size: Size) -> Result<SpoolWriter, Fault> {
        fs::create_dir_all(&self.0).map_err(write_fault)?;
        check_free_space(&self.0, size)?;
        let partial = NamedTempFile::new_in(&self.0).map_err(write_fault)?;
        let stream = TransferStream::new(partial.as_file().try_clone().map_err(write_fault)?);
        Ok(SpoolWriter { partial, stream, writeback: Writeback::default() })
    }

    /// Finishes a stream and makes it durable, unless its job has been cancelled.
    pub fn commit(
        &self,
        mut writer: SpoolWriter,
        message: MessageId,
        stop: &CancellationToken,
    ) -> io::Result<()> {
        writer.stream.write_now(&Piece::End)?;
        writer.partial.as_file().sync_all()?;
        writer.partial.persist(self.path(message))?;
        // Whoever cancelled the job may have tried to remove the file just before it existed.
        if stop.is_cancelled() {
            self.remove(message);
        }
        File::open(&self.0)?.sync_all()
    }

    pub fn open(&self, message: MessageId) -> io::Result<TransferStream<File>> {
        File::open(self.path(message)).map(TransferStream::new)
    }

    pub fn remove(&self, message: MessageId) {
        remove(&self.path(message));
    }

    /// Every entry of the spool that is not the finished file of one of these messages.
    pub fn leftovers(&self, pending: &[MessageId]) -> Vec<PathBuf> {
        let kept: Vec<_> = pending.iter().map(|&message| self.path(message)).collect();
        let found = fs::read_dir(&self.0).into_iter().flatten().flatten();
        found.map(|entry| entry.path()).filter(|path| !kept.contains(path)).collect()
    }

    fn path(&self, message: MessageId) -> PathBuf {
        self.0.join(message.to_string())
    }
}

impl SpoolWriter {
    pub fn write_piece(&mut self, piece: Piece<'_>, bytes: &[u8]) -> io::Result<()> {
        self.stream.write(&piece, bytes)?;
        self.writeback.wrote(self.partial.as_file(), bytes.len() as u64);
        Ok(())
    }
}
