//! Finds the sessions of one repository whose changes would conflict with each other's.
//!
//! Only paths that two sessions have both touched can conflict. So only those are ever hashed, and
//! only such pairs are merged. A pair is merged again only after one of its sides has changed.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use futures_util::StreamExt;
use futures_util::stream;
use recado_core::{ObjectId, SessionId};
use recado_ipc::home::Home;
use recado_ipc::requests::ComingConflict;
use recado_text::secrets::is_credential_file;
use tokio::sync::OnceCell;

use crate::branches::Branch;
use crate::diff::lossy;
use crate::output::Change;
use crate::runner::Git;
use crate::writable::OsVariables;

/// How many gits run at once.
const CONCURRENCY: usize = 4;

/// The most files that are named for one pair.
const NAMED_FILES: usize = 10;

/// What one session has changed so far.
pub struct Side {
    session: SessionId,
    git: Git,
    head: ObjectId,
    uncommitted: Vec<Change>,
    /// Every path that it has changed, committed or not.
    touched: BTreeSet<PathBuf>,
}

impl Side {
    /// Looks at several sessions. One that cannot be read now is left out.
    pub async fn read_all(
        home: &Home,
        branches: &[(Branch, Vec<(OsString, OsString)>)],
    ) -> Vec<Self> {
        let sides =
            stream::iter(branches).map(|(branch, variables)| Self::read(home, branch, variables));
        sides.buffered(CONCURRENCY).filter_map(async |side| side.ok()).collect().await
    }

    async fn read(home: &Home, branch: &Branch, variables: &OsVariables) -> Result<Self> {
        // In the middle of a merge, the files also have the target's changes.
        let (git, head, mut uncommitted) =
            match branch.checkout(home).filter(|it| it.unfinished().is_none()) {
                Some(checkout) => {
                    let git = Git::open(home, &checkout, variables).await?;
                    let status = git.uncommitted().await?;
                    (git, status.head, status.changes)
                }
                None => {
                    let git = branch.open(home, variables).await?;
                    let head = git.tip(&branch.name).await?;
                    (git, head, Vec::new())
                }
            };
        let head = head.context("the branch has no commit")?;
        uncommitted.retain(|it| !it.is_repository && !is_credential_file(&it.path));
        let mut touched: BTreeSet<_> = uncommitted.iter().map(|it| it.path.clone()).collect();
        if head != branch.base {
            touched.extend(
                git.changed_entries(branch.base, head).await?.into_iter().map(|it| it.path),
            );
        }
        Ok(Self { session: branch.session, git, head, uncommitted, touched })
    }
}

/// A side, reduced to the paths that it shares with others.
struct Shared<'a> {
    side: &'a Side,
    changes: Vec<&'a Change>,
    /// A hash of the side's commit, and of the size and times of each file in `changes`.
    fingerprint: u64,
    commit: OnceCell<ObjectId>,
}

impl<'a> Shared<'a> {
    fn new(side: &'a Side, all: &[Side]) -> Self {
        let is_shared = |path: &Path| {
            all.iter().any(|it| it.session != side.session && it.touched.contains(path))
        };
        let changes: Vec<_> =
            side.uncommitted.iter().filter(|it| it.is_unmerged || is_shared(&it.path)).collect();
        let mut hasher = DefaultHasher::new();
        (side.session, side.head).hash(&mut hasher);
        for Change { path, .. } in &changes {
            let found = side.git.repository.top.join(path).symlink_metadata().ok();
            (path, found.map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec())))
                .hash(&mut hasher);
        }
        Self { side, changes, fingerprint: hasher.finish(), commit: OnceCell::new() }
    }

    /// A commit that has the side's version of every shared path.
    async fn commit(&self) -> Result<ObjectId> {
        let Side { git, head, .. } = self.side;
        let make = async || match self.changes[..] {
            [] => Ok(*head),
            _ => {
                git.commit_tree(
                    git.write_tree(*head, &self.changes, &[]).await?,
                    &[*head],
                    "Uncommitted changes",
                )
                .await
            }
        };
        self.commit.get_or_try_init(make).await.copied()
    }

    async fn conflicts_with(&self, other: &Self) -> Result<Vec<String>> {
        let (ours, theirs) = tokio::try_join!(self.commit(), other.commit())?;
        // A conflict in any other path is with a commit that only one of them started from.
        let is_theirs = |path: &&PathBuf| {
            self.side.touched.contains(*path) && other.side.touched.contains(*path)
        };
        let merged = self.side.git.merge_trees(ours, theirs).await?;
        Ok(merged.conflicts.iter().filter(is_theirs).take(NAMED_FILES).map(lossy).collect())
    }
}

/// The conflicting files of each pair that was last looked at, by the fingerprints of its sides.
#[derive(Default)]
pub struct ConflictCache(HashMap<[u64; 2], Vec<String>>);

impl ConflictCache {
    /// Finds the conflicts among the `sides` of one repository.
    pub async fn find(&mut self, sides: &[Side]) -> Vec<ComingConflict> {
        let shared: Vec<_> = sides.iter().map(|side| Shared::new(side, sides)).collect();
        let pairs = shared
            .iter()
            .enumerate()
            .flat_map(|(at, one)| shared[at + 1..].iter().map(move |other| (one, other)));
        let overlapping =
            pairs.filter(|(one, other)| !one.side.touched.is_disjoint(&other.side.touched));
        let known = &self.0;
        let results = stream::iter(overlapping).map(|(one, other)| async move {
            let key = [one.fingerprint, other.fingerprint];
            let files = match known.get(&key) {
                Some(files) => files.clone(),
                None => one.conflicts_with(other).await.ok()?,
            };
            Some((key, ComingConflict { sessions: [one.side.session, other.side.session], files }))
        });
        let results: Vec<_> =
            results.buffered(CONCURRENCY).filter_map(async |it| it).collect().await;
        self.0 = results.iter().map(|(key, found)| (*key, found.files.clone())).collect();
        results.into_iter().map(|(_, found)| found).filter(|it| !it.files.is_empty()).collect()
    }
}
