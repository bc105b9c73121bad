//! The machine's inbox folder, and the connections that files come and go on.
//!
//! The inbox holds a folder for each session, and the staging folders of files that are on their way.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};
use recado_core::SessionId;
use recado_core::parcel::{Chore, Ticket};
use recado_core::wire::GuestToHost;
use tokio::io::AsyncWriteExt;
use tokio::runtime;
use tokio::task::{spawn_blocking, spawn_local};
use tokio::time::timeout;

use super::{Guest, limits};
use crate::files::{self, Line, STAGING};
use crate::frames::{self, Reader};

/// The host hangs up on a copy that stalls. This is for a host that vanished without a word.
const PATIENCE: Duration = Duration::from_secs(5 * 60);

/// Opens a file connection, and does its chore on a thread of its own.
pub fn redeem(guest: &Rc<Guest>, ticket: Ticket) {
    let guest = guest.clone();
    spawn_local(async move {
        if let Err(error) = dial(&guest, ticket).await {
            tracing::warn!("cannot open a connection for files: {error}");
        }
    });
}

async fn dial(guest: &Guest, ticket: Ticket) -> Result<()> {
    let mut stream = guest.endpoint.connect().await?;
    stream.write_all(&frames::encode(&GuestToHost::Files(ticket))?).await?;
    let mut reader = Reader::new(stream);
    let frame = timeout(PATIENCE, reader.next()).await??.context("the host has called it off")?;
    let sender = match frame.decode()? {
        Chore::List(sources) | Chore::Send(sources) | Chore::Copy(sources, _) => sources.sender,
        Chore::Land(_) => None,
    };
    let (home, denied) = (guest.home.clone(), sender.map(|sender| denied_to(guest, sender)));
    let line = Line::new(reader.into_inner(), runtime::Handle::current(), PATIENCE);
    thread::Builder::new().name("files".into()).spawn(move || {
        let denied = |path: &Path| denied.as_ref().is_some_and(|denied| denied(path));
        frame.decode().map(|chore| files::carry_out(chore, line, &home, &denied))
    })?;
    Ok(())
}

/// Whether a session's own agent settings forbid it to read what is at an absolute path. It is asked
/// about each file and folder by its real path, and by its path through each link that led there.
/// If those settings are not known, the operator decides.
fn denied_to(guest: &Guest, sender: SessionId) -> impl Fn(&Path) -> bool + Send + use<> {
    let matcher = limits::current(guest, sender).map(|it| it.unreadable.matcher());
    move |path| matcher.as_ref().is_none_or(|is_denied| is_denied(path))
}

/// Removes what a guest that was killed had half received. No chore may have begun.
pub fn sweep(inbox: &Path) {
    let staged: Vec<_> = entries(inbox).filter(|path| is_staging(path)).collect();
    spawn_blocking(move || staged.iter().for_each(|path| _ = files::remove(path)));
}

pub fn is_staging(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == STAGING)
}

pub fn entries(inbox: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(inbox).into_iter().flatten().flatten().map(|entry| entry.path())
}
