//! The guest's socket: who may connect, and whether a connection is a link or a hook.

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use recado_core::Code;
use recado_core::limits::{PATH_BYTES, SESSIONS, TEXT_BYTES};
use recado_core::wire::{self, GuestToShim, Role, ShimToGuest};
use tokio::io::{AsyncWriteExt, split};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;
use tokio::task::{spawn_local, yield_now};
use tokio::time::{sleep, timeout};

use super::identity::{self, Identity, Rejection};
use super::links::Link;
use super::{Guest, hooks};
use crate::frames::{self, Reader};
use crate::{Porch, Socket, os, outdated};

/// Connections at once: a shim, a hook and two commands for every session.
pub const CONNECTIONS: usize = 4 * SESSIONS;
/// Those of one process. An honest one has one, and for a moment its last.
const PER_PROCESS: usize = 16;
/// The longest first frame, which is a hook's.
const OPENING_BYTES: usize = TEXT_BYTES + 4 * PATH_BYTES;
/// How long a connection may take to say what it is, and then to be welcomed.
const HANDSHAKE: Duration = Duration::from_secs(5);
/// How long the host is dialled for before a command is told that there is none.
const DIALLING: Duration = Duration::from_millis(1500);

const OUTDATED: &str = "Recado was upgraded, and this agent still runs the older shim; the operator \
    can bring it back in its conversation with `recado resume --outdated`";

/// The connections that are open.
#[derive(Default)]
struct Visitors {
    porch: Porch,
    /// The process id of each that has spoken.
    processes: RefCell<Vec<Weak<u32>>>,
}

impl Visitors {
    /// Counts a connection against its process, until the result is dropped.
    fn count(&self, pid: u32) -> Result<Rc<u32>> {
        let (mut processes, this) = (self.processes.borrow_mut(), Rc::new(pid));
        processes.retain(|it| it.strong_count() > 0);
        let own = processes.iter().filter_map(Weak::upgrade).filter(|it| *it == this).count();
        ensure!(own < PER_PROCESS, "process {pid} has too many");
        processes.push(Rc::downgrade(&this));
        Ok(this)
    }
}

/// Serves everyone who connects, for ever.
pub async fn listen(guest: &Rc<Guest>, listener: UnixListener) -> Infallible {
    let places = Arc::new(Semaphore::new(CONNECTIONS));
    let visitors = Rc::new(Visitors::default());
    loop {
        let place = places.clone().acquire_owned().await;
        match listener.accept().await {
            Ok((stream, _)) => {
                let (guest, visitors) = (guest.clone(), visitors.clone());
                spawn_local(async move {
                    if let Err(error) = serve(&guest, &visitors, stream).await {
                        tracing::debug!("a connection was dropped: {error:#}");
                    }
                    drop(place);
                });
                // Those who have spoken leave the porch before more come.
                yield_now().await;
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn serve(guest: &Rc<Guest>, visitors: &Visitors, stream: UnixStream) -> Result<()> {
    let pid = os::peer_pid(&stream)?;
    let (reader, mut writer) = split(Socket::new(stream)?);
    let mut reader = Reader::new(reader);
    let first = visitors.porch.hear(HANDSHAKE, reader.next_within(OPENING_BYTES)).await?;
    let (first, _counted) = (first.context("it said nothing")?, visitors.count(pid)?);
    if outdated::is_hello(first.body()) {
        let refusal = outdated::refuse_shim(Code::Unavailable.as_str(), OUTDATED);
        return Ok(timeout(HANDSHAKE, writer.write_all(&refusal)).await??);
    }
    let last = match first.decode()? {
        ShimToGuest::Hello { version, role, link } => {
            if role != Role::Shim && timeout(DIALLING, guest.uplink.open()).await.is_err() {
                let no_host = frames::encode(&GuestToShim::NoHost)?;
                timeout(HANDSHAKE, writer.write_all(&no_host)).await??;
            }
            match timeout(HANDSHAKE, admit(guest, pid, version, role)).await? {
                Ok((version, identity)) => {
                    let link = Link { guest, identity, link, pid, role };
                    return link.carry(version, reader, writer).await;
                }
                Err(Rejection::Later) => bail!("the host was lost"),
                Err(Rejection::Refused(code, message)) => frames::encode(&GuestToShim::Rejected {
                    code: code.as_str(),
                    message: &message,
                }),
            }
        }
        ShimToGuest::Hook { event, class, payload, .. } => {
            let output = hooks::ran(guest, pid, event, class, payload).await;
            frames::encode(&GuestToShim::HookDone(&output))
        }
        ShimToGuest::Call(_) | ShimToGuest::Abandon(_) => bail!("it did not say hello"),
    };
    Ok(timeout(HANDSHAKE, writer.write_all(&last?)).await??)
}

async fn admit(
    guest: &Rc<Guest>,
    pid: u32,
    version: u16,
    role: Role,
) -> Result<(u16, Identity), Rejection> {
    let Some(version) = wire::agree(version) else {
        return Err(Rejection::Refused(Code::Unavailable, OUTDATED.into()));
    };
    guest.uplink.open().await;
    Ok((version, identity::establish(guest, pid, role).await?))
}
