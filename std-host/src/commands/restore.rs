//! `recado restore`

use anyhow::Result;
use recado_api::request;
use recado_ipc::home::Home;

use crate::connection;
use crate::output::Output;

/// Bring an archived session back
#[derive(clap::Args)]
pub struct Args {
    /// The session's name or id
    session: String,
}

pub fn run(Args { session }: Args, home: &Home, out: Output) -> Result<()> {
    out.result(&connection::connect(home)?.call(request::Restore { session })?, |it| {
        format!("Restored {0}. A message, or `recado attach {0}`, resumes it.", it.address())
    })
}
