//! The operator's API: what the command line and the console can ask of the host.
//!
//! Each command is a type in [`request`], and its [`Request::Response`] is the value that `--json`
//! prints. The daemon and its clients share these types, so neither can drift from the other.
//!
//! On the socket, a command is one line of JSON and so is its response. JSON lets a newer `recado`
//! still talk to an older host, and for the same reason a response may lack fields that it gained
//! later.
//!
//! Ids are whole, as commands take them. Texts are as their writers gave them, so a client has to
//! make them safe before it prints them to a terminal.

mod cleanup;
mod command;
mod digest;
mod environment;
mod exchange;
mod host;
mod machine;
mod message;
mod need;
pub mod request;
mod screen;
mod session;
mod snapshot;
mod time;
mod work;

pub use cleanup::*;
pub use command::*;
pub use digest::*;
pub use environment::*;
pub use exchange::*;
pub use host::*;
pub use machine::*;
pub use message::*;
pub use need::*;
pub use screen::*;
pub use session::*;
pub use snapshot::*;
pub use time::*;
pub use work::*;

/// The most finished exchanges, or messages of one session, in a response.
pub const LIST_LIMIT: u32 = 1000;
