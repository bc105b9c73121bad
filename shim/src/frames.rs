//! Frames over a byte stream.

use std::io;
use std::time::Duration;

use recado_core::limits::FRAME_BYTES;
use recado_core::wire::{self, Decodable, Encodable};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::timeout;

/// The least that a [`Reader`] asks the stream for at once.
const CHUNK: usize = 2 * 1024;
/// The most room that it keeps while idle.
const SPARE: usize = 16 * 1024;

/// The bytes of `frame`, with its length prefix.
pub fn encode(frame: &impl Encodable) -> Result<Vec<u8>, wire::Error> {
    let mut bytes = vec![0; wire::size(frame)?];
    wire::encode(frame, &mut bytes)?;
    Ok(bytes)
}

/// The body of one frame, which what it decodes to borrows from.
#[derive(Clone, Debug)]
pub struct Frame(Vec<u8>);

impl Frame {
    /// Reads the frame as a `T`.
    pub fn decode<'a, T: Decodable<'a>>(&'a self) -> io::Result<T> {
        wire::decode(&self.0).map_err(invalid)
    }

    /// Its bytes.
    pub fn body(&self) -> &[u8] {
        &self.0
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.0.len()
    }
}

/// Cuts a stream into frames. It holds only what the peer has really sent, whatever a prefix claims.
#[derive(Debug)]
pub struct Reader<R> {
    stream: R,
    buffer: Vec<u8>,
    /// How much of `buffer` was handed out already.
    taken: usize,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    /// Reads from the start of `stream`.
    pub fn new(stream: R) -> Self {
        Self { stream, buffer: Vec::new(), taken: 0 }
    }

    /// The stream, for a peer that sends no more until it is answered. What it did send is dropped.
    pub fn into_inner(self) -> R {
        self.stream
    }

    /// The next frame, or `None` if the stream ends between two. Cancelling this loses nothing.
    pub async fn next(&mut self) -> io::Result<Option<Frame>> {
        self.next_within(FRAME_BYTES).await
    }

    /// As [`next`](Self::next), but once a frame has begun it has to end within `patience`.
    pub async fn next_promptly(&mut self, patience: Duration) -> io::Result<Option<Frame>> {
        if self.taken == self.buffer.len() && !self.fill().await? {
            return Ok(None);
        }
        timeout(patience, self.next()).await?
    }

    /// As [`next`](Self::next), but a frame of more than `limit` bytes is an error.
    pub async fn next_within(&mut self, limit: usize) -> io::Result<Option<Frame>> {
        let length = |prefix| match wire::body_length(prefix) {
            Ok(length) if length <= limit => Ok(length),
            _ => Err(invalid(wire::Error::TooLarge)),
        };
        loop {
            if let Some((prefix, rest)) = self.buffer[self.taken..].split_first_chunk()
                && let Some(body) = rest.get(..length(*prefix)?)
            {
                self.taken += wire::PREFIX_BYTES + body.len();
                return Ok(Some(Frame(body.to_vec())));
            }
            if !self.fill().await? {
                let between_frames = self.buffer.is_empty();
                return between_frames.then_some(None).ok_or(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }

    /// Reads what has come. False if the stream has ended.
    async fn fill(&mut self) -> io::Result<bool> {
        self.buffer.drain(..std::mem::take(&mut self.taken));
        if self.buffer.is_empty() {
            self.buffer.shrink_to(SPARE);
        }
        self.buffer.reserve(CHUNK);
        Ok(self.stream.read_buf(&mut self.buffer).await? > 0)
    }
}

fn invalid(error: wire::Error) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error)
}
