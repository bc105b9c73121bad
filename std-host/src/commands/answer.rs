//! `recado answer`

use anyhow::Result;
use recado_api::request;

use recado_ipc::home::Home;

use crate::output::Output;
use crate::{connection, input};

/// Answer a worker's question in its asker's place
#[derive(clap::Args)]
pub struct Args {
    /// The question's id, as `recado delegations` shows it
    ask_id: String,
    /// The answer; `-` reads it from standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
}

pub fn run(Args { ask_id, text }: Args, home: &Home, out: Output) -> Result<()> {
    let mut host = connection::connect(home)?;
    let sent = host.call(request::Answer { ask: ask_id, text: input::text(text)? })?;
    out.result(&sent, |it| format!("Answered, in message {}.", it.message_id))
}
