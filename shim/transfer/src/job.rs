//! Runs the guest's side of one transfer job.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use recado_core::limits::CHUNK_BYTES;
use recado_core::transfer::{Fault, Piece, Size, TransferJob};
use recado_ipc::home::{Home, create_file};

use crate::abort::Abort;
use crate::blocking::BlockingStream;
use crate::disk::{check_free_space, read_fault, remove, write_fault};
use crate::manifest::Manifest;
use crate::pack::{Sink, pack};
use crate::source::IsDenied;
use crate::stream::TransferStream;
use crate::unpack::Unpacker;

/// The bytes copied within a machine between two progress reports to the host.
const LOCAL_CHUNK: u64 = 8 << 20;

/// Runs the job that the host sent on `stream`. The host cancels it by closing the connection.
pub fn run_job(job: TransferJob<'_>, stream: BlockingStream, home: &Home, denied: IsDenied<'_>) {
    let mut host = HostConnection(TransferStream::new(stream));
    let reported = match host.run(job, home, denied) {
        Ok(last) => host.0.write_now(&last),
        Err(Abort::Fault(fault, path)) => {
            host.0.write_now(&Piece::Failed(fault, path.as_os_str().as_encoded_bytes()))
        }
        Err(Abort::Disconnected(error)) => Err(error),
    };
    if let Err(error) = reported {
        tracing::info!("a file transfer was interrupted: {error}");
    }
}

struct HostConnection(TransferStream<BlockingStream>);

impl HostConnection {
    /// Runs the job, and returns the final piece to send to the host.
    fn run(
        &mut self,
        job: TransferJob<'_>,
        home: &Home,
        denied: IsDenied<'_>,
    ) -> Result<Piece<'static>, Abort> {
        let inbox = &home.inbox();
        let (mut unpacker, message) = match job {
            TransferJob::List(sources) => {
                return pack(&sources, home, denied, self).map(|()| Piece::End);
            }
            TransferJob::Send(sources) => {
                let mut sending = SendingSink { host: self, chunk: vec![0; CHUNK_BYTES] };
                return pack(&sources, home, denied, &mut sending).map(|()| Piece::End);
            }
            TransferJob::SendPack(number) => return self.send_git_pack(&home.pack(number)),
            TransferJob::ReceivePack(number, bytes) => {
                return self.receive_git_pack(&home.pack(number), bytes);
            }
            TransferJob::Receive(destination) => {
                let unpacker = Unpacker::begin(inbox, destination)?;
                self.0.write_now(&Piece::Ready).map_err(Abort::Disconnected)?;
                (unpacker, destination.message)
            }
            TransferJob::Copy(sources, destination) => {
                let mut unpacker = Unpacker::begin(inbox, destination)?;
                pack(
                    &sources,
                    home,
                    denied,
                    &mut CopyingSink { host: self, unpacker: &mut unpacker },
                )?;
                self.0.write_now(&Piece::End).map_err(Abort::Disconnected)?;
                (unpacker, destination.message)
            }
        };
        loop {
            match self.0.read().map_err(Abort::Disconnected)? {
                (Piece::End, _) => {
                    let manifest = home.inbox_manifest(message);
                    if let Err(error) = Manifest::record(&manifest, unpacker.staging(), |_| false) {
                        tracing::warn!(
                            "the files of message {message} will not be pruned: {error:#}"
                        );
                    }
                    return Ok(unpacker.commit().map(|()| Piece::Received)?);
                }
                (piece, bytes) => unpacker.apply(piece, bytes)?,
            }
        }
    }
}

/// Git packs, whose contents are verified by git and not here.
impl HostConnection {
    fn send_git_pack(&mut self, path: &Path) -> Result<Piece<'static>, Abort> {
        let mut file = File::open(path).map_err(read_fault)?;
        remove(path);
        io::copy(&mut file, self.0.stream()).map_err(Abort::Disconnected)?;
        Ok(Piece::End)
    }

    fn receive_git_pack(&mut self, path: &Path, bytes: u64) -> Result<Piece<'static>, Abort> {
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder).map_err(write_fault)?;
        // git writes a second copy while it verifies the pack.
        check_free_space(folder, Size { entries: 2, bytes: bytes.saturating_mul(2) })?;
        let mut file = create_file(path).map_err(write_fault)?;
        self.0.write_now(&Piece::Ready).map_err(Abort::Disconnected)?;
        match io::copy(&mut self.0.stream().take(bytes), &mut file) {
            Ok(copied) if copied == bytes => Ok(Piece::Received),
            failed => {
                remove(path);
                Err(Abort::Disconnected(
                    failed.err().unwrap_or(io::ErrorKind::UnexpectedEof.into()),
                ))
            }
        }
    }
}

/// This sink sends the host only a listing, without file contents.
impl Sink for HostConnection {
    fn write_piece(&mut self, piece: Piece<'_>) -> Result<(), Abort> {
        self.0.write(&piece, &[]).map_err(Abort::Disconnected)
    }

    fn write_contents(&mut self, _: &File, _: u64) -> Result<(), Abort> {
        Ok(())
    }
}

struct SendingSink<'a> {
    host: &'a mut HostConnection,
    chunk: Vec<u8>,
}

impl Sink for SendingSink<'_> {
    fn write_piece(&mut self, piece: Piece<'_>) -> Result<(), Abort> {
        self.host.write_piece(piece)
    }

    fn write_contents(&mut self, mut file: &File, size: u64) -> Result<(), Abort> {
        let mut checksum = crc32fast::Hasher::new();
        for length in chunks(size, CHUNK_BYTES as u64) {
            let chunk = &mut self.chunk[..length as usize];
            file.read_exact(chunk).map_err(read_fault)?;
            checksum.update(chunk);
            self.host.0.write(&Piece::Bytes(length), chunk).map_err(Abort::Disconnected)?;
        }
        check_at_end(file)?;
        self.write_piece(Piece::Checksum(checksum.finalize()))
    }
}

struct CopyingSink<'a> {
    host: &'a mut HostConnection,
    unpacker: &'a mut Unpacker,
}

impl Sink for CopyingSink<'_> {
    fn write_piece(&mut self, piece: Piece<'_>) -> Result<(), Abort> {
        self.unpacker.apply(piece, &[])?;
        self.host.write_piece(piece)
    }

    fn write_contents(&mut self, file: &File, size: u64) -> Result<(), Abort> {
        for length in chunks(size, LOCAL_CHUNK) {
            self.unpacker.copy(file, length.into())?;
            self.host.write_piece(Piece::Copied(length))?;
        }
        check_at_end(file)?;
        Ok(self.unpacker.close_file()?)
    }
}

/// Splits `size` bytes into chunk lengths of at most `most`.
fn chunks(size: u64, most: u64) -> impl Iterator<Item = u32> {
    (0..size).step_by(most as usize).map(move |start| most.min(size - start) as u32)
}

/// Fails if the file has bytes beyond its reported size. Files under `/proc` do, and would
/// otherwise arrive empty.
fn check_at_end(mut file: &File) -> Result<(), Fault> {
    if file.read(&mut [0]).map_err(read_fault)? == 0 { Ok(()) } else { Err(Fault::Changed) }
}
