//! The `recado` command.
//!
//! | module | job |
//! |---|---|
//! | `arguments` | what can be typed |
//! | `host` | `serve`, `stop`, `restart`, `machines`, `ui`, and reaching the host |
//! | `sessions` | `run`, `attach`, and the commands that list or change a session |
//! | `archive` | putting a session away, after asking about its open delegations |
//! | `exchanges` | `delegations`, `show`, and the operator's say in exchanges and holds |
//! | `timeline` | the record, as a table, JSON or CSV |
//! | `moment` | reading `--since` and `--until` |
//! | `gc` | removing what is no longer needed |
//! | `doctor` | printing what the doctor found |
//! | `install` | adding Recado to an agent's own settings, and taking it out |
//! | `scan` | screening without a host |
//! | `scanner` | installing stage two of screening |
//! | `pieces` | cutting texts as screening does, for training |
//! | `reference` | the manual page, and the shells' completions |
//! | `output`, `table` | printing what others wrote, safely |

mod archive;
mod arguments;
mod doctor;
mod exchanges;
mod gc;
mod host;
mod install;
mod moment;
mod output;
mod pieces;
mod reference;
mod scan;
mod scanner;
mod sessions;
mod table;
mod timeline;

use std::process::ExitCode;

use anyhow::Result;
use recado_core::limits::{RECONNECT, RECONNECT_GRACE};
use recado_shim::SocketsForbidden;
use recado_shim::home::Home;

use self::arguments::{Action, CommandLine, Operation};
use self::output::{Closed, Output, warn};
use crate::operator::Failure;
use crate::{console, daemon, demo, hosts};

/// Runs the process's command line.
pub fn main() -> ExitCode {
    let CommandLine { json, action } = recado_shim::parse();
    let out = Output { json };
    let action = action.unwrap_or_else(|| match !json && console::at_terminal() {
        true => Action::Ui,
        false => Action::Operate(Operation::Sessions { all: false }),
    });
    match act(action, out) {
        Err(error) if !error.is::<Closed>() => {
            if let Some(failure) = error.downcast_ref::<Failure>().filter(|_| json) {
                let _ = out.value(failure);
            }
            warn(&format!("{error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn act(action: Action, out: Output) -> Result<()> {
    let home = Home::from_env;
    match action {
        Action::Operate(operation) => operate(operation, &home()?, out),
        Action::Shared(command) => share(command, &home()?, out),
        Action::Scan(arguments) => scan::run(arguments, out),
        Action::Scanner { action } => scanner::run(action, &home()?, out),
        Action::Install { agent } => install::add(&home()?, &agent, out),
        Action::Uninstall { agent } => install::remove(&home()?, &agent, out),
        Action::Demo if out.json => out.value(&demo::record()?),
        Action::Demo if console::at_terminal() => demo::tour(),
        Action::Demo => demo::narrate(),
        Action::Ui => host::ui(&home()?, out),
        Action::Doctor => doctor::run(&home()?, out),
        Action::Serve => host::serve(home()?),
        Action::Stop { all } => host::stop(&home()?, all, out),
        Action::Restart => host::restart(&home()?, out),
        Action::Link { pinned } => hosts::splice(&home()?, pinned.as_ref()),
        Action::Completions { shell } => reference::completions(shell, out),
        Action::Manual => reference::manual(out),
        Action::Keeper => daemon::keep_host(&home()?),
        Action::Detach { role } => out.line(&daemon::detach(&home()?, role)?.to_string()),
        Action::Apart { tether, program, arguments } => {
            daemon::become_apart(tether, &program, &arguments)
        }
        Action::Puppet(arguments) => demo::puppet::perform(arguments),
        Action::Pieces => pieces::run(),
    }
}

/// Runs a command that `recado-shim` has too. Here there is a host to start for it.
fn share(command: recado_shim::Command, home: &Home, out: Output) -> Result<()> {
    match command {
        _ if home.host_elsewhere().exists() => {}
        recado_shim::Command::Send(_) => match daemon::connect(home) {
            // The command reports that itself, as a refusal.
            Err(error) if error.is::<SocketsForbidden>() => {}
            connected => drop(connected?),
        },
        // The agent waits for its tools, and only a call needs the host.
        recado_shim::Command::Mcp => {
            let home = home.clone();
            std::thread::spawn(move || {
                daemon::start_for_shim(&home).map_err(|error| warn(&format!("{error:#}")))
            });
        }
        _ => {}
    }
    command.run(home, out.json)
}

fn operate(operation: Operation, home: &Home, out: Output) -> Result<()> {
    let starts_host = daemon::holder(&home.host_lock()).is_none();
    let host = &mut host::connect(home)?;
    // A new host knows which sessions live only once its guest has called the roll.
    let patience = match operation {
        Operation::Attach { .. } | Operation::Resume(_) | Operation::Gc { .. } => Some(RECONNECT),
        Operation::Sessions { .. } | Operation::Machines if starts_host => Some(RECONNECT_GRACE),
        _ => None,
    };
    if let Some(patience) = patience {
        host::await_guest(host, patience)?;
    }
    match operation {
        Operation::Run(arguments) => sessions::run(host, home, arguments, out),
        Operation::Attach { session, .. } => sessions::attach(host, home, session, out),
        Operation::Sessions { all } => sessions::list(host, all, out),
        Operation::Name { session, nickname } => sessions::name(host, session, nickname, out),
        Operation::Resume(typed) => sessions::resume(host, typed, out),
        Operation::Archive { session, yes } => archive::run(host, session, yes, out),
        Operation::Restore { session } => sessions::restore(host, session, out),
        Operation::Set { session, key, value } => sessions::set(host, session, key, value, out),
        Operation::Delegations { session } => exchanges::list(host, session, out),
        Operation::Show { id } => exchanges::show(host, id, out),
        Operation::Cancel { id, reason } => exchanges::cancel(host, id, reason, out),
        Operation::Answer { ask_id, text } => exchanges::answer(host, ask_id, text, out),
        Operation::Held { all } => exchanges::held(host, all, out),
        Operation::Approve { id, always } => exchanges::approve(host, id, always, out),
        Operation::Deny { id } => exchanges::deny(host, id, out),
        Operation::Timeline(arguments) => timeline::run(host, *arguments, out),
        Operation::Gc { dry_run } => gc::run(host, dry_run, out),
        Operation::Machines => host::machines(host, out),
    }
}
