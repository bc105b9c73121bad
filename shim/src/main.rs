//! `recado-shim`: all that a VM or a container needs of Recado.

use std::process::ExitCode;

use clap::Parser;
use recado_shim::home::Home;
use recado_shim::{Command, printable};

/// Connects the agents on this machine to a Recado host.
#[derive(Parser)]
#[command(name = "recado-shim", version)]
struct CommandLine {
    /// Print one JSON value
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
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
