//! `recado approve`

use anyhow::Result;
use recado_api::{Decided, request};
use recado_ipc::home::Home;

use crate::connection;
use crate::output::Output;

/// Let a held message through, or one that has expired or was withheld; or approve a landing
#[derive(clap::Args)]
pub struct Args {
    /// The message's or the landing's id
    id: String,
    /// Also approve later messages from that sender to that recipient; they are still screened
    #[arg(long)]
    always: bool,
}

pub fn run(Args { id, always }: Args, home: &Home, out: Output) -> Result<()> {
    let decided = connection::connect(home)?.call(request::Approve { id, always })?;
    out.result(&decided, |Decided { id, status, reason, landing }| match reason {
        _ if let Some(landing) = landing => super::landings::describe(landing),
        Some(why) => format!("Message {id} is now held for another reason ({why}). Decide again."),
        None => format!("Message {id} is {status}."),
    })
}
