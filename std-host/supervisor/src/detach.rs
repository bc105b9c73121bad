//! Starts processes that are independent of the process that starts them.
//!
//! The caller may be an agent's shim. So, as in a double fork, the helper `recado detach` starts
//! the process and exits. The process is then not a descendant of the agent, and inherits none of
//! its terminal, files, variables or process mark.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Command, Stdio};
use std::{env, io};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use recado_config::Settings;
use recado_ipc::home::{HOME_VARIABLE, Home, SESSION_VARIABLE};
use recado_sys::process::{Process, ProcessMark, own_program};

/// Variables that describe the caller's session, pane and working folder.
const CALLER_VARIABLES: [&str; 5] = [SESSION_VARIABLE, "TMUX", "TMUX_PANE", "PWD", "OLDPWD"];

/// The variables that the local guest inherits, along with those that match [`COMMON_PREFIXES`].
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

/// One of Recado's own processes, which `recado detach` can start.
#[derive(Clone, Copy, Debug, ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum DetachedProcess {
    /// The host's supervisor. A running host of an earlier release knows it as `keeper`.
    #[value(name = "keeper")]
    Supervisor,
    /// The local guest.
    Guest,
}

/// Returns a command that runs the `recado` program now on disk, for this Recado folder.
pub fn recado_command(home: &Home) -> io::Result<Command> {
    let mut command = Command::new(own_program()?);
    command.env(HOME_VARIABLE, home.path()).stdin(Stdio::null()).stdout(Stdio::null());
    Ok(command)
}

/// Starts a process through `recado detach`. Returns `None` if it has exited already.
pub fn spawn(
    home: &Home,
    process: DetachedProcess,
    stderr: impl Into<Stdio>,
) -> Result<Option<Process>> {
    let argument = process.to_possible_value().expect("no variant is skipped");
    let output = recado_command(home)
        .and_then(|mut it| {
            it.args(["detach", argument.get_name()]).stdout(Stdio::piped()).stderr(stderr).output()
        })
        .with_context(|| format!("cannot start the {process}"))?;
    ensure!(output.status.success(), "cannot start the {process}: {}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).trim().parse().ok().and_then(Process::of))
}

/// Implements `recado detach`: starts the process, and returns its id.
pub fn detach(home: &Home, process: DetachedProcess) -> Result<u32> {
    recado_sys::process::detach_from_terminal().context("cannot leave the terminal")?;
    ProcessMark::clear();
    let mut command = recado_command(home)?;
    match process {
        DetachedProcess::Supervisor => command.arg("keeper"),
        DetachedProcess::Guest => {
            let mut endpoint = OsString::from("unix:");
            endpoint.push(home.local_socket());
            command.args(["guest", "--host"]).arg(endpoint)
        }
    };
    let agents = Settings::load(home).agents;
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        if CALLER_VARIABLES.contains(&&*name) || agents.values().any(|it| it.owns_variable(&name)) {
            command.env_remove(name);
        }
    }
    if matches!(process, DetachedProcess::Guest) {
        // The guest and its tmux server serve every session, so they must not inherit one shell's
        // credentials.
        let names = env::vars_os().map(|(name, _)| name);
        names
            .filter(|name| !is_shared_variable(&name.to_string_lossy()))
            .for_each(|name| _ = command.env_remove(name));
    }
    Ok(command.current_dir("/").spawn()?.id())
}

/// Whether a variable describes the user or the machine, rather than one shell.
fn is_shared_variable(name: &str) -> bool {
    let is_proxy = name.to_lowercase().ends_with("_proxy");
    let has_password = || env::var(name).is_ok_and(|value| value.contains('@'));
    COMMON_VARIABLES.contains(&name)
        || COMMON_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || is_proxy && !has_password()
}

/// Returns a command that runs `argv` in the Recado folder, without a controlling terminal. The
/// process stays a child, so its exit status is known, but it can outlive its parent.
pub fn background_command(home: &Home, argv: &[String]) -> io::Result<Command> {
    through_helper(home, &[], argv)
}

/// Like [`background_command`], but the process is killed when the thread that spawns it ends, even
/// by a crash.
pub fn command_killed_with_parent(home: &Home, argv: &[String]) -> io::Result<Command> {
    through_helper(home, &["--tether", &std::process::id().to_string()], argv)
}

fn through_helper(home: &Home, options: &[&str], argv: &[String]) -> io::Result<Command> {
    let mut command = recado_command(home)?;
    command.arg("apart").args(options).arg("--").args(argv).current_dir(home.path());
    CALLER_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
    Ok(command)
}

/// Implements `recado apart`, the helper of [`background_command`]: leaves the terminal, and
/// executes the program. With `parent`, the program dies when that process does.
pub fn exec_without_terminal(
    parent: Option<u32>,
    program: &str,
    arguments: &[String],
) -> Result<()> {
    recado_sys::process::detach_from_terminal().context("cannot leave the terminal")?;
    if let Some(expected) = parent {
        recado_sys::process::die_with_parent()?;
        ensure!(parent_id() == expected, "its parent has exited");
    }
    Err(Command::new(program).args(arguments).exec()).context(format!("cannot run {program}"))
}
