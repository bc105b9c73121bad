//! The host's end of its machines' links. A guest is not trusted: every frame and every queue is
//! bounded, and one that is slow or floods hurts only itself.
//!
//! | module | job |
//! |---|---|
//! | `link` | the way to one guest, as the engine holds it |
//! | `connection` | the handshake, and frames in and out |

mod connection;
mod link;

pub use connection::{Gateway, Received};
pub use link::Link;
