//! The host daemon: core's broker, connected to SQLite, guests, other hosts and the operator.
//!
//! One thread, the `engine`, owns the broker and the only connection that writes to the store.
//! Everything else does I/O on a tokio runtime or on threads of its own, and sends the engine
//! events. Each module imports only those above it in this table.
//!
//! | module | job |
//! |---|---|
//! | `sink` | how a module reports events without knowing the engine |
//! | `link` | the connection to one guest or other host, and its limits |
//! | `screening` | running screening without blocking anything else |
//! | `received` | a decoded frame on its way to the engine |
//! | `operator` | the socket that the command line and the console use |
//! | `transfers` | copying messages' files between machines |
//! | `machines` | listening for guests, and starting machines |
//! | `hosts` | links to other hosts, over SSH |
//! | [`audit`] | forwarding the timeline to a collector |
//! | `render` | core's decisions as tool results, notes and timeline rows |
//! | `engine` | running the broker, and committing before anything is sent |
//! | `serve` | starting all of the above |

pub mod audit;
mod engine;

mod hosts;
mod link;
mod machines;
mod operator;
mod received;
mod render;
mod screening;
mod serve;
mod sink;
mod transfers;

pub use hosts::without_forwarding;
pub use link::{Opener, Tunnel};
pub use render::describe_need;
pub use serve::run;
