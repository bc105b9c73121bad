//! Showing the host what a session's pane holds, for the console's preview.

use std::rc::Rc;

use anyhow::{Context, Result};
use recado_core::SessionId;
use recado_core::limits::SCREEN_BYTES;
use recado_core::wire::GuestToHost;
use tokio::task::spawn_local;

use super::Guest;
use crate::excerpt::bounded;

pub fn answer(guest: &Rc<Guest>, token: u64, id: SessionId) {
    let guest = guest.clone();
    // A later link's host has tokens of its own.
    let Some(link) = guest.uplink.current() else { return };
    spawn_local(async move {
        let capture = capture(&guest, id).await.map_err(|error| error.to_string());
        let capture = capture.as_deref().map_err(String::as_str);
        if let Err(error) = link.send(&GuestToHost::Glanced(token, capture)) {
            tracing::debug!("cannot show the host a pane: {error}");
        }
    });
}

async fn capture(guest: &Guest, id: SessionId) -> Result<String> {
    let session = guest.session(id).filter(|it| it.is_running()).context("it is not running")?;
    let pane = session.record().pane.clone();
    let pane = pane.context("it runs outside tmux, so only its own terminal shows it")?;
    Ok(bounded(&pane.capture().await?, SCREEN_BYTES).to_owned())
}
