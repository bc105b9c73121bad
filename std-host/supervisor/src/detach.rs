//! Starting a process that owes nothing to its starter.
//!
//! The starter may be an agent's shim. So a go-between, `recado detach`, starts the process and
//! exits: that leaves it no place under the agent, and none of its terminal, files, variables or mark.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Command, Stdio};
use std::{env, io};

use anyhow::{Context, Result, ensure};
use recado_config::Settings;
use recado_ipc::home::{HOME_VARIABLE, Home, SESSION_VARIABLE};
use recado_sys::process::{Process, ProcessMark, own_program};

/// Variables that describe where the starter happened to be.
const PLACE_VARIABLES: [&str; 5] = [SESSION_VARIABLE, "TMUX", "TMUX_PANE", "PWD", "OLDPWD"];

/// The variables that the local guest keeps, with those that begin with one of the prefixes.
const COMMON_VARIABLES: [&str; 12] = [
    "HOME",
    "LANG",
    "LANGUAGE",
    "LD_LIBRARY_PATH",
    "LOGNAME",
    "NODE_EXTRA_CA_CERTS",
    "PATH",
    "SHELL",
    "TERM",
    "TMPDIR",
    "TZ",
    "USER",
];
const COMMON_PREFIXES: [&str; 5] = ["LC_", "RECADO_", "SSL_CERT_", "TERMINFO", "XDG_"];

/// What is started detached.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Role {
    /// The host's keeper.
    Keeper,
    /// The local guest.
    Guest,
}

/// A command line that runs `recado`, as it is on disk now, for this folder.
pub fn recado(home: &Home) -> io::Result<Command> {
    let mut command = Command::new(own_program()?);
    command.env(HOME_VARIABLE, home.path()).stdin(Stdio::null()).stdout(Stdio::null());
    Ok(command)
}

/// Starts `role` detached, and gives its process unless that has exited already.
pub fn spawn(home: &Home, role: Role, stderr: impl Into<Stdio>) -> Result<Option<Process>> {
    let name = match role {
        Role::Keeper => "keeper",
        Role::Guest => "guest",
    };
    let output = recado(home)
        .and_then(|mut it| it.args(["detach", name]).stdout(Stdio::piped()).stderr(stderr).output())
        .with_context(|| format!("cannot start the {name}"))?;
    ensure!(output.status.success(), "cannot start the {name}: {}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).trim().parse().ok().and_then(Process::of))
}

/// Plays the go-between: starts `role`, and gives its process id.
pub fn detach(home: &Home, role: Role) -> Result<u32> {
    recado_sys::process::detach_from_terminal().context("cannot leave the terminal")?;
    ProcessMark::clear();
    let mut command = recado(home)?;
    match role {
        Role::Keeper => command.arg("keeper"),
        Role::Guest => {
            let mut endpoint = OsString::from("unix:");
            endpoint.push(home.local_socket());
            command.args(["guest", "--host"]).arg(endpoint)
        }
    };
    let agents = Settings::load(home).agents;
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        if PLACE_VARIABLES.contains(&&*name) || agents.values().any(|it| it.owns_variable(&name)) {
            command.env_remove(name);
        }
    }
    if matches!(role, Role::Guest) {
        // It and its tmux server serve every session, so they keep nothing of one shell's accounts.
        let names = env::vars_os().map(|(name, _)| name);
        names
            .filter(|name| !is_for_all_sessions(&name.to_string_lossy()))
            .for_each(|name| _ = command.env_remove(name));
    }
    Ok(command.current_dir("/").spawn()?.id())
}

/// Whether a variable describes the user and the machine, and not one shell.
fn is_for_all_sessions(name: &str) -> bool {
    let is_proxy = name.to_lowercase().ends_with("_proxy");
    let has_password = || env::var(name).is_ok_and(|value| value.contains('@'));
    COMMON_VARIABLES.contains(&name)
        || COMMON_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || is_proxy && !has_password()
}

/// A command line that runs one of the operator's, in the Recado folder, with no terminal. It stays
/// its starter's child, so that its exit status is known, but does not end with it.
pub fn apart(home: &Home, line: &[String]) -> io::Result<Command> {
    go_between(home, &[], line)
}

/// As [`apart`], but it is killed when the thread that starts it ends, however that ends.
pub fn tethered(home: &Home, line: &[String]) -> io::Result<Command> {
    go_between(home, &["--tether", &std::process::id().to_string()], line)
}

fn go_between(home: &Home, options: &[&str], line: &[String]) -> io::Result<Command> {
    let mut command = recado(home)?;
    command.arg("apart").args(options).arg("--").args(line).current_dir(home.path());
    PLACE_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
    Ok(command)
}

/// Plays the go-between of [`apart`]: leaves the terminal, and becomes the program.
pub fn become_apart(tether: Option<u32>, program: &str, arguments: &[String]) -> Result<()> {
    if let Some(starter) = tether {
        recado_sys::process::die_with_parent()?;
        ensure!(parent_id() == starter, "its starter is gone");
    }
    recado_sys::process::detach_from_terminal().context("cannot leave the terminal")?;
    Err(Command::new(program).args(arguments).exec()).context(format!("cannot run {program}"))
}
