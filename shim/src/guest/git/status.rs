//! A checkout's branch and commit, and whether it has uncommitted changes.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use recado_core::Checkout;
use recado_ipc::home::Home;
use tokio::time::timeout;

use super::repository::Repository;
use super::runner::Git;
use super::writable::OsVariables;

/// How long git may take before a delivery is sent without a status.
const TIMEOUT: Duration = Duration::from_secs(5);

/// The state of a checkout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckoutStatus {
    /// The current branch, unless the head is detached.
    pub branch: Option<String>,
    /// The current commit.
    pub head: String,
    /// Whether there are uncommitted changes, including in submodules.
    pub dirty: bool,
}

impl CheckoutStatus {
    /// Borrows the status in the form that a delivery carries.
    pub fn as_checkout(&self) -> Checkout<'_> {
        Checkout { branch: self.branch.as_deref(), head: &self.head, dirty: self.dirty }
    }
}

/// The status of the checkout that contains `folder`. Returns `None` outside a repository, before
/// the first commit, or if git fails or takes too long. `variables` is the user's environment.
pub async fn status(home: &Home, folder: &Path, variables: &OsVariables) -> Option<CheckoutStatus> {
    let query = async {
        let git = Git::open(home, &Repository::find(home, folder)?, variables).await.ok()?;
        let head = git.head().await?;
        Some(CheckoutStatus {
            branch: git.branch().await,
            head,
            dirty: git.is_dirty(home, variables).await.ok()?,
        })
    };
    timeout(TIMEOUT, query).await.ok()?
}

impl Git {
    /// The current commit, if there is one.
    pub async fn head(&self) -> Option<String> {
        self.run(&["rev-parse", "--verify", "--quiet", "HEAD^{commit}"]).await.ok()
    }

    /// The current branch, unless the head is detached.
    pub async fn branch(&self) -> Option<String> {
        let name = self.run(&["symbolic-ref", "--quiet", "HEAD"]).await.ok()?;
        name.strip_prefix("refs/heads/").map(String::from)
    }

    /// Whether there are uncommitted changes. Each submodule is opened as a separate repository,
    /// because git would enter it with the submodule's own settings.
    pub async fn is_dirty(&self, home: &Home, variables: &OsVariables) -> Result<bool> {
        let mut checkouts = vec![self.clone()];
        while let Some(git) = checkouts.pop() {
            if !git.run(&["status", "--porcelain", "--untracked-files=normal"]).await?.is_empty() {
                return Ok(true);
            }
            for submodule in git.submodules(home).await? {
                checkouts.push(Self::open(home, &submodule, variables).await?);
            }
        }
        Ok(false)
    }

    async fn submodules(&self, home: &Home) -> Result<Vec<Repository>> {
        let top = &self.repository.top;
        if !top.join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let index = self.run(&["ls-files", "--stage", "-z"]).await?;
        let entries =
            index.split('\0').filter_map(|it| it.strip_prefix("160000 ")?.split_once('\t'));
        let checked_out = |(_, path): (_, &str)| {
            let folder = top.join(path);
            Repository::find(home, &folder).filter(|found| found.top == folder && folder != *top)
        };
        Ok(entries.filter_map(checked_out).collect())
    }
}
