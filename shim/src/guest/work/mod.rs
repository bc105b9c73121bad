//! Carries out the host's requests about the branches that were made for sessions.
//!
//! | module | job |
//! |---|---|
//! | this one | reviewing and committing a branch, and finding conflicts |
//! | `project` | finding a project's settings files |
//! | `landing` | the steps of a landing |
//! | `checks` | running a project's checks in a scratch checkout |
//! | `packs` | copying commits to and from another machine |

pub mod checks;
pub mod landing;
pub mod packs;
pub mod project;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use recado_core::SessionId;
use recado_git::{Branch, Git, Side};
use recado_ipc::requests::{
    Changes, ComingConflict, CommitWork, Committed, CountUnmerged, DiffChunk, FindConflicts,
    ReadDiff, ReviewWork,
};

use super::sessions::context::Guest;
use super::sessions::{access, environment};

/// The most conflicts in one response, so that it fits in a frame.
const MAX_CONFLICTS: usize = 100;

/// The environment that a session was started with.
fn session_variables(
    guest: &Guest,
    session: SessionId,
    with_credentials: bool,
) -> Vec<(OsString, OsString)> {
    let own = guest.snapshots.environment_of(session, with_credentials);
    environment::as_os(&own.unwrap_or_else(|| environment::own(&guest.settings().agents)))
}

/// The environment for git and for checks: the session's own. For a session on another machine it is
/// its asker's, without the credentials, which that session never had.
pub fn variables(guest: &Guest, branch: &Branch) -> Vec<(OsString, OsString)> {
    session_variables(
        guest,
        branch.exported_by.unwrap_or(branch.session),
        branch.exported_by.is_none(),
    )
}

/// A test for the files that a session may not read, which Recado does not commit or copy for it.
/// Unlike [`access::denied_to`], it denies nothing if the settings are unknown, as they are once the
/// session is gone. No operator is asked here, so that would leave all of its work out.
pub fn denied_to(guest: &Guest, branch: &Branch) -> impl Fn(&Path) -> bool + use<> {
    let known = access::current(guest, branch.exported_by.unwrap_or(branch.session));
    let matcher = known.map(|it| it.unreadable.matcher());
    move |path| matcher.as_ref().is_some_and(|is_denied| is_denied(path))
}

/// Opens the repository of a session's branch.
async fn open(guest: &Guest, session: SessionId) -> Result<(Branch, Git)> {
    let branch = Branch::require(&guest.home, session)?;
    let git = branch.open(&guest.home, &variables(guest, &branch)).await?;
    Ok((branch, git))
}

pub async fn commit(
    guest: &Guest,
    CommitWork { session, message }: CommitWork,
) -> Result<Committed> {
    let branch = Branch::require(&guest.home, session)?;
    let lock = guest.repository_lock(&branch.common_dir);
    let _guard = lock.lock().await;
    let git = branch.open_worktree(&guest.home, &variables(guest, &branch)).await?;
    git.commit_work(&branch, &message, &denied_to(guest, &branch)).await
}

pub async fn review(guest: &Guest, request: ReviewWork) -> Result<Changes> {
    let (branch, git) = open(guest, request.session).await?;
    git.review(&branch, &request, &denied_to(guest, &branch)).await
}

pub async fn read_diff(
    guest: &Guest,
    ReadDiff { session, range, paths, offset }: ReadDiff,
) -> Result<DiffChunk> {
    open(guest, session).await?.1.diff(range, &paths, offset).await
}

pub async fn count_unmerged(
    guest: &Guest,
    CountUnmerged { session }: CountUnmerged,
) -> Result<u64> {
    let (branch, git) = open(guest, session).await?;
    git.count_unmerged(&branch).await
}

/// Finds the conflicts in each repository that at least two of the sessions work in.
pub async fn find_conflicts(
    guest: &Guest,
    FindConflicts { sessions }: FindConflicts,
) -> Result<Vec<ComingConflict>> {
    let mut repositories = BTreeMap::<_, Vec<_>>::new();
    for branch in sessions.into_iter().filter_map(|it| Branch::unremoved(&guest.home, it)) {
        let variables = variables(guest, &branch);
        repositories.entry(branch.common_dir.clone()).or_default().push((branch, variables));
    }
    let mut caches = guest.conflicts.lock().await;
    let (mut earlier, mut found): (HashMap<_, _>, _) = (std::mem::take(&mut *caches), Vec::new());
    for (common_dir, branches) in
        repositories.into_iter().filter(|(_, branches)| branches.len() > 1)
    {
        let mut cache = earlier.remove(&common_dir).unwrap_or_default();
        found.extend(cache.find(&Side::read_all(&guest.home, &branches).await).await);
        caches.insert(common_dir, cache);
    }
    found.truncate(MAX_CONFLICTS);
    Ok(found)
}
