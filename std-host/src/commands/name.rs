//! `recado name`

use anyhow::Result;
use recado_api::request;
use recado_ipc::home::Home;

use crate::connection;
use crate::output::Output;

/// Give a session a nickname, or clear it
#[derive(clap::Args)]
pub struct Args {
    /// The session's name or id
    session: String,
    /// The new nickname; leave it out to clear the old one
    nickname: Option<String>,
}

pub fn run(Args { session, nickname }: Args, home: &Home, out: Output) -> Result<()> {
    let session = connection::connect(home)?.call(request::SetNickname { session, nickname })?;
    out.result(&session, |it| format!("Session {} is {}.", it.id, it.address()))
}
