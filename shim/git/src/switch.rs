//! Moves a checkout's files and index from one commit to another, without overwriting anyone's work.
//!
//! `git read-tree -m -u` does the moving. By itself it would overwrite ignored files, name only the
//! first file that is in the way, and stop halfway on a full disk.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use recado_core::ObjectId;
use recado_sys::fs::{DiskSpace, file_id};
use recado_transfer::manifest::walk;

use crate::diff::path_list;
use crate::ignored::list_files;
use crate::output::ChangedEntry;
use crate::program::failure;
use crate::runner::Git;

/// With this much free space, the size of a change is not even looked up.
const AMPLE_BYTES: u64 = 1 << 30;

/// The space that has to stay free, besides that for the files and a new index.
const SPARE_BYTES: u64 = 1 << 20;

/// The beginnings of git's errors for a file that it has failed to write.
const WRITE_ERRORS: [&str; 6] = [
    "error: unable to create ",
    "error: unable to write file",
    "error: unable to unlink",
    "fatal: cannot create directory",
    "fatal: unable to write new index",
    "error: external filter",
];

/// Why a checkout was not moved. It is as it was.
pub(crate) enum NotSwitched {
    /// This is in the way, and a person can clear it.
    InTheWay(String),
    Failed(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for NotSwitched {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// A move of one checkout that nothing is known to be in the way of.
pub(crate) struct Switch<'a> {
    git: &'a Git,
    from: String,
    to: String,
    changes: &'a [ChangedEntry],
    /// The changed paths that are already on the disk as the new commit has them.
    up_to_date: Vec<PathBuf>,
}

impl<'a> Switch<'a> {
    /// Looks for whatever is in the way of `changes`, which lead from `from` to `to`. This takes no
    /// lock.
    pub async fn prepare(
        git: &'a Git,
        from: ObjectId,
        to: ObjectId,
        changes: &'a [ChangedEntry],
    ) -> Result<Self, NotSwitched> {
        let (status, top) = (git.status("no").await?, &git.repository.top);
        let dirty: HashMap<_, _> =
            status.changes.iter().map(|it| (it.path.as_path(), it)).collect();
        let removed: HashSet<_> =
            changes.iter().filter(|it| it.new.is_null()).map(|it| it.path.as_path()).collect();
        let (mut in_the_way, mut up_to_date) = (Vec::new(), Vec::new());
        for entry in changes {
            let (path, change) = (&entry.path, dirty.get(entry.path.as_path()));
            let is_occupied = |above: &&Path| {
                !removed.contains(above)
                    && top.join(above).symlink_metadata().is_ok_and(|it| !it.is_dir())
            };
            let is_same_but_for_case = |old: &&Path| {
                old.as_os_str().eq_ignore_ascii_case(path)
                    && file_id(&top.join(old)) == file_id(&top.join(path))
            };
            let has_own_version = change
                .is_some_and(|it| it.is_unmerged || it.staged.is_some_and(|id| id != entry.new));
            let is_touched = change.is_some() || entry.old.is_null();
            let below_file = path
                .ancestors()
                .skip(1)
                .find(|it| top.join(it).symlink_metadata().is_ok_and(|it| !it.is_dir()));
            match top.join(path).symlink_metadata() {
                _ if has_own_version => in_the_way.push(path.clone()),
                _ if !is_touched => {}
                _ if let Some(above) = below_file => {
                    in_the_way.extend(Some(above).filter(is_occupied).map(Path::to_owned))
                }
                // Deleting a file by hand is work too, unless the new commit deletes it as well.
                Err(_) if change.is_some() && !entry.new.is_null() => in_the_way.push(path.clone()),
                Err(_) => {}
                // On a disk that ignores case, this is the old file of a rename, which git will move.
                Ok(_) if entry.old.is_null() && removed.iter().any(is_same_but_for_case) => {}
                Ok(found) if found.is_dir() && entry.is_submodule => {}
                Ok(found) if found.is_dir() => walk(
                    &top.join(path),
                    |_| false,
                    |inner, _| {
                        in_the_way.extend(
                            Some(path.join(inner)).filter(|it| !removed.contains(it.as_path())),
                        );
                        Ok(())
                    },
                )?,
                Ok(_) if git.is_on_disk(entry).await? => up_to_date.push(path.clone()),
                Ok(_) => in_the_way.push(path.clone()),
            }
        }
        if !in_the_way.is_empty() {
            in_the_way.dedup();
            let files = list_files(in_the_way.iter().map(PathBuf::as_path));
            return Err(NotSwitched::InTheWay(format!(
                "uncommitted files in {} are in the way: {files}; commit, stash or move them",
                top.display()
            )));
        }
        git.check_space(changes).await?;
        Ok(Self { git, from: from.to_string(), to: to.to_string(), changes, up_to_date })
    }

    /// Has git itself check the move, on a copy of the index. It also sees changes that `git status`
    /// was told to overlook.
    pub async fn rehearse(&self) -> Result<(), NotSwitched> {
        self.read_tree(&self.git.scratch_index()?.git, &["--dry-run"]).await
    }

    /// Moves the checkout. If a file cannot be written, the others are put back.
    pub async fn run(&self) -> Result<(), NotSwitched> {
        let switched = self.read_tree(self.git, &[]).await;
        if let Err(NotSwitched::Failed(error)) = &switched
            && WRITE_ERRORS.iter().any(|it| error.to_string().contains(it))
            && let Err(cause) = self.restore().await
        {
            let top = self.git.repository.top.display();
            return Err(anyhow!(
                "{error}\nSome files in {top} could not be put back ({cause}); see `git status`"
            )
            .into());
        }
        switched?;
        // The files are in place, and the commit has them too, so a failure here stops nothing.
        _ = self.git.sync_files(self.changes.iter().map(|it| &it.path)).await;
        Ok(())
    }

    /// Moves the checkout back, after [`run`](Self::run) has succeeded.
    pub async fn undo(&self) -> Result<()> {
        self.git.run(&["read-tree", "-m", "-u", &self.to, &self.from]).await.map(drop)
    }

    async fn read_tree(&self, git: &Git, options: &[&str]) -> Result<(), NotSwitched> {
        git.stage(&self.up_to_date).await?;
        let arguments = [&["read-tree", "-m", "-u"], options, &[&self.from, &self.to]].concat();
        let mut finished = git.finish(&arguments, &[], usize::MAX).await?;
        if finished.stderr.contains("not uptodate") {
            // The file may only have a new time. Refreshing the index is slow, so it is not done first.
            git.finish(
                &["update-index", "-q", "--ignore-submodules", "--refresh"],
                &[],
                usize::MAX,
            )
            .await?;
            finished = git.finish(&arguments, &[], usize::MAX).await?;
        }
        let is_obstacle = [
            "not uptodate",
            "would be ",
            "would lose",
            "resolve your current index",
            ".lock': File exists",
        ];
        match failure("read-tree", &finished.stderr) {
            _ if finished.code == Some(0) => Ok(()),
            error if is_obstacle.iter().any(|it| finished.stderr.contains(it)) => {
                Err(NotSwitched::InTheWay(format!(
                    "something in {} is in the way; {error}",
                    git.repository.top.display()
                )))
            }
            error => Err(error.into()),
        }
    }

    /// Puts back the files of an interrupted move from the index, which git writes last. Nobody had
    /// changed those files.
    async fn restore(&self) -> Result<()> {
        let touched = || {
            self.changes.iter().filter(|it| !it.is_submodule && !self.up_to_date.contains(&it.path))
        };
        let top = &self.git.repository.top;
        for entry in touched().filter(|it| !it.new.is_null()) {
            // This frees space too. A folder that has become a link must not be followed.
            let file = top.join(&entry.path);
            if file
                .parent()
                .is_some_and(|folder| folder.canonicalize().is_ok_and(|real| real == folder))
            {
                let _ = fs::remove_file(file);
            }
        }
        let paths = path_list(touched().filter(|it| !it.old.is_null()).map(|it| &it.path));
        self.git.output(&["checkout-index", "--force", "-z", "--stdin"], &paths).await.map(drop)
    }
}

impl Git {
    /// Whether a file is on the disk as the new commit has it.
    async fn is_on_disk(&self, entry: &ChangedEntry) -> Result<bool> {
        let is_file = self.repository.top.join(&entry.path).symlink_metadata()?.is_file();
        let Some(path) = entry.path.to_str().filter(|_| is_file) else { return Ok(false) };
        Ok(self.run(&["hash-object", "--", path]).await?.parse() == Ok(entry.new))
    }

    async fn check_space(&self, changes: &[ChangedEntry]) -> Result<(), NotSwitched> {
        let top = &self.repository.top;
        let disk = DiskSpace::of(top)?;
        // A file system with no limit reports a total of zero.
        if disk.free_bytes >= AMPLE_BYTES || disk.total_bytes == 0 {
            return Ok(());
        }
        let blobs: String = changes.iter().map(|it| format!("{}\n", it.new)).collect();
        let sizes =
            self.output(&["cat-file", "--batch-check=%(objectsize)"], blobs.as_bytes()).await?;
        let sizes = String::from_utf8(sizes)?;
        let files: u64 = sizes
            .lines()
            .filter_map(|it| it.parse::<u64>().ok())
            .map(|it| it + disk.block_bytes)
            .sum();
        let index = self.repository.git_dir.join("index").metadata().map_or(0, |it| it.len());
        match files + index + SPARE_BYTES {
            needed if needed <= disk.free_bytes => Ok(()),
            needed => Err(NotSwitched::InTheWay(format!(
                "the disk of {} is full; it needs {} MiB free",
                top.display(),
                needed.div_ceil(1 << 20)
            ))),
        }
    }
}
