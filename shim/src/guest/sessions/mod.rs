//! Starts, watches and ends the agents on this machine.
//!
//! | job | modules |
//! |---|---|
//! | The sessions, and agents that are about to become one | `context`, `session`, `joins` |
//! | Start and end an agent | `launch`, `folder`, `worktree`, `spec`, `shim_check`, `ending` |
//! | Give it its environment, and no more access | `snapshot`, `environment`, `access`, `known_files` |
//! | Keep its state correct, and give it notices | `watch` |
//! | Answer its permission prompts | `prompts` |
//! | Report its tokens, and whether the operator saw its last turn | `transcript`, `viewers` |
//! | End what a delegate left running | `background`, `origin` |
//! | Report its project's settings | `project`, `project_watch` |
//! | Show the operator who needs them | `status_line` |

pub mod access;
mod background;
pub mod context;
mod ending;
pub mod environment;
pub mod folder;
pub mod joins;
mod known_files;
pub mod launch;
mod origin;
pub mod project;
pub mod project_watch;
pub mod prompts;
pub mod session;
mod shim_check;
mod snapshot;
pub mod spec;
mod status_line;
mod transcript;
pub mod viewers;
mod watch;
pub mod worktree;
