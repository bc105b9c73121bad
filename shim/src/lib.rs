//! What runs on each machine, beside the agents.
//!
//! | module | job |
//! |---|---|
//! | [`Command`] | the command line that `recado` and `recado-shim` share: `hook`, `send`, `status` |
//! | `mcp` | the shim proper: the MCP server that an agent starts |
//! | `connection` | the link on which the shim and the commands call the host, through the guest |
//! | [`guest`] | the process that serves this machine's shims, tmux, git and files |
//! | [`files`] | packing and landing the files of a message |
//! | [`git`] | running git so that it runs nothing of an agent's |
//! | [`secrets`] | finding and masking tokens, keys and credential files |
//! | [`profile`] | how to start each kind of agent, and how to tell its state |
//! | [`permissions`] | what an agent's own flags and settings let it do |
//! | [`guard()`] | keeping the operator's commands from agents |
//! | [`os`] | what only the kernel knows: processes, and the time |
//! | [`mark`] | telling which delegate a process came from |
//! | [`saves`] | when a settings file has been saved |
//! | [`frames`] | core's wire format over a byte stream |
//! | [`outdated`] | turning away programs that speak the first version of that format |
//! | [`Socket`] | the Unix socket that frames go over |
//! | [`Porch`] | the connections that have yet to say something |
//! | [`home`] | Recado's folder, and what lies where in it |
//! | [`lock`] | one host and one guest for each such folder |
//! | [`printable()`] | other people's text, made safe for a terminal |
//! | [`excerpt`] | such text, cut short |

mod command;
mod connection;
pub mod excerpt;
pub mod files;
pub mod frames;
pub mod git;
mod guard;
pub mod guest;
pub mod home;
pub mod lock;
pub mod mark;
mod mcp;
pub mod os;
pub mod outdated;
pub mod permissions;
mod porch;
mod printable;
pub mod profile;
pub mod saves;
pub mod secrets;
mod socket;

pub use command::{Command, SendArgs, log_to_stderr, parse};
pub use guard::{NotOperator, guard};
pub use porch::Porch;
pub use printable::{printable, printable_line};
pub use socket::{Socket, SocketsForbidden};
