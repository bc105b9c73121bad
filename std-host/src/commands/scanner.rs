//! `recado scanner`

use std::{process, thread};

use anyhow::{Result, bail};
use recado_api::{ScannerState, request};
use recado_config::{Runtime, Settings};
use recado_ipc::home::Home;
use recado_scanner::{Progress, Wheel};
use recado_supervisor::{Client, require_operator};
use serde_json::json;

use crate::connection;
use crate::output::{Output, warn};

/// Manage stage two of screening, the neural classifier
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Subcommand,
}

#[derive(clap::Subcommand)]
enum Subcommand {
    /// Download ONNX Runtime and the model that your settings name; a running host starts using them
    Install {
        /// Take Microsoft's onnxruntime wheel from here, rather than from the package index
        #[arg(long, value_name = "FILE_OR_URL")]
        from: Option<String>,
        /// That wheel's checksum, if it is not the pinned version
        #[arg(long, value_name = "HEX", requires = "from")]
        sha256: Option<String>,
    },
}

pub fn run(args: Args, home: &Home, out: Output) -> Result<()> {
    let Subcommand::Install { from, sha256 } = args.command;
    recado_scanner::forbid_telemetry()?;
    require_operator(home, process::id())?;
    let settings = Settings::load(home);
    settings.problems.iter().for_each(|problem| warn(problem));

    // A runtime that the settings name would be used anyway, so only the model can be missing.
    let needs_runtime = from.is_some() || !matches!(settings.scanner.runtime, Runtime::At(_));
    let install = || recado_scanner::install(home, &Wheel { from, sha256 }, Progress::Shown);
    let runtime = needs_runtime.then(install).transpose()?;

    let local_state = recado_scanner::load(home, &settings.scanner, Progress::Shown).state;
    let state =
        reload_host(home)?.filter(|_| local_state.problem().is_none()).unwrap_or(local_state);
    if let Some(problem) = state.problem() {
        bail!(problem);
    }
    let result = json!({ "runtime": runtime, "scanner": state.to_string() });
    out.result(&result, |_| format!("Screening runs {state}."))
}

/// Makes a running host load what is installed now, and returns the state of its scanner.
fn reload_host(home: &Home) -> Result<Option<ScannerState>> {
    if recado_supervisor::connect_if_running(home)?.is_none() {
        return Ok(None);
    }
    let mut host = Client::connect(home)?;
    let mut state = host.call(request::ReloadScanner)?.scanner;
    while state == Some(ScannerState::Loading) {
        thread::sleep(connection::POLL_INTERVAL);
        state = host.call(request::Ping)?.scanner;
    }
    Ok(state)
}
