//! `recado demo`

use anyhow::Result;

use crate::demo;
use crate::output::Output;

/// Watch two scripted agents work through a delegation; needs no account
#[derive(clap::Args)]
pub struct Args;

pub fn run(Args: Args, out: Output) -> Result<()> {
    if out.json {
        out.value(&demo::collect_events()?)
    } else if recado_console::at_terminal() {
        demo::tour()
    } else {
        demo::print()
    }
}
