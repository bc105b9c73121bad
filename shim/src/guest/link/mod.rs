//! The guest's connections: to the host, and from shims, commands and hooks.
//!
//! | module | job |
//! |---|---|
//! | `listener` | accepts connections on the guest's socket |
//! | `client`, `facts` | forwards a client's calls, with the facts that only the guest knows |
//! | `hooks` | routes a hook to its session |
//! | `host` | stays connected to the host, and dispatches its frames |
//! | `orders` | carries out the host's orders for a session |
//! | `requests` | answers the host's requests |
//! | `transfers` | opens connections for files |

mod client;
mod facts;
mod hooks;
pub mod host;
pub mod listener;
mod orders;
mod requests;
mod transfers;
