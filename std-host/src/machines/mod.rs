//! The host's end of its machines' links. A guest is not trusted: every frame and every queue is
//! bounded, and one that is slow or floods hurts only itself.
//!
//! | module | job |
//! |---|---|
//! | `listeners` | listening where the settings say, and knowing a machine by where it arrives |
//! | `socket` | a machine's Unix socket, and who may connect to it |
//! | `strangers` | the record of VMs that are no machine's |
//! | `door` | what all of one machine's connections share |
//! | `pace` | one machine's share of the host's time and disk |
//! | `connection` | the handshake, and frames in and out |
//! | `link` | the way to one guest or other host, as the engine holds it |
//! | `start` | switching a machine on |

mod connection;
mod door;
mod link;
mod listeners;
mod pace;
mod socket;
mod start;
mod strangers;

pub(crate) use connection::{ACCEPT_PAUSE, COSTLY_BYTES, QUICK_BYTES};
pub use connection::{Gateway, Received};
pub(crate) use door::Door;
pub use link::Link;
pub use listeners::Listeners;
pub use start::Starter;
pub use strangers::Strangers;
