//! Refreshes a new worktree's index, once.
//!
//! git distrusts the time of a file that was written in the same second as the index, and so reads
//! most of a new worktree at every `git status`, until something writes the index again. Recado's own
//! `status` never does, and a sandboxed agent's cannot.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::time::sleep;

use crate::runner::Git;

/// An index smaller than this has about a thousand files, which git reads in no time.
const WORTHWHILE_BYTES: u64 = 100 << 10;

/// Long enough for the clock to show a later second than any file has.
const DELAY: Duration = Duration::from_millis(1100);

impl Git {
    /// Waits a moment, and then refreshes the index unless somebody else writes it meanwhile. The work
    /// is done on a copy, so the agent's own git does not find the index locked.
    pub async fn refresh_new_index(&self) -> Result<()> {
        let index = self.repository.git_dir.join("index");
        let before = version(&index)?;
        if index.metadata()?.len() < WORTHWHILE_BYTES {
            return Ok(());
        }
        sleep(DELAY).await;
        let scratch = self.scratch_index()?;
        scratch
            .git
            .query(&[
                "update-index",
                "-q",
                "--ignore-submodules",
                "--refresh",
                "--force-write-index",
            ])
            .await?;

        let (lock, mut refreshed) = (index.with_extension("lock"), File::open(&scratch.file)?);
        let mut locked = File::create_new(&lock)?;
        let mut replace = || {
            ensure!(version(&index)? == before, "the index has changed");
            io::copy(&mut refreshed, &mut locked)?;
            locked.set_modified(refreshed.metadata()?.modified()?)?;
            Ok(fs::rename(&lock, &index)?)
        };
        replace().inspect_err(|_| _ = fs::remove_file(&lock))
    }
}

/// Something that changes whenever git replaces the file.
fn version(file: &Path) -> io::Result<impl PartialEq + use<>> {
    file.symlink_metadata().map(|it| (it.ino(), it.ctime(), it.ctime_nsec()))
}
