//! `recado stop`

use std::process;

use anyhow::Result;
use recado_ipc::home::Home;
use recado_supervisor::{Stopped, require_operator};
use serde_json::json;

use crate::output::Output;

/// Stop the host; agents keep running
#[derive(clap::Args)]
pub struct Args {
    /// End the agents, the local guest and Recado's tmux server too
    #[arg(long)]
    all: bool,
}

pub fn run(Args { all }: Args, home: &Home, out: Output) -> Result<()> {
    require_operator(home, process::id())?;
    if all {
        let stopped = recado_supervisor::stop_all(home)?;
        let Stopped { host, guest, tmux, agents } = stopped;
        let result =
            json!({ "stopped": host, "all": true, "guest": guest, "tmux": tmux, "agents": agents });
        return out.result(&result, |_| describe(&stopped, home.store().exists()));
    }
    let ran = recado_supervisor::stop_host(home)?;
    let text = match ran {
        true => "The host is stopped. Agents keep running; `recado stop --all` ends them.",
        false => "The host was not running.",
    };
    out.result(&json!({ "stopped": ran, "all": false }), |_| text.to_owned())
}

fn describe(stopped: &Stopped, has_store: bool) -> String {
    let agents = format!("{} agent{}", stopped.agents, if stopped.agents == 1 { "" } else { "s" });
    let parts = [
        (stopped.host, "the host"),
        (stopped.guest, "the guest"),
        (stopped.tmux, "the tmux server"),
        (stopped.agents > 0, &agents),
    ];
    let parts: Vec<_> = parts.into_iter().filter_map(|(ran, name)| ran.then_some(name)).collect();
    let list = match parts.split_last() {
        None => return "Nothing was running.".to_owned(),
        Some((only, [])) => (*only).to_owned(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
    };
    let next = match (stopped.agents, has_store) {
        (0, _) => "",
        (_, true) => " `recado resume --all` brings the agents back.",
        (_, false) => " The store is gone, so their sessions cannot be resumed without a backup.",
    };
    format!("Stopped {list}.{next}")
}
