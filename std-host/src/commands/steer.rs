//! `recado steer`

use anyhow::Result;
use recado_api::request;
use recado_ipc::home::Home;

use crate::output::Output;
use crate::{connection, input};

/// Correct a worker, or send its delivery back, in its asker's place
#[derive(clap::Args)]
pub struct Args {
    /// The exchange's id, as `recado delegations` shows it
    id: String,
    /// What to tell the worker; `-` reads it from standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
}

pub fn run(Args { id, text }: Args, home: &Home, out: Output) -> Result<()> {
    let mut host = connection::connect(home)?;
    let sent = host.call(request::Steer { id, text: input::text(text)? })?;
    out.result(&sent, |it| format!("Steered, in message {}. The asker is told.", it.message_id))
}
