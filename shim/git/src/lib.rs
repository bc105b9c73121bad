//! The only way in which Recado runs git.
//!
//! git runs programs that a repository's settings and hooks name, and an agent can write those from
//! inside its sandbox. So git is never allowed to read them. [`Git`] tells git where its folders
//! are, passes on only an allowlist of settings, and uses only plumbing commands.
//!
//! | running git safely | |
//! |---|---|
//! | `repository` | finding a folder's repository, without running git |
//! | `program`, `runner` | the git executable, and running it in one checkout |
//! | `overlay` | a common folder for git, with the repository's data but not its settings or hooks |
//! | `settings` | the allowlist of settings |
//! | `writable` | the folders that agents can write to, from which git may run no program |
//! | `records`, `branches` | the worktrees and branches that Recado made, and the operator's repositories |
//! | `trust` | whether a commit is the operator's |
//!
//! | reading and writing a repository | |
//! |---|---|
//! | `output` | parsing what git prints |
//! | `durable` | syncing what git does not |
//! | `history` | refs, commits, and whether one commit's changes are in another |
//! | `diff` | the differences between two trees, and conflict markers |
//! | `status` | a checkout's branch and uncommitted changes |
//! | `snapshot` | a tree of a checkout's files, without secrets |
//! | `switch` | moving a checkout to another commit, without overwriting anyone's work |
//!
//! | the life of a session's branch | |
//! |---|---|
//! | `source` | where the branch starts |
//! | `worktrees`, `submodules`, `include`, `refresh` | making its worktree, ready to work in |
//! | `packs` | copying its commits between machines |
//! | `overlaps` | finding the branches that would conflict with each other |
//! | `commit` | committing a delivery |
//! | `review` | what it would change in its target |
//! | `merge`, `advance` | merging it with its target, and moving the target |
//! | `removal`, `ignored` | removing it when that loses no work |

#![warn(missing_docs)]

mod advance;
mod branches;
mod commit;
mod diff;
mod durable;
mod history;
pub mod ignored;
mod include;
mod merge;
pub mod output;
mod overlaps;
mod overlay;
mod packs;
mod program;
mod records;
mod refresh;
mod removal;
mod repository;
mod review;
mod runner;
mod settings;
mod snapshot;
mod source;
mod status;
mod submodules;
mod switch;
mod trust;
mod worktrees;
mod writable;

pub use branches::Branch;
pub use overlaps::{ConflictCache, Side};
pub use packs::{PackRepository, open_copy};
pub use program::{create, pager, version};
pub use records::Worktree;
pub use removal::Removal;
pub use repository::Repository;
pub use runner::Git;
pub use snapshot::IsDenied;
pub use source::{Source, WorktreeImpossible};
pub use status::{CheckoutStatus, status};
pub use trust::{record_delegate, record_operator};
pub use worktrees::Populated;
pub use writable::OsVariables;
