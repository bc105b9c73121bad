//! Connecting to the host, which is started if it is not running.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use recado_api::{HostStatus, request};
use recado_core::Span;
use recado_core::limits::{RECONNECT, RECONNECT_GRACE};
use recado_ipc::home::Home;
use recado_supervisor::Client;
use recado_text::printable_line;

use crate::output::warn;

/// How often to ask the host about something that is starting.
pub const POLL_INTERVAL: Duration = Duration::from_millis(20);

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Connects, and warns of anything that is wrong with the host.
pub fn connect(home: &Home) -> Result<Client> {
    let mut host = Client::connect(home)?;
    let HostStatus { version, problems, scanner, .. } = host.call(request::Ping)?;
    if version != VERSION {
        warn(&format!("the host is version {version}, this is {VERSION}; run `recado restart`"));
    }
    problems.iter().for_each(|problem| warn(&printable_line(problem)));
    let notice = scanner
        .and_then(|state| state.problem().or_else(|| recado_scanner::first_notice(home, &state)));
    notice.iter().for_each(|notice| warn(notice));
    Ok(host)
}

/// Connects, and waits for the local guest. A new host knows which sessions are alive only once its
/// guest has reported them.
pub fn connect_and_await_guest(home: &Home) -> Result<Client> {
    let mut host = connect(home)?;
    await_guest(&mut host, RECONNECT)?;
    Ok(host)
}

/// Connects for a command that only lists. It waits briefly for the local guest, and only if this
/// command is what starts the host.
pub fn connect_to_list(home: &Home) -> Result<Client> {
    let starts_host = recado_supervisor::holder(&home.host_lock()).is_none();
    let mut host = connect(home)?;
    if starts_host {
        await_guest(&mut host, RECONNECT_GRACE)?;
    }
    Ok(host)
}

/// Waits up to `timeout` for the local guest to connect, and returns the host's status.
pub fn await_guest(host: &mut Client, timeout: Span) -> Result<HostStatus> {
    let deadline = Instant::now() + Duration::from(timeout);
    loop {
        let status = host.call(request::Ping)?;
        if status.guest || Instant::now() >= deadline {
            return Ok(status);
        }
        thread::sleep(POLL_INTERVAL);
    }
}
