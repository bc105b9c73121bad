//! What the commands need of their standard streams.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};
use recado_core::wire::Role;

/// The role with which `send` and `status` connect. A person may redirect any standard stream, but
/// seldom all three.
pub fn role() -> Role {
    let terminal =
        io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal();
    Role::Command { terminal }
}

/// Prints a line. A closed pipe, as from `head`, is not an error.
pub fn print_line(line: &str) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}
