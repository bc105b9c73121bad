//! Which repositories the operator works in, and which commits are the operator's.

use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;

use super::records::Trusted;
use super::writable::Writable;
use super::{Git, Repository, Variables};
use crate::home::Home;

/// Writes down that the operator started a session in `folder` at the time `started`. It counts
/// only for a repository that was there by then, since the agent may have made a later one.
pub fn note_operator(home: &Home, folder: &Path, started: SystemTime) -> Result<()> {
    let Some(Repository { top, common_dir, .. }) = Repository::search(home, folder, |_| true)
    else {
        return Ok(());
    };
    let is_new = |path: &Path| {
        path.symlink_metadata().and_then(|it| it.created()).is_ok_and(|born| born > started)
    };
    if is_new(&common_dir) || is_new(&top.join(".git")) {
        return Ok(());
    }
    let Some(mut trusted) = Trusted::load(home, &common_dir).or_else(|| Trusted::new(&common_dir))
    else {
        return Ok(());
    };
    if trusted.shared.remove(&top).is_some() | trusted.checkouts.insert(top) {
        trusted.save(home, &common_dir)?;
    }
    Ok(())
}

/// Writes down that a delegate is about to work in `folder`. If that is in a checkout of the
/// operator's, a branch that appears there from now on may be the delegate's.
pub async fn note_delegate(home: &Home, folder: &Path, variables: &Variables) -> Result<()> {
    let Some(repository) = Repository::find(home, folder) else { return Ok(()) };
    let Repository { top, common_dir, .. } = &repository;
    let unshared = || Trusted::load(home, common_dir).filter(|it| !it.shared.contains_key(top));
    if is_delegates(home, top) || unshared().is_none() {
        return Ok(());
    }
    let branch = match Git::open(home, &repository, variables).await {
        Ok(git) => git.branch().await,
        Err(_) => None,
    };
    // Read again, since another session may have started while git ran.
    let Some(mut trusted) = unshared() else { return Ok(()) };
    trusted.shared.insert(top.clone(), branch);
    trusted.save(home, common_dir)
}

impl Git {
    /// Whether this command names a file that an agent in this checkout could write.
    pub fn names_writable(&self, home: &Home, command: &str) -> bool {
        let variables = self.variables();
        Writable::around(home, &self.repository, variables).is_named_in(command, variables)
    }

    /// Whether `commit` is on a branch that is no delegate's, in a repository that the operator
    /// works in.
    ///
    /// A name proves nothing, since a delegate can make a branch or a tag with any. So only a
    /// branch counts that is checked out in the main checkout, or where the operator has started a
    /// session. Branches whose names start with `delegates_prefix` never count.
    pub async fn is_operators(
        &self,
        home: &Home,
        commit: &str,
        delegates_prefix: &str,
    ) -> Result<bool> {
        let Some(trusted) = Trusted::load(home, &self.repository.common_dir) else {
            return Ok(false);
        };
        let main = self.repository.main_checkout();
        let branches = self.worktrees().await?.into_iter().filter_map(|checkout| {
            let root = &checkout.root;
            let is_operators = trusted.checkouts.contains(root) || main.as_ref() == Some(root);
            let branch = trusted.shared.get(root).cloned().unwrap_or(checkout.branch)?;
            let counts =
                is_operators && !is_delegates(home, root) && !branch.starts_with(delegates_prefix);
            counts.then(|| format!("refs/heads/{branch}"))
        });
        let branches: Vec<_> = branches.collect();
        // By its exact name: git would take a tag `refs/heads/main` for a branch that is gone.
        let holders = self
            .run(&["for-each-ref", "--format=%(refname)", "--contains", commit, "refs/heads/"])
            .await?;
        Ok(holders.lines().any(|name| branches.iter().any(|branch| branch == name)))
    }
}

/// Whether a checkout lies where delegates' folders are made.
fn is_delegates(home: &Home, top: &Path) -> bool {
    home.work().canonicalize().is_ok_and(|work| top.starts_with(work))
}
