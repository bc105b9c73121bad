//! `recado completions`

use anyhow::Result;
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::Cli;
use crate::output::Output;

/// Print a shell's completions for this command
#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read them
    shell: Shell,
}

pub fn run(Args { shell }: Args, out: Output) -> Result<()> {
    // The generators would offer hidden commands too, so give them a copy without those.
    let cli = Cli::command();
    let mut offered = Command::new("recado")
        .version(env!("CARGO_PKG_VERSION"))
        .args(cli.get_arguments())
        .subcommands(cli.get_subcommands().filter(|command| !command.is_hide_set()));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut offered, "recado", &mut script);
    out.document(&String::from_utf8(script)?)
}
