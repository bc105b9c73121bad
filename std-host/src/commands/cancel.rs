//! `recado cancel`

use anyhow::Result;
use recado_api::request;
use recado_ipc::home::Home;

use crate::connection;
use crate::output::Output;

/// Cancel a delegation or a request
#[derive(clap::Args)]
pub struct Args {
    /// The exchange's id
    id: String,
    /// What to tell its worker
    #[arg(long)]
    reason: Option<String>,
}

pub fn run(Args { id, reason }: Args, home: &Home, out: Output) -> Result<()> {
    let cancelled = connection::connect(home)?.call(request::Cancel { id, reason })?;
    out.result(&cancelled, |it| format!("Exchange {} is {}.", it.delegation_id, it.status))
}
