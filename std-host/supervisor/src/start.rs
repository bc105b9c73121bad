//! Bringing the host up for a command that needs it.
//!
//! Any number of commands may try at once. Each starts a keeper if it sees none, the keepers' lock
//! picks one, and the others exit.

use std::io::{self, PipeReader, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use recado_core::limits::RECONNECT;
use recado_ipc::SocketsForbidden;
use recado_ipc::home::Home;
use recado_sys::stdio::wait_readable;

use super::detach::{self, Role};
use super::{holder, keeper_lock, log, prepare, stop};

/// How long a start may take, with a migration of a large store.
const PATIENCE: Duration = Duration::from_secs(60);
/// How often to try the socket meanwhile.
const STEP: Duration = Duration::from_millis(3);

/// Connects to the host, or gives `None` if none listens. A sandbox that forbids sockets is an
/// error, since it hides whether one does.
pub fn connect_if_running(home: &Home) -> Result<Option<UnixStream>, SocketsForbidden> {
    match UnixStream::connect(home.operator_socket()) {
        Err(error) if SocketsForbidden::caused(&error) => Err(SocketsForbidden),
        stream => Ok(stream.ok()),
    }
}

/// Connects to the host, which is started if it does not run.
pub fn connect(home: &Home) -> Result<UnixStream> {
    if let Some(stream) = connect_if_running(home)? {
        return Ok(stream);
    }
    prepare(home)?;
    stop::forget(home);
    bring_up(home)
}

/// Connects to a host that was lost during a command. One that was stopped is not started.
pub fn reconnect(home: &Home) -> Result<UnixStream> {
    // `restart` is a stop at first.
    let deadline = Instant::now() + Duration::from(RECONNECT);
    while stop::was_asked(home) {
        ensure!(Instant::now() < deadline, "the host was stopped");
        thread::sleep(10 * STEP);
    }
    bring_up(home)
}

/// Starts the host for a new shim or link, unless the operator has stopped it.
pub fn start_for_shim(home: &Home) -> Result<()> {
    if stop::was_asked(home) {
        return Ok(());
    }
    prepare(home)?;
    bring_up(home).map(drop)
}

fn bring_up(home: &Home) -> Result<UnixStream> {
    let deadline = Instant::now() + PATIENCE;
    // The standard error of the keeper that this command started, until that keeper exits.
    let mut keeper: Option<PipeReader> = None;
    loop {
        let refusal = match UnixStream::connect(home.operator_socket()) {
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
            let log = log::of_host(home);
            bail!(
                "the host does not answer ({refusal}); see {}, or try `recado restart`",
                log.display()
            );
        }
        if let Some(mut pipe) = keeper.take_if(|pipe| has_news(pipe)) {
            let mut cause = String::new();
            pipe.read_to_string(&mut cause)?;
            let cause = cause.trim().trim_start_matches("recado: ");
            ensure!(cause.is_empty(), "the host cannot start: {cause}");
            ensure!(!stop::was_asked(home), "the host was stopped while it started");
        }
        if keeper.is_none() && holder(&keeper_lock(home)).or(holder(&home.host_lock())).is_none() {
            let (reader, writer) = io::pipe()?;
            detach::spawn(home, Role::Keeper, writer)?;
            keeper = Some(reader);
        }
        thread::sleep(STEP);
    }
}

fn has_news(pipe: &PipeReader) -> bool {
    wait_readable(&[pipe.as_fd()], Some(Duration::ZERO)).is_ok_and(|ready| ready.is_some())
}
