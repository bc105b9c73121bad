//! `recado resume`

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::ArgGroup;
use recado_api::{LOCAL, Session, Shell, request, working_folder};
use recado_ipc::home::Home;

use crate::connection;
use crate::output::Output;

/// Start an ended session again, in its own conversation
#[derive(clap::Args)]
#[command(group(ArgGroup::new("which").required(true).args(["session", "all", "outdated"])))]
pub struct Args {
    /// The session's name or id
    session: Option<String>,
    /// Resume every session that was lost with its machine or its tmux server
    #[arg(long)]
    all: bool,
    /// Resume every session that still runs an older Recado's shim; its agent is ended first
    #[arg(long)]
    outdated: bool,
    /// The folder to work in from now on, if it has moved
    #[arg(long, value_name = "DIR", conflicts_with_all = ["all", "outdated"])]
    dir: Option<PathBuf>,
    /// Use this shell's API keys and tokens, even if the session had others
    #[arg(long)]
    new_credentials: bool,
}

pub fn run(args: Args, home: &Home, out: Output) -> Result<()> {
    let host = &mut connection::connect_and_await_guest(home)?;
    let Args { session, outdated, dir, new_credentials, .. } = args;
    let before =
        session.clone().map(|session| host.call(request::GetSession { session })).transpose()?;
    let running = before.as_ref().filter(|session| session.shim.is_some());
    if let (Some(session), Some(_)) = (running, &dir) {
        bail!("{} is running; exit its agent first", session.address());
    }
    let folder = match dir {
        Some(dir) if before.as_ref().is_some_and(|it| it.machine == LOCAL) => {
            Some(working_folder(&dir)?)
        }
        elsewhere => elsewhere,
    };
    let shell = Shell { new_credentials, ..Shell::current() };
    let attaching = running.is_some();
    let resumed = host.call(request::Resume { session, outdated, folder, attaching, shell })?;
    let if_empty = match outdated {
        true => "No session runs an older Recado's shim.",
        false => "No session was lost. `recado resume NAME` resumes one that has ended.",
    };
    out.list(&resumed, if_empty, |sessions| {
        let names = sessions.iter().map(Session::address).collect::<Vec<_>>().join(", ");
        match running {
            Some(_) => format!("{names} is running already."),
            None => format!("Resumed {names}."),
        }
    })
}
