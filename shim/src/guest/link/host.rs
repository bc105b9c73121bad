//! The link to the host: connecting, the initial sync, and dispatching what the host sends.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use recado_core::limits::{FRAME_BYTES, PROJECT_FILES, SESSIONS, SILENCE};
use recado_core::wire::{self, GuestToHost, GuestToShim, HostToGuest};
use recado_ipc::frames::{self, Frame, Reader};
use recado_ipc::{Backoff, Endpoint};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, timeout};

use super::{orders, requests, transfers};
use crate::guest::identity::join;
use crate::guest::sessions::context::Guest;
use crate::guest::sessions::project;
use crate::guest::state::outbox::Outbox;

/// The most bytes that may be queued for the host: a full sync, and some calls after it.
const BACKLOG: usize = SESSIONS * (PROJECT_FILES + 1) * project::MAX_BYTES + 8 * FRAME_BYTES;
/// How long the host may take for each frame of the handshake.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const RECONNECT_BACKOFF: Backoff = Backoff::millis(10, 500);

/// Keeps a link to the host until the Recado folder is removed.
pub async fn stay_connected(guest: &Rc<Guest>, endpoint: &Endpoint) -> Result<()> {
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
        if guest.uplink.disconnect() {
            guest.host_lost();
            lost = Instant::now();
            last_cause.clear();
        }
        let cause = format!("{error:#}");
        if cause != last_cause {
            tracing::warn!("no host at {endpoint}: {cause}; trying again");
            last_cause = cause;
        }
        let delay = RECONNECT_BACKOFF.delay_after(lost.elapsed());
        let _ = timeout(delay, guest.uplink.wanted()).await;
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
    frames::write(&mut writer, &hello).await?;
    loop {
        let frame =
            timeout(HANDSHAKE_TIMEOUT, next(&mut reader)).await.context("it does not answer")?;
        let frame = frame.context("it sent no welcome; if it is an older Recado, upgrade it")?;
        match frame.decode()? {
            HostToGuest::Welcome { version } if wire::agree(version) != Some(version) => {
                bail!("it speaks protocol version {version}; install the same Recado on both");
            }
            HostToGuest::Rejected(cause) => bail!("it rejected this machine: {cause}"),
            HostToGuest::Settings(json) => break guest.configure(json),
            _ => {}
        }
    }

    // Nothing is awaited until the sync is queued, so no call or report can come in between.
    let outbox = Rc::new(Outbox::new(BACKLOG));
    guest.uplink.connect(outbox.clone());
    guest.sessions().iter().for_each(|session| session.report_all());
    guest.uplink.send(&GuestToHost::Synced);
    guest.background.delegates().for_each(|id| guest.uplink.send(&GuestToHost::Background(id)));

    tracing::info!("connected to the host");

    tokio::select! {
        biased;
        () = outbox.write_to(writer) => bail!("it has stopped reading"),
        lost = dispatch(guest, &mut reader) => lost,
    }
}

async fn dispatch(
    guest: &Rc<Guest>,
    reader: &mut Reader<impl AsyncRead + Unpin>,
) -> Result<Infallible> {
    // There is no timeout until the first ping. A host pings, from the start, only the links that
    // can fail silently.
    let mut limit = Duration::MAX;
    loop {
        match timeout(limit, next(reader)).await.context("it has gone silent")??.decode()? {
            HostToGuest::Answer(caller, call, answer) => {
                guest.links.forward_to(caller, call, &GuestToShim::Answer(call.number, answer))
            }
            HostToGuest::Order(id, order) => orders::handle(guest, id, order),
            HostToGuest::Joined(token, session) => join::handle_answer(guest, token, session),
            HostToGuest::Settings(json) => guest.configure(json),
            HostToGuest::Files(ticket) => transfers::start_transfer(guest, ticket),
            HostToGuest::TransferProgress(caller, call, progress) => guest.links.forward_to(
                caller,
                call,
                &GuestToShim::TransferProgress(call.number, progress),
            ),
            HostToGuest::Ping => {
                check_folder(guest)?;
                limit = SILENCE.into();
                guest.uplink.send(&GuestToHost::Pong);
            }
            HostToGuest::Needs(names) => guest.status_line.show(names),

            HostToGuest::Request(id, json) => requests::handle(guest, id, json),
            HostToGuest::Rejected(cause) => bail!("it rejected this machine: {cause}"),
            HostToGuest::Welcome { .. } => bail!("it sent a second welcome"),
        }
    }
}

/// Fails if the Recado folder was removed. No shim could reach this guest, and it would keep a new
/// guest from serving the machine.
fn check_folder(guest: &Guest) -> Result<()> {
    let folder = guest.home.path().display();
    ensure!(!guest.lock.is_orphaned(), "{folder} was removed; start a new guest");
    Ok(())
}

async fn next(reader: &mut Reader<impl AsyncRead + Unpin>) -> Result<Frame> {
    reader.next().await?.context("it closed the link")
}
