//! `recado ui`

use std::process;

use anyhow::{Result, ensure};
use recado_ipc::home::Home;
use recado_supervisor::require_operator;

use crate::connection;
use crate::output::Output;

/// Open the console; at a terminal, so does `recado` alone
#[derive(clap::Args)]
pub struct Args;

pub fn run(Args: Args, home: &Home, out: Output) -> Result<()> {
    require_operator(home, process::id())?;
    ensure!(!out.json, "the console has no JSON; `recado sessions --json` lists the sessions");
    ensure!(
        recado_console::at_terminal(),
        "the console needs a terminal; `recado sessions` lists the sessions"
    );
    connection::connect(home)?;
    recado_console::open(home)
}
