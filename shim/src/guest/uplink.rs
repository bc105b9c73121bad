//! The link to the host: dialling, the roll call, and what comes down it.

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use recado_core::limits::{FRAME_BYTES, PROJECT_FILES, SESSIONS, SILENCE};
use recado_core::wire::{self, GuestToHost, GuestToShim, HostToGuest};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::outbox::Outbox;
use super::{Endpoint, Guest, glance, inbox, orders, project, sweep};
use crate::frames::{self, Frame, Reader};

/// Bytes that may wait for the host: a full roll call, and some calls behind it.
const BACKLOG: usize = SESSIONS * (PROJECT_FILES + 1) * project::BYTES + 8 * FRAME_BYTES;
/// How long the host may take over each frame of the handshake.
const HANDSHAKE: Duration = Duration::from_secs(10);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// The way to the host, while there is one.
#[derive(Default)]
pub struct Uplink {
    outbox: RefCell<Option<Rc<Outbox>>>,
    opened: Notify,
    wanted: Notify,
}

impl Uplink {
    /// Sends news. While the host is away it is dropped, and the next roll call makes up for it.
    pub fn send(&self, frame: &GuestToHost) {
        if let Some(Err(error)) = self.current().map(|outbox| outbox.send(frame)) {
            tracing::error!("cannot send a frame to the host: {error}");
        }
    }

    /// The connection, if the roll has been called on one.
    pub fn current(&self) -> Option<Rc<Outbox>> {
        self.outbox.borrow().clone()
    }

    /// Waits for the host, and has it dialled at once.
    pub async fn open(&self) {
        while self.current().is_none() {
            self.wanted.notify_one();
            self.opened.notified().await;
        }
    }
}

/// Keeps a link to the host, until the guest's folder is removed.
pub async fn keep(guest: &Rc<Guest>, endpoint: &Endpoint) -> Result<()> {
    let mut lost = Instant::now();
    let mut last_cause = String::new();
    loop {
        check_folder(guest)?;
        let Err(error) = match endpoint.connect().await {
            Ok(stream) => {
                let (reader, writer) = tokio::io::split(stream);
                serve(guest, reader, writer).await
            }
            Err(error) => Err(error.into()),
        };
        if let Some(outbox) = guest.uplink.outbox.take() {
            outbox.close();
            guest.host_lost();
            lost = Instant::now();
            last_cause.clear();
        }
        let cause = format!("{error:#}");
        if cause != last_cause {
            tracing::warn!("no host at {endpoint}: {cause}; trying again");
            last_cause = cause;
        }
        let pause = (lost.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let _ = timeout(pause, guest.uplink.wanted.notified()).await;
    }
}

async fn serve(
    guest: &Rc<Guest>,
    reader: impl AsyncRead + Unpin,
    mut writer: impl AsyncWrite + Unpin,
) -> Result<Infallible> {
    let mut reader = Reader::new(reader);
    let inbox = guest.home.inbox();
    let hello = GuestToHost::Hello {
        version: wire::VERSION,
        release: env!("CARGO_PKG_VERSION"),
        inbox: &inbox.to_string_lossy(),
    };
    writer.write_all(&frames::encode(&hello)?).await?;
    loop {
        let frame = timeout(HANDSHAKE, next(&mut reader)).await.context("it does not answer")?;
        let frame =
            frame.context("it did not say welcome; if it is an older Recado, upgrade it")?;
        match frame.decode()? {
            HostToGuest::Welcome { version } if wire::agree(version) != Some(version) => {
                bail!("it speaks protocol version {version}; install the same Recado on both");
            }
            HostToGuest::Rejected(cause) => bail!("it turned this machine away: {cause}"),
            HostToGuest::Settings(json) => break guest.configure(json),
            _ => {}
        }
    }

    // Nothing is awaited from here to `RollCalled`, so no call or news can come between.
    let outbox = Rc::new(Outbox::new(BACKLOG));
    guest.uplink.outbox.replace(Some(outbox.clone()));
    guest.sessions().iter().for_each(|session| session.introduce());
    guest.uplink.send(&GuestToHost::RollCalled);
    guest.background.delegates().for_each(|id| guest.uplink.send(&GuestToHost::Background(id)));
    guest.uplink.opened.notify_waiters();
    tracing::info!("connected to the host");

    tokio::select! {
        biased;
        () = outbox.pump(writer) => bail!("it has stopped reading"),
        lost = obey(guest, &mut reader) => lost,
    }
}

async fn obey(
    guest: &Rc<Guest>,
    reader: &mut Reader<impl AsyncRead + Unpin>,
) -> Result<Infallible> {
    // A host pings, from the start, only the links that can die in silence.
    let mut patience = Duration::MAX;
    loop {
        match timeout(patience, next(reader)).await.context("it has gone silent")??.decode()? {
            HostToGuest::Answer(caller, call, answer) => {
                guest.links.tell(caller, call, &GuestToShim::Answer(call.number, answer))
            }
            HostToGuest::Order(id, order) => orders::obey(guest, id, order),
            HostToGuest::Joined(token, session) => guest.joins.answered(guest, token, session),
            HostToGuest::Settings(json) => guest.configure(json),
            HostToGuest::Files(ticket) => inbox::redeem(guest, ticket),
            HostToGuest::Headway(caller, call, headway) => {
                guest.links.tell(caller, call, &GuestToShim::Headway(call.number, headway))
            }
            HostToGuest::Ping => {
                check_folder(guest)?;
                patience = SILENCE.into();
                guest.uplink.send(&GuestToHost::Pong);
            }
            HostToGuest::Needs(names) => guest.status_line.show(names),
            HostToGuest::Glance(token, id) => glance::answer(guest, token, id),
            HostToGuest::Sweep(token, json) => sweep::order(guest, token, json),
            HostToGuest::Rejected(cause) => bail!("it turned this machine away: {cause}"),
            HostToGuest::Welcome { .. } => bail!("it sent a second welcome"),
        }
    }
}

/// No shim can reach a guest whose folder is gone, and it would keep a new one from the machine.
fn check_folder(guest: &Guest) -> Result<()> {
    let folder = guest.home.path().display();
    ensure!(!guest.lock.is_orphaned(), "{folder} was removed; start a new guest");
    Ok(())
}

async fn next(reader: &mut Reader<impl AsyncRead + Unpin>) -> Result<Frame> {
    reader.next().await?.context("it closed the link")
}
