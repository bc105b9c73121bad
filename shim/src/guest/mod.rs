//! The guest: one process on each machine, which serves its shims, tmux, git and files.

mod plan;

pub use plan::*;
