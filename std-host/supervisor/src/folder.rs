//! Checks that a host can run in the Recado folder, and that a process may command it.

use std::path::PathBuf;

use anyhow::{Result, bail};
use recado_api::Failure;
use recado_config::check_socket_path;
use recado_core::Code;
use recado_ipc::home::Home;
use recado_ipc::lock;

/// Returns the file that the running supervisor locks, and that holds its process id. Earlier
/// releases use the same name.
pub fn supervisor_lock(home: &Home) -> PathBuf {
    home.path().join("keeper.lock")
}

/// Creates the Recado folder, after checking that a host can run in it.
pub fn prepare(home: &Home) -> Result<()> {
    check_not_remote(home)?;
    // A second host would hide that the first one's sessions and messages are gone.
    if let Some(problem) = lock::orphaned_host(home) {
        return Err(Failure::new(Code::Unavailable, problem).into());
    }
    check_sockets(home)
        .map_err(|error| anyhow::anyhow!("{error}; set RECADO_HOME to a shorter folder"))?;
    home.create()
}

/// Fails if the folder belongs to a guest whose host is on another machine.
pub fn check_not_remote(home: &Home) -> Result<()> {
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
pub fn require_operator(home: &Home, pid: u32) -> Result<(), Failure> {
    recado_roster::check_operator(home, pid)
        .map_err(|why| Failure::new(Code::Refused, why.to_string()))
}
