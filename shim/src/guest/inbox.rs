//! The machine's inbox folder, and the connections that files come and go on.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;
use std::{fs, thread};

use anyhow::Result;
use recado_core::MessageId;
use recado_core::parcel::Ticket;
use recado_core::wire::GuestToHost;
use tokio::io::AsyncWriteExt;
use tokio::runtime;
use tokio::task::{spawn_blocking, spawn_local};

use super::{Endpoint, Guest};
use crate::files::{self, Line, STAGING};
use crate::frames;

/// The host hangs up on a copy that stalls. This is for a host that vanished without a word.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

/// Opens a file connection, and does its chore on a thread of its own.
pub fn redeem(guest: &Guest, ticket: Ticket) {
    let dialled = dial(guest.endpoint.clone(), ticket, guest.home.inbox());
    spawn_local(async {
        if let Err(error) = dialled.await {
            tracing::warn!("cannot open a connection for files: {error}");
        }
    });
}

async fn dial(endpoint: Endpoint, ticket: Ticket, inbox: PathBuf) -> Result<()> {
    let mut stream = endpoint.connect().await?;
    stream.write_all(&frames::encode(&GuestToHost::Files(ticket))?).await?;
    let line = Line::new(stream, runtime::Handle::current(), PATIENCE);
    thread::Builder::new().name("files".into()).spawn(move || files::carry_out(line, &inbox))?;
    Ok(())
}

/// Removes what a guest that was killed had half received. No chore may have begun.
pub fn sweep(inbox: &Path) {
    let staged: Vec<_> = entries(inbox).filter(|path| is_staging(path)).collect();
    spawn_blocking(move || staged.iter().for_each(|path| _ = files::remove(path)));
}

/// Removes a message's folder and its files of long text, and tells the host when they are gone.
pub fn discard(guest: &Rc<Guest>, message: MessageId) {
    let (guest, inbox, id) = (guest.clone(), guest.home.inbox(), message.to_string());
    let remove = move || {
        let beside = entries(&inbox).filter(|path| path.file_prefix() == Some(id.as_ref()));
        // The folder comes last, again: what was being staged may have just landed.
        beside.chain([inbox.join(&id)]).filter(|path| !files::remove(path)).count() == 0
    };
    spawn_local(async move {
        if spawn_blocking(remove).await.unwrap_or(false) {
            guest.uplink.send(&GuestToHost::Discarded(message));
        }
    });
}

fn is_staging(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == STAGING)
}

fn entries(inbox: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(inbox).into_iter().flatten().flatten().map(|entry| entry.path())
}
