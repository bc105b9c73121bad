//! What the black-box suites share. They see only what a user sees: the `recado` program, its
//! folder and its tmux server.
//!
//! - [`sandbox`]: a Recado of a test's own, which leaves nothing behind
//! - [`team`]: a sandbox whose agents are puppets
//! - [`agent`]: one of those, in the words of a test
//! - [`arguments`]: what it passes to a tool
//! - [`machine`]: a second machine, behind a socket
//! - [`played`]: a guest that the test plays
//! - [`wire`]: what joins two hosts
//! - [`proxy`]: an HTTP and SOCKS proxy
//! - [`patience`]: waiting for a condition
//! - [`process`]: finding and killing the processes that a sandbox started
//! - [`json`]: reading and checking results
//!
//! A suite takes it in with `#[path = "../kit/mod.rs"] mod kit;`.
#![allow(dead_code, unused_imports, unused_macros, reason = "each suite uses a part of the kit")]

mod agent;
mod arguments;
mod json;
mod machine;
mod patience;
mod played;
mod process;
mod proxy;
mod sandbox;
mod team;
mod wire;

pub use agent::{Agent, Blocked};
pub use arguments::{made_up_token, message, request};
pub(crate) use json::assert_has;
pub use json::{Fields, has};
pub use machine::Machine;
pub use patience::{eventually, until, within};
pub use played::Played;
pub use process::{is_alive, kill, signal};
pub use proxy::Proxy;
pub use sandbox::{Sandbox, program, stdout_of};
pub use team::{NO_BRAKES, Team};
pub use wire::{NEAR, Wire};
