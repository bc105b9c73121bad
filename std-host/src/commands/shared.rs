//! The commands that `recado-shim` has too. Run through `recado`, they also start the host.

use std::thread;

use anyhow::Result;
use recado_ipc::SocketsForbidden;
use recado_ipc::home::Home;
use recado_shim::Command;

use crate::output::{Output, warn};

pub fn run(command: Command, home: &Home, out: Output) -> Result<()> {
    match command {
        _ if home.remote_host_marker().exists() => {}
        Command::Send(_) => match recado_supervisor::connect(home) {
            // `send` reports this itself, as a refusal.
            Err(error) if error.is::<SocketsForbidden>() => {}
            connected => drop(connected?),
        },
        // The agent is waiting for its list of tools, which needs no host, so do not delay that.
        Command::Mcp => {
            let home = home.clone();
            thread::spawn(move || {
                recado_supervisor::start_for_shim(&home)
                    .map_err(|error| warn(&format!("{error:#}")))
            });
        }
        _ => {}
    }
    command.run(home, out.json)
}
