//! Any bytes, read as each kind of frame. Run it with `cargo +nightly fuzz run wire`.
#![no_main]

use libfuzzer_sys::fuzz_target;
use recado_core::hosts::HostToHost;
use recado_core::limits::FRAME_BYTES;
use recado_core::parcel::{Chore, Piece};
use recado_core::wire::{self, GuestToHost, GuestToShim, HostToGuest, ShimToGuest};

/// A macro, because the frame borrows first from the input and then from its own encoding.
macro_rules! round_trip {
    ($frame:ident, $body:expr) => {
        if let Ok(frame) = wire::decode::<$frame>($body) {
            let mut buffer = vec![0; wire::size(&frame).unwrap()];
            let size = buffer.len();
            let encoded = wire::encode(&frame, &mut buffer).unwrap();
            assert_eq!(encoded.len(), size);
            let (prefix, body) = encoded.split_first_chunk().unwrap();
            assert_eq!(wire::body_length(*prefix), Ok(body.len()));
            assert_eq!(wire::decode::<$frame>(body), Ok(frame));
            // Postcard reads a padded number, and writes it short. Nothing else may differ.
            assert!(body == $body || body.len() < $body.len());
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
    round_trip!(Chore, body);
    round_trip!(Piece, body);
});
