//! `recado close`

use anyhow::Result;
use recado_api::{Concluded, request};
use recado_core::{Status, Verdict};
use recado_ipc::home::Home;

use crate::connection;
use crate::output::Output;

/// Accept or reject a delivery in its asker's place
#[derive(clap::Args)]
pub struct Args {
    /// The exchange's id, as `recado delegations` shows it
    id: String,
    /// `accepted` or `rejected`
    verdict: Verdict,
    /// What to tell the worker
    #[arg(long, allow_hyphen_values = true)]
    note: Option<String>,
}

pub fn run(Args { id, verdict, note }: Args, home: &Home, out: Output) -> Result<()> {
    let closed = connection::connect(home)?.call(request::Close { id, verdict, note })?;
    out.result(&closed, |Concluded { delegation_id: id, status, unmerged, .. }| {
        let next = match unmerged {
            Some(1..) if *status == Status::Accepted => {
                format!(" Its commits have not landed: `recado merge {id}` lands them.")
            }
            _ => String::new(),
        };
        format!("Exchange {id} is {status}. The asker is told.{next}")
    })
}
