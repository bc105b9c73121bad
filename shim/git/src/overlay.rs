//! The folder that git is given as a repository's common folder.
//!
//! git has no switch to ignore a repository's `config`, and overriding dangerous keys one by one
//! would race with an agent that adds another. But git looks for that file and for hooks in
//! `$GIT_COMMON_DIR`. The overlay links to the repository's data, and has a `config` of its own.

use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use recado_ipc::home::{self, Home};

use crate::records::{digest, folder_of};

/// The entries that git and Git LFS need in a common folder. A dangling link reads as absent.
const LINKED: [&str; 10] = [
    "HEAD",
    "info",
    "lfs",
    "logs",
    "objects",
    "packed-refs",
    "refs",
    "reftable",
    "shallow",
    "worktrees",
];

/// Creates the overlay for this `config` if it does not exist. Overlays are kept, so that `recado
/// gc` works on a full disk.
pub fn prepare(home: &Home, common_dir: &Path, config: &str) -> Result<PathBuf> {
    let overlay = folder_of(home, common_dir).join(digest(config.as_bytes()));
    let file = overlay.join("config");
    if !file.exists() {
        home::make_folder(&overlay)?;
        let link = |name: &&str| match symlink(common_dir.join(name), overlay.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            linked => linked,
        };
        // `config` is written last, so its presence shows that the overlay is complete.
        let made = LINKED
            .iter()
            .try_for_each(link)
            .and_then(|()| home::replace_file(&file, config.as_bytes()));
        made.with_context(|| format!("cannot write in {}", overlay.display()))?;
    }
    Ok(overlay.canonicalize()?)
}
