//! The guest: one process on each machine, which serves its shims, tmux, git and files.

mod endpoint;
mod plan;

use std::process::Command;

use anyhow::{Result, bail};
use recado_core::SessionId;

pub use endpoint::*;
pub use plan::*;

use crate::home::Home;

/// Serves this machine, for as long as the process lives.
pub async fn run(_home: Home, endpoint: Endpoint) -> Result<()> {
    bail!("this build's guest cannot serve {endpoint} yet")
}

/// The running session that the process with this id is under, if any.
pub fn session_of(_home: &Home, _pid: u32) -> Option<SessionId> {
    None
}

/// The command that shows a session's pane in this terminal.
pub fn attach_command(_home: &Home, session: SessionId) -> Result<Command> {
    bail!("session {session} is not running in tmux on this machine")
}

/// Ends Recado's tmux server, and so every agent in it. It is no error if there is none.
pub fn kill_server(home: &Home) -> Result<()> {
    Command::new("tmux").arg("-S").arg(home.tmux_socket()).arg("kill-server").output()?;
    Ok(())
}
