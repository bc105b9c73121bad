//! Decodes any bytes as each kind of frame, and as a stream of frames that arrives in chunks.
#![no_main]

use std::io::{self, ErrorKind};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use libfuzzer_sys::fuzz_target;
use recado_core::hosts::HostToHost;
use recado_core::limits::FRAME_BYTES;
use recado_core::transfer::TransferJob;
use recado_core::wire::{self, GuestToHost, GuestToShim, HostToGuest, ShimToGuest};
use recado_ipc::frames;
use tokio::io::{AsyncRead, ReadBuf};

/// A macro, because the frame borrows first from the input and then from its own encoding.
macro_rules! round_trip {
    ($frame:ident, $body:expr) => {
        if let Ok(frame) = wire::decode::<$frame>($body) {
            let encoded = frames::encode(&frame).unwrap();
            let (prefix, body) = encoded.split_first_chunk().unwrap();
            assert_eq!(wire::body_length(*prefix), Ok(body.len()));
            assert!(
                wire::decode::<$frame>(&body[..body.len() - 1]).is_err(),
                "a truncated frame decodes"
            );
            assert!(
                wire::decode::<$frame>(&[body, &[0]].concat()).is_err(),
                "a padded frame decodes"
            );
            assert_eq!(wire::encode(&frame, &mut encoded.clone()[1..]), Err(wire::Error::TooLarge));
            assert_eq!(wire::decode::<$frame>(body), Ok(frame));
        }
    };
}

fuzz_target!(|bytes: &[u8]| {
    let body = &bytes[..bytes.len().min(FRAME_BYTES)];
    round_trip!(ShimToGuest, body);
    round_trip!(GuestToShim, body);
    round_trip!(GuestToHost, body);
    round_trip!(HostToGuest, body);
    round_trip!(HostToHost, body);
    round_trip!(TransferJob, body);
    if let Some((&chunk_size, stream)) = bytes.split_first() {
        check_reader(stream, usize::from(chunk_size) + 1);
    }
});

/// Checks that the reader finds the frames that the length prefixes announce, even though it is
/// cancelled at every wait.
fn check_reader(mut rest: &[u8], chunk_size: usize) {
    let mut reader = frames::Reader::new(ChunkedStream { rest, chunk_size, waited: false });
    loop {
        let read = loop {
            if let Poll::Ready(read) =
                pin!(reader.next()).poll(&mut Context::from_waker(Waker::noop()))
            {
                break read.map_err(|error| error.kind());
            }
        };
        let expected = match rest.split_first_chunk().map(|(it, _)| u32::from_le_bytes(*it)) {
            _ if rest.is_empty() => return assert!(matches!(read, Ok(None))),
            Some(length) if length as usize > FRAME_BYTES => Err(ErrorKind::InvalidData),
            Some(length) => rest[4..].split_at_checked(length as _).ok_or(ErrorKind::UnexpectedEof),
            None => Err(ErrorKind::UnexpectedEof),
        };
        let Ok((body, after)) = expected else { return assert_eq!(read.err(), expected.err()) };
        let frame = read.unwrap().unwrap();
        assert_eq!(frame.size(), body.len());
        assert_eq!(frame.decode::<TransferJob>().ok(), wire::decode(body).ok());
        rest = after;
    }
}

/// A stream that yields `chunk_size` bytes at a time, and returns `Pending` before each chunk.
struct ChunkedStream<'a> {
    rest: &'a [u8],
    chunk_size: usize,
    waited: bool,
}

impl AsyncRead for ChunkedStream<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.waited = !self.waited;
        if self.waited {
            return Poll::Pending;
        }
        let (now, later) =
            self.rest.split_at(self.rest.len().min(self.chunk_size).min(buffer.remaining()));
        buffer.put_slice(now);
        self.rest = later;
        Poll::Ready(Ok(()))
    }
}
