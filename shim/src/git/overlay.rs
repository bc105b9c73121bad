//! The folder that git is given as a repository's common folder.
//!
//! git has no switch to ignore a repository's `config`, and to override dangerous keys one by one
//! would race with an agent that adds another. But git looks for that file and for hooks in
//! `$GIT_COMMON_DIR`. The overlay links to the repository's data, and has a `config` of its own.

use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::records::{digest, folder_of};
use crate::home::{self, Home};

/// What git and Git LFS need of a common folder. A link to what is not there reads as absent.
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

/// Makes the overlay with this `config`, unless it is there. It is kept, so that `recado gc` needs
/// no room on the disk.
pub fn prepare(home: &Home, common_dir: &Path, config: &str) -> Result<PathBuf> {
    let overlay = folder_of(home, common_dir).join(digest(config.as_bytes()));
    let file = overlay.join("config");
    if !file.exists() {
        home::make_folder(&overlay)?;
        let link = |name: &&str| match symlink(common_dir.join(name), overlay.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            linked => linked,
        };
        // The file comes last, and so shows that the overlay is whole.
        let made =
            LINKED.iter().try_for_each(link).and_then(|()| home::replace(&file, config.as_bytes()));
        made.with_context(|| format!("cannot write in {}", overlay.display()))?;
    }
    Ok(overlay.canonicalize()?)
}
