//! The one way in which Recado runs git.
//!
//! git runs programs that a repository's settings and hooks name, and an agent can write those from
//! inside its sandbox. So git never gets to read them. [`Git`] names git's folders itself, and
//! passes on only the settings that are on a list.
//!
//! | module | job |
//! |---|---|
//! | `repository` | finding a folder's repository, without git |
//! | `records` | the worktrees that Recado made, and the repositories that the operator works in |
//! | `runner` | running git |
//! | `overlay` | a common folder for git, with the repository's data but not its settings or hooks |
//! | `settings` | which settings are passed on |
//! | `writable` | the folders that agents write to, and keeping git's programs out of them |
//! | `status` | a checkout's branch and commit, and whether it has changes |
//! | `worktrees` | adding and listing worktrees |
//! | `trust` | whether a commit is the operator's |

mod overlay;
mod records;
mod repository;
mod runner;
mod settings;
mod status;
mod trust;
mod worktrees;
mod writable;

use std::ffi::OsString;

pub use records::Worktree;
pub use repository::Repository;
pub use runner::{Git, GitMissing, create, version};
pub use status::{Status, status};
pub use trust::{note_delegate, note_operator};
pub use worktrees::Listed;

/// The names and values of an environment.
pub type Variables = [(OsString, OsString)];
