//! `recado deny`

use anyhow::Result;
use recado_api::request;
use recado_ipc::home::Home;

use crate::connection;
use crate::output::Output;

/// Turn a held, expired or withheld message down, or a landing
#[derive(clap::Args)]
pub struct Args {
    /// The message's or the landing's id
    id: String,
}

pub fn run(Args { id }: Args, home: &Home, out: Output) -> Result<()> {
    let decided = connection::connect(home)?.call(request::Deny { id })?;
    out.result(&decided, |it| match &it.landing {
        Some(landing) => super::landings::describe(landing),
        None => format!("Message {} is {}.", it.id, it.status),
    })
}
