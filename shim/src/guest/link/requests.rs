//! Answers the host's requests. Each runs as a task, and its response carries the request's id.
//!
//! A response goes only to the connection that the request came on, because the id means something
//! else on a later one.

use std::rc::Rc;

use anyhow::{Context, Result};
use recado_core::limits::SCREEN_BYTES;
use recado_core::wire::GuestToHost;
use recado_ipc::requests::{AnyRequest, CaptureScreen, Cleanup, CleanupResult, GuestRequest};
use recado_text::excerpt::bounded;
use serde_json::json;
use tokio::task::spawn_local;

use crate::guest::cleanup;
use crate::guest::sessions::context::Guest;
use crate::guest::state::outbox::Outbox;

/// Starts on a request. One that this guest does not know gets an error as its response.
pub fn handle(guest: &Rc<Guest>, id: u64, json: &str) {
    let Some(link) = guest.uplink.current() else { return };
    let (guest, request) = (guest.clone(), serde_json::from_str(json));
    spawn_local(async move {
        let response = match request {
            Ok(AnyRequest::CaptureScreen(it)) => encode::<CaptureScreen>(capture(&guest, it).await),
            Ok(AnyRequest::Cleanup(it)) => encode::<Cleanup>(clean_up(&guest, &link, it).await),
            Err(error) => json!(Err::<(), _>(format!(
                "its guest cannot read the request ({error}); upgrade it"
            )))
            .to_string(),
        };
        if let Err(error) = link.send(&GuestToHost::Response(id, &response)) {
            tracing::warn!("cannot answer a request of the host's: {error}");
        }
    });
}

fn encode<R: GuestRequest>(result: Result<R::Response>) -> String {
    serde_json::to_string(&result.map_err(|error| error.to_string())).unwrap_or_default()
}

async fn capture(guest: &Guest, CaptureScreen { session }: CaptureScreen) -> Result<String> {
    let session =
        guest.session(session).filter(|it| it.is_running()).context("it is not running")?;
    let pane = session.record().pane.clone();
    let pane = pane.context("it runs outside tmux, so only its own terminal shows it")?;
    Ok(bounded(&pane.capture().await?, SCREEN_BYTES).to_owned())
}

/// Runs a cleanup, after any earlier one has finished.
async fn clean_up(guest: &Guest, link: &Outbox, request: Cleanup) -> Result<Vec<CleanupResult>> {
    let _guard = guest.cleanup_lock.lock().await;
    // Once the link is lost, nobody would hear what was removed.
    Ok(cleanup::run(guest, &request, || link.is_closed()).await)
}
