//! The `recado-shim` program: the only part of Recado that a VM or a container needs.

use std::process::ExitCode;

use clap::Parser;
use recado_ipc::home::Home;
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

fn main() -> ExitCode {
    let CommandLine { json, command } = recado_shim::parse();
    match Home::from_env().and_then(|home| command.run(&home, json)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("recado-shim: {}", printable(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}
