//! Writes a checkout's files to a tree, without touching those files or the index.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use recado_core::ObjectId;
use recado_ipc::home;
use recado_sys::fs::open_regular;
use recado_text::secrets::{FileScanner, is_credential_file};
use tokio::task::spawn_blocking;

use crate::diff::{lossy, path_list};
use crate::ignored::has_disposable_name;
use crate::output::{Change, Status, fields, path_of};
use crate::runner::Git;

/// Whether an agent's own settings forbid it to read the file at this absolute path.
pub type IsDenied<'a> = &'a dyn Fn(&Path) -> bool;

/// A tree of a checkout's files.
pub(crate) struct Snapshot {
    pub tree: ObjectId,
    /// The secrets whose changes the tree lacks. A file that needs a filter which Recado does not run
    /// counts as one, since that filter may be what encrypts it.
    pub secrets: Vec<PathBuf>,
    /// The untracked repositories that it lacks.
    pub repositories: Vec<PathBuf>,
    /// The dependencies and caches that it lacks, although git does not ignore them.
    pub caches: BTreeSet<PathBuf>,
}

/// A commit of a checkout's files.
pub(crate) struct SnapshotCommit {
    pub commit: ObjectId,
    /// The secrets and the repositories whose changes it lacks.
    pub left_out: Vec<PathBuf>,
}

/// A copy of a checkout's index, which is removed when it is dropped.
pub(crate) struct ScratchIndex {
    pub file: PathBuf,
    /// A runner that uses the copy.
    pub git: Git,
}

impl Drop for ScratchIndex {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.file);
    }
}

impl Git {
    pub(crate) fn scratch_index(&self) -> Result<ScratchIndex> {
        let folder = self.home.git_temporaries();
        home::make_folder(&folder)?;
        let file = folder.join(format!("{:016x}.index", fastrand::u64(..)));
        let scratch = ScratchIndex { git: self.redirected("GIT_INDEX_FILE", &file), file };
        let copy = |mut index: File| {
            let mut copy = home::create_file(&scratch.file)?;
            io::copy(&mut index, &mut copy)?;
            // git distrusts the times of the entries that are as new as the index itself.
            copy.set_modified(index.metadata()?.modified()?)
        };
        let copied = open_regular(&self.repository.git_dir.join("index"))
            .and_then(|it| it.map(copy).transpose());
        copied.with_context(|| format!("cannot copy the index to {}", folder.display()))?;
        Ok(scratch)
    }

    /// Writes the index to a tree, with the changes in `added` and without those in `omitted`.
    pub(crate) async fn write_tree(
        &self,
        head: ObjectId,
        added: &[&Change],
        omitted: &[&Change],
    ) -> Result<ObjectId> {
        let scratch = self.scratch_index()?;
        let null = "0".repeat(2 * head.as_bytes().len());
        let removals =
            added.iter().filter(|it| it.is_deleted).map(|it| (format!("0 {null}\t"), &it.path));
        let resets = omitted.iter().filter_map(|it| {
            let (mode, id) = it.committed.as_ref()?;
            Some((format!("{mode} {id}\t"), &it.path))
        });
        let entries: Vec<_> = removals
            .chain(resets)
            .flat_map(|(entry, path)| [entry.into_bytes(), path_list([path])].concat())
            .collect();
        if !entries.is_empty() {
            scratch.git.output(&["update-index", "-z", "--index-info"], &entries).await?;
        }
        scratch.git.stage(added.iter().filter(|it| !it.is_deleted).map(|it| &it.path)).await?;
        Ok(scratch.git.run(&["write-tree"]).await?.parse()?)
    }

    /// Updates the index from these files. Unlike `git add`, this enters no submodule.
    pub(crate) async fn stage(&self, paths: impl IntoIterator<Item = &PathBuf>) -> Result<()> {
        let paths = path_list(paths);
        if !paths.is_empty() {
            self.output(
                &["update-index", "--add", "--remove", "--replace", "-z", "--stdin"],
                &paths,
            )
            .await?;
        }
        Ok(())
    }

    /// Writes a tree with the changes in `status`, except secrets and what is not source. `parents`
    /// are the commits that the tree follows, with the current one first.
    pub(crate) async fn snapshot(
        &self,
        status: &Status,
        parents: &[ObjectId],
        is_denied: IsDenied<'_>,
    ) -> Result<Snapshot> {
        let (mut added, mut omitted) = (Vec::new(), Vec::new());
        let (mut repositories, mut caches) = (Vec::new(), BTreeSet::new());
        let unfiltered = self.unfiltered(&status.changes).await?;
        for change in &status.changes {
            let cache = change.path.ancestors().filter(|it| has_disposable_name(it)).last();
            match cache.filter(|_| change.committed.is_none()) {
                Some(cache) => _ = caches.insert(cache.to_owned()),
                None if change.is_repository => repositories.push(change.path.clone()),
                None if unfiltered.contains(&change.path) => omitted.push(change),
                None if self.adds_secret(change, parents, is_denied).await? => omitted.push(change),
                None => added.push(change),
            }
        }
        let tree = self.write_tree(parents[0], &added, &omitted).await?;
        let secrets = omitted.into_iter().map(|it| it.path.clone()).collect();
        Ok(Snapshot { tree, secrets, repositories, caches })
    }

    /// A commit of the checkout's files that no ref points to, or else the current commit if they
    /// are the same.
    pub(crate) async fn snapshot_commit(
        &self,
        message: &str,
        is_denied: IsDenied<'_>,
    ) -> Result<SnapshotCommit> {
        let status = self.uncommitted().await?;
        let head = status.head.context("the checkout has no commit")?;
        if status.changes.is_empty() {
            return Ok(SnapshotCommit { commit: head, left_out: Vec::new() });
        }
        let parents = Vec::from_iter([head].into_iter().chain(self.repository.merge_head()));
        let Snapshot { tree, secrets, repositories, .. } =
            self.snapshot(&status, &parents, is_denied).await?;
        let is_unchanged = parents.len() == 1 && tree == self.with_tree(head).await?.tree;
        let commit =
            if is_unchanged { head } else { self.commit_tree(tree, &parents, message).await? };
        Ok(SnapshotCommit { commit, left_out: [secrets, repositories].concat() })
    }

    /// The changed files that the user's own git would store through a filter which this one does not run.
    async fn unfiltered(&self, changes: &[Change]) -> Result<HashSet<PathBuf>> {
        if self.dropped_filters.is_empty() {
            return Ok(HashSet::new());
        }
        let paths = path_list(changes.iter().filter(|it| !it.is_deleted).map(|it| &it.path));
        let output = self.output(&["check-attr", "-z", "--stdin", "filter"], &paths).await?;
        let is_dropped = |name: &[u8]| self.dropped_filters.iter().any(|it| it.as_bytes() == name);
        let fields = Vec::from_iter(fields(&output));
        let filtered = fields.as_chunks().0.iter().filter(|[_, _, filter]| is_dropped(filter));
        Ok(filtered.map(|[path, ..]| path_of(path)).collect())
    }

    /// Whether committing a change would add a secret that none of the `parents` has. A project may
    /// well track a file with made-up keys, and edits to its other lines are ordinary work.
    async fn adds_secret(
        &self,
        change: &Change,
        parents: &[ObjectId],
        is_denied: IsDenied<'_>,
    ) -> Result<bool> {
        let path = self.repository.top.join(&change.path);
        if change.is_deleted || !path.symlink_metadata()?.is_file() {
            return Ok(false);
        }
        let is_secret_file = is_credential_file(&change.path) || is_denied(&path);
        let scan = move || {
            let mut file = open_regular(&path)?.ok_or(io::ErrorKind::NotFound)?;
            let has_secret = FileScanner::default().scan(&mut file)?.is_some();
            file.rewind().map(|()| has_secret.then_some(file))
        };
        let with_secret = spawn_blocking(scan)
            .await?
            .with_context(|| format!("cannot read {}", change.path.display()))?;
        if !is_secret_file && with_secret.is_none() {
            return Ok(false);
        }
        let mut versions = Vec::new();
        for parent in parents {
            let name = format!("{parent}:{}", lossy(&change.path));
            versions.extend(self.output(&["cat-file", "--filters", &name], &[]).await.ok());
        }
        let Some(file) = with_secret.filter(|_| !versions.is_empty()) else {
            return Ok(versions.is_empty());
        };
        Ok(spawn_blocking(move || has_new_secret(file, &versions)).await??)
    }
}

/// Whether the lines of a file that are in none of its earlier `versions` hold a secret.
fn has_new_secret(file: File, versions: &[Vec<u8>]) -> io::Result<bool> {
    let known: HashSet<_> =
        versions.iter().flat_map(|it| it.split(|&byte| byte == b'\n')).collect();
    let mut new_lines = Vec::new();
    for line in BufReader::new(file).split(b'\n') {
        let line = line?;
        // A new private key begins with the same line as an old one.
        if !known.contains(&*line) || line.starts_with(b"-----") {
            new_lines.extend(line.into_iter().chain(*b"\n"));
        }
    }
    Ok(FileScanner::default().scan(&*new_lines)?.is_some())
}
