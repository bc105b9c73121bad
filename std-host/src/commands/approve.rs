//! `recado approve`

use anyhow::Result;
use recado_api::{Decided, request};
use recado_ipc::home::Home;

use crate::connection;
use crate::output::Output;

/// Allow a permission prompt, approve a landing, or let a held, expired or withheld message through
#[derive(clap::Args)]
pub struct Args {
    /// The id that `recado needs` or `recado held` shows
    id: String,
    /// Also approve later messages from that sender to that recipient; they are still screened
    #[arg(long)]
    always: bool,
}

pub fn run(Args { id, always }: Args, home: &Home, out: Output) -> Result<()> {
    let decided = connection::connect(home)?.call(request::Approve { id, always })?;
    out.result(&decided, describe)
}

pub(super) fn describe(decided: &Decided) -> String {
    decided.landing.as_ref().map_or_else(|| decided.describe(), super::landings::describe)
}
