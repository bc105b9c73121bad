//! Starts the host for a command that needs it.
//!
//! Any number of commands may try at once. Each starts a supervisor if it sees none. The first to
//! take the lock wins, and the others exit.

use std::io::{self, PipeReader, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use recado_core::limits::RECONNECT;
use recado_ipc::SocketsForbidden;
use recado_ipc::home::Home;
use recado_ipc::lock::holder;
use recado_sys::stdio::wait_readable;

use super::detach::{self, DetachedProcess};
use super::folder::{prepare, supervisor_lock};
use super::socket::connect_if_running;
use super::{log, stop};

/// How long a start may take. This allows for migrating a large store.
const TIMEOUT: Duration = Duration::from_secs(60);
/// How often to try the socket while the host starts.
const POLL_INTERVAL: Duration = Duration::from_millis(3);

/// Connects to the host, and starts it if it is not running.
pub fn connect(home: &Home) -> Result<UnixStream> {
    if let Some(stream) = connect_if_running(home)? {
        return Ok(stream);
    }
    prepare(home)?;
    stop::clear_request(home);
    start_and_connect(home)
}

/// Reconnects after the connection was lost during a command. A stopped host is not restarted.
pub fn reconnect(home: &Home) -> Result<UnixStream> {
    // `recado restart` begins with a stop, so this waits for the stop marker to be removed.
    let deadline = Instant::now() + Duration::from(RECONNECT);
    while stop::is_requested(home) {
        ensure!(Instant::now() < deadline, "the host was stopped");
        thread::sleep(10 * POLL_INTERVAL);
    }
    start_and_connect(home)
}

/// Starts the host for a new shim or link, unless the operator has stopped it.
pub fn start_for_shim(home: &Home) -> Result<()> {
    if stop::is_requested(home) {
        return Ok(());
    }
    prepare(home)?;
    start_and_connect(home).map(drop)
}

fn start_and_connect(home: &Home) -> Result<UnixStream> {
    let deadline = Instant::now() + TIMEOUT;
    // The standard error of the supervisor that this command started, until that supervisor exits.
    let mut supervisor: Option<PipeReader> = None;
    loop {
        let connect_error = match UnixStream::connect(home.operator_socket()) {
            Ok(stream) => return Ok(stream),
            Err(error) if SocketsForbidden::caused(&error) => bail!(SocketsForbidden),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                let socket = home.operator_socket();
                bail!(
                    "cannot connect to {} ({error}); check its owner and mode, or set RECADO_HOME \
                     to a folder of your own",
                    socket.display()
                );
            }
            Err(error) => error,
        };
        if Instant::now() > deadline {
            let log = log::host_path(home);
            bail!(
                "the host does not answer ({connect_error}); see {}, or try `recado restart`",
                log.display()
            );
        }
        if let Some(mut pipe) = supervisor.take_if(|pipe| is_readable(pipe)) {
            let mut cause = String::new();
            pipe.read_to_string(&mut cause)?;
            let cause = cause.trim().trim_start_matches("recado: ");
            ensure!(cause.is_empty(), "the host cannot start: {cause}");
            ensure!(!stop::is_requested(home), "the host was stopped while it started");
        }
        if supervisor.is_none()
            && holder(&supervisor_lock(home)).or(holder(&home.host_lock())).is_none()
        {
            let (reader, writer) = io::pipe()?;
            detach::spawn(home, DetachedProcess::Supervisor, writer)?;
            supervisor = Some(reader);
        }
        thread::sleep(POLL_INTERVAL);
    }
}

fn is_readable(pipe: &PipeReader) -> bool {
    wait_readable(&[pipe.as_fd()], Some(Duration::ZERO)).is_ok_and(|ready| ready.is_some())
}
