//! What Recado's host, guests and commands share in order to find and talk to each other.
//!
//! | item | job |
//! |---|---|
//! | [`home`] | the Recado folder, and the sockets and files in it |
//! | [`lock`] | one host and one guest for each such folder |
//! | [`programs`] | finding `recado` and `recado-shim` from each other |
//! | [`Endpoint`], [`Stream`] | a host's address, and a connection to it |
//! | [`frames`] | core's wire format over a byte stream |
//! | [`HandshakeQueue`] | bounding the connections that have not said hello |
//! | [`version1`] | rejecting peers that speak the first version of the protocol |
//! | [`requests`] | what the host can ask of a guest |
//! | [`Backoff`] | the delay before a retry |
//!
//! The JSON documents for launches contain profiles, so they are in `recado-profile`.

mod backoff;
mod endpoint;
pub mod frames;
mod handshake;
pub mod home;
pub mod lock;
pub mod programs;
pub mod requests;
mod sandbox;
pub mod version1;

pub use backoff::Backoff;
pub use endpoint::{Duplex, Endpoint, InvalidEndpoint, Stream};
pub use handshake::HandshakeQueue;
pub use sandbox::SocketsForbidden;

/// The name of the machine that the host runs on.
pub const LOCAL: &str = "local";
