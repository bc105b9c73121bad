//! `recado-shim`: all that a VM or a container needs of Recado.

use std::process::ExitCode;

use clap::Parser;
use recado_shim::home::Home;
use recado_shim::{Command, printable};

/// Connects the agents on this machine to a Recado host.
#[derive(Parser)]
#[command(name = "recado-shim", version, mut_subcommand("guest", dial_hypervisor))]
struct CommandLine {
    /// Print one JSON value
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

/// Only this program has a default: `recado` runs on hosts, whose own hypervisor is no host of ours.
fn dial_hypervisor(guest: clap::Command) -> clap::Command {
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
