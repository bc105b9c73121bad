//! Runs the host, and makes sure that it is the only one for its folder.

use std::os::unix::process::parent_id;

use anyhow::{Result, bail};
use recado_ipc::home::Home;
use recado_ipc::lock::{self, Lock, holder};

use super::folder::{prepare, supervisor_lock};
use super::socket::connect_if_running;
use super::{log, stop};

/// Runs `host` as this folder's only host. Returns `Ok` when it was told to stop.
pub fn serve(home: Home, host: impl FnOnce(Home) -> Result<()>) -> Result<()> {
    // In a sandbox that forbids sockets, this fails before any file is created.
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
    if !is_supervised(&home) {
        stop::clear_request(&home);
    } else if stop::is_requested(&home) {
        return Ok(());
    }

    log::start_rotation(&home);
    host(home)
}

/// Whether this process was started by the running supervisor.
pub fn is_supervised(home: &Home) -> bool {
    holder(&supervisor_lock(home)).is_some_and(|supervisor| supervisor.pid == parent_id())
}
