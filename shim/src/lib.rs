//! What runs on each machine beside the agents.
//!
//! | module | job |
//! |---|---|
//! | `cli` | the [`Command`]s that `recado` and `recado-shim` share |
//! | `mcp` | the shim itself: the MCP server that an agent starts |
//! | `client` | the link on which the shim and the commands call the host, through the guest |
//! | [`guest`] | the process that serves this machine's shims, and manages tmux, git and files |
//! | `hash` | ids that every process derives alike |
//!
//! The code that the host shares is in the crates beside this one. Each imports only those below
//! it:
//!
//! | crate | job |
//! |---|---|
//! | `recado-roster` | the guest's session records, and keeping the operator's commands from agents |
//! | `recado-tmux` | the tmux client |
//! | `recado-transfer` | packing and unpacking the files of a message |
//! | `recado-profile` | how to start each kind of agent, tell its state and read its permissions |
//! | `recado-ipc` | the Recado folder, locks, frames and connections |
//! | `recado-text` | excerpts, escaping, secrets and ANSI styles |
//! | `recado-sys` | operating-system calls |

mod cli;
mod client;
pub mod guest;
mod hash;
mod mcp;

pub use cli::{Command, SendArgs, log_to_stderr, parse};
