//! The guest's socket, on which shims, commands and hooks connect.

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use recado_core::Code;
use recado_core::limits::{PATH_BYTES, SESSIONS, TEXT_BYTES};
use recado_core::wire::{self, GuestToShim, Role, ShimToGuest};
use recado_ipc::frames::{self, Reader};
use recado_ipc::{HandshakeQueue, version1};
use recado_sys::socket::{Socket, peer_pid};
use tokio::io::{AsyncWriteExt, split};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;
use tokio::task::{spawn_local, yield_now};
use tokio::time::{sleep, timeout};

use super::client::ClientLink;
use super::hooks::{self, HookReply};
use crate::guest::driver::HookCall;
use crate::guest::identity::{self, Identity, Rejection};
use crate::guest::sessions::context::Guest;

/// The maximum number of connections: a shim, a hook and two commands for every session.
pub const CONNECTIONS: usize = 4 * SESSIONS;
/// The maximum number of connections from one process. A normal client has one, or briefly two when
/// it reconnects.
const PER_PROCESS: usize = 16;
/// The size of the largest first frame, which is a hook's.
const OPENING_BYTES: usize = TEXT_BYTES + 4 * PATH_BYTES;
/// The timeout for each step of the handshake.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long the guest tries to reach the host before it tells a command that there is none.
const HOST_TIMEOUT: Duration = Duration::from_millis(1500);

const OUTDATED: &str = "Recado was upgraded, and this agent still runs the older shim; the operator \
    can bring it back in its conversation with `recado resume --outdated`";

/// The open connections.
#[derive(Default)]
struct Connections {
    handshakes: HandshakeQueue,
    /// The process id of each connection that has sent its first frame.
    processes: RefCell<Vec<Weak<u32>>>,
}

impl Connections {
    /// Counts a connection against its process until the returned guard is dropped.
    fn count(&self, pid: u32) -> Result<Rc<u32>> {
        let (mut processes, this) = (self.processes.borrow_mut(), Rc::new(pid));
        processes.retain(|it| it.strong_count() > 0);
        let own = processes.iter().filter_map(Weak::upgrade).filter(|it| *it == this).count();
        ensure!(own < PER_PROCESS, "process {pid} has too many");
        processes.push(Rc::downgrade(&this));
        Ok(this)
    }
}

/// Accepts and serves connections forever.
pub async fn listen(guest: &Rc<Guest>, listener: UnixListener) -> Infallible {
    let slots = Arc::new(Semaphore::new(CONNECTIONS));
    let connections = Rc::new(Connections::default());
    loop {
        let slot = slots.clone().acquire_owned().await;
        match listener.accept().await {
            Ok((stream, _)) => {
                let (guest, connections) = (guest.clone(), connections.clone());
                spawn_local(async move {
                    if let Err(error) = serve(&guest, &connections, stream).await {
                        tracing::debug!("a connection was dropped: {error:#}");
                    }
                    drop(slot);
                });
                // Yield, so that finished handshakes free their slots.
                yield_now().await;
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn serve(guest: &Rc<Guest>, connections: &Connections, stream: UnixStream) -> Result<()> {
    let pid = peer_pid(&stream)?;
    let (reader, mut writer) = split(Socket::new(stream)?);
    let mut reader = Reader::new(reader);
    let first = connections
        .handshakes
        .wait_for(HANDSHAKE_TIMEOUT, reader.next_with_limit(OPENING_BYTES))
        .await?;
    let (first, _counted) =
        (first.context("it closed before its first frame")?, connections.count(pid)?);
    if version1::is_hello(first.body()) {
        let refusal = version1::shim_rejection(Code::Unavailable.as_str(), OUTDATED);
        return Ok(timeout(HANDSHAKE_TIMEOUT, writer.write_all(&refusal)).await??);
    }
    let last = match first.decode()? {
        ShimToGuest::Hello { version, role, link } => {
            if role != Role::Shim && timeout(HOST_TIMEOUT, guest.uplink.open()).await.is_err() {
                let frame = GuestToShim::NoHost;
                timeout(HANDSHAKE_TIMEOUT, frames::write(&mut writer, &frame)).await??;
            }
            match timeout(HANDSHAKE_TIMEOUT, admit(guest, pid, version, role)).await? {
                Ok((version, identity)) => {
                    let link = ClientLink { guest, identity, link, pid, role };
                    return link.serve(version, reader, writer).await;
                }
                Err(Rejection::Later) => bail!("the host was lost"),
                Err(Rejection::Refused(code, message)) => frames::encode(&GuestToShim::Rejected {
                    code: code.as_str(),
                    message: &message,
                }),
            }
        }
        ShimToGuest::Hook { event, class, payload, whole, .. } => {
            let output =
                match hooks::handle(guest, pid, HookCall { event, class, payload }, whole).await {
                    HookReply::Done(output) => output,
                    HookReply::Waits(output) => {
                        let frame = GuestToShim::HookWaits;
                        timeout(HANDSHAKE_TIMEOUT, frames::write(&mut writer, &frame)).await??;
                        tokio::select! {
                            biased;
                            _ = reader.next_with_limit(0) => bail!("its agent has ended the hook"),
                            output = output => output,
                        }
                    }
                };
            frames::encode(&GuestToShim::HookDone(&output))
        }
        ShimToGuest::Call(_) | ShimToGuest::Abandon(_) => bail!("it sent no hello"),
    };
    Ok(timeout(HANDSHAKE_TIMEOUT, writer.write_all(&last?)).await??)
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
