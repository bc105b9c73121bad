//! The operator's socket: one JSON [`Command`] a line in, one JSON [`Response`] a line out.
//!
//! | module | job |
//! |---|---|
//! | `command` | what can be asked |
//! | [`view`] | the results that the console draws |
//! | `run` | what a new session takes from the asking process |
//! | `guard` | who may ask |
//! | `server` | the host's end |
//! | `client` | the command line's end |

mod client;
mod command;
mod guard;
mod run;
mod server;
pub mod view;

pub use client::{Client, call_once};
pub use command::*;
pub use guard::guard;
pub use server::{admit, serve};
