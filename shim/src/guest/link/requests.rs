//! Answers the host's requests. Each runs as a task, and its response carries the request's id.
//!
//! A response goes only to the connection that the request came on, because the id means something
//! else on a later one.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use recado_core::limits::SCREEN_BYTES;
use recado_core::wire::GuestToHost;
use recado_ipc::requests::{AnyRequest, CaptureScreen, Cleanup, CleanupResult, GuestRequest};
use recado_text::excerpt::bounded;
use serde_json::json;
use tokio::task::spawn_local;
use tokio::time::timeout;

use crate::guest::cleanup;
use crate::guest::sessions::context::Guest;
use crate::guest::sessions::prompts;
use crate::guest::state::outbox::Outbox;
use crate::guest::work::{self, landing, packs, project};

/// How long git may take to compare two commits.
const READ_TIMEOUT: Duration = Duration::from_secs(2 * 60);

/// Starts on a request. One that this guest does not know gets an error as its response.
pub fn handle(guest: &Rc<Guest>, id: u64, json: &str) {
    let Some(link) = guest.uplink.current() else { return };
    let (guest, request) = (guest.clone(), serde_json::from_str(json));
    spawn_local(async move {
        let response = match request {
            Ok(request) => carry_out(&guest, &link, request).await,
            Err(error) => {
                failure(&format!("its guest cannot read the request ({error}); upgrade it"))
            }
        };
        if link.send(&GuestToHost::Response(id, &response)).is_err() {
            let _ = link.send(&GuestToHost::Response(
                id,
                &failure("its guest's answer is too large to send"),
            ));
        }
    });
}

async fn carry_out(guest: &Guest, link: &Outbox, request: AnyRequest) -> String {
    match request {
        AnyRequest::CaptureScreen(it) => respond(guest, it, capture).await,
        AnyRequest::AnswerPrompt(it) => respond(guest, it, prompts::answer).await,
        AnyRequest::Cleanup(it) => {
            respond(guest, it, async |guest, it| clean_up(guest, link, it).await).await
        }
        AnyRequest::DiscardWork(it) => respond(guest, it, cleanup::discard).await,

        AnyRequest::ReadProject(it) => respond(guest, it, project::read).await,
        AnyRequest::CommitWork(it) => respond(guest, it, work::commit).await,
        AnyRequest::ReviewWork(it) => {
            respond(guest, it, async |guest, it| in_time(work::review(guest, it)).await).await
        }
        AnyRequest::ReadDiff(it) => {
            respond(guest, it, async |guest, it| in_time(work::read_diff(guest, it)).await).await
        }
        AnyRequest::CountUnmerged(it) => respond(guest, it, work::count_unmerged).await,
        AnyRequest::FindConflicts(it) => {
            respond(guest, it, async |guest, it| in_time(work::find_conflicts(guest, it)).await)
                .await
        }

        AnyRequest::CheckLanding(it) => respond(guest, it, landing::check).await,
        AnyRequest::ReadCheckOutput(it) => respond(guest, it, landing::read_output).await,
        AnyRequest::StopChecks(it) => respond(guest, it, landing::stop_checks).await,
        AnyRequest::AdvanceTarget(it) => respond(guest, it, landing::advance).await,
        AnyRequest::MergeTarget(it) => respond(guest, it, landing::merge_target).await,

        AnyRequest::ExportWork(it) => respond(guest, it, packs::export).await,
        AnyRequest::ListCommits(it) => respond(guest, it, packs::list_commits).await,
        AnyRequest::WritePack(it) => respond(guest, it, packs::write).await,
        AnyRequest::ReadPack(it) => respond(guest, it, packs::read).await,
    }
}

/// Runs a handler, whose result has to be the one that its request declares.
async fn respond<R: GuestRequest>(
    guest: &Guest,
    request: R,
    handler: impl AsyncFnOnce(&Guest, R) -> Result<R::Response>,
) -> String {
    match Box::pin(handler(guest, request)).await {
        Ok(response) => serde_json::to_string(&Ok::<_, ()>(response))
            .unwrap_or_else(|it| failure(&it.to_string())),
        Err(error) => failure(&format!("{error:#}")),
    }
}

fn failure(cause: &str) -> String {
    json!(Err::<(), _>(cause)).to_string()
}

/// Limits the time of work that changes nothing, and so can be given up at any point.
async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(READ_TIMEOUT, work)
        .await
        .map_err(|_| anyhow!("git took over {} s", READ_TIMEOUT.as_secs()))?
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
    if request.wait_for_exit {
        cleanup::await_exit(guest, &request.sessions).await;
    }
    let _guard = guest.cleanup_lock.lock().await;
    // Once the link is lost, nobody would hear what was removed.
    Ok(cleanup::run(guest, &request, || link.is_closed()).await)
}
