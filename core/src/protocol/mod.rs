//! The frames that processes exchange, and the calling side of a connection.

pub mod link;
pub(crate) mod peer;
pub mod transfer;
pub mod wire;
