//! Rejects peers that speak version 1 of the protocol, with a message that they can display.
//!
//! Version 1 was encoded with postcard, so its hello cannot be decoded, and it cannot decode an
//! ordinary rejection. Later versions are told apart by the number in their hello.

use serde::Serialize;

/// Whether a connection's first frame is a version 1 hello or hook.
pub fn is_hello(body: &[u8]) -> bool {
    matches!(body, [0 | 3, 1, ..])
}

/// Whether the answer to a hello is a rejection by a version 1 host.
pub fn is_host_rejection(body: &[u8]) -> bool {
    matches!(body, [2, ..])
}

/// The frame that rejects a version 1 shim.
pub fn shim_rejection(code: &str, message: &str) -> Vec<u8> {
    frame(&(1u8, code, message))
}

/// The frame that rejects a version 1 guest.
pub fn guest_rejection(cause: &str) -> Vec<u8> {
    frame(&(1u8, cause))
}

/// The frame that rejects a version 1 host.
pub fn host_rejection(cause: &str) -> Vec<u8> {
    frame(&(2u8, cause))
}

fn frame(variant: &impl Serialize) -> Vec<u8> {
    let body = postcard::to_stdvec(variant).expect("a number and strings always serialise");
    [&(body.len() as u32).to_le_bytes(), &body[..]].concat()
}
