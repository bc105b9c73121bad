//! Reads and writes the pieces of a transfer on a stream or in a file.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use recado_core::limits::CHUNK_BYTES;
use recado_core::transfer::{Piece, TransferJob};
use recado_core::wire;
use recado_ipc::frames;

/// Small pieces are buffered up to this many bytes.
const BATCH_BYTES: usize = 32 * 1024;
/// Buffered pieces are flushed after this long, so that slow work still shows as progress.
const BATCH_TIME: Duration = Duration::from_millis(100);

/// Reads and writes the frames of a transfer. It holds at most one frame and one chunk in memory.
pub struct TransferStream<S> {
    stream: BufReader<S>,
    frame: Vec<u8>,
    chunk: Vec<u8>,
    unsent: Vec<u8>,
    flushed: Instant,
}

impl<S: Read + Write> TransferStream<S> {
    /// Wraps `stream`, which must be positioned at the start of a frame.
    pub fn new(stream: S) -> Self {
        let stream = BufReader::with_capacity(BATCH_BYTES, stream);
        let (frame, chunk, unsent) = Default::default();
        Self { stream, frame, chunk, unsent, flushed: Instant::now() }
    }

    /// The underlying stream.
    pub fn stream(&mut self) -> &mut S {
        self.stream.get_mut()
    }

    /// Reads the next frame as a job. The job borrows from `frame`, so it stays valid during later
    /// reads.
    pub fn read_job<'f>(&mut self, frame: &'f mut Vec<u8>) -> io::Result<TransferJob<'f>> {
        read_frame(&mut self.stream, frame)?;
        wire::decode(frame).map_err(invalid)
    }

    /// Reads the next piece, and for [`Piece::Bytes`] the bytes that follow it.
    pub fn read(&mut self) -> io::Result<(Piece<'_>, &[u8])> {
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

    /// Writes and flushes a frame that comes before the pieces, such as a job.
    pub fn write_opening(&mut self, frame: &impl wire::Encodable) -> io::Result<()> {
        self.unsent.extend(frames::encode(frame).map_err(invalid)?);
        self.flush()
    }

    /// Writes a piece and the bytes that follow it. Both may be buffered.
    pub fn write(&mut self, piece: &Piece<'_>, bytes: &[u8]) -> io::Result<()> {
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

    /// Writes and flushes a piece. Use it before waiting for the other side.
    pub fn write_now(&mut self, piece: &Piece<'_>) -> io::Result<()> {
        self.write(piece, &[])?;
        self.flush()
    }

    /// Writes all buffered pieces.
    pub fn flush(&mut self) -> io::Result<()> {
        self.stream.get_mut().write_all(&self.unsent)?;
        self.unsent.clear();
        self.flushed = Instant::now();
        Ok(())
    }
}

impl TransferStream<File> {
    /// Reads the next piece, and seeks past any bytes that follow it.
    pub fn read_header(&mut self) -> io::Result<Piece<'_>> {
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
