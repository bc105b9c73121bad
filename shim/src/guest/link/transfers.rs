//! Opens the connections on which files are sent and received.

use std::path::Path;
use std::rc::Rc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use recado_core::transfer::{Ticket, TransferJob};
use recado_core::wire::GuestToHost;
use recado_ipc::frames::{self, Reader};
use recado_transfer::BlockingStream;
use tokio::runtime;
use tokio::task::spawn_local;
use tokio::time::timeout;

use crate::guest::sessions::access;
use crate::guest::sessions::context::Guest;

/// A backstop for a host that vanished silently. A live host closes a stalled transfer itself.
const TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// Opens a transfer connection for `ticket`, and runs its job on a new thread.
pub fn start_transfer(guest: &Rc<Guest>, ticket: Ticket) {
    let guest = guest.clone();
    spawn_local(async move {
        if let Err(error) = connect(&guest, ticket).await {
            tracing::warn!("cannot open a connection for files: {error}");
        }
    });
}

async fn connect(guest: &Guest, ticket: Ticket) -> Result<()> {
    let mut stream = guest.endpoint.connect().await?;
    frames::write(&mut stream, &GuestToHost::Files(ticket)).await?;
    let mut reader = Reader::new(stream);
    let frame =
        timeout(TIMEOUT, reader.next()).await??.context("the host has cancelled the transfer")?;
    let sender = match frame.decode()? {
        TransferJob::List(sources) | TransferJob::Send(sources) | TransferJob::Copy(sources, _) => {
            sources.sender
        }
        TransferJob::Receive(_) | TransferJob::SendPack(_) | TransferJob::ReceivePack(..) => None,
    };
    let (home, denied) =
        (guest.home.clone(), sender.map(|sender| access::denied_to(guest, sender)));
    let stream = BlockingStream::new(reader.into_inner(), runtime::Handle::current(), TIMEOUT);
    thread::Builder::new().name("files".into()).spawn(move || {
        let denied = |path: &Path| denied.as_ref().is_some_and(|denied| denied(path));
        frame.decode().map(|job| recado_transfer::run_job(job, stream, &home, &denied))
    })?;
    Ok(())
}
