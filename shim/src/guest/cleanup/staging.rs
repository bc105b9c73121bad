//! Finds and removes the staging folders of unfinished transfers in the inbox.

use std::fs;
use std::path::{Path, PathBuf};

use recado_transfer;
use recado_transfer::STAGING_EXTENSION;
use tokio::task::spawn_blocking;

/// Removes the partial transfers that a killed guest left. Call it before any transfer starts.
pub fn remove_partial(inbox: &Path) {
    let staged: Vec<_> = entries(inbox).filter(|path| is_staging(path)).collect();
    spawn_blocking(move || staged.iter().for_each(|path| _ = recado_transfer::remove(path)));
}

pub fn is_staging(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == STAGING_EXTENSION)
}

pub fn entries(inbox: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(inbox).into_iter().flatten().flatten().map(|entry| entry.path())
}
