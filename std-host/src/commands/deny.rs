//! `recado deny`

use anyhow::Result;
use recado_api::request;
use recado_ipc::home::Home;

use crate::connection;
use crate::output::Output;

/// Turn down a permission prompt, a landing, or a held, expired or withheld message
#[derive(clap::Args)]
pub struct Args {
    /// The id that `recado needs` or `recado held` shows
    id: String,
    /// What to tell the agent that asked
    #[arg(long, allow_hyphen_values = true)]
    reason: Option<String>,
}

pub fn run(Args { id, reason }: Args, home: &Home, out: Output) -> Result<()> {
    let decided = connection::connect(home)?.call(request::Deny { id, reason })?;
    out.result(&decided, super::approve::describe)
}
