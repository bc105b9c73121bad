//! The only way in which Recado runs git.
//!
//! git runs programs that a repository's settings and hooks name, and an agent can write those from
//! inside its sandbox. So git is never allowed to read them. [`Git`] tells git where its folders
//! are, and passes on only an allowlist of settings.
//!
//! | module | job |
//! |---|---|
//! | `repository` | finding a folder's repository, without running git |
//! | `records` | the worktrees that Recado made, and the repositories that the operator works in |
//! | `runner` | running git |
//! | `overlay` | a common folder for git, with the repository's data but not its settings or hooks |
//! | `settings` | the allowlist of settings |
//! | `writable` | the folders that agents can write to, from which git may run no program |
//! | `status` | a checkout's branch and commit, and whether it has changes |
//! | `worktrees` | adding and listing worktrees |
//! | `trust` | whether a commit is the operator's |
//! | `removal`, `ignored` | removing a worktree when that loses no work |

pub(super) mod ignored;
mod overlay;
mod records;
mod removal;
mod repository;
mod runner;
mod settings;
mod status;
mod trust;
mod worktrees;
mod writable;

pub use records::Worktree;
pub use repository::Repository;
pub use runner::{Git, GitMissing, create, version};
pub use status::{CheckoutStatus, status};
pub use trust::{record_delegate, record_operator};
pub use worktrees::ListedWorktree;
pub use writable::OsVariables;
