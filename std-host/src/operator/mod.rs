//! The operator's socket: one JSON [`Command`] a line in, one JSON [`Response`] a line out.
//!
//! | module | job |
//! |---|---|
//! | `command` | what can be asked |
//! | [`view`] | the results that the console draws |
//! | `run` | what a new session takes from the asking process |
//! | `server` | the host's end |
//! | `client` | the command line's end |

mod client;
mod command;
mod run;
mod server;
pub mod view;

use recado_core::Code;
use recado_shim::home::Home;

pub use client::{Client, call_once};
pub use command::*;
pub use run::{environment, folder};
pub use server::{admit, serve};

/// Who may ask: [`recado_shim::guard()`], with its refusal as a command's.
pub fn guard(home: &Home, pid: u32) -> Result<(), Failure> {
    recado_shim::guard(home, pid).map_err(|why| Failure::new(Code::Refused, why.to_string()))
}
