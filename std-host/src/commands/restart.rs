//! `recado restart`

use std::process;

use anyhow::{Result, ensure};
use recado_api::{HostStatus, Session, request};
use recado_core::limits::RECONNECT;
use recado_ipc::home::Home;
use recado_supervisor::require_operator;
use serde::Serialize;

use crate::connection;
use crate::output::Output;

/// Replace the host and the local guest, as after an upgrade; agents keep running
#[derive(clap::Args)]
pub struct Args;

#[derive(Serialize)]
struct Restarted {
    #[serde(flatten)]
    status: HostStatus,
    /// The sessions whose shim is too old for the new host.
    outdated: Vec<String>,
}

pub fn run(Args: Args, home: &Home, out: Output) -> Result<()> {
    require_operator(home, process::id())?;
    recado_supervisor::stop_host(home)?;
    recado_supervisor::stop_guest(home)?;
    let mut host = connection::connect(home)?;
    let status = connection::await_guest(&mut host, RECONNECT)?;
    ensure!(status.guest, "the guest did not start; see guest.log in {}", home.path().display());
    let sessions = host.call(request::ListSessions { all: false })?;
    let outdated = sessions.iter().filter(|it| it.outdated).map(Session::address).collect();
    out.result(&Restarted { status, outdated }, |Restarted { status, outdated }| {
        let running = format!("The host runs as process {}.", status.pid);
        if outdated.is_empty() {
            return running;
        }
        format!(
            "{running}\nThese agents still run the older shim, and have no Recado tools until they \
             are restarted: {}.\n`recado resume --outdated` ends them, and brings each back in its \
             conversation.",
            outdated.join(", ")
        )
    })
}
