//! The real guest, with real tmux, git and processes, against a host that the test plays.

mod identity;
mod launch;
mod links;
mod notices;
mod repositories;
mod rig;
mod worktrees;
