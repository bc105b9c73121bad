//! Checks that the host runs, and that it and its guests have this program's version.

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

use super::finding::Finding;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const RESTART: &str = "run `recado restart`; agents keep running";
/// How long to wait for each response from the host.
const TIMEOUT: Duration = Duration::from_secs(10);

/// The state that a running host reports.
pub struct HostReport {
    pub status: HostStatus,
    pub machines: Vec<MachineRow>,
    pub sessions: Vec<Session>,
    pub audit: Option<AuditStatus>,
}

impl HostReport {
    /// Queries the host. This does not use `Client`, which would start a host that is not running.
    pub fn query(home: &Home) -> Result<Self, Finding> {
        let sandboxed = |SocketsForbidden| {
            let finding = "it cannot be asked, because a sandbox forbids Unix sockets here";
            Finding::wrong("host", finding, "run `recado doctor` outside the sandbox")
        };
        let stream = recado_supervisor::connect_if_running(home)
            .map_err(sandboxed)?
            .ok_or_else(|| not_listening(home))?;
        let no_answer = |error: anyhow::Error| match error.downcast_ref::<Failure>() {
            Some(refusal) if refusal.is(Code::Unavailable) => unavailable(&refusal.message),
            _ => Finding::wrong("host", format!("it does not answer: {error:#}"), RESTART),
        };
        let status = call(&stream, request::Ping).map_err(no_answer)?;
        let rest = || {
            Ok((
                call(&stream, request::ListMachines)?,
                call(&stream, request::ListSessions { all: false })?,
                call(&stream, request::Audit)?,
            ))
        };
        let (machines, sessions, audit) = match rest() {
            Ok(rest) => rest,
            // A host of another version may not know these commands. The version mismatch is still
            // reported.
            Err(_) if status.version != VERSION => Default::default(),
            Err(error) => return Err(no_answer(error)),
        };
        Ok(Self { status, machines, sessions, audit })
    }

    pub fn check(&self, home: &Home) -> Vec<Finding> {
        let pid = self.status.pid;
        let running = if !self.status.guest {
            let log = log::guest_path(home);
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

        let host = if version != VERSION {
            Some(format!("the host is {version}, and this program is {VERSION}"))
        } else {
            recado_sys::process::replaced_program_of(self.status.pid).map(|path| {
                format!("{} was replaced or removed after the host started from it", path.display())
            })
        };
        let guests = self.machines.iter().filter_map(MachineRow::machine).filter_map(|machine| {
            let guest_version =
                machine.version.as_deref().filter(|&guest_version| guest_version != version)?;
            let name = machine.name.as_str();
            let fix = match name {
                LOCAL => RESTART.to_owned(),
                _ => format!("put recado-shim {version} on {name}, and start its guest again"),
            };
            let finding =
                format!("the guest of {name} is {guest_version}, and the host is {version}");
            Some(Finding::wrong("version", finding, fix))
        });
        let host = host.map(|finding| Finding::wrong("version", finding, RESTART));
        host.into_iter().chain(guests).collect()
    }
}

fn call<R: Request>(stream: &UnixStream, request: R) -> Result<R::Response> {
    stream.set_read_timeout(Some(TIMEOUT))?;
    Ok(call_once(stream, request).context("no valid response arrived")??)
}

/// Splits a refusal of the form `cause; fix` into a finding.
fn unavailable(refusal: &str) -> Finding {
    let (cause, fix) = refusal.rsplit_once("; ").unwrap_or((refusal, RESTART));
    Finding::wrong("host", cause, fix)
}

/// Explains why no host is listening. A host that has not been needed yet is not a fault.
fn not_listening(home: &Home) -> Finding {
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
    match last_failure(home) {
        Some(cause) => Finding::wrong(
            "host",
            format!("it failed: {cause}"),
            format!(
                "fix that, and run `recado restart`; {} has more",
                log::host_path(home).display()
            ),
        ),
        None => Finding::advice("host", "it is not running", "any command that needs it starts it"),
    }
}

/// Returns the error with which the last host exited. Each host rewrites the lock file as it
/// starts, so a log older than the lock is from an earlier host.
fn last_failure(home: &Home) -> Option<String> {
    let changed = |path: &Path| fs::metadata(path).and_then(|it| it.modified()).ok();
    let path = log::host_path(home);
    if changed(&path) < changed(&home.host_lock()) {
        return None;
    }
    let logged = log::last_error(&path, 0)?;
    // Ordinary log lines begin with the date, and the final error comes after them.
    let mut latest = logged.lines().rev().take_while(|it| !it.starts_with(char::is_numeric));
    latest.find_map(|line| line.strip_prefix("recado: ")).map(str::to_owned)
}
