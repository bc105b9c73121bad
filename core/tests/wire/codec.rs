//! What holds for any frame: size limits, malformed input, and compatibility with other versions.

use minicbor::{Decode, Encode};
use recado_core::Call;
use recado_core::limits::{FILES, FRAME_BYTES};
use recado_core::wire::*;

use crate::bytes;

#[test]
fn a_frame_is_never_longer_than_the_limit() {
    let mut buffer = vec![0; 2 * FRAME_BYTES];
    // Before the text come the CBOR headers of two arrays and of the text, and the variant's
    // number.
    let text = "x".repeat(FRAME_BYTES - 7);
    let (longest, over) = (HostToGuest::Settings(&text[1..]), HostToGuest::Settings(&text));
    assert_eq!(size(&longest), Ok(PREFIX_BYTES + FRAME_BYTES));
    let prefix = *encode(&longest, &mut buffer).unwrap().first_chunk().unwrap();
    assert_eq!(body_length(prefix), Ok(FRAME_BYTES));

    assert_eq!(size(&over), Err(Error::TooLarge));
    assert_eq!(encode(&over, &mut buffer), Err(Error::TooLarge));
    assert_eq!(body_length((FRAME_BYTES as u32 + 1).to_le_bytes()), Err(Error::TooLarge));
    for short in 0..=PREFIX_BYTES {
        assert_eq!(encode(&HostToGuest::Ping, &mut buffer[..short]), Err(Error::TooLarge));
    }
}

#[test]
fn overlong_lists_and_broken_text_are_malformed() {
    let steer =
        |files| bytes(&format!("82 0b 83 'x' 't' {:02x} {}", 0x80 + files, "'f' ".repeat(files)));
    assert!(decode::<Call>(steer(FILES)).is_ok());
    assert_eq!(decode::<Call>(steer(FILES + 1)), Err(Error::Malformed));
    assert_eq!(decode::<GuestToShim>(bytes("82 03 81 61 ff")), Err(Error::Malformed));
}

#[test]
fn both_sides_keep_to_the_lower_version() {
    assert_eq!(agree(VERSION + 1), Some(VERSION));
    assert_eq!(agree(OLDEST_VERSION), Some(OLDEST_VERSION));
    assert_eq!(agree(OLDEST_VERSION - 1), None);
}

/// `send_message` as a later release might have it, with one more argument.
#[derive(Debug, PartialEq, Encode, Decode)]
enum LaterCall<'a> {
    #[n(1)]
    SendMessage(
        #[n(0)] &'a str,
        #[n(1)] &'a str,
        #[n(2)] [u8; 0],
        #[n(3)] bool,
        #[n(4)] bool,
        #[n(5)] Option<(u8, bool)>,
    ),
    #[n(16)]
    Status(#[n(0)] Option<bool>),
}

#[test]
fn a_call_can_gain_a_field_that_an_older_reader_skips() {
    let (to, text, files) = ("to", "text", Default::default());
    let send = Call::SendMessage { to, text, files, notify_when_idle: true, urgent: false };
    let later = |more| LaterCall::SendMessage(to, text, [], true, false, more);
    let rows = [
        (send, later(None), later(Some((7, true)))),
        (Call::Status, LaterCall::Status(None), LaterCall::Status(Some(true))),
    ];
    for (today, without, with) in rows {
        let buffer = &mut [0; 64];
        assert_eq!(decode(&encode(&with, buffer).unwrap()[PREFIX_BYTES..]), Ok(today.clone()));
        assert_eq!(decode(&encode(&today, buffer).unwrap()[PREFIX_BYTES..]), Ok(without));
    }
}
