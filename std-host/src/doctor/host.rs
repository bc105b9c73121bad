//! The host: whether it runs, and whether it and its guests are this program.

use std::fs;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use recado_api::{
    AuditStatus, Failure, HostStatus, LOCAL, MachineRow, Request, Session, call_once, request,
};
use recado_core::Code;
use recado_ipc::home::Home;
use recado_ipc::{SocketsForbidden, lock};
use recado_supervisor::log;

use super::Finding;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const RESTART: &str = "run `recado restart`; agents keep running";
/// How long the host gets for an answer.
const PATIENCE: Duration = Duration::from_secs(10);

/// What a running host says of itself.
pub struct HostReport {
    pub status: HostStatus,
    pub machines: Vec<MachineRow>,
    pub sessions: Vec<Session>,
    pub audit: Option<AuditStatus>,
}

impl HostReport {
    /// Asks over a connection of its own, since a `Client` starts a host that it misses.
    pub fn ask(home: &Home) -> Result<Self, Finding> {
        let sandboxed = |SocketsForbidden| {
            let finding = "it cannot be asked, because a sandbox forbids Unix sockets here";
            Finding::wrong("host", finding, "run `recado doctor` outside the sandbox")
        };
        let stream = recado_supervisor::connect_if_running(home)
            .map_err(sandboxed)?
            .ok_or_else(|| absent(home))?;
        let mute = |error: anyhow::Error| match error.downcast_ref::<Failure>() {
            Some(refusal) if refusal.is(Code::Unavailable) => unavailable(&refusal.message),
            _ => Finding::wrong("host", format!("it does not answer: {error:#}"), RESTART),
        };
        let status = call(&stream, request::Ping).map_err(mute)?;
        let rest = || {
            Ok((
                call(&stream, request::ListMachines)?,
                call(&stream, request::ListSessions { all: false })?,
                call(&stream, request::Audit)?,
            ))
        };
        let (machines, sessions, audit) = match rest() {
            Ok(rest) => rest,
            // A host of another version may not know a command. Its version is reported anyway.
            Err(_) if status.version != VERSION => Default::default(),
            Err(error) => return Err(mute(error)),
        };
        Ok(Self { status, machines, sessions, audit })
    }

    pub fn examine(&self, home: &Home) -> Vec<Finding> {
        let pid = self.status.pid;
        let running = if !self.status.guest {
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
        let version = self.status.version.as_str();

        let own = if version != VERSION {
            Some(format!("the host is {version}, and this program is {VERSION}"))
        } else {
            recado_sys::process::replaced_program_of(self.status.pid).map(|path| {
                format!("{} was replaced or removed after the host started from it", path.display())
            })
        };
        let guests = self.machines.iter().filter_map(MachineRow::machine).filter_map(|machine| {
            let theirs = machine.version.as_deref().filter(|&theirs| theirs != version)?;
            let name = machine.name.as_str();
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

fn call<R: Request>(stream: &UnixStream, request: R) -> Result<R::Response> {
    stream.set_read_timeout(Some(PATIENCE))?;
    Ok(call_once(stream, request).context("nothing came that makes sense")??)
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
    if let Some(host) = recado_supervisor::holder(&home.host_lock()) {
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
