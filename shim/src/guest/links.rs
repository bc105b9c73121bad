//! The guest's socket: shims and commands, whose calls go up to the host and whose answers come back.
//!
//! No call is remembered here. When the host is lost every link is closed, and its shim replays.

use std::cell::RefCell;
use std::collections::HashMap;
use std::convert::Infallible;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use recado_core::limits::{BLOCKED_CALLS, FRAME_BYTES, PATH_BYTES, SESSIONS, SILENCE, TEXT_BYTES};
use recado_core::wire::{self, Answer, Caller, GuestToHost, GuestToShim, Role, ShimToGuest};
use recado_core::{CallId, Code};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::{ReadHalf, WriteHalf};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Semaphore;
use tokio::task::{spawn_local, yield_now};
use tokio::time::{sleep, timeout};

use super::identity::{self, Identity, Rejection};
use super::outbox::Outbox;
use super::{Guest, hooks};
use crate::frames::{self, Reader};
use crate::{Porch, os};

/// Connections at once: a shim, a hook and two commands for every session.
pub const CONNECTIONS: usize = 4 * SESSIONS;
/// Those of one process. An honest one has one, and for a moment its last.
const PER_PROCESS: usize = 16;
/// The longest first frame, which is a hook's.
const OPENING_BYTES: usize = TEXT_BYTES + 4 * PATH_BYTES;
/// Bytes that may wait for one shim.
const BACKLOG: usize = BLOCKED_CALLS * FRAME_BYTES;
/// How long a connection may take to say what it is, and then to be welcomed.
const HANDSHAKE: Duration = Duration::from_secs(5);

const TOO_LARGE: &str =
    r#"{"error":"too_large","message":"the call is too large; send long text as a file"}"#;

/// The open links, by who holds them and their [`CallId::link`].
#[derive(Default)]
pub struct Links(RefCell<HashMap<(Caller, u64), Rc<Outbox>>>);

impl Links {
    /// Passes on an answer, or news of a call. If its link has closed, the host has been told so.
    pub fn tell(&self, caller: Caller, call: CallId, frame: &GuestToShim) {
        if let Some(outbox) = self.0.borrow().get(&(caller, call.link)) {
            // It came in a larger frame than it leaves in.
            let _ = outbox.send(frame);
        }
    }

    /// Closes the links of one caller, which the host is to hear of.
    pub fn close(&self, caller: Caller) {
        let links = self.0.borrow();
        links.iter().filter(|(key, _)| key.0 == caller).for_each(|(_, outbox)| outbox.close());
    }

    /// Closes every link of a host that is gone.
    pub fn close_all(&self) {
        self.0.take().values().for_each(|outbox| outbox.close());
    }
}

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

async fn serve(guest: &Rc<Guest>, visitors: &Visitors, mut stream: UnixStream) -> Result<()> {
    let pid = os::peer_pid(&stream)?;
    let (reader, mut writer) = stream.split();
    let mut reader = Reader::new(reader);
    let first = visitors.porch.hear(HANDSHAKE, reader.next_within(OPENING_BYTES)).await?;
    let (first, _counted) = (first.context("it said nothing")?, visitors.count(pid)?);
    let last = match first.decode()? {
        ShimToGuest::Hello { version, role, link } => {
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
        let message = "this Recado is older than its guest; restart the agent with the newer one";
        return Err(Rejection::Refused(Code::Unavailable, message.into()));
    };
    guest.uplink.open().await;
    Ok((version, identity::establish(guest, pid, role).await?))
}

/// One connection whose caller is known.
struct Link<'g> {
    guest: &'g Guest,
    identity: Identity,
    link: u64,
    pid: u32,
    role: Role,
}

impl Link<'_> {
    async fn carry(
        &self,
        version: u16,
        reader: Reader<ReadHalf<'_>>,
        writer: WriteHalf<'_>,
    ) -> Result<()> {
        let host = self.guest.uplink.current().context("the host was lost")?;
        let (caller, session) = (self.identity.caller(), self.identity.session());
        let outbox = Rc::new(Outbox::new(BACKLOG));
        let folder = session.and_then(|session| session.record().folder.clone());
        let folder = folder.as_ref().map(|folder| folder.path.as_str());
        outbox.send(&GuestToShim::Welcome { version, folder })?;

        let (links, key) = (&self.guest.links.0, (caller, self.link));
        let closed = GuestToHost::Closed(caller, self.link);
        // The host must hear of the old connection's end before the new one replays, or it would
        // drop the replayed calls with it.
        if let Some(old) = links.borrow_mut().insert(key, outbox.clone()) {
            old.close();
            host.send(&closed)?;
        }
        let shim = session.filter(|_| self.role == Role::Shim);
        if let Some(session) = shim {
            session.shim_connected(self.pid, self.guest.reads_screen(session));
        }

        let outcome = tokio::select! {
            biased;
            () = outbox.pump(writer) => Ok(()),
            outcome = self.forward(reader, &outbox, &host) => outcome,
        };

        if links.borrow().get(&key).is_some_and(|current| Rc::ptr_eq(current, &outbox)) {
            links.borrow_mut().remove(&key);
            self.guest.uplink.send(&closed);
        }
        if let Some(session) = shim {
            session.shim_left();
        }
        outcome
    }

    async fn forward(
        &self,
        mut reader: Reader<ReadHalf<'_>>,
        outbox: &Outbox,
        host: &Outbox,
    ) -> Result<()> {
        let (caller, link) = (self.identity.caller(), self.link);
        while let Some(frame) = reader.next_promptly(SILENCE.into()).await? {
            host.room().await;
            if outbox.is_closed() {
                break;
            }
            match frame.decode()? {
                ShimToGuest::Call(request) => {
                    let (number, session) = (request.number, self.identity.session());
                    let orphaned = session.is_some_and(|it| it.turn_ended_within(request.waited));
                    if host.send(&GuestToHost::Call { caller, link, orphaned, request }).is_err() {
                        let answer = Answer { json: TOO_LARGE, refused: true, ..Answer::default() };
                        outbox.send(&GuestToShim::Answer(number, answer))?;
                    }
                }
                ShimToGuest::Abandon(number) => {
                    host.send(&GuestToHost::Abandon(caller, CallId { link, number }))?;
                }
                ShimToGuest::Hello { .. } | ShimToGuest::Hook { .. } => {
                    bail!("it said hello twice")
                }
            }
        }
        Ok(())
    }
}
