//! The client that calls the host through the guest, built on core's
//! [`Link`](recado_core::link::Link).
//!
//! - `connection` holds the link's state, and `reconnect` keeps a socket open for it.
//! - `call` follows one call from its creation until it is answered or given up.
//! - `reply` is a call's result, and `slot` reports whether its messages were read.

mod call;
mod connection;
mod reconnect;
mod reply;
mod slot;

pub use self::call::PendingCall;
pub use self::connection::{Connection, ConnectionState, LinkId};
pub use self::reply::{Refusal, Reply};
pub use self::slot::{CALLS, ReadReceipt};
