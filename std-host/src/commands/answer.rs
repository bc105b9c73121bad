//! `recado answer`

use std::io::{self, Read};

use anyhow::{Context, Result, ensure};
use recado_api::request;
use recado_core::limits::TEXT_BYTES;
use recado_ipc::home::Home;

use crate::connection;
use crate::output::Output;

/// Answer a worker's question in its asker's place
#[derive(clap::Args)]
pub struct Args {
    /// The question's id, as `recado delegations` shows it
    ask_id: String,
    /// The answer; `-` reads it from standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
}

pub fn run(Args { ask_id, mut text }: Args, home: &Home, out: Output) -> Result<()> {
    let mut host = connection::connect(home)?;
    if text == "-" {
        let mut bytes = Vec::new();
        let read = io::stdin().take(TEXT_BYTES as u64 + 1).read_to_end(&mut bytes);
        read.context("cannot read standard input")?;
        ensure!(bytes.len() <= TEXT_BYTES, "an answer has at most {TEXT_BYTES} bytes");
        text = String::from_utf8(bytes).context("the answer is not UTF-8; convert it first")?;
    }
    let sent = host.call(request::Answer { ask: ask_id, text })?;
    out.result(&sent, |it| format!("Answered, in message {}.", it.message_id))
}
