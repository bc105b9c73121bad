//! Syncs what git leaves to the kernel, so that a power cut cannot undo what Recado has reported.
//!
//! git syncs the contents of objects, refs and the index when it is told to. It never syncs a rename, a
//! checkout's files, or the small files that link a worktree to its repository.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use recado_sys::fs::{sync_each, sync_tree};
use tokio::task::spawn_blocking;

use crate::output::{fields, path_of};
use crate::runner::Git;

/// With more files and folders than this, syncing the whole checkout at once is faster.
const MAX_SEPARATE_SYNCS: usize = 64;

impl Git {
    /// Makes the last update of a ref durable. The ref has to be named in full.
    pub(crate) async fn sync_ref(&self, name: &str) -> Result<()> {
        let common_dir = &self.repository.common_dir;
        let folders = Path::new(name).ancestors().skip(1).take_while(|it| it.starts_with("refs"));
        let folders = folders.chain(["reftable".as_ref()]);
        sync(folders.map(|it| common_dir.join(it)).collect()).await
    }

    /// Makes the link between this new worktree and its repository durable. If one of these files were
    /// left empty, git would fail in every checkout of the repository.
    pub(crate) async fn sync_link(&self) -> Result<()> {
        let (top, git_dir) = (&self.repository.top, &self.repository.git_dir);
        let files = ["HEAD", "commondir", "gitdir"].map(|name| git_dir.join(name));
        sync([&files[..], &[top.join(".git"), git_dir.clone()]].concat()).await
    }

    /// Makes all of this checkout's tracked files durable.
    pub async fn sync_checkout(&self) -> Result<()> {
        let listing = self.output(&["ls-files", "-z"], &[]).await?;
        self.sync_files(Vec::from_iter(fields(&listing).map(path_of)).iter()).await
    }

    /// Makes these paths of the checkout durable, and the last update of its index.
    pub(crate) async fn sync_files(&self, paths: impl Iterator<Item = &PathBuf>) -> Result<()> {
        let top = self.repository.top.clone();
        let entries: BTreeSet<_> = paths.flat_map(|it| it.ancestors()).collect();
        if entries.len() > MAX_SEPARATE_SYNCS {
            spawn_blocking(move || sync_tree(&top)).await??;
        } else {
            sync(entries.into_iter().map(|it| top.join(it)).collect()).await?;
        }
        sync(vec![self.repository.git_dir.clone()]).await
    }
}

async fn sync(paths: Vec<PathBuf>) -> Result<()> {
    spawn_blocking(move || sync_each(paths)).await?.context("cannot sync git's files to the disk")
}
