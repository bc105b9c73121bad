//! Turning away a program that speaks version 1 of the protocol, in words that it can show.
//!
//! That version had another encoding, postcard, so its hello cannot be read and it cannot read an
//! ordinary refusal. Later versions are told apart by the number in their hello.

use serde::Serialize;

/// Whether a first frame is a hello, or a hook, of version 1.
pub fn is_hello(body: &[u8]) -> bool {
    matches!(body, [0 | 3, 1, ..])
}

/// Whether the answer to a hello is the refusal of a host of version 1.
pub fn is_host_refusal(body: &[u8]) -> bool {
    matches!(body, [2, ..])
}

/// The frame that turns a shim away.
pub fn refuse_shim(code: &str, message: &str) -> Vec<u8> {
    frame(&(1u8, code, message))
}

/// The frame that turns a guest away.
pub fn refuse_guest(cause: &str) -> Vec<u8> {
    frame(&(1u8, cause))
}

/// The frame that turns another host away.
pub fn refuse_host(cause: &str) -> Vec<u8> {
    frame(&(2u8, cause))
}

fn frame(variant: &impl Serialize) -> Vec<u8> {
    let body = postcard::to_stdvec(variant).expect("a number and texts can be written");
    [&(body.len() as u32).to_le_bytes(), &body[..]].concat()
}
