//! The frames between a shim, its guest and the host.
//!
//! A frame is a four-byte little-endian length, at most
//! [`FRAME_BYTES`](crate::limits::FRAME_BYTES), and that many bytes of CBOR, written by [minicbor].
//! Text is borrowed from the frame.
//!
//! Variants and fields are numbered, as in Protocol Buffers, and a number is never reused. Any
//! struct or variant can gain a field that is an `Option` or has `#[cbor(default)]`: an older
//! reader skips it. A new variant needs a new [`VERSION`], and so does a field that must not be
//! skipped. Each side opens with its newest version, and both then use the lower of the two.
//!
//! What only a guest on an operating system needs (profiles, launch plans) travels as JSON inside a
//! frame, where it can gain fields. So do tool results: the host renders them, so an old shim in a
//! machine image passes on a new host's fields.
//!
//! The types that reach the broker also derive `Deserialize`, which the fuzzers use to generate
//! values.
#![expect(clippy::large_enum_variant, reason = "core has no heap to box into")]

mod codec;
mod guest;
mod shim;

pub use self::codec::{
    Decodable, Encodable, Error, PREFIX_BYTES, body_length, decode, encode, size,
};
pub use self::guest::*;
pub use self::shim::*;

/// The newest version of the protocol that this build speaks.
pub const VERSION: u16 = 2;
/// The oldest version of the protocol that this build still speaks.
pub const OLDEST_VERSION: u16 = 2;

/// The version to speak with a peer whose newest is `theirs`, if there is one.
pub fn agree(theirs: u16) -> Option<u16> {
    Some(theirs.min(VERSION)).filter(|&version| version >= OLDEST_VERSION)
}
