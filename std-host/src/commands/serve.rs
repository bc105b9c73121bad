//! `recado serve`

use std::process;

use anyhow::Result;
use recado_ipc::home::Home;
use recado_supervisor::require_operator;

/// Run the host in the foreground
#[derive(clap::Args)]
pub struct Args;

pub fn run(Args: Args, home: &Home) -> Result<()> {
    recado_scanner::forbid_telemetry()?;
    // A host that the supervisor starts is the operator's, whichever command caused that.
    if !recado_supervisor::is_supervised(home) {
        require_operator(home, process::id())?;
    }
    recado_shim::log_to_stderr();
    recado_supervisor::serve(home.clone(), recado_daemon::run)
}
