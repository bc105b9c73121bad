//! Tests the real guest, with real tmux, git and processes, against a fake host.

mod identity;
mod launch;
mod links;
mod notices;
mod repositories;
mod rig;
mod worktrees;
