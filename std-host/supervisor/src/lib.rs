//! Runs one host and one local guest for each Recado folder: starts them on demand, restarts them
//! when they die, and stops them.
//!
//! ```text
//! a command ┄┄> supervisor ──> host ┄┄> guest        ┄┄> starts it detached
//! ```
//!
//! | module | job |
//! |---|---|
//! | `client` | a client of the operator's API that survives restarts |
//! | `start` | starting the host for a command that needs it |
//! | `serve` | running as the folder's only host |
//! | `supervise` | restarting the host, or the guest, when it dies |
//! | `stop` | stopping them |
//! | `detach` | starting a process that is independent of its parent |
//! | `folder` | checking and creating the Recado folder |
//! | `socket` | listening on the host's sockets, and connecting to it |
//! | [`log`] | the log files, and their rotation |

mod client;
mod detach;
mod folder;
pub mod log;
mod serve;
mod socket;
mod start;
mod stop;
mod supervise;

pub use client::Client;
pub use detach::{
    DetachedProcess, background_command, command_killed_with_parent, detach, exec_without_terminal,
    recado_command,
};
pub use folder::{check_not_remote, check_sockets, require_operator};
pub use recado_ipc::lock::holder;
pub use serve::{is_supervised, serve};
pub use socket::{connect_if_running, listen};
pub use start::{connect, start_for_shim};
pub use stop::{Stopped, stop_all, stop_guest, stop_host};
pub use supervise::{supervise_guest, supervise_host};
