//! Pieces over a stream or in a file.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use recado_core::limits::CHUNK_BYTES;
use recado_core::parcel::{Chore, Piece};
use recado_core::wire;

use crate::frames;

/// Small pieces are read and written this many bytes at a time.
const BATCH_BYTES: usize = 32 * 1024;
/// They do not pile up for longer than this, so that slow work still shows as progress.
const BATCH_TIME: Duration = Duration::from_millis(100);

/// Reads and writes the frames of a file connection. It holds one frame and one chunk at most.
pub struct Conduit<S> {
    stream: BufReader<S>,
    frame: Vec<u8>,
    chunk: Vec<u8>,
    unsent: Vec<u8>,
    flushed: Instant,
}

impl<S: Read + Write> Conduit<S> {
    /// Begins between two frames of `stream`.
    pub fn new(stream: S) -> Self {
        let stream = BufReader::with_capacity(BATCH_BYTES, stream);
        let (frame, chunk, unsent) = Default::default();
        Self { stream, frame, chunk, unsent, flushed: Instant::now() }
    }

    /// The stream itself.
    pub fn stream(&mut self) -> &mut S {
        self.stream.get_mut()
    }

    /// The next frame, as a chore. It is read into `frame`, so that it can outlive later ones.
    pub fn chore<'f>(&mut self, frame: &'f mut Vec<u8>) -> io::Result<Chore<'f>> {
        read_frame(&mut self.stream, frame)?;
        wire::decode(frame).map_err(invalid)
    }

    /// The next piece, and for [`Piece::Bytes`] the bytes that follow it.
    pub fn take(&mut self) -> io::Result<(Piece<'_>, &[u8])> {
        read_frame(&mut self.stream, &mut self.frame)?;
        let piece = decode(&self.frame)?;
        let length = if let Piece::Bytes(length) = piece { length as usize } else { 0 };
        if length > CHUNK_BYTES {
            return Err(invalid(wire::Error::TooLarge));
        }
        if length > self.chunk.len() {
            self.chunk.resize(length, 0);
        }
        self.stream.read_exact(&mut self.chunk[..length])?;
        Ok((piece, &self.chunk[..length]))
    }

    /// Writes now a frame that comes before the pieces, such as a chore.
    pub fn open_with(&mut self, frame: &impl wire::Encodable) -> io::Result<()> {
        self.unsent.extend(frames::encode(frame).map_err(invalid)?);
        self.flush()
    }

    /// Writes a piece and the bytes that follow it, now or with later ones.
    pub fn put(&mut self, piece: &Piece<'_>, bytes: &[u8]) -> io::Result<()> {
        let body = postcard::to_stdvec(piece).map_err(io::Error::other)?;
        self.unsent.extend((body.len() as u32).to_le_bytes());
        self.unsent.extend(body);
        if self.unsent.len() + bytes.len() < BATCH_BYTES && self.flushed.elapsed() < BATCH_TIME {
            self.unsent.extend(bytes);
            return Ok(());
        }
        self.flush()?;
        self.stream().write_all(bytes)
    }

    /// Writes a piece now, as is needed before waiting for the other side.
    pub fn say(&mut self, piece: &Piece<'_>) -> io::Result<()> {
        self.put(piece, &[])?;
        self.flush()
    }

    /// Writes what has been put.
    pub fn flush(&mut self) -> io::Result<()> {
        self.stream.get_mut().write_all(&self.unsent)?;
        self.unsent.clear();
        self.flushed = Instant::now();
        Ok(())
    }
}

impl Conduit<File> {
    /// The next piece. The bytes that follow it are skipped, not read.
    pub fn skim(&mut self) -> io::Result<Piece<'_>> {
        read_frame(&mut self.stream, &mut self.frame)?;
        let piece = decode(&self.frame)?;
        if let Piece::Bytes(length) = piece {
            self.stream.seek_relative(length.into())?;
        }
        Ok(piece)
    }
}

fn read_frame(stream: &mut impl Read, frame: &mut Vec<u8>) -> io::Result<()> {
    let mut prefix = [0; wire::PREFIX_BYTES];
    stream.read_exact(&mut prefix)?;
    frame.resize(wire::body_length(prefix).map_err(invalid)?, 0);
    stream.read_exact(frame)
}

fn decode(frame: &[u8]) -> io::Result<Piece<'_>> {
    match postcard::take_from_bytes(frame) {
        Ok((piece, [])) => Ok(piece),
        _ => Err(invalid(wire::Error::Malformed)),
    }
}

fn invalid(error: wire::Error) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, error)
}
