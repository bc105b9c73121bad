//! `recado gc`

use anyhow::{Result, anyhow};
use recado_api::{GcReport, request};
use recado_ipc::home::Home;

use crate::connection;
use crate::output::Output;

/// Prune the store now, and remove archived delegates' worktrees that are clean and merged
#[derive(clap::Args)]
pub struct Args {
    /// Say what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(Args { dry_run }: Args, home: &Home, out: Output) -> Result<()> {
    let host = &mut connection::connect_and_await_guest(home)?;
    let report = host.call(request::CollectGarbage { dry_run })?;
    out.result(&report, GcReport::describe)?;
    report.prune_error.map_or(Ok(()), |error| Err(anyhow!("cannot prune the store: {error}")))
}
