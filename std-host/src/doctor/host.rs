//! The host: whether it runs, and whether it and its guests are this program.

use std::fs;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use recado_core::Code;
use recado_shim::SocketsForbidden;
use recado_shim::home::Home;
use recado_shim::lock;
use serde_json::Value;

use super::Finding;
use crate::daemon::{self, log};
use crate::operator::{Command, Failure, call_once};
use crate::scanner::State;
use crate::settings::LOCAL;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const RESTART: &str = "run `recado restart`; agents keep running";
/// How long the host gets for an answer.
const PATIENCE: Duration = Duration::from_secs(10);

/// What a running host says of itself.
pub struct Host {
    state: Value,
    machines: Vec<Value>,
    pub other_hosts: Vec<Value>,
    pub sessions: Vec<Value>,
    pub audit: Value,
}

impl Host {
    /// Asks over a connection of its own, since a `Client` starts a host that it misses.
    pub fn ask(home: &Home) -> Result<Self, Finding> {
        let sandboxed = |SocketsForbidden| {
            let finding = "it cannot be asked, because a sandbox forbids Unix sockets here";
            Finding::wrong("host", finding, "run `recado doctor` outside the sandbox")
        };
        let stream =
            daemon::connect_if_running(home).map_err(sandboxed)?.ok_or_else(|| absent(home))?;
        let mute = |error: anyhow::Error| match error.downcast_ref::<Failure>() {
            Some(refusal) if refusal.error == Code::Unavailable.as_str() => {
                unavailable(&refusal.message)
            }
            _ => Finding::wrong("host", format!("it does not answer: {error:#}"), RESTART),
        };
        let state = call(&stream, &Command::Ping).map_err(mute)?;
        let ask = |command| match call(&stream, &command) {
            Ok(result) => Ok(result),
            // Another version may not know the command, and is a finding already.
            Err(_) if state["version"] != VERSION => Ok(Value::Null),
            Err(error) => Err(mute(error)),
        };
        let list = |list: Value| list.as_array().cloned().unwrap_or_default();
        let (other_hosts, machines) =
            list(ask(Command::Machines)?).into_iter().partition(|row| row["host"] == true);
        let sessions = list(ask(Command::Sessions { all: false })?);
        let audit = ask(Command::Audit)?;
        Ok(Self { state, machines, other_hosts, sessions, audit })
    }

    /// What it finds wrong with its settings, listeners included.
    pub fn problems(&self) -> impl Iterator<Item = String> {
        let problems = self.state["problems"].as_array().into_iter().flatten();
        problems.filter_map(Value::as_str).map(str::to_owned)
    }

    /// Whether its disk is too full for it to take messages.
    pub fn is_full(&self) -> bool {
        self.state["full"] == true
    }

    /// How its stage two of screening is doing.
    pub fn scanner(&self) -> Option<State> {
        serde_json::from_value(self.state["scanner"].clone()).ok()
    }

    pub fn examine(&self, home: &Home) -> Vec<Finding> {
        let pid = &self.state["pid"];
        let running = if self.state["guest"] == false {
            let log = log::of_guest(home);
            let fix =
                format!("unless it has only just started, see {} and {RESTART}", log.display());
            Finding::wrong("host", "its local guest is not connected", fix)
        } else {
            Finding::ok("host", format!("it runs as process {pid}"))
        };
        let mut versions = self.mismatches();
        if versions.is_empty() {
            versions.push(Finding::ok("version", format!("everything connected is {VERSION}")));
        }
        [vec![running], versions].concat()
    }

    fn mismatches(&self) -> Vec<Finding> {
        let version = self.state["version"].as_str().unwrap_or("unknown");
        let program = fs::read_link(format!("/proc/{}/exe", self.state["pid"])).unwrap_or_default();
        let own = if version != VERSION {
            Some(format!("the host is {version}, and this program is {VERSION}"))
        } else {
            let program = program.to_string_lossy();
            let path = program.strip_suffix(" (deleted)");
            path.map(|path| {
                format!("{path} was replaced or removed after the host started from it")
            })
        };
        let guests = self.machines.iter().filter_map(|machine| {
            let theirs = machine["version"].as_str().filter(|&theirs| theirs != version)?;
            let name = machine["name"].as_str()?;
            let fix = match name {
                LOCAL => RESTART.to_owned(),
                _ => format!("put recado-shim {version} on {name}, and start its guest again"),
            };
            let finding = format!("the guest of {name} is {theirs}, and the host is {version}");
            Some(Finding::wrong("version", finding, fix))
        });
        let own = own.map(|finding| Finding::wrong("version", finding, RESTART));
        own.into_iter().chain(guests).collect()
    }
}

fn call(stream: &UnixStream, command: &Command) -> Result<Value> {
    stream.set_read_timeout(Some(PATIENCE))?;
    Ok(call_once(stream, command).context("nothing came that makes sense")??)
}

/// The finding for a refusal, which has its cause and then its next step.
fn unavailable(refusal: &str) -> Finding {
    let (cause, fix) = refusal.rsplit_once("; ").unwrap_or((refusal, RESTART));
    Finding::wrong("host", cause, fix)
}

/// Why nobody listens. A host that is merely not needed yet is no fault.
fn absent(home: &Home) -> Finding {
    if let Some(problem) = lock::orphaned_host(home) {
        return unavailable(&problem);
    }
    if let Some(host) = daemon::holder(&home.host_lock()) {
        let finding = format!("process {} is the host, and does not listen", host.pid);
        return Finding::wrong("host", finding, format!("unless it is still starting, {RESTART}"));
    }
    if home.stop_marker().exists() {
        return Finding::advice("host", "it was stopped", "`recado restart` starts it");
    }
    match failure(home) {
        Some(cause) => Finding::wrong(
            "host",
            format!("it failed: {cause}"),
            format!(
                "mend that, and run `recado restart`; {} has more",
                log::of_host(home).display()
            ),
        ),
        None => Finding::advice("host", "it is not running", "any command that needs it starts it"),
    }
}

/// What the last host said as it failed. Each host signs the lock, so older words are not its own.
fn failure(home: &Home) -> Option<String> {
    let changed = |path: &Path| fs::metadata(path).and_then(|it| it.modified()).ok();
    let path = log::of_host(home);
    if changed(&path) < changed(&home.host_lock()) {
        return None;
    }
    let words = log::last_words(&path, 0)?;
    // The host's ordinary lines begin with the date.
    let mut latest = words.lines().rev().take_while(|it| !it.starts_with(char::is_numeric));
    latest.find_map(|line| line.strip_prefix("recado: ")).map(str::to_owned)
}
