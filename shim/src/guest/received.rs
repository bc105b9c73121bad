//! Removing the files that came with a message, when that loses no work.

use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use recado_core::wire::GuestToHost;
use recado_core::{MessageId, SessionId};
use tokio::task::{spawn_blocking, spawn_local};

use super::ignored::Names;
use super::inbox::{entries, is_staging};
use super::{Guest, Sweep};
use crate::files;
use crate::files::manifest::{Manifest, UNEDITED, walk};
use crate::home::Home;

/// Carries out an `Order::Discard`. The host repeats it, on its next link and at `recado gc`, until
/// it hears that all is gone.
pub fn discard(guest: &Rc<Guest>, recipient: SessionId, message: MessageId) {
    let guest = guest.clone();
    spawn_local(async move {
        for (path, outcome) in remove(&guest, &Sweep::default(), recipient, message).await {
            if let Err(reason) = outcome {
                tracing::info!("kept {path:?}: {:?}", format!("{reason:#}"));
            }
        }
    });
}

/// Removes a message's folder and its files of long text, and gives what became of each.
pub async fn remove(
    guest: &Guest,
    sweep: &Sweep,
    recipient: SessionId,
    message: MessageId,
) -> Vec<(PathBuf, Result<()>)> {
    let _turn = guest.discarding.lock().await;
    let (home, dry_run, sweep) = (guest.home.clone(), sweep.dry_run, sweep.clone());
    let removal = spawn_blocking(move || remove_each(&home, &sweep, recipient, message));
    let Ok(outcomes) = removal.await else { return Vec::new() };
    if !dry_run && outcomes.iter().all(|(_, outcome)| outcome.is_ok()) {
        let _ = fs::remove_file(guest.home.inbox_manifest(message));
        // A running agent was granted this very folder. Another's goes once it is empty.
        if guest.session(recipient).is_none() {
            let _ = fs::remove_dir(guest.home.inbox_of(recipient));
        }
        guest.uplink.send(&GuestToHost::Discarded(message));
    }
    outcomes
}

fn remove_each(
    home: &Home,
    sweep: &Sweep,
    recipient: SessionId,
    message: MessageId,
) -> Vec<(PathBuf, Result<()>)> {
    let remove = |path: &Path| {
        check_disposable(home, sweep, message, path)?;
        ensure!(sweep.dry_run || files::remove(path), "it cannot be removed; guest.log says why");
        Ok(())
    };
    // Staging folders lie directly in the inbox, as do the files that release 0.1 landed. The
    // recipient's folder is listed last: what was being staged may have just landed.
    let (id, folders) = (message.to_string(), [home.inbox(), home.inbox_of(recipient)]);
    let found = folders.iter().flat_map(|folder| entries(folder));
    let own = found.filter(|path| path.file_prefix() == Some(id.as_ref()));
    own.map(|path| (path.clone(), remove(&path))).collect()
}

/// Fails with the reason if removing `path` could lose something, or disturb someone.
fn check_disposable(home: &Home, sweep: &Sweep, message: MessageId, path: &Path) -> Result<()> {
    if is_staging(path) {
        return Ok(());
    }
    let found = fs::symlink_metadata(path)?;
    if !found.is_dir() {
        ensure!(found.modified()? == UNEDITED, "it was changed, or was written by Recado 0.1");
        return Ok(());
    }
    sweep.check_unused(&path.canonicalize()?)?;
    let (manifest, mut changed) = (Manifest::load(&home.inbox_manifest(message)), Names::default());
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
