//! `recado attach`

use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};
use std::{env, process, thread};

use anyhow::{Context, Result, bail, ensure};
use recado_api::{LOCAL, MachineRow, Session, Shell, request};
use recado_core::State;
use recado_core::limits::RECONNECT;
use recado_daemon::without_forwarding;
use recado_ipc::home::Home;
use recado_supervisor::Client;

use crate::connection;
use crate::output::{Output, at_terminal};

/// Show a session in this terminal, resuming it if it has ended
#[derive(clap::Args)]
pub struct Args {
    /// The session's name or id
    #[arg(required_unless_present = "next", conflicts_with = "next")]
    session: Option<String>,
    /// Show the next session that needs you
    #[arg(long)]
    next: bool,
}

pub fn run(args: Args, home: &Home, out: Output) -> Result<()> {
    let host = &mut connection::connect_and_await_guest(home)?;
    let session = match args.session {
        Some(session) => host.call(request::GetSession { session })?,
        None => host
            .call(request::ListSessions { all: false })?
            .into_iter()
            .find(|session| session.host.is_none() && session.needs_you.is_some())
            .context("no session needs you; `recado sessions` lists them all")?,
    };
    if out.json {
        return out.value(&session);
    }
    let name = session.address();
    if let Some(other) = &session.host {
        bail!("{name} is read-only here; run `recado attach` on {other}");
    }
    // A key binding in Recado's tmux has no terminal, but it has a client that can be switched.
    ensure!(at_terminal() || env::var_os("TMUX").is_some(), "showing {name} needs a terminal");
    if session.machine != LOCAL {
        // Fail now if the session cannot be shown, before its machine is started for nothing.
        remote_command(host, &session)?;
    }
    if session.unseen {
        host.call(request::MarkSeen { session: session.id.clone() })?;
    }
    if session.is_over() {
        host.call(request::Resume {
            session: Some(session.id.clone()),
            attaching: true,
            shell: Shell::current(),
            ..Default::default()
        })?;
    }
    exec(host, home, &session)
}

/// Replaces this process with the program that shows the session, as soon as that has a pane.
pub(super) fn exec(host: &mut Client, home: &Home, session: &Session) -> Result<()> {
    if session.machine != LOCAL {
        let mut command = remote_command(host, session)?;
        let error = command.exec();
        return Err(error).context(format!("cannot run {}", command.get_program().display()));
    }
    let deadline = Instant::now() + Duration::from(RECONNECT);
    loop {
        let state = host.call(request::GetSession { session: session.id.clone() })?.state;
        match recado_roster::attach_command(home, session.id.parse()?) {
            Ok(mut tmux) => return Err(tmux.exec()).context("cannot run tmux"),
            Err(_) if state == State::Starting && Instant::now() < deadline => {
                thread::sleep(connection::POLL_INTERVAL)
            }
            Err(error) => return Err(error.context(format!("cannot show {}", session.address()))),
        }
    }
}

/// The `attach` command of the session's machine, with its placeholders filled in.
pub(super) fn remote_command(host: &mut Client, session: &Session) -> Result<process::Command> {
    let Session { id, short_name: name, machine, .. } = session;
    let rows = host.call(request::ListMachines)?;
    let found = rows.iter().filter_map(MachineRow::machine).find(|it| it.name == *machine);
    let arguments = found.into_iter().flat_map(|it| it.attach.iter().flatten());
    let arguments =
        arguments.map(|argument| argument.replace("{session}", id).replace("{name}", name));
    let mut arguments = without_forwarding(arguments.collect()).into_iter();
    let Some(program) = arguments.next() else {
        bail!(
            "@{name} runs on {machine}, which has no `attach` command. Run `recado-shim pane {id}` \
             there, or add one to [machines.{machine}], such as \
             attach = [\"ssh\", \"-a\", \"-t\", \"{machine}\", \"recado-shim\", \"pane\", \"{{session}}\"]"
        );
    };
    let mut command = process::Command::new(program);
    command.args(arguments);
    Ok(command)
}
