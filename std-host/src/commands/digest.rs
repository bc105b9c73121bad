//! `recado digest`

use anyhow::Result;
use recado_api::request;
use recado_console::digest_text;
use recado_ipc::home::Home;
use recado_sys::clock;
use recado_sys::stdio::terminal_width;

use crate::connection;
use crate::output::Output;
use crate::time::parse_time;

/// Print what has happened since you last looked, and each session's last words
#[derive(clap::Args)]
pub struct Args {
    /// Begin at this age (2h), date (2026-03-01) or local time (2026-03-01T09:30) instead
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<u64>,
    /// Leave what is printed unseen, as a script that runs while you are away should
    #[arg(long)]
    keep: bool,
}

pub fn run(Args { since, keep }: Args, home: &Home, out: Output) -> Result<()> {
    let digest =
        connection::connect_and_await_guest(home)?.call(request::GetDigest { since, keep })?;
    let width = terminal_width().map_or(usize::MAX, usize::from);
    out.result(&digest, |digest| digest_text(digest, clock::now().0, width))
}
