//! Length-prefixed frames over an async byte stream.

use std::io;
use std::time::Duration;

use recado_core::limits::FRAME_BYTES;
use recado_core::wire::{self, Decodable, Encodable};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;

/// The minimum free buffer space for one read.
const MIN_READ_BYTES: usize = 2 * 1024;
/// The maximum buffer capacity that an idle [`Reader`] keeps.
const IDLE_CAPACITY: usize = 16 * 1024;

/// Encodes `frame` with its length prefix.
pub fn encode(frame: &impl Encodable) -> Result<Vec<u8>, wire::Error> {
    let mut bytes = vec![0; wire::size(frame)?];
    wire::encode(frame, &mut bytes)?;
    Ok(bytes)
}

/// Writes one frame. This is not cancel safe.
pub async fn write(
    stream: &mut (impl AsyncWrite + Unpin),
    frame: &impl Encodable,
) -> io::Result<()> {
    stream.write_all(&encode(frame).map_err(io::Error::other)?).await
}

/// The body of one frame. Decoded values borrow from it.
#[derive(Clone, Debug)]
pub struct Frame(Vec<u8>);

impl Frame {
    /// Decodes the frame as a `T`.
    pub fn decode<'a, T: Decodable<'a>>(&'a self) -> io::Result<T> {
        wire::decode(&self.0).map_err(invalid)
    }

    /// The encoded bytes, without the length prefix.
    pub fn body(&self) -> &[u8] {
        &self.0
    }

    /// The size of the body in bytes.
    pub fn size(&self) -> usize {
        self.0.len()
    }
}

/// Splits a stream into frames. The buffer grows only with bytes that have arrived, so a false
/// length prefix cannot make it allocate.
#[derive(Debug)]
pub struct Reader<R> {
    stream: R,
    buffer: Vec<u8>,
    /// The number of bytes at the start of `buffer` that were already returned as frames.
    consumed: usize,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    /// Reads from the start of `stream`.
    pub fn new(stream: R) -> Self {
        Self { stream, buffer: Vec::new(), consumed: 0 }
    }

    /// Returns the stream and discards buffered bytes. Use it only when the peer sends nothing more
    /// until it is answered.
    pub fn into_inner(self) -> R {
        self.stream
    }

    /// Reads the next frame, or `None` if the stream ends between frames. This is cancel safe.
    pub async fn next(&mut self) -> io::Result<Option<Frame>> {
        self.next_with_limit(FRAME_BYTES).await
    }

    /// Like [`next`](Self::next), but a frame must be complete within `limit` of its first byte.
    pub async fn next_with_timeout(&mut self, limit: Duration) -> io::Result<Option<Frame>> {
        if self.consumed == self.buffer.len() && !self.fill().await? {
            return Ok(None);
        }
        timeout(limit, self.next()).await?
    }

    /// Like [`next`](Self::next), but a frame of more than `limit` bytes is an error.
    pub async fn next_with_limit(&mut self, limit: usize) -> io::Result<Option<Frame>> {
        let length = |prefix| match wire::body_length(prefix) {
            Ok(length) if length <= limit => Ok(length),
            _ => Err(invalid(wire::Error::TooLarge)),
        };
        loop {
            if let Some((prefix, rest)) = self.buffer[self.consumed..].split_first_chunk()
                && let Some(body) = rest.get(..length(*prefix)?)
            {
                self.consumed += wire::PREFIX_BYTES + body.len();
                return Ok(Some(Frame(body.to_vec())));
            }
            if !self.fill().await? {
                let between_frames = self.buffer.is_empty();
                return between_frames.then_some(None).ok_or(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }

    /// Reads more bytes into the buffer. Returns `false` at the end of the stream.
    async fn fill(&mut self) -> io::Result<bool> {
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        if self.buffer.is_empty() {
            self.buffer.shrink_to(IDLE_CAPACITY);
        }
        self.buffer.reserve(MIN_READ_BYTES);
        Ok(self.stream.read_buf(&mut self.buffer).await? > 0)
    }
}

fn invalid(error: wire::Error) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error)
}
