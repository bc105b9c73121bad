//! This machine's part of `recado gc`: removing the folders of archived delegates, and the files of
//! old messages.

mod in_use;
pub mod received;
pub mod staging;

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use recado_core::SessionId;
use recado_ipc::requests::{Cleanup, CleanupResult, DiscardWork, Discarded};
use recado_sys::process::find_working_in;
use tokio::time::{Instant, sleep};

use self::in_use::check_unused;
use super::sessions::context::Guest;
use super::work;
use recado_git::{Branch, Removal, Worktree};

/// How long the processes of a session that has just been archived get to end.
const EXIT_TIMEOUT: Duration = Duration::from_secs(20);
const EXIT_POLL: Duration = Duration::from_millis(50);

/// Waits until the agents of these archived sessions have ended, and no process works in their
/// worktrees.
pub async fn await_exit(guest: &Guest, sessions: &[SessionId]) {
    let deadline = Instant::now() + EXIT_TIMEOUT;
    let is_busy = |&id: &SessionId| {
        guest.session(id).is_some_and(|it| it.is_running())
            || Worktree::of(&guest.home, id).is_some_and(|it| find_working_in(&it.root).is_some())
    };
    while sessions.iter().any(is_busy) && Instant::now() < deadline {
        sleep(EXIT_POLL).await;
    }
}

/// Removes a session's worktree and branch for the operator, merged or not.
pub async fn discard(
    guest: &Guest,
    DiscardWork { session, in_use, dry_run }: DiscardWork,
) -> Result<Discarded> {
    if !dry_run {
        await_exit(guest, &[session]).await;
    }
    let _guard = guest.cleanup_lock.lock().await;
    let branch = Branch::unremoved(&guest.home, session)
        .context("its worktree and branch have been removed already")?;
    let (variables, check_unused) =
        (&work::variables(guest, &branch), &|folder: &Path| check_unused(&in_use, folder));
    let removal = Removal { home: &guest.home, variables, branch: &branch, check_unused };
    removal.discard(&work::denied_to(guest, &branch), dry_run).await
}

/// Removes what `request` allows, and returns the result for each folder. It stops early once
/// `is_cancelled` returns true.
pub async fn run(
    guest: &Guest,
    request: &Cleanup,
    is_cancelled: impl Fn() -> bool,
) -> Vec<CleanupResult> {
    if !request.dry_run {
        // The git of a killed guest may have gone on writing after this one had tidied up.
        work::checks::remove_abandoned(guest).await;
    }
    let mut results = Vec::new();
    for &session in request.sessions.iter().take_while(|_| !is_cancelled()) {
        results.extend(remove_folder(guest, request, session).await);
    }
    for &(message, session) in request.messages.iter().take_while(|_| !is_cancelled()) {
        for (folder, outcome) in received::remove(guest, request, session, message).await {
            let kept = outcome.err().map(|reason| format!("{reason:#}"));
            results.push(CleanupResult {
                session,
                message: Some(message),
                folder,
                branch: None,
                kept,
            });
        }
    }
    results
}

/// Removes one delegate's folder. Returns `None` if it never had one, or nothing of it is left.
async fn remove_folder(
    guest: &Guest,
    request: &Cleanup,
    session: SessionId,
) -> Option<CleanupResult> {
    let (folder, branch, outcome) = match Branch::unremoved(&guest.home, session) {
        Some(branch) => {
            let (home, variables) = (&guest.home, &work::variables(guest, &branch));
            // A session that worked on another machine has only a branch here.
            let folder = Worktree::of(home, session).map(|it| it.root).unwrap_or_default();
            let check_unused = &|folder: &Path| check_unused(&request.in_use, folder);
            let returned = request.returned.iter().find(|it| it.0 == session).map(|it| it.1);
            let removal = Removal { home, variables, branch: &branch, check_unused };
            let outcome = removal.remove_if_merged(returned, request.dry_run).await;
            if branch.exported_by.is_some() && branch.received.is_empty() {
                return None;
            }
            (folder, Some(branch.name), outcome)
        }
        None => {
            let folder = guest.home.work().join(session.to_string()).canonicalize().ok()?;
            let outcome = check_unused(&request.in_use, &folder)
                .and_then(|()| remove_empty(&folder, request.dry_run));
            (folder, None, outcome)
        }
    };
    let kept = outcome.err().map(|reason| format!("{reason:#}"));
    Some(CleanupResult { session, message: None, folder, branch, kept })
}

fn remove_empty(folder: &Path, dry_run: bool) -> Result<()> {
    ensure!(fs::read_dir(folder)?.next().is_none(), "it holds files, and is no worktree");
    if !dry_run {
        fs::remove_dir(folder)?;
    }
    Ok(())
}
