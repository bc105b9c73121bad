//! Removes the files that were received with a message, when that loses no work.

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use recado_core::wire::GuestToHost;
use recado_core::{MessageId, SessionId};
use recado_ipc::home::Home;
use recado_ipc::requests::Cleanup;
use recado_transfer;
use recado_transfer::manifest::{Manifest, UNEDITED_MTIME, walk};
use tokio::task::{spawn_blocking, spawn_local};

use super::in_use::check_unused;
use super::staging::{entries, is_staging};
use crate::guest::sessions::context::Guest;
use recado_git::ignored::FileList;

/// Carries out an `Order::Discard`. The host repeats the order on its next link and at `recado gc`,
/// until it hears that everything is gone.
pub fn discard(guest: &Rc<Guest>, recipient: SessionId, message: MessageId) {
    let guest = guest.clone();
    spawn_local(async move {
        for (path, outcome) in remove(&guest, &Cleanup::default(), recipient, message).await {
            if let Err(reason) = outcome {
                tracing::info!("kept {path:?}: {:?}", format!("{reason:#}"));
            }
        }
    });
}

/// Removes a message's folder and its long-text files, and returns the result for each path.
pub async fn remove(
    guest: &Guest,
    request: &Cleanup,
    recipient: SessionId,
    message: MessageId,
) -> Vec<(PathBuf, Result<()>)> {
    let _guard = guest.discard_lock.lock().await;
    let (home, dry_run, request) = (guest.home.clone(), request.dry_run, request.clone());
    let removal = spawn_blocking(move || remove_each(&home, &request, recipient, message));
    let Ok(outcomes) = removal.await else { return Vec::new() };
    if !dry_run && outcomes.iter().all(|(_, outcome)| outcome.is_ok()) {
        let _ = fs::remove_file(guest.home.inbox_manifest(message));
        // A running agent was granted access to this exact folder, so it is removed only for other
        // sessions, and only if empty.
        if guest.session(recipient).is_none() {
            let _ = fs::remove_dir(guest.home.inbox_of(recipient));
        }
        guest.uplink.send(&GuestToHost::Discarded(message));
    }
    outcomes
}

fn remove_each(
    home: &Home,
    request: &Cleanup,
    recipient: SessionId,
    message: MessageId,
) -> Vec<(PathBuf, Result<()>)> {
    let remove = |path: &Path| {
        check_disposable(home, request, message, path)?;
        ensure!(
            request.dry_run || recado_transfer::remove(path),
            "it cannot be removed; guest.log says why"
        );
        Ok(())
    };
    // Staging folders lie directly in the inbox, as do files received by release 0.1. The
    // recipient's folder is listed last, because a staging folder may have just been moved there.
    let (id, folders) = (message.to_string(), [home.inbox(), home.inbox_of(recipient)]);
    let found = folders.iter().flat_map(|folder| entries(folder));
    let own = found.filter(|path| path.file_prefix() == Some(id.as_ref()));
    own.map(|path| (path.clone(), remove(&path))).collect()
}

/// Fails with the reason if removing `path` could lose work or disturb a process.
fn check_disposable(home: &Home, request: &Cleanup, message: MessageId, path: &Path) -> Result<()> {
    if is_staging(path) {
        return Ok(());
    }
    let found = fs::symlink_metadata(path)?;
    if !found.is_dir() {
        ensure!(
            found.modified()? == UNEDITED_MTIME,
            "it was changed, or was written by Recado 0.1"
        );
        return Ok(());
    }
    check_unused(&request.in_use, &path.canonicalize()?)?;
    let (manifest, mut changed) =
        (Manifest::load(&home.inbox_manifest(message)), FileList::default());
    let searched = walk(
        path,
        |_| false,
        |file, found| {
            if !manifest.as_ref().is_some_and(|it| it.has(file, found)) {
                changed.add(&file.iter().take(2).collect::<PathBuf>(), file);
            }
            Ok(())
        },
    );
    searched.context("cannot look through it")?;
    let reason = match manifest {
        Some(_) => "it has files that were changed or added",
        None => "there is no record of how its files arrived, so they may have been changed",
    };
    ensure!(changed.is_empty(), "{reason}: {}", changed.list());
    Ok(())
}
