//! Which repositories the operator works in, and which commits are the operator's.

use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use recado_core::ObjectId;
use recado_ipc::home::Home;

use crate::branches::{Branch, SessionBranches};
use crate::records::TrustedRepository;
use crate::repository::Repository;
use crate::runner::Git;
use crate::writable::{OsVariables, WritableFolders};

/// Records that the operator started a session in `folder` at the time `started`. A repository
/// created after that time is ignored, since the agent may have made it.
pub fn record_operator(home: &Home, folder: &Path, started: SystemTime) -> Result<()> {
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
    let Some(mut trusted) =
        TrustedRepository::load(home, &common_dir).or_else(|| TrustedRepository::new(&common_dir))
    else {
        return Ok(());
    };
    if trusted.shared.remove(&top).is_some() | trusted.checkouts.insert(top) {
        trusted.save(home, &common_dir)?;
    }
    Ok(())
}

/// Records that a delegate is about to work in `folder`. If that is one of the operator's
/// checkouts, any branch checked out there from now on may be the delegate's.
pub async fn record_delegate(home: &Home, folder: &Path, variables: &OsVariables) -> Result<()> {
    let Some(repository) = Repository::find(home, folder) else { return Ok(()) };
    let Repository { top, common_dir, .. } = &repository;
    let unshared =
        || TrustedRepository::load(home, common_dir).filter(|it| !it.shared.contains_key(top));
    if is_delegate_checkout(home, top) || unshared().is_none() {
        return Ok(());
    }
    let branch = match Git::open(home, &repository, variables).await {
        Ok(git) => git.branch().await,
        Err(_) => None,
    };
    // Reload the record, since another session may have started while git ran.
    let Some(mut trusted) = unshared() else { return Ok(()) };
    trusted.shared.insert(top.clone(), branch);
    trusted.save(home, common_dir)
}

impl Git {
    /// Whether this command names a file that an agent in this checkout could write.
    pub fn names_writable(&self, command: &str) -> bool {
        let variables = self.variables();
        WritableFolders::around(&self.home, &self.repository, variables)
            .is_named_in(command, variables)
    }

    /// Whether `commit` is on one of the operator's branches, in a repository that the operator
    /// works in.
    ///
    /// A name proves nothing, since a delegate can create a branch or tag with any name. So a
    /// branch counts only if it is checked out in the main checkout, or where the operator has
    /// started a session. A branch that Recado made never counts.
    pub async fn is_operator_commit(&self, commit: ObjectId) -> Result<bool> {
        let home = &self.home;
        let Some(trusted) = TrustedRepository::load(home, &self.repository.common_dir) else {
            return Ok(false);
        };
        let top = Repository::of_common_dir(home, &self.repository.common_dir);
        let (main, made) = (top.main_checkout(), SessionBranches::of(home, &top.common_dir));
        // The top folder of a bare repository stands for its default branch.
        let is_bare_top = top.is_bare() && trusted.checkouts.contains(&top.top);
        let default =
            if is_bare_top { self.at(&top.top, &top.git_dir).branch().await } else { None };
        let branches = self.worktrees().await?.into_iter().filter_map(|checkout| {
            let root = &checkout.root;
            let is_operator_checkout =
                trusted.checkouts.contains(root) || main.as_ref() == Some(root);
            let branch = trusted.shared.get(root).cloned().unwrap_or(checkout.branch)?;
            let counts = is_operator_checkout
                && !is_delegate_checkout(home, root)
                && !made.contains(&branch);
            counts.then_some(branch)
        });
        let branches: Vec<_> = branches.chain(default).collect();
        let holders = self.branches_with(commit).await?;
        Ok(holders.iter().any(|name| branches.contains(name)))
    }

    /// Whether the commit that a branch starts at is on the branch of another session.
    pub async fn is_on_other_sessions_branch(&self, own: &Branch) -> Result<bool> {
        let made = SessionBranches::of(&self.home, &own.common_dir);
        let holders = self.branches_with(own.base).await?;
        Ok(holders.iter().any(|name| *name != own.name && made.contains(name)))
    }

    /// The names of the branches that have this commit. They are listed and not looked up, because git
    /// would resolve a deleted branch to a tag called `refs/heads/main`.
    async fn branches_with(&self, commit: ObjectId) -> Result<Vec<String>> {
        let (format, commit) = ("--format=%(refname:lstrip=2)", &commit.to_string());
        let listing =
            self.run(&["for-each-ref", format, "--contains", commit, "refs/heads/"]).await?;
        Ok(listing.lines().map(String::from).collect())
    }
}

/// Whether a checkout lies in the folder where delegates' folders are made.
fn is_delegate_checkout(home: &Home, top: &Path) -> bool {
    home.work().canonicalize().is_ok_and(|work| top.starts_with(work))
}
