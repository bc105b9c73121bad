//! This machine's part of `recado gc`: removing the folders of archived delegates, and the files of
//! old messages.

mod in_use;
pub mod received;
pub mod staging;

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use recado_core::SessionId;
use recado_ipc::requests::{Cleanup, CleanupResult};

use self::in_use::check_unused;
use super::git::Worktree;
use super::sessions::context::Guest;
use super::sessions::environment;

/// Removes what `request` allows, and returns the result for each folder. It stops early once
/// `is_cancelled` returns true.
pub async fn run(
    guest: &Guest,
    request: &Cleanup,
    is_cancelled: impl Fn() -> bool,
) -> Vec<CleanupResult> {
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
    let (folder, branch, outcome) = match Worktree::of(&guest.home, session) {
        Some(worktree) => {
            let variables = environment::as_os(&environment::own(&guest.settings().agents));
            let unused = || check_unused(request, &worktree.root);
            let manifest = guest.home.worktree_manifest(session);
            let outcome =
                worktree.remove(&guest.home, &variables, &manifest, request.dry_run, unused).await;
            if outcome.is_ok() && !request.dry_run {
                let _ = fs::remove_file(manifest);
                let _ = fs::remove_file(guest.home.worktree_record(session));
            }
            (worktree.root, Some(worktree.branch), outcome)
        }
        None => {
            let folder = guest.home.work().join(session.to_string()).canonicalize().ok()?;
            let outcome = check_unused(request, &folder)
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
