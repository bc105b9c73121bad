//! What a guest does with a file connection.

use std::fs::File;
use std::io::Read;

use recado_core::limits::CHUNK_BYTES;
use recado_core::parcel::{Chore, Fault, Piece};

use super::manifest::Manifest;
use super::pack::{Sink, pack, unreadable};
use super::source::Denied;
use super::unpack::Unpacker;
use super::{Conduit, Line, Stop};
use crate::home::Home;

/// How much is copied within a machine between two words to the host.
const LOCAL_CHUNK: u64 = 8 << 20;

/// Does the chore that the host gave on `line`. Hanging up calls it off.
pub fn carry_out(chore: Chore<'_>, line: Line, home: &Home, denied: Denied<'_>) {
    let mut host = Host(Conduit::new(line));
    let told = match host.obey(chore, home, denied) {
        Ok(last) => host.0.say(&last),
        Err(Stop::Fault(fault, path)) => {
            host.0.say(&Piece::Failed(fault, path.as_os_str().as_encoded_bytes()))
        }
        Err(Stop::Line(error)) => Err(error),
    };
    if let Err(error) = told {
        tracing::info!("a copy of files was cut off: {error}");
    }
}

struct Host(Conduit<Line>);

impl Host {
    /// Gives the last word to say.
    fn obey(
        &mut self,
        chore: Chore<'_>,
        home: &Home,
        denied: Denied<'_>,
    ) -> Result<Piece<'static>, Stop> {
        let inbox = &home.inbox();
        let (mut unpacker, message) = match chore {
            Chore::List(sources) => return pack(&sources, home, denied, self).map(|()| Piece::End),
            Chore::Send(sources) => {
                let mut sending = Sending { host: self, chunk: vec![0; CHUNK_BYTES] };
                return pack(&sources, home, denied, &mut sending).map(|()| Piece::End);
            }
            Chore::Land(landing) => {
                let unpacker = Unpacker::begin(inbox, landing)?;
                self.0.say(&Piece::Ready).map_err(Stop::Line)?;
                (unpacker, landing.message)
            }
            Chore::Copy(sources, landing) => {
                let mut unpacker = Unpacker::begin(inbox, landing)?;
                pack(&sources, home, denied, &mut Copying { host: self, unpacker: &mut unpacker })?;
                self.0.say(&Piece::End).map_err(Stop::Line)?;
                (unpacker, landing.message)
            }
        };
        loop {
            match self.0.take().map_err(Stop::Line)? {
                (Piece::End, _) => {
                    let manifest = home.inbox_manifest(message);
                    if let Err(error) = Manifest::record(&manifest, unpacker.staging(), |_| false) {
                        tracing::warn!(
                            "the files of message {message} will not be pruned: {error:#}"
                        );
                    }
                    return Ok(unpacker.land().map(|()| Piece::Landed)?);
                }
                (piece, bytes) => unpacker.put(piece, bytes)?,
            }
        }
    }
}

/// By itself, the host gets a list.
impl Sink for Host {
    fn put(&mut self, piece: Piece<'_>) -> Result<(), Stop> {
        self.0.put(&piece, &[]).map_err(Stop::Line)
    }

    fn fill(&mut self, _: &File, _: u64) -> Result<(), Stop> {
        Ok(())
    }
}

struct Sending<'a> {
    host: &'a mut Host,
    chunk: Vec<u8>,
}

impl Sink for Sending<'_> {
    fn put(&mut self, piece: Piece<'_>) -> Result<(), Stop> {
        self.host.put(piece)
    }

    fn fill(&mut self, mut file: &File, size: u64) -> Result<(), Stop> {
        let mut checksum = crc32fast::Hasher::new();
        for length in chunks(size, CHUNK_BYTES as u64) {
            let chunk = &mut self.chunk[..length as usize];
            file.read_exact(chunk).map_err(unreadable)?;
            checksum.update(chunk);
            self.host.0.put(&Piece::Bytes(length), chunk).map_err(Stop::Line)?;
        }
        check_spent(file)?;
        self.put(Piece::Checksum(checksum.finalize()))
    }
}

struct Copying<'a> {
    host: &'a mut Host,
    unpacker: &'a mut Unpacker,
}

impl Sink for Copying<'_> {
    fn put(&mut self, piece: Piece<'_>) -> Result<(), Stop> {
        self.unpacker.put(piece, &[])?;
        self.host.put(piece)
    }

    fn fill(&mut self, file: &File, size: u64) -> Result<(), Stop> {
        for length in chunks(size, LOCAL_CHUNK) {
            self.unpacker.copy(file, length.into())?;
            self.host.put(Piece::Copied(length))?;
        }
        check_spent(file)?;
        Ok(self.unpacker.close_file()?)
    }
}

/// The lengths that `size` bytes are cut into.
fn chunks(size: u64, most: u64) -> impl Iterator<Item = u32> {
    (0..size).step_by(most as usize).map(move |start| most.min(size - start) as u32)
}

/// What is under `/proc` has more in it than its size says, and would arrive empty.
fn check_spent(mut file: &File) -> Result<(), Fault> {
    if file.read(&mut [0]).map_err(unreadable)? == 0 { Ok(()) } else { Err(Fault::Changed) }
}
