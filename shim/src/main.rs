//! The `recado-shim` program: what agents run for their tools and hooks, and the only part of Recado
//! that a VM or a container needs.

use std::process::{self, ExitCode, Stdio};
use std::thread;

use clap::Parser;
use recado_ipc::home::Home;
use recado_ipc::{lock, programs};
use recado_shim::Command;
use recado_text::printable;

/// Connects the agents on this machine to a Recado host.
#[derive(Parser)]
#[command(name = "recado-shim", version, mut_subcommand("guest", default_to_hypervisor))]
struct CommandLine {
    /// Print one JSON value
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

/// Gives `guest --host` a default. `recado` has none, because it runs on hosts, and a host's own
/// hypervisor is not a Recado host.
fn default_to_hypervisor(guest: clap::Command) -> clap::Command {
    guest.mut_arg("host", |host| host.required(false).default_value("vsock:2:5835"))
}

/// Has `recado` start the host, if this folder is a host's and none is running. An agent that was
/// opened by hand may be the first to need it.
fn start_host(home: &Home) {
    let belongs_to_a_host = home.store().exists() || home.installs().exists();
    if belongs_to_a_host
        && !home.remote_host_marker().exists()
        && lock::holder(&home.host_lock()).is_none()
        && let Some(recado) = programs::host()
    {
        // If this fails, `recado` says why on standard error, and each call says that there is no host.
        let mut start = process::Command::new(recado);
        let _ = start.arg("start-host").stdin(Stdio::null()).stdout(Stdio::null()).status();
    }
}

fn main() -> ExitCode {
    let CommandLine { json, command } = recado_shim::parse();
    let run = |home: Home| {
        if matches!(command, Command::Mcp) {
            // The agent is waiting for its list of tools, which needs no host, so do not delay that.
            let home = home.clone();
            thread::spawn(move || start_host(&home));
        }
        command.run(&home, json)
    };
    match Home::from_env().and_then(run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("recado-shim: {}", printable(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}
