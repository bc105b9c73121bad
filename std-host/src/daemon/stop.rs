//! Ending the host and the guest. Only the holders of Recado's own locks are ever signalled.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use recado_shim::home::Home;
use recado_shim::os::Process;
use rustix::process::Signal;

use super::{connect_if_running, holder, keeper_lock};
use crate::operator::Command;

/// How long a process has to finish its work.
const PATIENCE: Duration = Duration::from_secs(5);
/// How often to look meanwhile.
const STEP: Duration = Duration::from_millis(3);

/// Whether the operator's last word on the host was `stop`.
pub fn was_asked(home: &Home) -> bool {
    home.stop_marker().exists()
}

/// Takes a `stop` back.
pub fn forget(home: &Home) {
    let _ = fs::remove_file(home.stop_marker());
}

/// Stops the host and its keeper, and waits until they are gone. Tells whether either ran.
pub fn stop_host(home: &Home) -> Result<bool> {
    // A sandbox may hide the host's process too, and it would then seem not to run.
    connect_if_running(home)?;
    // Without a folder nothing runs, and on a full disk the stop must go on.
    let _ = home.create().map(|()| recado_shim::home::create_file(&home.stop_marker()));
    let keeper = holder(&keeper_lock(home));
    let host = holder(&home.host_lock());
    if let Some(host) = host {
        // Its exit is the answer. Hanging up sooner would withdraw the command.
        let asked = UnixStream::connect(home.operator_socket()).and_then(|mut stream| {
            writeln!(stream, "{}", serde_json::json!(Command::Stop)).map(|()| stream)
        });
        if asked.is_err() || !exits(host) {
            end(host)?;
        }
    }
    if let Some(keeper) = keeper.filter(|&keeper| !exits(keeper)) {
        end(keeper)?;
        holder(&home.host_lock()).map(end).transpose()?;
    }
    Ok(host.or(keeper).is_some())
}

/// Stops the local guest, and waits until it is gone. Tells whether it ran.
pub fn stop_guest(home: &Home) -> Result<bool> {
    Ok(holder(&home.guest_lock()).map(end).transpose()?.is_some())
}

fn end(process: Process) -> Result<()> {
    let ended = [Signal::TERM, Signal::KILL].into_iter().any(|signal| {
        process.signal(signal);
        exits(process)
    });
    ensure!(ended, "process {} does not exit, even when killed", process.pid);
    Ok(())
}

fn exits(process: Process) -> bool {
    let deadline = Instant::now() + PATIENCE;
    while !process.is_gone() && Instant::now() < deadline {
        thread::sleep(STEP);
    }
    process.is_gone()
}
