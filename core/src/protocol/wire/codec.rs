//! Turning a frame into bytes, and back.

use core::convert::Infallible;

use minicbor::encode::Write;
use minicbor::encode::write::Cursor;
use minicbor::{Decode, Decoder, Encode};

use crate::model::limits::FRAME_BYTES;

/// Bytes in a frame's length prefix.
pub const PREFIX_BYTES: usize = 4;

/// Why bytes are not a frame, or a frame does not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The frame is longer than [`FRAME_BYTES`], or than the buffer.
    #[error("the frame is too large")]
    TooLarge,
    /// The bytes are not a frame of this type.
    #[error("the frame is malformed")]
    Malformed,
}

/// A value that can be written as a frame.
pub trait Encodable: Encode<()> {}

impl<T: Encode<()>> Encodable for T {}

/// A value that can be read from a frame, and may borrow from it.
pub trait Decodable<'a>: Decode<'a, ()> {}

impl<'a, T: Decode<'a, ()>> Decodable<'a> for T {}

/// Counts the bytes that are written to it.
struct Counter(usize);

impl Write for Counter {
    type Error = Infallible;

    fn write_all(&mut self, bytes: &[u8]) -> Result<(), Infallible> {
        self.0 += bytes.len();
        Ok(())
    }
}

/// The size of buffer that [`encode`] needs for `frame`.
pub fn size(frame: &impl Encodable) -> Result<usize, Error> {
    let mut counter = Counter(0);
    minicbor::encode(frame, &mut counter).map_err(|_| Error::Malformed)?;
    if counter.0 > FRAME_BYTES { Err(Error::TooLarge) } else { Ok(PREFIX_BYTES + counter.0) }
}

/// Writes `frame`, with its length prefix, to the start of `buffer`, and returns that part.
pub fn encode<'b>(frame: &impl Encodable, buffer: &'b mut [u8]) -> Result<&'b [u8], Error> {
    let (prefix, body) = buffer.split_first_chunk_mut().ok_or(Error::TooLarge)?;
    let capacity = body.len().min(FRAME_BYTES);
    let mut cursor = Cursor::new(&mut body[..capacity]);
    minicbor::encode(frame, &mut cursor).map_err(|_| Error::TooLarge)?;
    let length = cursor.position();
    *prefix = (length as u32).to_le_bytes();
    Ok(&buffer[..PREFIX_BYTES + length])
}

/// The number of bytes that follow a length prefix.
pub fn body_length(prefix: [u8; PREFIX_BYTES]) -> Result<usize, Error> {
    let length = usize::try_from(u32::from_le_bytes(prefix)).ok();
    length.filter(|&length| length <= FRAME_BYTES).ok_or(Error::TooLarge)
}

/// Decodes the bytes that follow a length prefix. Trailing bytes are an error.
pub fn decode<'a, T: Decodable<'a>>(body: &'a [u8]) -> Result<T, Error> {
    let mut decoder = Decoder::new(body);
    decoder.decode().ok().filter(|_| decoder.position() == body.len()).ok_or(Error::Malformed)
}
