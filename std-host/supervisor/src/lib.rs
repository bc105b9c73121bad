//! The lives of the host and the local guest: one of each, started on demand, and kept running.
//!
//! ```text
//! a command ┄┄> keeper ──> host ┄┄> guest        ┄┄> starts it detached
//! ```
//!
//! | module | job |
//! |---|---|
//! | `socket` | listening, and the limit on a socket's path |
//! | `detach` | starting a process that owes nothing to its starter |
//! | `start` | bringing the host up for a command that needs it |
//! | `keeper` | starting the host, or the guest, again when it dies |
//! | `stop` | ending them |
//! | `log` | their logs, and the bound on those |

mod client;
mod detach;
mod keeper;
pub mod log;
mod socket;
mod start;
mod stop;

use std::os::unix::process::parent_id;
use std::path::PathBuf;

use anyhow::{Result, bail};
use recado_config::check_socket_path;
use recado_core::Code;
use recado_ipc::home::Home;
pub use recado_ipc::lock::holder;
use recado_ipc::lock::{self, Lock};

pub use client::Client;
pub use detach::{Role, apart, become_apart, detach, recado, tethered};
pub use keeper::{keep_guest, keep_host};
pub use socket::listen;
pub use start::{connect, connect_if_running, reconnect, start_for_shim};
pub use stop::{Stopped, stop_all, stop_guest, stop_host};

use recado_api::Failure;

/// Runs `host` as this folder's only host. It returns `Ok` when it was told to stop.
pub fn serve(home: Home, host: impl FnOnce(Home) -> Result<()>) -> Result<()> {
    // In a sandbox this fails before anything is made.
    connect_if_running(&home)?;
    prepare(&home)?;
    let Some(_lock) = Lock::try_acquire(&home.host_lock())? else {
        let pid = lock::wait_for_holder(&home.host_lock());
        bail!(
            "a host is already running for {}{}; `recado stop` ends it",
            home.path().display(),
            pid.map(|process| format!(", as process {}", process.pid)).unwrap_or_default(),
        );
    };
    if !is_kept(&home) {
        stop::forget(&home);
    } else if stop::was_asked(&home) {
        return Ok(());
    }

    log::bound(&home);
    host(home)
}

/// Whether this process is the host that a keeper started.
pub fn is_kept(home: &Home) -> bool {
    holder(&keeper_lock(home)).is_some_and(|keeper| keeper.pid == parent_id())
}

/// Locked by the running keeper, and holds its process id.
fn keeper_lock(home: &Home) -> PathBuf {
    home.path().join("keeper.lock")
}

/// Makes the folder, if it is no other host's and sockets can live in it.
fn prepare(home: &Home) -> Result<()> {
    check_own(home)?;
    // A second host would hide that the first one's sessions and messages are gone.
    if let Some(problem) = lock::orphaned_host(home) {
        return Err(Failure::new(Code::Unavailable, problem).into());
    }
    check_sockets(home)
        .map_err(|error| anyhow::anyhow!("{error}; set RECADO_HOME to a shorter folder"))?;
    home.create()
}

/// Fails if the folder serves a host on another machine.
pub fn check_own(home: &Home) -> Result<()> {
    if let Ok(host) = std::fs::read_to_string(home.remote_host_marker()) {
        bail!(
            "this machine belongs to the host at {host}, and the operator's commands work only there; \
             to run a host here instead, remove {}",
            home.remote_host_marker().display(),
        );
    }
    Ok(())
}

/// Fails if one of the folder's sockets would have too long a path.
pub fn check_sockets(home: &Home) -> Result<()> {
    [home.operator_socket(), home.local_socket(), home.guest_socket(), home.tmux_socket()]
        .iter()
        .try_for_each(|socket| check_socket_path(socket))
}

/// Refuses a process that runs under an agent: only the operator may give the host commands.
pub fn guard(home: &Home, pid: u32) -> Result<(), Failure> {
    recado_roster::check_operator(home, pid)
        .map_err(|why| Failure::new(Code::Refused, why.to_string()))
}
